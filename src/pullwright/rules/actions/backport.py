"""The `backport` and `copy` actions, which open pull requests with the same commits on other branches.

The new branch has a fixed name, so its pull request is the record that the work is done.
"""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.config.fields import is_branch_name
from pullwright.language.conditions import Node, requirement
from pullwright.language.matching import TOO_SLOW
from pullwright.language.patterns import TimeBudget, TooSlow
from pullwright.language.templates.template import logins_in
from pullwright.model.effects import Copy, Effect, FinishCopy, PostComment
from pullwright.model.errors import nearest
from pullwright.model.lookups import Branches, BranchTip, PullsFrom
from pullwright.model.pull import PullFields, PullRef
from pullwright.model.text import code, shorten
from pullwright.model.verdict import Unknown
from pullwright.rules.actions.base import MOVES_CODE, Action, ActionContext, Undecided, require_known
from pullwright.rules.markers import split_marker
from pullwright.rules.plan_input import PlanInput

MAX_TARGETS = 50
"""How many branches one rule copies a pull request to."""
MAX_BODY = 60_000
"""Characters in a copy's description. The middle of a longer one is left out."""


def _kind_of(options: actions.CopyOptions) -> str:
    return "backport" if isinstance(options, actions.BackportOptions) else "copy"


def _branches(options: actions.CopyOptions, context: ActionContext) -> list[str]:
    """Returns the target branches: those that are named, taken from labels, or matched by a regex."""
    found = list(options.branches)
    budget = TimeBudget()
    try:
        if options.from_labels:
            matches = (options.from_labels.search(label, budget) for label in context.fact("label"))
            found += [match[1] for match in matches if match and match[1]]
        # Without a forge the named branches are still worth showing.
        if options.regexes and (context.inputs.lookups or not found):
            own = (context.fact("base"), None if context.fact("from-fork") else context.fact("head"))
            for name in context.ask(Branches()):
                if name in own or name.startswith("mergify/"):
                    continue
                if any(match.start() == 0 for pattern in options.regexes if (match := pattern.search(name, budget))):
                    found.append(name)
    except TooSlow:
        raise Undecided(TOO_SLOW) from None
    return list(dict.fromkeys(found))


def _plan(options: actions.CopyOptions, context: ActionContext) -> Iterator[Effect]:
    kind = _kind_of(options)
    branches = _branches(options, context)
    if len(branches) > MAX_TARGETS:
        context.fail(f"{len(branches)} branches match, and the limit is {MAX_TARGETS}.")
        return
    prefix = "mergify/bp" if kind == "backport" else "mergify/copy"
    heads = {branch: f"{prefix}/{branch}/pr-{context.fact('number')}" for branch in branches}
    # Ask for all at once: each lookup that is missed costs another plan.
    copies = {b: context.inputs.ask(PullsFrom(head, b)) for b, head in heads.items() if is_branch_name(b)}
    opened: list[str] = []
    effects: list[Effect] = []
    for branch, head in heads.items():
        if earlier := require_known(copies.get(branch, ())):
            opened.append(f"#{earlier[-1].number} is the {kind} to {code(branch)}.")
            effects += _unfinished(options, earlier[-1], context)
        elif branch == context.fact("base"):
            context.fail(f"{code(branch)} is this pull request's own base branch.")
        elif why := missing_branch(branch, context):
            context.fail(why)
        else:
            effects.append(_copy(options, branch, head, context.ask(BranchTip(branch)) or "", context))
    context.remarks += opened
    yield from effects
    lines = [*opened, *(f"❌ {code(kind)} failed: {why}" for why in context.failures)]
    # A copy that the forge refuses has a comment of its own, and must not keep the others from being reported.
    refused = {failure.step.effect.subject for failure in context.inputs.failed}
    if lines and "comment" in options.report_mode and all(effect.subject in refused for effect in effects):
        yield from _report(kind, "\n".join(f"- {line}" for line in lines), context)


def missing_branch(branch: str, context: ActionContext) -> str | None:
    """Returns why there is no such branch, or None if it exists."""
    if not is_branch_name(branch):
        return f"{code(branch)} is not a branch name."
    if context.ask(BranchTip(branch)) is not None:
        return None
    branches = context.inputs.ask(Branches())
    meant = None if isinstance(branches, Unknown) else nearest(branch, branches)
    return f"there is no branch {code(branch)}" + (f"; did you mean {code(meant)}?" if meant else ".")


def _copy(options: actions.CopyOptions, branch: str, head: str, tip: str, context: ActionContext) -> Copy:
    def texts(error: str, commits: str) -> tuple[str, str]:
        extra = {"destination_branch": branch, "cherry_pick_error": error, "cherry_picked_commits": commits}
        body = context.markdown(options.body, extra)
        if len(body) > MAX_BODY:
            # Keep the end, which has the phrase that rules match on.
            body = f"{body[: MAX_BODY - 2000]}\n\n…\n\n{body[-1990:]}"
        shown = "cherry_pick_error" in options.body.source
        ending = f"\n\n---\n\n{error[:4000]}" if error and not shown else ""
        return shorten(" ".join(context.text(options.title, extra).split()), 255), body + ending

    texts("", "")  # a template that cannot be filled in fails now, before any branch is pushed
    label = options.label_conflicts if options.ignore_conflicts else None
    style = options.merge_conflict_style
    as_login = context.login(options.bot_account)
    return Copy(
        branch, head, options.labels, _assignees(options, context), label, style, tip, texts=texts, as_login=as_login
    )


def _assignees(options: actions.CopyOptions, context: ActionContext) -> tuple[str, ...]:
    return tuple(dict.fromkeys(login for template in options.assignees for login in logins_in(context.text(template))))


def _unfinished(options: actions.CopyOptions, copy: PullRef, context: ActionContext) -> list[Effect]:
    """Returns the effect that finishes a copy of ours, if a crash left it without its labels and assignees."""
    marker, body = split_marker(copy.body)
    if marker.get("kind") != "unfinished" or not context.inputs.me.owns(copy.author):
        return []
    labels = tuple(options.labels)
    if marker.get("conflicts"):
        labels += (options.label_conflicts,)
    return [FinishCopy(copy.number, labels, _assignees(options, context), body)]


def _report(kind: str, text: str, context: ActionContext) -> Iterator[Effect]:
    """Yields the comment that lists the copies, or an edit of this rule's earlier one."""
    marker = {"kind": kind, "rule": context.rule.id}
    reports = context.markers.of_kind(kind)
    if not any(report.text.strip() == text for report in reports):
        earlier = next((report.id for report in reports if report.marker.get("rule") == context.rule.id), None)
        yield PostComment(text, marker, earlier)


def _merged(options: actions.BackportOptions, inputs: PlanInput) -> Iterator[Node]:
    yield requirement("backport", "merged")


COPY = Action(_plan, needs=PullFields.COMMITS, description="copies it", permissions=MOVES_CODE)
BACKPORT = Action(_plan, requires=_merged, needs=PullFields.COMMITS, description="backports it", permissions=MOVES_CODE)
