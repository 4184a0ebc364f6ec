"""Commands in comments.

A command is planned from the pull request's state, like a rule: first its effects, and once none are left its answer.
The answer is the record that it ran. One that waits is read again, and its sender checked again, when it can run.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from pullwright.config import actions
from pullwright.config.fields import is_branch_name
from pullwright.language.conditions import Condition, Group, Node, leaves, parse_comparison
from pullwright.model.effects import PostComment, React, Step
from pullwright.model.errors import did_you_mean
from pullwright.model.pull import NOT_READ, CommentLink, Need
from pullwright.model.questions import CurrentComment, Permission, RuleReview, Team
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, listed, plain, shorten
from pullwright.rules.acting import act
from pullwright.rules.actions import ACTIONS, said
from pullwright.rules.actions.base import Turn, Undecided, known
from pullwright.rules.calls import Call, parse_command
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.explanation import as_markdown, explain
from pullwright.rules.memory import Marked, split_marker
from pullwright.rules.overview import overview
from pullwright.rules.ruleset import Rule, Ruleset, attributes_in, needs_of
from pullwright.rules.situation import Situation


class Command(NamedTuple):
    usage: str
    doc: str
    who: str
    """By default: `writers`, `fork author` (writers and the author of a fork's pull request), `author` or `anyone`."""


COMMANDS = {
    "refresh": Command("", "evaluate the rules again, and retry what the forge refused", "fork author"),
    "rebase": Command("", "rebase the branch on its base", "fork author"),
    "update": Command("", "merge the base into the branch", "fork author"),
    "squash": Command(" [all-commits|first-commit|title+body]", "squash the commits into one", "fork author"),
    "backport": Command(
        " BRANCH…", "once this is merged, open a pull request with its commits on each branch", "writers"
    ),
    "copy": Command(" BRANCH…", "the same, without waiting for the merge", "writers"),
    "summary": Command("", "say what this pull request touches, and which rules apply and why", "author"),
    "review": Command("", "say what this pull request does to the rules", "author"),
    "help": Command("", "list the commands", "anyone"),
}
_OPTIONS: dict[str, Any] = {
    "rebase": actions.Rebase,
    "update": actions.Update,
    "squash": actions.Squash,
    "backport": actions.Backport,
    "copy": actions.Copy,
}
_DONE = {
    "rebase": "The branch is up to date with its base, and its history is linear.",
    "update": "The branch is up to date with its base.",
    "squash": "The pull request is a single commit.",
}
# When only requirements on these are unmet, there is nothing left to do.
_WORK = frozenset({"commits-behind", "linear-history", "commits"})


@dataclass
class Commands:
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    waiting: list[Unknown] = field(default_factory=list)
    refreshes: bool = False


class _Answer(NamedTuple):
    text: str
    waits: bool = False
    accepted: bool = True


def help_text() -> str:
    return "\n".join(f"- `@pullwright {name}{command.usage}`: {command.doc}" for name, command in COMMANDS.items())


def plan_commands(ruleset: Ruleset, situation: Situation, evaluation: Evaluation) -> Commands:
    result, memory = Commands(), situation.memory
    if isinstance(memory, Unknown):
        return result
    answers = {
        (answer.marker.get("to"), bool(answer.marker.get("review"))): answer for answer in memory.of_kind("answer")
    }
    waiting = [
        CommentLink(to, review) for (to, review), a in answers.items() if a.marker.get("waits") and isinstance(to, int)
    ]
    # A waiting command has nothing to do until the pull request is merged or closed.
    new = [link for link in situation.comments if (link.id, link.in_review) not in answers]
    given = dict(_given_by_rules(ruleset, situation, evaluation))
    links = [
        *(waiting if situation.pull.closed else ()),
        *new,
        *(CommentLink(key) for key in given if (key, False) not in answers),
    ]
    for link in {(link.id, link.in_review): link for link in links}.values():
        runner = _Runner(ruleset, situation, evaluation, link, answers.get((link.id, link.in_review)), result)
        try:
            runner.run(None if link.in_review else given.get(link.id))
        except Undecided as undecided:
            result.waiting.append(undecided.why)
            runner.wait_for(undecided.why)
    return result


def _given_by_rules(ruleset: Ruleset, situation: Situation, evaluation: Evaluation) -> Iterator[tuple[int, Call]]:
    """A rule's message may be a command. The rule is its authority: it must match now, and the words are its own."""
    for rule in ruleset.rules:
        message = rule.actions["comment"].message if "comment" in rule.actions else None
        if message and parse_command(message.source) and evaluation.truth(rule.test) is True:
            text = said.rendered(message, situation)
            if text and (call := parse_command(text)):
                comments = said.standing("comment", message, text, Turn(ruleset, rule, situation, evaluation))
                yield from ((comment.id, call) for comment in comments if comment.marker)


@dataclass
class _Runner:
    ruleset: Ruleset
    situation: Situation
    evaluation: Evaluation
    link: CommentLink
    earlier: Marked | None
    result: Commands
    call: Call | None = None

    def run(self, from_rule: Call | None) -> None:
        self.call, sender = (from_rule, None) if from_rule else self._read()
        if self.call is None:
            if self.earlier:
                self._answer(_Answer("The command has been edited or deleted, so it did not run."))
            return
        answer = self._refusal(self.call, sender) or self._carry_out(self.call)
        if answer:
            self._answer(answer)

    def wait_for(self, why: Unknown) -> None:
        """What is unread or being computed gets another look. Anything else would leave the sender in silence."""
        lookups = self.situation.lookups
        if self.call and not why.computing and not (lookups and (lookups.unanswered or lookups.unread)):
            self._answer(_Answer(f"❌ It did not run, because something is unknown: {plain(why.reason)}."))

    def _read(self) -> tuple[Call | None, str | None]:
        link = self.link
        if link.body is not None and parse_command(link.body) is None:
            return None, None
        current = known(self.situation.ask(CurrentComment(link.id, link.in_review)))
        if current is None:
            return None, None
        comment, editor = current
        # Gitea does not tell who edited a comment, but the event does, for the text that it carried.
        if editor == "" and comment.body == link.body:
            editor = link.sender
        is_own_text = editor in (None, comment.login) and link.sender in (None, comment.login)
        is_own_text &= (
            editor is not None or link.body is None or parse_command(link.body) == parse_command(comment.body)
        )
        return (
            parse_command(comment.body) if is_own_text and not split_marker(comment.body)[0] else None
        ), comment.login

    def _refusal(self, call: Call, sender: str | None) -> _Answer | None:
        if call.name not in COMMANDS:
            name = shorten(call.name, 40).replace("`", "")
            ending = did_you_mean(name, COMMANDS)
            return _Answer(f"{code(name)} is not a command{ending} `@pullwright help` lists them.", accepted=False)
        if sender is None:
            return None
        conditions = _restriction(self.ruleset, call.name)
        self._require(needs_of(conditions.attributes))
        permission = self.situation.ask(Permission(sender)) if "sender-permission" in conditions.attributes else "none"
        teams = {team: self.situation.ask(Team(team)) for leaf in leaves(conditions) if (team := leaf.comparison.team)}
        facts = self.situation.facts.changed({"sender": sender, "sender-permission": permission})
        evaluation = Evaluation(replace(facts, teams=teams))
        if known(evaluation.truth(conditions)):
            return None
        return _Answer(
            f"❌ You may not use this command here. It needs:\n\n{_tree(conditions, evaluation)}", accepted=False
        )

    def _require(self, needs: Need) -> None:
        if not self.situation.has_read(needs):
            raise Undecided(NOT_READ)

    def _carry_out(self, call: Call) -> _Answer | None:
        if call.name in _OPTIONS:
            return self._act(call)
        return _Answer(_TEXTS[call.name](self))

    def refresh(self) -> str:
        self.result.refreshes = True
        return "✅ The rules have been evaluated again."

    def summary(self) -> str:
        self._require(Need.FILES | Need.LINES)
        return overview(self.ruleset, self.evaluation)

    def review(self) -> str:
        self._require(Need.FILES)
        return known(self.situation.ask(RuleReview(self.situation.pull.head_sha)))

    def _act(self, call: Call) -> _Answer | None:
        options = _options(self.ruleset, call)
        if isinstance(options, str):
            return _Answer(f"❌ {options} Write `@pullwright {call.name}{COMMANDS[call.name].usage}`.", accepted=False)
        action, situation = ACTIONS[call.name], self.situation
        rule = Rule(f"@pullwright {call.name}", Group("and", ()), {call.name: options}, None)
        self._require(action.needs | needs_of(attributes_in([options])))
        required = Group("and", tuple(action.requires(options, situation)))
        if not known(self.evaluation.truth(required)):
            return self._unmet(call, required)
        turn = Turn(self.ruleset, rule, situation, self.evaluation)
        acted = act(call.name, action.plan, turn)
        if acted.waiting is not None:
            raise Undecided(acted.waiting)
        failed = {failure.step.key: failure.reason for failure in situation.failed}
        steps = [step for step in acted.steps if step.key not in failed]
        if steps:
            self.result.steps += [*self._reaction("+1"), *steps]
            return None
        failures = acted.failures + [failed[step.key] for step in acted.steps]
        self.result.failures += [(rule.name, call.name, reason) for reason in failures]
        return _Answer(
            "\n".join([*(f"✅ {line}" for line in turn.remarks), *(f"❌ It failed: {why}" for why in failures)])
        )

    def _unmet(self, call: Call, required: Group) -> _Answer:
        blocking = tuple(m for m in required.members if self.evaluation.truth(m) is False and not m.attributes <= _WORK)
        if not blocking:
            return _Answer(f"✅ {_DONE[call.name]}")
        if call.name == "backport" and not self.situation.pull.closed:
            branches = listed(map(code, call.arguments))
            return _Answer(f"⏳ The backport to {branches} waits until this pull request is merged.", waits=True)
        return _Answer(f"❌ It cannot run. It needs:\n\n{_tree(Group('and', blocking), self.evaluation)}")

    def _reaction(self, reaction: str) -> list[Step]:
        return (
            []
            if self.earlier
            else [Step(self._name, "command", React(reaction, CommentLink(self.link.id, self.link.in_review)))]
        )

    @property
    def _name(self) -> str:
        return f"@pullwright {shorten(self.call.name, 40) if self.call else 'command'}"

    def _answer(self, answer: _Answer) -> None:
        marker = {"kind": "answer", "to": self.link.id, "review": self.link.in_review, "waits": answer.waits}
        quote = f"> {code(shorten(' '.join([self.call.name, *self.call.arguments]), 200))}\n\n" if self.call else ""
        comment = PostComment(quote + answer.text, marker, self.earlier.id if self.earlier else None)
        self.result.steps += [
            *self._reaction("+1" if answer.accepted else "confused"),
            Step(self._name, "command", comment),
        ]


_TEXTS: dict[str, Callable[[_Runner], str]] = {
    "refresh": _Runner.refresh,
    "summary": _Runner.summary,
    "review": _Runner.review,
    "help": lambda _: help_text() + "\n\nA command opens its comment. `@Mergifyio` works too.",
}


def _tree(group: Group, evaluation: Evaluation) -> str:
    return "\n".join(map(as_markdown, explain(group, evaluation)))


def _options(ruleset: Ruleset, call: Call) -> Any:
    """The action's options, from `defaults` and the arguments; or a sentence on what is wrong with those."""
    defaults = ruleset.settings.defaults
    options = (defaults.actions.by_name().get(call.name) if defaults and defaults.actions else None) or _OPTIONS[
        call.name
    ]()
    if call.name in ("backport", "copy"):
        if wrong := [name for name in call.arguments if not is_branch_name(name)]:
            return f"{code(shorten(wrong[0]))} is not a branch name."
        chosen = {"branches": call.arguments, "regexes": (), "from_labels": None, "report_mode": ("check",)}
        return options.model_copy(update=chosen) if call.arguments else "It needs a branch."
    if call.name == "squash" and call.arguments:
        if call.arguments[0] not in ("all-commits", "first-commit", "title+body"):
            return f"{code(shorten(call.arguments[0]))} is not a kind of commit message."
        return options.model_copy(update={"commit_message": call.arguments[0]})
    return options


def _restriction(ruleset: Ruleset, name: str) -> Group:
    restrictions = ruleset.settings.commands_restrictions
    own = getattr(restrictions, "copy_" if name == "copy" else name, None)
    return own.conditions if own and own.conditions is not None else _default_restriction(COMMANDS[name].who)


@cache
def _default_restriction(who: str) -> Group:
    texts = ("sender-permission >= write", "sender = {{author}}", "from-fork")
    writer, author, fork = (Condition(text, parse_comparison(text)) for text in texts)
    allowed: dict[str, tuple[Node, ...]] = {
        "writers": (writer,),
        "fork author": (Group("or", (writer, Group("and", (author, fork)))),),
        "author": (Group("or", (writer, author)),),
        "anyone": (),
    }
    return Group("and", allowed[who])
