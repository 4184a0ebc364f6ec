"""`comment`: once for each time the rule comes to match. `sticky` keeps one comment up to date instead."""

from collections.abc import Iterator

from pullwright.config.actions import Comment
from pullwright.model.effects import Effect, GiveCommand, PostComment
from pullwright.rules.actions import said
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.calls import given_by
from pullwright.rules.memory import Marked

_RESOLVED = "✅ Resolved.\n\n<details><summary>The earlier comment</summary>\n\n{}\n\n</details>"


def _plan(options: Comment, turn: Turn) -> Iterator[Effect]:
    if options.message is None or not (text := turn.markdown(options.message)).strip():
        return
    as_login = turn.login(options.bot_account)
    if not options.sticky:
        for comment in said.say_once("comment", options.message, text, turn, as_login):
            is_command = given_by(options.message.source, text) is not None
            yield GiveCommand(text, comment.marker, as_login=as_login) if is_command else comment
        return
    marker, earlier = said.marker_for("sticky", turn.rule, options.message), _sticky_comment(options, turn)
    if earlier is None or earlier.marker.get("resolved") or earlier.text.strip() != text.strip():
        yield PostComment(text, {**marker, "resolved": False}, earlier.id if earlier else None, as_login=as_login)


def _otherwise(options: Comment, turn: Turn) -> Iterator[Effect]:
    earlier = _sticky_comment(options, turn) if options.sticky else None
    if earlier and not earlier.marker.get("resolved"):
        yield PostComment(_RESOLVED.format(earlier.text), {"resolved": True}, earlier.id)


def _sticky_comment(options: Comment, turn: Turn) -> Marked | None:
    if options.message is None:
        return None
    marker, comments = said.marker_for("sticky", turn.rule, options.message), turn.memory.of_kind("sticky")
    by_name = [comment for comment in comments if comment.marker.get("rule") == marker["rule"]]
    # The message finds the comment of a rule that was renamed, but never takes another rule's.
    taken = {rule.id for rule in turn.ruleset.rules} if comments and not by_name else set()
    by_text = [c for c in comments if c.marker.get("text") == marker["text"] and str(c.marker.get("rule")) not in taken]
    return next(iter(by_name + by_text), None)


ACTION = Action(_plan, _otherwise)
