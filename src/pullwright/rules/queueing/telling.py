"""What the queue shows on a pull request: its labels, its comment and its check."""

from collections.abc import Iterator

from pullwright.config.schema import MergeQueue
from pullwright.language.conditions import leaves
from pullwright.model.effects import ChangeLabels, Effect, PostCheck, PostComment
from pullwright.model.landing import Reason
from pullwright.model.pull import Protection, Pull
from pullwright.model.verdict import Unknown
from pullwright.model.wording import listed, markdown, moment, shorten, some
from pullwright.rules import waits
from pullwright.rules.checks import is_posted, posted
from pullwright.rules.expected_checks import is_of_ci
from pullwright.rules.memory import Memory
from pullwright.rules.queueing.view import QUEUE_CHECK, Notice
from pullwright.rules.queueing.wishing import Queueing
from pullwright.rules.shared_checks import to_post
from pullwright.rules.situation import Situation
from pullwright.rules.waits import Wait

_NOBODYS_FAULT = ("PR_DEQUEUED", "PR_MANUALLY_DEQUEUED", "PULL_REQUEST_UPDATED", "STACK_PREDECESSOR_DEQUEUED")
_NOT_QUEUED = "Not in the merge queue"
_ENDED = "This stay in the merge queue has ended. A later comment says why."


def is_required(pull: Pull, check: str) -> bool:
    return isinstance(pull.protection, Protection) and check in pull.protection.checks


def tell(shared: MergeQueue, situation: Situation, queueing: Queueing) -> Iterator[Effect]:
    """Labels and comments follow each notice once, so that people and rules may remove them."""
    view, memory = situation.queue, situation.memory
    if view.notice and view.untold is not None:
        if not isinstance(memory, Unknown) and shared.status_comments != "none":
            yield from _comments(view.notice, memory, shared.status_comments == "all")
        yield from _labels(view.notice, shared, situation.pull)
    for warning in view.warnings:
        yield from waits.say_once(warning.key, f"⚠️ {_sentence(warning.text)}", situation)
    # One that is closed while it is queued is told so by the queue.
    if queueing.lapsed and view.request and not (view.queue and situation.pull.closed):
        text = f"❌ The `queue` command has lapsed, because {_sentence(queueing.lapsed)}"
        advice = (
            "Someone who may give it has to look at the pull request as it is now, and comment `@pullwright queue`."
        )
        yield from waits.say_once(f"lapsed {view.request.comment}", f"{text}\n\n{advice}", situation)
    if (check := _check(situation, queueing)) is None:
        return
    if situation.pull.same_head or view.may_share_head or situation.is_alone:
        yield from to_post(check, situation)
    elif not is_posted(situation.pull, check):
        yield check


def waits_of(situation: Situation, queueing: Queueing) -> Iterator[Wait]:
    """A hold in the queue is reported after a day. A test has limits of its own: see `queue.warnings`."""
    refusal, view = queueing.refusal, situation.queue
    if refusal and (wait := waits.wait_for(refusal, situation)):
        yield wait
    elif view.queue and queueing.wish.kind == "wanted":
        since = view.facts["queued-at"]
        why = _why_held(situation, queueing) or "it is still in the merge queue, behind other pull requests or its test"
        yield Wait(f"queued {since.timestamp():.0f}", why, "", waits.HELD, since)


def _why_held(situation: Situation, queueing: Queueing) -> str | None:
    view, wish = situation.queue, queueing.wish
    if view.paused is not None:
        return f"the queue is paused: {view.paused}"
    if queueing.refusal and queueing.refusal.reason is not Reason.UNDECIDED:
        return queueing.refusal.text
    return f"it depends on {listed(f'#{number}' for number in wish.depends_on)}" if wish.depends_on else None


def _labels(notice: Notice, shared: MergeQueue, pull: Pull) -> Iterator[Effect]:
    states = (
        (shared.queued_label, notice.phase in ("queued", "held", "checking")),
        (shared.checking_label, notice.phase == "checking"),
        (shared.dequeued_label, notice.phase == "dequeued"),
    )
    has = {name.casefold(): name for name in pull.labels}
    wanted = {name.casefold(): name for name, applies in states if name and applies}
    unwanted = {name.casefold() for name, _ in states if name} - wanted.keys()
    add, remove = [n for key, n in wanted.items() if key not in has], [n for key, n in has.items() if key in unwanted]
    if add or remove:
        yield ChangeLabels(tuple(add), tuple(remove))


def _comments(notice: Notice, memory: Memory, tells_progress: bool) -> Iterator[Effect]:
    """One for each stay. A failure gets its own, because an edit notifies nobody."""
    ours, text = memory.of_kind("queue"), "**{}**\n\n{}".format(*_words(notice)).strip()
    live = next((comment for comment in ours if "end" not in comment.marker), None)
    if notice.phase not in ("merged", "dequeued"):
        if tells_progress and (live is None or live.text.strip() != text):
            yield PostComment(text, {"kind": "queue"}, live.id if live else None)
        return
    is_told = any(comment.marker.get("end") == notice.id for comment in ours)
    if live and (is_told or _is_failure(notice)):
        yield PostComment(_ENDED, {"kind": "queue", "end": ""}, live.id)
        live = None
    if not is_told:
        yield PostComment(text, {"kind": "queue", "end": notice.id}, live.id if live else None)


def _is_failure(notice: Notice) -> bool:
    return notice.phase == "dequeued" and notice.reason not in _NOBODYS_FAULT


def _sentence(detail: str) -> str:
    """A check's name may start with a small letter, so the detail follows a lead-in."""
    return waits.as_markdown(shorten(detail, 2000)).rstrip(".") + "."


def _words(notice: Notice) -> tuple[str, str]:
    """A title, and Markdown."""
    note = f"Note: {_sentence(notice.detail)}" if notice.detail else ""
    match notice.phase:
        case "merged":
            return "Merged outside the queue" if notice.reason == "PR_MANUALLY_MERGED" else "Merged by the queue", note
        case "dequeued":
            why = f"Reason (`{notice.reason.lower().replace('_', '-')}`): {_sentence(notice.detail or 'not known')}"
            if notice.reason in _NOBODYS_FAULT and notice.reason != "PR_MANUALLY_DEQUEUED":
                return "Left the merge queue", why
            return "Left the merge queue", f"{why}\n\nTo queue it again, comment `@pullwright queue`."
        case "checking":
            return f"In the merge queue, and being tested{f' in #{notice.draft}' if notice.draft else ''}", note
    return "In the merge queue", note


def _check(situation: Situation, queueing: Queueing) -> PostCheck | None:
    pull, notice = situation.pull, situation.queue.notice
    required = is_required(pull, QUEUE_CHECK)
    if isinstance(pull.checks, Unknown):
        return None
    # A closed one writes only news, and not even that if an open one shows the same commit's check.
    if pull.closed and (pull.same_head or situation.queue.untold is None or not posted(pull, QUEUE_CHECK)):
        return None
    refusal = queueing.refusal
    if refusal and not refusal.unknowns and queueing.wish.kind == "withdrawn":
        text = f"It is kept out, because {_sentence(refusal.text)}\n\n{markdown(refusal.advice)}"
        return PostCheck(QUEUE_CHECK, "neutral", f"{_NOT_QUEUED}; {refusal.text}", text.strip())
    if notice is None or (notice.phase == "dequeued" and not situation.queue.untold and not posted(pull, QUEUE_CHECK)):
        earlier = posted(pull, QUEUE_CHECK)
        was_kept_out = earlier is not None and f"{_NOT_QUEUED};" in earlier.title
        return PostCheck(QUEUE_CHECK, "neutral", _NOT_QUEUED, "") if required or was_kept_out else None
    title, text = _words(notice)
    if notice.phase in ("merged", "dequeued"):
        state = "success" if notice.phase == "merged" else "failure" if _is_failure(notice) else "neutral"
    else:
        # Were it pending where the branch requires it, the forge would refuse the queue's own merge.
        state = "neutral" if required else "pending"
        text = "\n\n".join(filter(None, [text, *_progress(situation, queueing)]))
        if held := _why_held(situation, queueing):
            title, text = f"{title}; {held}", f"Its merge is held: {_sentence(held)}\n\n{text}"
    return PostCheck(QUEUE_CHECK, state, title, text or title)


def _progress(situation: Situation, queueing: Queueing) -> Iterator[str]:
    view = situation.queue
    if view.queue:
        yield f"It has been in the queue since {moment(view.facts['queued-at'])}."
    if view.build and queueing.proposal:
        needed = (leaf for leaf in leaves(queueing.proposal.build_conditions) if is_of_ci(leaf))
        names = dict.fromkeys(leaf.comparison.operand if leaf.comparison.names_values else leaf.text for leaf in needed)
        end = f", and ends by {moment(view.build.until)} at the latest" if view.build.until else ""
        needs = f"is decided by {some(names, 20)}" if names else "needs no check"
        yield f"Its test {needs}. It began at {moment(view.build.since)}{end}."
    yield from (f"⚠️ {_sentence(warning.text)}" for warning in view.warnings)
