"""From rules and a situation to a plan: every verdict, and the effects that would change something."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from operator import or_

from pullwright.language.conditions import Group, Node, leaves
from pullwright.language.facts import Facts
from pullwright.language.matching import next_flip
from pullwright.model.effects import Dispatch, Failure, Step
from pullwright.model.pull import Need
from pullwright.model.verdict import Truth, Unknown
from pullwright.model.wording import code, listed, plain
from pullwright.rules import refusals
from pullwright.rules.acting import Acted, act
from pullwright.rules.actions import ACTIONS, said
from pullwright.rules.actions.base import Turn, Undecided
from pullwright.rules.commands import Commands, plan_commands
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.explanation import why_unknown
from pullwright.rules.gate import for_merging
from pullwright.rules.ordering import in_order, without_twins
from pullwright.rules.protections import not_frozen
from pullwright.rules.queueing.conditions import is_queue_draft, of_action
from pullwright.rules.queueing.planning import keep_gate
from pullwright.rules.queueing.wishing import Queueing
from pullwright.rules.restraint import Restraint
from pullwright.rules.ruleset import Rule, Ruleset, needs_of
from pullwright.rules.scopes import with_scopes
from pullwright.rules.settling import ACTION_OF, Settled, settle
from pullwright.rules.situation import Situation

_FED_BACK = tuple(ACTION_OF.values())
_ONCE = (*said.KINDS, "github_actions")


@dataclass
class Outcome:
    """What became of one rule."""

    rule: Rule
    truth: Truth
    """The verdict of the user's conditions on the facts as given."""
    conditions: Group
    """Those conditions and the ones that its actions add."""
    remarks: list[str] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """An action's name, and why it failed."""


@dataclass
class Plan:
    situation: Situation
    given: Evaluation
    settled: Evaluation
    """With the plan's labels and assignees in place."""
    commands: Commands
    outcomes: list[Outcome] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """In the order in which to carry them out. After one that ends the plan, only what `is_owed` is."""
    notes: list[str] = field(default_factory=list)
    """To be added to our memory of the pull request."""
    waiting: list[Unknown] = field(default_factory=list)
    """Unknown facts that an action depends on."""
    look_again: bool = False
    """Carrying out the plan stops a rule from matching, which has to be seen to be recorded."""
    next_flip: datetime | None = None
    """When time alone could next change a verdict."""
    queueing: Queueing | None = None
    """What the merge queue is to be told, on the server."""
    watched: list[Group] = field(default_factory=list)
    """The conditions of queues, protections and freezes that were consulted."""
    is_queue_draft: bool = False
    """No rule runs on it, and it gets no Summary."""

    @property
    def awaits_forge(self) -> bool:
        """An action depends on something that the forge is still working out."""
        return any(unknown.computing for unknown in self.waiting)

    def matches(self, outcome: Outcome) -> bool:
        """As the pull request is, or with the plan's labels and assignees."""
        return outcome.truth is True or self.settled.truth(outcome.rule.test) is True


def needs(ruleset: Ruleset) -> Need:
    """All that has to be read for these rules."""
    names = {name for rule in ruleset.acting_rules for name in rule.actions}
    names |= {"merge"} if ruleset.has_queue or ruleset.protections else set()
    return reduce(or_, (ACTIONS[name].needs for name in names), needs_of(ruleset.attributes))


def make_plan(ruleset: Ruleset, situation: Situation) -> Plan:
    if is_queue_draft(ruleset, situation.pull, situation.me):
        as_it_is = Evaluation(situation.facts)
        return Plan(situation, as_it_is, as_it_is, Commands(), is_queue_draft=True)
    return _Planner(ruleset, situation).plan_all()


def preview(ruleset: Ruleset, facts: Facts) -> Plan:
    """The plan where there is no forge."""
    return make_plan(ruleset, Situation(with_scopes(facts, ruleset.settings)))


class _Planner:
    def __init__(self, ruleset: Ruleset, situation: Situation) -> None:
        self.ruleset, self.situation = ruleset, situation
        self.start = Evaluation(situation.facts, ruleset.volatile)
        self.restraint = Restraint(ruleset, situation, self.start)
        self.failed = {failure.step.key: failure for failure in situation.failed}
        self.stuck = {(f.step.rule, f.step.action) for f in situation.failed if f.step.action in _FED_BACK}
        self.settled = settle(ruleset, self.start, self.restraint, skipped=self.stuck)
        self.plan = Plan(situation, self.start, self.settled.rounds[-1], plan_commands(ruleset, situation, self.start))
        self.unsteady: dict[str, Rule] = {}
        """Attributes that some action may yet change."""
        self.holds_labels = any(unknown.computing for unknown in self.plan.commands.waiting)
        """The labels would end a match before the forge has told whether its action can run."""

    def plan_all(self) -> Plan:
        plan, situation = self.plan, self.situation
        rules = self.ruleset.acting_rules if situation.lookups else self.ruleset.rules
        required = {rule: self._requirements(rule) for rule in rules}
        plan.outcomes = [self._outcome(rule, required[rule]) for rule in rules]
        # Merges last, since they have to know what every other action is about to do.
        for merges in (False, True):
            for outcome in plan.outcomes:
                for name in outcome.rule.actions:
                    if (name == "merge") is merges:
                        self._act(outcome, name, required[outcome.rule].get(name, ()))
        self._report_lost_dispatches()
        plan.steps = self._in_order()
        self._keep_gate()
        plan.notes += [*said.rearmed(self.ruleset, situation, self.settled.ever), *self.restraint.notes(self.settled)]
        plan.waiting += plan.commands.waiting
        trees = [*(outcome.conditions for outcome in plan.outcomes), *plan.watched]
        comparisons = {leaf.comparison for tree in trees for leaf in leaves(tree)}
        moments = [next_flip(comparison, situation.facts) for comparison in comparisons.union(self.ruleset.comparisons)]
        plan.next_flip = min(filter(None, moments + [unknown.until for unknown in plan.waiting]), default=None)
        return plan

    def _requirements(self, rule: Rule) -> dict[str, tuple[Node, ...]]:
        actions = rule.actions.items()
        required = {name: tuple(ACTIONS[name].requires(options, self.situation)) for name, options in actions}
        if "merge" in required:
            required["merge"] += (*self.ruleset.protections, *not_frozen(self.situation))
        if "queue" in required:
            required["queue"] += of_action(rule.actions["queue"].name, self.ruleset, self.situation)
        return required

    def _keep_gate(self) -> None:
        def gate(rule: Rule, test: Group) -> Evaluation:
            return for_merging(self.ruleset, rule, test, plan.settled, self.unsteady)

        plan = self.plan
        kept = keep_gate(self.ruleset, self.situation, self.start, plan.settled, gate)
        plan.queueing, plan.watched = kept.queueing, kept.watched
        plan.waiting += kept.waiting
        plan.look_again |= kept.look_again
        failures = [self.failed[step.key] for step in kept.steps if step.key in self.failed]
        plan.commands.failures += [(failure.step.rule, failure.step.action, failure.reason) for failure in failures]
        # Before a merge, which branch protection may refuse without the protections' check.
        end = next((index for index, step in enumerate(plan.steps) if step.effect.ends_plan), len(plan.steps))
        plan.steps[end:end] = [step for step in kept.steps if step.key not in self.failed]

    def _outcome(self, rule: Rule, required: dict[str, tuple[Node, ...]]) -> Outcome:
        added = tuple(node for nodes in required.values() for node in nodes)
        conditions = Group("and", rule.conditions.members + added) if added else rule.conditions
        outcome = Outcome(rule, self.start.truth(rule.test), conditions)
        if rule in self.settled.looping:
            outcome.remarks.append(_loop_remark(rule, self.settled))
        elif self.settled.ever(rule) is True:
            outcome.remarks += self.restraint.remarks(rule, self.settled)
        failures = (f for f in self.situation.failed if f.step.rule == rule.name and f.step.action in _FED_BACK)
        outcome.failures += [(failure.step.action, failure.reason) for failure in failures]
        return outcome

    def _act(self, outcome: Outcome, name: str, required: tuple[Node, ...]) -> None:
        rule, plan, rounds = outcome.rule, self.plan, self.settled.rounds
        action, test = ACTIONS[name], Group("and", (rule.test, *required)) if required else rule.test
        if name == "merge":
            rounds = [self._gate(outcome, test)]
        truths = [evaluation.truth(test) for evaluation in rounds]
        matching = [evaluation for evaluation, truth in zip(rounds, truths, strict=True) if truth is True]
        undecided = [] if matching else [e for e, truth in zip(rounds, truths, strict=True) if truth is not False]
        if undecided or rule in self.settled.looping:
            leaf_truths = (evaluation.truth(leaf) for evaluation in undecided for leaf in evaluation.deciding(test))
            self._wait(rule, [truth for truth in leaf_truths if isinstance(truth, Unknown)])
            self.unsteady |= dict.fromkeys(action.changes, rule)
            return
        turn = Turn(self.ruleset, rule, self.situation, matching[-1] if matching else rounds[-1], outcome.remarks)
        acted = act(name, action.plan if matching else action.otherwise, turn)
        if acted.steps or acted.failures or acted.waiting is not None:
            self.unsteady |= dict.fromkeys(action.changes, rule)
        self._take(acted, outcome, name, needs_labels=bool(matching) and self.start.truth(test) is not True)
        if matching and truths[-1] is False:
            plan.look_again |= name in _ONCE or bool(outcome.remarks or outcome.failures)
            reports = (
                s for why in acted.failures for s in refusals.parting_report(rule.name, name, why, turn.situation)
            )
            plan.steps += [report for report in reports if report.key not in self.failed]
        if not matching:
            try:
                plan.notes += action.notes(rule.actions[name], turn)
            except Undecided:
                return  # unknown re-arms nothing

    def _wait(self, rule: Rule, unknowns: list[Unknown]) -> None:
        self.plan.waiting += unknowns
        if any(unknown.computing for unknown in unknowns):
            self.holds_labels |= self.start.truth(rule.test) is True and self.plan.settled.truth(rule.test) is False

    def _gate(self, outcome: Outcome, test: Group) -> Evaluation:
        rule, settled = outcome.rule, self.settled
        # The rule may remove the very label that set it off.
        if any(name in rule.actions for name in _FED_BACK):
            own = {(rule.name, name) for name in _FED_BACK}
            settled = settle(self.ruleset, self.start, self.restraint, skipped=self.stuck | own)
        if settled.rounds[-1].truth(test) is not True:
            return settled.rounds[-1]
        gate = for_merging(self.ruleset, rule, test, settled.rounds[-1], self.unsteady)
        for leaf in gate.deciding(test):
            if isinstance(truth := gate.truth(leaf), Unknown):
                outcome.remarks.append(f"The merge waits, because {plain(why_unknown(leaf, truth))}.")
                break
        return gate

    def _take(self, acted: Acted, outcome: Outcome, name: str, needs_labels: bool) -> None:
        plan, reasons = self.plan, list(acted.failures)
        if acted.waiting is not None:
            self._wait(outcome.rule, [acted.waiting])
            outcome.remarks.append(f"{code(name)} waits for something unknown: {plain(acted.waiting.reason)}.")
        for step in acted.steps:
            step = refusals.with_attempt(replace(step, needs_labels=needs_labels), self.ruleset, self.situation)
            if failure := self._failure_of(step):
                reasons.append(failure.reason)
                reports = refusals.report(step, failure.reason, self.situation) if failure.is_refusal else ()
                plan.steps += [report for report in reports if report.key not in self.failed]
                # A close is not carried out without its message.
                if name == "close":
                    break
            elif not plan.commands.refreshes and (reason := refusals.earlier_refusal(step, self.situation)):
                reasons.append(reason)
            else:
                plan.steps.append(step)
        outcome.failures += [(name, reason) for reason in reasons]

    def _failure_of(self, step: Step) -> Failure | None:
        """A refusal says nothing about a pull request that has changed since."""
        failure = self.failed.get(step.key)
        has_changed = failure and failure.step.attempt not in (None, step.attempt)
        return None if has_changed and not isinstance(step.effect, Dispatch) else failure

    def _report_lost_dispatches(self) -> None:
        """A dispatch is noted before it is sent, so one that failed is not among this plan's steps."""
        for failure in self.situation.failed:
            if isinstance(failure.step.effect, Dispatch):
                outcome = next((o for o in self.plan.outcomes if o.rule.name == failure.step.rule), None)
                if outcome and (failure.step.action, failure.reason) not in outcome.failures:
                    self._take(Acted([failure.step]), outcome, failure.step.action, needs_labels=False)

    def _in_order(self) -> list[Step]:
        of_rules = in_order(self.ruleset, self.settled, self.plan.steps, self.holds_labels)
        commands = [step for step in self.plan.commands.steps if step.key not in self.failed]
        # Were `refresh` answered first, a crash could leave its retries undone.
        return list(without_twins(of_rules + commands if self.plan.commands.refreshes else commands + of_rules))


def _loop_remark(rule: Rule, settled: Settled) -> str:
    wishes = settled.looping[rule]
    items = {wish.item for wish in wishes}
    others = [other for other, theirs in settled.looping.items() if items & {wish.item for wish in theirs}]
    names = listed(dict.fromkeys(code(wish.name) for wish in wishes))
    partners = listed(code(other.name) for other in others[:6] if other is not rule)
    who = f"This rule and {partners}" if partners else "This rule"
    return f"🔁 {who} would add and remove {names} for ever, in a loop, so nothing is done."
