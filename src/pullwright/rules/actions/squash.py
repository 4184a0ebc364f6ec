"""The `squash` action, which replaces the head branch's commits with a single commit."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import Effect, Squash
from pullwright.model.pull import PullFields
from pullwright.rules.actions.base import MOVES_CODE, Action, ActionContext, check_head_can_move
from pullwright.rules.plan_input import PlanInput


def _requires(options: actions.SquashOptions, inputs: PlanInput) -> Iterator[Node]:
    return (requirement("squash", text) for text in ("-closed", "#commits > 1"))


def _plan(options: actions.SquashOptions, context: ActionContext) -> Iterator[Effect]:
    check_head_can_move(context, rewrites=True)
    title = f"{context.fact('title')} (#{context.fact('number')})"
    if options.commit_message == "title+body":
        message = f"{title}\n\n{context.fact('body')}"
    else:
        messages = [commit.commit_message for commit in context.fact("commits") if len(commit.parents) < 2] or [title]
        everything = "\n\n".join([title, *(f"* {message}" for message in messages)])
        message = messages[0] if options.commit_message == "first-commit" else everything
    yield Squash(message.strip(), as_login=context.login(options.bot_account))


ACTION = Action(
    _plan,
    requires=_requires,
    needs=PullFields.COMMITS | PullFields.PROTECTION,
    description="squashes it",
    permissions=MOVES_CODE,
    ends_with="push",
    depends_on_base=True,
)
