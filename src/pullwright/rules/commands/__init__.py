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
from pullwright.rules.commands.limits import LAST_ANSWER, MAX_ANSWERS, Answers
from pullwright.rules.commands.replies import Answer, Reply, answers_in, bare
from pullwright.rules.commands.running import Running
from pullwright.rules.commands.table import COMMANDS
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.memory import Marked, fingerprint
from pullwright.rules.queueing.view import Request
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.situation import Situation
from pullwright.rules.stored_forms import stored_form

_WITHDRAWN = "❌ The command did not run: it has been edited or deleted, or the rule that gave it no longer matches."


@dataclass
class Commands:
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    waiting: list[Unknown] = field(default_factory=list)
    postponements: list[Step] = field(default_factory=list)
    """Answers that say "later", for when the forge is not waited for any longer."""
    refresh: int | None = None
    """The comment of a `refresh` that is being carried out."""
    requests: list[Request] = field(default_factory=list)
    """The commands to the queue that were accepted."""
    of_rules: frozenset[CommentLink] = frozenset()
    """The commands that rules have given, and that they still match."""

    @property
    def to_store(self) -> list[Request]:
        """Of several `queue` and `dequeue` commands, the last one counts."""
        resumes = [request for request in self.requests if request.command == "resume"]
        return resumes[-1:] + [request for request in self.requests if request.command != "resume"][-1:]


def plan_commands(ruleset: Ruleset, situation: Situation, evaluation: Evaluation) -> Commands:
    memory = situation.memory
    if isinstance(memory, Unknown):
        return Commands()
    planner, answers = _Planner(ruleset, situation, evaluation, Answers(memory, situation)), answers_in(memory)
    of_rules = dict(authority.given_by_rules(ruleset, situation, evaluation))
    planner.result.of_rules = frozenset(of_rules)
    due = ("forge", "merge") if situation.pull.closed else ("forge",)
    waiting = [link for link, answer in answers.items() if answer.marker.get("waits") in due]
    new = [link for link in (*situation.comments, *of_rules) if bare(link) not in answers]
    for key, link in {bare(link): link for link in (*waiting, *new)}.items():
        planner.plan(link, answers.get(key), of_rules.get(key))
    return planner.result


def answers_without_rules(situation: Situation) -> Iterator[Step]:
    """With a broken rule file nobody can tell who may give a command, so none runs."""
    memory = situation.memory
    if isinstance(memory, Unknown):
        return
    answers = Answers(memory, situation)
    for link in situation.comments:
        is_command = bare(link) not in answers_in(memory) and (call := parse_command(link.body or ""))
        if is_command and answers.count(link.sender) <= MAX_ANSWERS:
            text = "❌ It did not run, because the rule file has errors. The Summary lists them."
            yield from Reply(link, call, sender=link.sender).answer(Answer(text, accepted=False))


@dataclass
class _Planner:
    ruleset: Ruleset
    situation: Situation
    evaluation: Evaluation
    answers: Answers
    result: Commands = field(default_factory=Commands)

    def plan(self, link: CommentLink, earlier: Marked | None, of_rule: Call | None) -> None:
        seen = self.answers.with_author(link)
        is_counted = not (earlier or of_rule) and parse_command(seen.body or "") is not None
        count = self.answers.count(seen.sender) if is_counted else 0
        try:
            if count > MAX_ANSWERS and self._would_only_answer(seen):
                return
            given = (of_rule, None) if of_rule else authority.given_by_person(link, self.situation)
        except Undecided as undecided:
            self.result.waiting.append(undecided.why)
            return
        # What runs later is what was answered, whoever may have edited it since.
        if given is None or (earlier and earlier.marker.get("call") != fingerprint(stored_form(given[0]))):
            self.result.steps += Reply(link, None, earlier).answer(Answer(_WITHDRAWN)) if earlier else ()
            return
        reply = Reply(link, given[0], earlier, given[1])
        try:
            outcome = self._next(link, *given)
        except Undecided as undecided:
            self._wait(reply, undecided.why)
            return
        if isinstance(outcome, Answer) and outcome.accepted and given[0].name in queueing.NAMES:
            comment = f"{'review' if link.in_review else 'comment'} {link.id}"
            self.result.requests.append(queueing.request_in(given[0])._replace(comment=comment))
        if not isinstance(outcome, Answer):
            self.result.steps += [*reply.reaction(), *outcome]
        elif count == MAX_ANSWERS and not outcome.waits_for:
            self.result.steps += reply.answer(outcome._replace(text=f"{outcome.text}\n\n{LAST_ANSWER}"))
        elif count < MAX_ANSWERS or outcome.waits_for:  # an answer that waits is the command's only record
            self.result.steps += reply.answer(outcome)

    def _would_only_answer(self, link: CommentLink) -> bool:
        """Told without reading the comment again, so that a flood of them costs no requests."""
        call = parse_command(link.body or "")
        if call is None or call.name not in COMMANDS or call.name in ("help", "summary", "review"):
            return True
        return authority.refusal(call.name, link.sender or "", self.ruleset, self.situation) is not None

    def _next(self, link: CommentLink, call: Call, sender: str | None) -> Answer | list[Step]:
        if call.name not in COMMANDS:
            name = shorten(call.name, 40).replace("`", "")
            text = f"❌ {code(name)} is not a command{did_you_mean(name, COMMANDS)} `@pullwright help` lists them."
            return Answer(text, accepted=False)
        if sender is not None and (refusal := authority.refusal(call.name, sender, self.ruleset, self.situation)):
            return refusal
        running = Running(call, self.ruleset, self.situation, self.evaluation)
        outcome = running.next()
        if call.name == "refresh":
            self.result.refresh = link.id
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
