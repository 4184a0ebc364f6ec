"""`close`. The message goes first and is the record, so a pull request that a person reopens stays open."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Close, Effect
from pullwright.model.pull import PullFields
from pullwright.rules.actions import comment_once
from pullwright.rules.actions.base import Action, ActionContext, require_known


def _plan(options: actions.CloseOptions, context: ActionContext) -> Iterator[Effect]:
    if context.fact("closed"):
        return
    text = context.markdown(options.message).strip() or "Closed by a rule."
    announced = [
        comment.created_at for comment in comment_once.active_comments("close", options.message, text, context)
    ]
    if not announced:
        comments = list(comment_once.comment_once("close", options.message, text, context))
        yield from [*comments, Close()] if comments else ()
    elif any(
        event.kind == "closed" and at and event.at >= at
        for event in require_known(context.pull.history)
        for at in announced
    ):
        context.remarks.append("It was reopened, and stays open until this rule has stopped matching.")
    else:
        yield Close()


ACTION = Action(_plan, needs=PullFields.HISTORY, changes=("closed",), description="closes it")
