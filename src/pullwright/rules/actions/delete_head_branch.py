"""`delete_head_branch`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import DeleteBranch, Effect
from pullwright.model.pull import Need
from pullwright.model.questions import BranchTip, DefaultBranch, OpenPulls
from pullwright.model.wording import listed
from pullwright.rules.actions.base import Action, Turn, known
from pullwright.rules.situation import Situation


def _requires(options: actions.DeleteHeadBranch, situation: Situation) -> Iterator[Node]:
    yield requirement("delete_head_branch", "closed")


def _plan(options: actions.DeleteHeadBranch, turn: Turn) -> Iterator[Effect]:
    pull, head = turn.pull, turn.fact("head")
    if turn.fact("from-fork") or not pull.head_exists or (tip := turn.ask(BranchTip(head))) is None:
        return
    if head == turn.ask(DefaultBranch()):
        turn.remarks.append("The head is the default branch, so it is kept.")
    elif tip != pull.head_sha or any(event.kind == "restored" for event in known(pull.history)):
        turn.remarks.append("The branch is kept: it has been restored or pushed to since.")
    elif not options.force and (users := _pulls_using(head, turn)):
        turn.remarks.append(f"The branch is kept, because of {listed(users[:10])}.")
    else:
        yield DeleteBranch(head)


def _pulls_using(branch: str, turn: Turn) -> list[str]:
    links = turn.ask(OpenPulls())
    return [f"#{link.number}" for link in links if link.base == branch or (link.head == branch and not link.from_fork)]


ACTION = Action(_plan, requires=_requires, needs=Need.HISTORY)
