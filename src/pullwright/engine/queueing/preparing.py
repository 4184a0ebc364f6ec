"""Getting a batch tested: composing it and opening its draft, or updating it in place; and clearing up afterwards."""

from contextlib import suppress
from dataclasses import replace

from pullwright.engine.queueing.reading import Later, Reader
from pullwright.forge.base import Forge
from pullwright.forge.errors import Overtaken, Refused
from pullwright.forge.rewriting import Rewriter
from pullwright.language.filters import TemplateFailed
from pullwright.language.templates import Template
from pullwright.model.pull import Need, Pull
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, listed
from pullwright.queue import observations as seen
from pullwright.queue.effects import Compose, Publish, Remove, Update
from pullwright.queue.state import Head, State
from pullwright.queue.wishes import retargeted, updated
from pullwright.rules.actions.base import account_in


def compose(effect: Compose, reader: Reader) -> list[seen.Fact]:
    heads = (*effect.ahead, *effect.pulls)
    wanted = {f"branch-{reader.base}": effect.base, **{f"pull-{head.number}": head.commit for head in heads}}
    with reader.forge.rewriting(wanted) as rewriter:
        tip, trees = effect.base, [rewriter.tree(effect.base)]
        for index, head in enumerate(heads):
            tree, conflicts = rewriter.merge_trees(tip, head.commit)
            if conflicts is not None:
                return [_conflict(effect, head, heads[:index], rewriter)]
            trees.append(tree)
            if index < len(effect.ahead) and rewriter.contains(head.commit, tip):
                tip = head.commit
            else:
                message = f"Merge #{head.number} into {reader.base}\n\nMerge-Queue-Attempt: {effect.attempt}"
                tip = rewriter.commit(tree, [tip, head.commit], message)
    return [seen.Composed(effect.attempt, tip, tuple(trees[len(effect.ahead) :]))]


def _conflict(effect: Compose, head: Head, before: tuple[Head, ...], rewriter: Rewriter) -> seen.Conflicted:
    def clashes(commit: str) -> bool:
        return rewriter.merge_trees(commit, head.commit)[1] is not None

    if clashes(effect.base):
        return seen.Conflicted(effect.attempt, head.number, with_base=True)
    return seen.Conflicted(effect.attempt, head.number, False, tuple(h.number for h in before if clashes(h.commit)))


def publish(effect: Publish, reader: Reader) -> list[seen.Fact]:
    reader.confirm_repository()
    forge, tip = reader.forge, reader.forge.branch_tip(effect.branch)
    if tip is None:
        # Another node may have composed it, in a clone of its own.
        if forge.clone.git().attempt("cat-file", "-e", effect.commit)[0]:
            return [seen.Outdated(effect.attempt)]
        forge.clone.push(forge.address.full_name, effect.branch, effect.commit, None)
    elif earlier := forge.pulls_from(effect.branch, reader.base):
        return [seen.Published(effect.attempt, earlier[0].number)]
    queue = reader.engine.rules().ruleset.queues[effect.queue]
    own, ahead = (listed(f"#{number}" for number in numbers) for numbers in (effect.pulls, effect.ahead))
    title = f"merge queue: embarking {reader.base} and {own if len(effect.pulls) < 9 else 'a batch'} together"
    body = (
        f"This draft tests {own} on {code(reader.base)}{ahead and f', after {ahead}'}.\n\n"
        "The merge queue closes it when the checks end. Closing it by hand takes its pull requests out of the queue."
    )
    account = _account(queue.draft_bot_account, effect.pulls[0], reader)
    return [seen.Published(effect.attempt, account.open_pull(effect.branch, reader.base, title, body, True).number)]


def _account(login: Template | None, number: int, reader: Reader) -> Forge:
    if login is None:
        return reader.forge
    try:
        text = login.render(reader.engine.look(number).given.facts)
    except TemplateFailed as error:
        raise Refused(str(error)) from None
    if isinstance(text, Unknown):
        raise Later(text.reason)
    if (name := account_in(text)) and not reader.engine.me.owns(name):
        raise Refused(f"there is no token for the account {name}. The operator sets it in PULLWRIGHT_BOT_TOKENS")
    return reader.engine.account(name)


def update(effect: Update, reader: Reader, state: State) -> list[seen.Fact]:
    number = effect.pull.number
    pull = reader.read_pull(number, Need.COMMITS, effect.pull.commit)
    if pull is None:
        return [seen.Outdated(effect.attempt), seen.Closed(number)]
    if answer := _state_of(effect, pull, reader):
        return answer
    tip = reader.tip(state)
    if not isinstance(tip, seen.Base) or tip.commit != effect.base:
        return [tip, seen.Outdated(effect.attempt)]
    if pull.head_repository is None or (pull.from_fork and not pull.maintainer_can_edit):
        raise Refused("it is behind its base branch, and its fork does not allow edits from maintainers")
    if effect.method == "rebase" and not pull.from_fork and pull.head == reader.engine.rules().overview.default_branch:
        raise Refused("its head is the repository's default branch, whose history is never rewritten")
    queue = reader.engine.rules().ruleset.queues[effect.queue]
    account, pull = _account(queue.update_bot_account, number, reader), replace(pull, base_sha=effect.base)
    if effect.method == "rebase":
        account.rebase(pull, queue.autosquash)
    else:
        account.update(pull)
    if answer := _state_of(effect, reader.forge.read_pull(number, Need.NOTHING), reader):
        return answer
    raise Later("the forge does not show the updated branch")


def _state_of(effect: Update, pull: Pull, reader: Reader) -> list[seen.Fact]:
    """Empty if it is still to be updated."""
    (number, before), head = effect.pull, pull.head_sha
    if pull.closed:
        return [seen.Outdated(effect.attempt), seen.Closed(number, pull.merged)]
    if pull.base != reader.base:
        return [seen.Outdated(effect.attempt), retargeted(number)]
    wanted = {f"branch-{reader.base}": effect.base, f"pull-{number}": head, f"queued-{number}": before}
    with reader.forge.rewriting(wanted) as rewriter:
        is_up_to_date = rewriter.contains(head, effect.base)
        if head != before and not (is_up_to_date and rewriter.is_same_change(before, head, effect.base)):
            return [seen.Outdated(effect.attempt), updated(number)]
        if is_up_to_date:
            return [seen.Composed(effect.attempt, head, (rewriter.tree(effect.base), rewriter.tree(head)))]
        if rewriter.merge_trees(effect.base, head)[1] is not None:
            return [seen.Conflicted(effect.attempt, number, with_base=True)]
    return []


def remove(effect: Remove, reader: Reader) -> list[seen.Fact]:
    """What the forge refuses for good to clear away stays, and does not hold up the queue."""
    forge = reader.forge
    reader.confirm_repository()
    drafts = [effect.draft] if effect.draft else [link.number for link in forge.pulls_from(effect.branch, reader.base)]
    for number in drafts:
        with suppress(Refused), reader.doubting_refusals():
            forge.close(number)
    if tip := forge.branch_tip(effect.branch):
        with suppress(Refused, Overtaken), reader.doubting_refusals():
            forge.clone.push(forge.address.full_name, effect.branch, None, tip)
    return [seen.Removed(effect.branch)]
