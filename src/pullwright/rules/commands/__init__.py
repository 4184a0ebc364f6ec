"""Commands in comments.

A command is planned from the pull request's state, like a rule: first its effects, and once none are left its answer.
The answer is the record that it ran. One that waits is read again, and its sender checked again, when it can run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pullwright.model.effects import Step
from pullwright.model.errors import did_you_mean
from pullwright.model.pull import CommentLink
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, plain, shorten
from pullwright.rules.actions.base import Undecided
from pullwright.rules.calls import Call, parse_command
from pullwright.rules.commands import authority, queueing
from pullwright.rules.commands.replies import Answer, Reply, answers_in, bare
from pullwright.rules.commands.running import Running
from pullwright.rules.commands.table import COMMANDS
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.memory import Marked, Memory, fingerprint
from pullwright.rules.queueing.view import Request
from pullwright.rules.restraint import MAX_REPEATS, WINDOW
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.situation import Situation

_WITHDRAWN = "❌ The command did not run: it has been edited or deleted, or the rule that gave it no longer matches."


@dataclass
class Commands:
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    waiting: list[Unknown] = field(default_factory=list)
    postponements: list[Step] = field(default_factory=list)
    """Answers that say "later", for when the forge is not waited for any longer."""
    refreshes: bool = False
    requests: list[Request] = field(default_factory=list)
    """The `queue` and `dequeue` commands that were accepted."""


def plan_commands(ruleset: Ruleset, situation: Situation, evaluation: Evaluation) -> Commands:
    memory = situation.memory
    if isinstance(memory, Unknown):
        return Commands()
    planner, answers = _Planner(ruleset, situation, evaluation, memory), answers_in(memory)
    of_rules = dict(authority.given_by_rules(ruleset, situation, evaluation))
    due = ("forge", "merge") if situation.pull.closed else ("forge",)
    waiting = [link for link, answer in answers.items() if answer.marker.get("waits") in due]
    new = [link for link in (*situation.comments, *of_rules) if bare(link) not in answers]
    for key, link in {bare(link): link for link in (*waiting, *new)}.items():
        planner.plan(link, answers.get(key), of_rules.get(key))
    return planner.result


def answers_without_rules(situation: Situation) -> Iterator[Step]:
    """With a broken rule file nobody can tell who may give a command, so none runs."""
    memory = situation.memory
    if isinstance(memory, Unknown) or _has_refused_enough(memory, situation):
        return
    for link in situation.comments:
        if bare(link) not in answers_in(memory) and (call := parse_command(link.body or "")):
            text = "❌ It did not run, because the rule file has errors. The Summary lists them."
            yield from Reply(link, call).answer(Answer(text, accepted=False))


def _has_refused_enough(memory: Memory, situation: Situation) -> bool:
    """Anyone can comment, another bot included, and each answer uses up the forge's limit on writes."""
    times = [answer.created_at for answer in memory.of_kind("answer") if answer.marker.get("refused")]
    return sum(at is not None and situation.facts.now - at < WINDOW for at in times) >= MAX_REPEATS


@dataclass
class _Planner:
    ruleset: Ruleset
    situation: Situation
    evaluation: Evaluation
    memory: Memory
    result: Commands = field(default_factory=Commands)

    def plan(self, link: CommentLink, earlier: Marked | None, of_rule: Call | None) -> None:
        try:
            given = (of_rule, None) if of_rule else authority.given_by_person(link, self.situation)
        except Undecided as undecided:
            self.result.waiting.append(undecided.why)
            return
        # What runs later is what was answered, whoever may have edited it since.
        if given is None or (earlier and earlier.marker.get("call") != fingerprint(given[0])):
            self.result.steps += Reply(link, None, earlier).answer(Answer(_WITHDRAWN)) if earlier else ()
            return
        reply = Reply(link, given[0], earlier)
        try:
            outcome = self._next(*given)
        except Undecided as undecided:
            self._wait(reply, undecided.why)
            return
        if isinstance(outcome, Answer) and outcome.accepted and given[0].name in queueing.NAMES:
            comment = f"{'review' if link.in_review else 'comment'} {link.id}"
            self.result.requests.append(queueing.request_in(given[0])._replace(comment=comment))
        if not isinstance(outcome, Answer):
            self.result.steps += [*reply.reaction(), *outcome]
        elif outcome.accepted or earlier or not _has_refused_enough(self.memory, self.situation):
            self.result.steps += reply.answer(outcome)

    def _next(self, call: Call, sender: str | None) -> Answer | list[Step]:
        if call.name not in COMMANDS:
            name = shorten(call.name, 40).replace("`", "")
            text = f"❌ {code(name)} is not a command{did_you_mean(name, COMMANDS)} `@pullwright help` lists them."
            return Answer(text, accepted=False)
        if sender is not None and (refusal := authority.refusal(call.name, sender, self.ruleset, self.situation)):
            return refusal
        running = Running(call, self.ruleset, self.situation, self.evaluation)
        outcome = running.next()
        self.result.refreshes |= call.name == "refresh"
        self.result.failures += [(f"@pullwright {call.name}", call.name, reason) for reason in running.failures]
        return outcome

    def _wait(self, reply: Reply, why: Unknown) -> None:
        """What is unread or being computed gets another look. Anything else would leave the sender in silence."""
        self.result.waiting.append(why)
        lookups = self.situation.lookups
        if why.computing or why.until:
            text = f"⏳ It runs the next time this pull request is looked at: {plain(why.reason)}."
            self.result.postponements += reply.answer(Answer(text, waits_for="forge"))
        elif not (lookups and (lookups.unanswered or lookups.unread)):
            text = f"❌ It did not run, because something is unknown: {plain(why.reason)}."
            self.result.steps += reply.answer(Answer(text, accepted=False))
