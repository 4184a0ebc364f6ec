"""Who gave a command, and whether they may."""

from collections.abc import Iterator
from dataclasses import replace

from pullwright.language.conditions import leaves
from pullwright.model.pull import CommentLink
from pullwright.model.questions import CurrentComment, Permission, Team
from pullwright.rules.actions import said
from pullwright.rules.actions.base import Turn, known, require
from pullwright.rules.calls import Call, given_by, parse_command
from pullwright.rules.commands.replies import Answer, needing
from pullwright.rules.commands.table import restriction
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.ruleset import Ruleset, needs_of
from pullwright.rules.situation import Situation


def given_by_rules(
    ruleset: Ruleset, situation: Situation, evaluation: Evaluation
) -> Iterator[tuple[CommentLink, Call]]:
    """A rule's message may be a command. The rule is its authority: it must match now, and the words are its own."""
    for rule in ruleset.rules:
        message = rule.actions["comment"].message if "comment" in rule.actions else None
        if message and parse_command(message.source) and evaluation.truth(rule.test) is True:
            text = said.rendered(message, situation)
            if text and (call := given_by(message.source, text)):
                comments = said.standing("comment", message, text, Turn(ruleset, rule, situation, evaluation))
                yield from ((CommentLink(comment.id), call) for comment in comments if comment.marker)


def given_by_person(link: CommentLink, situation: Situation) -> tuple[Call, str] | None:
    """The command in the comment as it is now, and its author, provided that the words are the author's own."""
    if link.body is not None and parse_command(link.body) is None:
        return None
    current = known(situation.ask(CurrentComment(link.id, link.in_review)))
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


def refusal(name: str, sender: str, ruleset: Ruleset, situation: Situation) -> Answer | None:
    conditions = restriction(ruleset, name)
    require(situation, needs_of(conditions.attributes))
    permission = situation.ask(Permission(sender)) if "sender-permission" in conditions.attributes else "none"
    teams = {team: situation.ask(Team(team)) for leaf in leaves(conditions) if (team := leaf.comparison.team)}
    facts = situation.facts.changed({"sender": sender, "sender-permission": permission})
    evaluation = Evaluation(replace(facts, teams=teams))
    if known(evaluation.truth(conditions)):
        return None
    return Answer(needing("You may not use this command here.", conditions, evaluation), accepted=False)
