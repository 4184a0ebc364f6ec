"""What the queue shows on a pull request: its labels, its comment and its check."""

from collections.abc import Iterator

from pullwright.config.schema import MergeQueue
from pullwright.model.effects import ChangeLabels, Effect, PostCheck, PostComment
from pullwright.model.pull import Protection, Pull
from pullwright.model.verdict import Unknown
from pullwright.model.wording import plain, shorten
from pullwright.rules.checks import is_posted, posted
from pullwright.rules.memory import Memory
from pullwright.rules.queueing.view import QUEUE_CHECK, Notice, Wish
from pullwright.rules.quoting import quoted
from pullwright.rules.situation import Situation

_NOBODYS_FAULT = ("PR_DEQUEUED", "PR_MANUALLY_DEQUEUED", "PULL_REQUEST_UPDATED", "STACK_PREDECESSOR_DEQUEUED")
_ENDED = "This stay in the merge queue has ended. A later comment says why."


def is_required(pull: Pull, check: str) -> bool:
    return isinstance(pull.protection, Protection) and check in pull.protection.checks


def tell(shared: MergeQueue, situation: Situation, wish: Wish) -> Iterator[Effect]:
    """Labels and comments follow each notice once, so that people and rules may remove them."""
    view, memory = situation.queue, situation.memory
    if view.notice and view.untold is not None:
        if not isinstance(memory, Unknown) and shared.status_comments != "none":
            yield from _comments(view.notice, memory, shared.status_comments == "all")
        yield from _labels(view.notice, shared, situation.pull)
    if (check := _check(situation, wish)) and not is_posted(situation.pull, check):
        yield check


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
    return quoted("detail", plain(shorten(detail, 2000))).rstrip(".") + "."


def _words(notice: Notice) -> tuple[str, str]:
    """A title, and Markdown."""
    note = f"Note: {_sentence(notice.detail)}" if notice.detail else ""
    match notice.phase:
        case "merged":
            return "Merged outside the queue" if notice.reason == "PR_MANUALLY_MERGED" else "Merged by the queue", ""
        case "dequeued":
            why = f"Reason (`{notice.reason.lower().replace('_', '-')}`): {_sentence(notice.detail or 'not known')}"
            if notice.reason in _NOBODYS_FAULT and notice.reason != "PR_MANUALLY_DEQUEUED":
                return "Left the merge queue", why
            return "Left the merge queue", f"{why}\n\nTo queue it again, comment `@pullwright queue`."
        case "checking":
            return f"In the merge queue, and being tested{f' in #{notice.draft}' if notice.draft else ''}", note
    return "In the merge queue", note


def _check(situation: Situation, wish: Wish) -> PostCheck | None:
    pull, notice = situation.pull, situation.queue.notice
    required = is_required(pull, QUEUE_CHECK)
    if isinstance(pull.checks, Unknown) or (pull.closed and not posted(pull, QUEUE_CHECK)):
        return None
    if notice is None or (notice.phase == "dequeued" and not situation.queue.untold and not posted(pull, QUEUE_CHECK)):
        return PostCheck(QUEUE_CHECK, "neutral", "Not in the merge queue", "") if required else None
    title, text = _words(notice)
    if notice.phase in ("merged", "dequeued"):
        state = "success" if notice.phase == "merged" else "failure" if _is_failure(notice) else "neutral"
    else:
        # Were it pending where the branch requires it, the forge would refuse the queue's own merge.
        state = "neutral" if required else "pending"
        if wish.blocked:
            title, text = f"{title}; {wish.blocked}", f"Its merge is held: {_sentence(wish.blocked)}"
    return PostCheck(QUEUE_CHECK, state, title, text or title)
