"""Whether a `queue` command still stands. It is about one base and one head: those that its sender saw."""

from collections.abc import Sequence
from datetime import timedelta

from pullwright.model.history import Push
from pullwright.model.pull import Need, Pull
from pullwright.model.questions import ChangesSince
from pullwright.model.verdict import Unknown
from pullwright.model.wording import in_code
from pullwright.rules.actions.base import Undecided, known, require
from pullwright.rules.actions.dismiss_reviews import is_our_update_of
from pullwright.rules.commands import authority
from pullwright.rules.memory import fingerprint
from pullwright.rules.queueing.view import Request
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.situation import Situation

_TIME_TO_SHOW_A_PUSH = timedelta(minutes=1)
_DELETED = "its comment was deleted"


def state_of(pull: Pull) -> str:
    """Changes with the head and with each close or new base, so that a command is examined again only then."""
    breaks = [event.id for event in known(pull.history) if event.kind in ("closed", "retargeted")]
    return fingerprint(pull.head_sha, pull.base, *breaks)


def why_lapsed(request: Request, ruleset: Ruleset, situation: Situation) -> str | None:
    """A clause that says why the command has lapsed, or None while it stands. Raises Undecided."""
    pull, link = situation.pull, request.link
    if pull.closed:
        return "the pull request was closed"
    if link is None or not (link.in_review or any(comment.id == link.id for comment in known(pull.comments))):
        return _DELETED
    require(situation, Need.HISTORY)
    if request.covers == state_of(pull):
        return None
    changes = known(situation.ask(ChangesSince(link.id, link.in_review, pull.head_sha)))
    if changes is None:
        return _DELETED
    if changes.events:
        return "the pull request was closed" if changes.events[0].kind == "closed" else "its base branch was changed"
    if isinstance(changes.pushes, Unknown):
        return _without_pushers(request, changes.pushes, situation)
    for push in _not_covered(changes.pushes, request):
        if push.pusher is None:
            return "somebody whom the forge does not name pushed to it"
        if not _may_keep_it(push, push.pusher, ruleset, situation):
            return f"{in_code(push.pusher)} pushed to it, and may not give that command"
    return None


def _not_covered(pushes: Sequence[Push], request: Request) -> Sequence[Push]:
    """Until a command has been examined, its head only tells the order of what happened within one second."""
    is_examined = request.covers is not None
    covered = [
        n for n, push in enumerate(pushes) if push.head_sha == request.head and (is_examined or push.may_be_earlier)
    ]
    return pushes[covered[-1] + 1 :] if covered else pushes


def _may_keep_it(push: Push, pusher: str, ruleset: Ruleset, situation: Situation) -> bool:
    # A bot that pushes to a fork answers to the fork's owner.
    if situation.me.owns(pusher) or (push.is_by_bot and not situation.pull.from_fork):
        return True
    return authority.refusal("queue", pusher, ruleset, situation) is None


def _without_pushers(request: Request, why: Unknown, situation: Situation) -> str | None:
    pull = situation.pull
    if request.head == pull.head_sha or (request.head and is_our_update_of(request.head, situation)):
        return None
    if why.computing and pull.updated_at and abs(situation.facts.now - pull.updated_at) < _TIME_TO_SHOW_A_PUSH:
        raise Undecided(why)
    return f"it may have been pushed to since, and {why.reason}"
