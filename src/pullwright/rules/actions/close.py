"""The `close` action, which comments and then closes the pull request.

The comment is the record that it acted, so a pull request that a person reopens stays open.
"""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Close, Effect
from pullwright.model.pull import PullFields
from pullwright.rules.actions.base import Action, ActionContext, require_known
from pullwright.rules.actions.comment_once import active_comments, comment_once


def _plan(options: actions.CloseOptions, context: ActionContext) -> Iterator[Effect]:
    if context.fact("closed"):
        return
    text = context.markdown(options.message).strip() or "Closed by a rule."
    posted_at = [comment.created_at for comment in active_comments("close", options.message, text, context)]
    if not posted_at:
        if comments := list(comment_once("close", options.message, text, context)):
            yield from comments
            yield Close()
    elif any(
        event.kind == "closed" and at and event.at >= at
        for event in require_known(context.pull.history)
        for at in posted_at
    ):
        context.remarks.append("It was reopened, and stays open until this rule has stopped matching.")
    else:
        yield Close()


ACTION = Action(
    _plan,
    needs=PullFields.HISTORY,
    changes=("closed",),
    description="closes it",
    ends_with="close",
    heeds_new_labels=lambda options: True,
)
