"""The `comment` action, which comments once each time that its rule begins to match.

With `sticky`, it keeps one comment up to date instead, and marks it as resolved when the rule stops matching.
"""

from collections.abc import Iterator

from pullwright.config.actions import CommentOptions
from pullwright.model.effects import Effect, GiveCommand, PostComment
from pullwright.rules.actions.base import Action, ActionContext
from pullwright.rules.actions.comment_once import comment_once, marker_for
from pullwright.rules.commands.parser import given_by
from pullwright.rules.markers import MarkedComment

_RESOLVED = "✅ Resolved.\n\n<details><summary>The earlier comment</summary>\n\n{}\n\n</details>"


def _plan(options: CommentOptions, context: ActionContext) -> Iterator[Effect]:
    if options.message is None or not (text := context.markdown(options.message)).strip():
        return
    as_login = context.login(options.bot_account)
    if not options.sticky:
        for comment in comment_once("comment", options.message, text, context, as_login):
            is_command = given_by(options.message.source, text) is not None
            yield GiveCommand(text, comment.marker, as_login=as_login) if is_command else comment
        return
    marker = marker_for("sticky", context.rule, options.message)
    earlier = _sticky_comment(options, context)
    if earlier is None or earlier.marker.get("resolved") or earlier.text.strip() != text.strip():
        yield PostComment(text, {**marker, "resolved": False}, earlier.id if earlier else None, as_login=as_login)


def _otherwise(options: CommentOptions, context: ActionContext) -> Iterator[Effect]:
    earlier = _sticky_comment(options, context) if options.sticky else None
    if earlier and not earlier.marker.get("resolved"):
        yield PostComment(_RESOLVED.format(earlier.text), {"resolved": True}, earlier.id)


def _sticky_comment(options: CommentOptions, context: ActionContext) -> MarkedComment | None:
    if options.message is None:
        return None
    marker = marker_for("sticky", context.rule, options.message)
    comments = context.markers.of_kind("sticky")
    by_name = [comment for comment in comments if comment.marker.get("rule") == marker["rule"]]
    # The message finds the comment of a rule that was renamed, but never takes another rule's.
    taken = {rule.id for rule in context.ruleset.rules} if comments and not by_name else set()
    by_text = [c for c in comments if c.marker.get("text") == marker["text"] and str(c.marker.get("rule")) not in taken]
    return next(iter(by_name + by_text), None)


ACTION = Action(_plan, _otherwise, description="comments")
