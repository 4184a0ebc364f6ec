"""Who gave a command, and whether they may."""

from collections.abc import Iterator
from dataclasses import replace

from pullwright.language.conditions import leaves
from pullwright.model.lookups import CurrentComment, Permission, Team
from pullwright.model.pull import CommentRef
from pullwright.rules.actions import comment_once
from pullwright.rules.actions.base import ActionContext, require_fields, require_known
from pullwright.rules.commands.parser import ParsedCommand, given_by, parse_command
from pullwright.rules.commands.replies import Answer, needing
from pullwright.rules.commands.table import restriction
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.ruleset import Ruleset, needs_of


def given_by_rules(
    ruleset: Ruleset, inputs: PlanInput, evaluation: Evaluation
) -> Iterator[tuple[CommentRef, ParsedCommand]]:
    """A rule's message may be a command. The rule is its authority: it must match now, and the words are its own."""
    for rule in ruleset.rules:
        message = rule.actions["comment"].message if "comment" in rule.actions else None
        if message and parse_command(message.source) and evaluation.truth(rule.test) is True:
            text = comment_once.rendered(message, inputs)
            if text and (call := given_by(message.source, text)):
                comments = comment_once.active_comments(
                    "comment", message, text, ActionContext(ruleset, rule, inputs, evaluation)
                )
                yield from ((CommentRef(comment.id), call) for comment in comments if comment.marker)


def given_by_person(link: CommentRef, inputs: PlanInput) -> tuple[ParsedCommand, str] | None:
    """The command in the comment as it is now, and its author, provided that the words are the author's own."""
    if link.body is not None and parse_command(link.body) is None:
        return None
    current = require_known(inputs.ask(CurrentComment(link.id, link.in_review)))
    if current is None:
        return None
    comment, editor = current
    call = parse_command(comment.body)
    # Gitea does not tell who edited a comment, nor of an edit in its first second. The event does, for its own text.
    if not editor and link.body is not None and link.body != comment.body:
        editor = None if editor is None and parse_command(link.body) == call else ""
    elif editor == "":
        editor = link.sender or ""
    is_own = editor in (None, comment.login) and link.sender in (None, comment.login)
    return (call, comment.login) if call and is_own else None


def refusal(name: str, sender: str, ruleset: Ruleset, inputs: PlanInput) -> Answer | None:
    conditions = restriction(ruleset, name)
    require_fields(inputs, needs_of(conditions.attributes))
    permission = inputs.ask(Permission(sender)) if "sender-permission" in conditions.attributes else "none"
    teams = {team: inputs.ask(Team(team)) for leaf in leaves(conditions) if (team := leaf.comparison.team)}
    facts = inputs.facts.changed({"sender": sender, "sender-permission": permission})
    evaluation = Evaluation(replace(facts, teams=teams))
    if require_known(evaluation.truth(conditions)):
        return None
    return Answer(needing("You may not use this command here.", conditions, evaluation), accepted=False)
