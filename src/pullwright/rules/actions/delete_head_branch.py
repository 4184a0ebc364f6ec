"""The `delete_head_branch` action, which deletes a closed pull request's branch unless it is still in use."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import DeleteBranch, Effect
from pullwright.model.lookups import BranchTip, DefaultBranch, OpenPulls
from pullwright.model.pull import PullFields
from pullwright.model.text import listed
from pullwright.rules.actions.base import Action, ActionContext, require_known
from pullwright.rules.plan_input import PlanInput


def _requires(options: actions.DeleteHeadBranchOptions, inputs: PlanInput) -> Iterator[Node]:
    yield requirement("delete_head_branch", "closed")


def _plan(options: actions.DeleteHeadBranchOptions, context: ActionContext) -> Iterator[Effect]:
    pull = context.pull
    head = context.fact("head")
    if context.fact("from-fork") or not pull.head_exists or (tip := context.ask(BranchTip(head))) is None:
        return
    if head == context.ask(DefaultBranch()):
        context.remarks.append("The head is the default branch, so it is kept.")
    elif tip != pull.head_sha or any(event.kind == "restored" for event in require_known(pull.history)):
        context.remarks.append("The branch is kept: it has been restored or pushed to since.")
    elif not options.force and (users := _pulls_using(head, context)):
        context.remarks.append(f"The branch is kept, because of {listed(users[:10])}.")
    else:
        yield DeleteBranch(head)


def _pulls_using(branch: str, context: ActionContext) -> list[str]:
    pulls = context.ask(OpenPulls())
    return [f"#{pull.number}" for pull in pulls if pull.base == branch or (pull.head == branch and not pull.from_fork)]


ACTION = Action(
    _plan,
    requires=_requires,
    needs=PullFields.HISTORY,
    description="deletes its branch",
    permissions=("contents:write",),
)
