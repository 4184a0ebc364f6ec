"""From rules and a situation to a plan: every verdict, and the effects that would change something."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import or_

from pullwright.language.conditions import Group, Node, leaves
from pullwright.language.filters import TemplateFailed
from pullwright.language.matching import next_flip
from pullwright.model.effects import ChangeAssignees, ChangeLabels, Effect, PostComment, Step
from pullwright.model.pull import Need
from pullwright.model.verdict import Truth, Unknown, all_of
from pullwright.model.wording import code, listed, plain
from pullwright.rules.actions import ACTIONS, said
from pullwright.rules.actions.base import ActionFailed, Turn, Undecided
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.restraint import Restraint
from pullwright.rules.ruleset import Rule, Ruleset, needs_of
from pullwright.rules.settling import Settled, Wish, settle
from pullwright.rules.situation import Situation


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
    outcomes: list[Outcome] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """In the order in which to carry them out."""
    notes: list[str] = field(default_factory=list)
    """To be added to our memory of the pull request."""
    waiting: list[Unknown] = field(default_factory=list)
    """Unknown facts that an action depends on."""
    look_again: bool = False
    """Carrying out the plan stops a rule from matching, which has to be seen to be recorded."""
    next_flip: datetime | None = None
    """When time alone could next change a verdict."""


def needs(ruleset: Ruleset) -> Need:
    """All that has to be read for these rules."""
    names = {name for rule in ruleset.rules for name in rule.actions if name in ACTIONS}
    return reduce(or_, (ACTIONS[name].needs for name in names), needs_of(ruleset.attributes))


def make_plan(ruleset: Ruleset, situation: Situation) -> Plan:
    start = Evaluation(situation.facts, ruleset.volatile)
    restraint = Restraint(ruleset, situation, start)
    settled = settle(ruleset, start, restraint)
    plan = Plan(situation, start, settled.rounds[-1])
    for rule in ruleset.rules:
        outcome = _take_turn(ruleset, rule, plan, settled)
        if settled.ever(rule) is True:
            outcome.remarks += restraint.remarks(rule, settled)
        plan.outcomes.append(outcome)
    plan.steps = _in_order(_without_twins(plan.steps), _label_steps(ruleset, settled), ruleset, plan)
    plan.notes = [*said.rearmed(ruleset, situation, settled.ever), *restraint.notes(settled)]
    plan.next_flip = _next_flip(plan)
    return plan


def _take_turn(ruleset: Ruleset, rule: Rule, plan: Plan, settled: Settled) -> Outcome:
    required = {
        name: tuple(ACTIONS[name].requires(options, plan.situation))
        for name, options in rule.actions.items()
        if name in ACTIONS
    }
    added = tuple(node for nodes in required.values() for node in nodes)
    conditions = Group("and", rule.conditions.members + added) if added else rule.conditions
    outcome = Outcome(rule, plan.given.truth(rule.test), conditions)
    if rule in settled.looping:
        outcome.remarks.append(_loop_remark(rule, settled))
        return outcome
    for name in rule.actions:
        if name in ACTIONS:
            _act(ruleset, name, required[name], outcome, plan, settled)
        elif settled.ever(rule) is True:
            outcome.remarks.append(f"{code(name)} did not run: this version of Pullwright does not have that action.")
    return outcome


def _act(
    ruleset: Ruleset, name: str, required: tuple[Node, ...], outcome: Outcome, plan: Plan, settled: Settled
) -> None:
    rule, action = outcome.rule, ACTIONS[name]
    truths = [all_of(map(evaluation.truth, (rule.test, *required))) for evaluation in settled.rounds]
    matching = [evaluation for evaluation, truth in zip(settled.rounds, truths, strict=True) if truth is True]
    if not matching and any(isinstance(truth, Unknown) for truth in truths):
        unknown = (plan.settled.truth(leaf) for node in (rule.test, *required) for leaf in plan.settled.deciding(node))
        plan.waiting += [truth for truth in unknown if isinstance(truth, Unknown)]
        return
    turn = Turn(ruleset, rule, plan.situation, matching[-1] if matching else plan.settled, outcome.remarks)
    try:
        effects = list((action.plan if matching else action.otherwise)(rule.actions[name], turn))
    except Undecided as undecided:
        plan.waiting.append(undecided.why)
        outcome.remarks.append(f"{code(name)} waits for something unknown: {plain(undecided.why.reason)}.")
    except TemplateFailed as error:
        outcome.failures.append((name, f"{plain(str(error))}."))
    except ActionFailed as error:
        outcome.failures.append((name, str(error)))
    else:
        needs_labels = bool(matching) and truths[0] is not True
        plan.steps += [Step(rule.name, name, effect, needs_labels) for effect in effects]
        plan.look_again |= bool(matching) and truths[-1] is False and name in said.KINDS


def _loop_remark(rule: Rule, settled: Settled) -> str:
    wishes = settled.looping[rule]
    items = {wish.item for wish in wishes}
    others = [other for other, theirs in settled.looping.items() if items & {wish.item for wish in theirs}]
    names = listed(dict.fromkeys(code(wish.name) for wish in wishes))
    partners = listed(code(other.name) for other in others[:6] if other is not rule)
    who = f"This rule and {partners}" if partners else "This rule"
    return f"🔁 {who} would add and remove {names} for ever, in a loop, so nothing is done."


def _label_steps(ruleset: Ruleset, settled: Settled) -> list[Step]:
    grouped: dict[tuple[Rule, str], list[Wish]] = {}
    for wish in settled.changes:
        grouped.setdefault((wish.rule, wish.kind), []).append(wish)
    steps = []
    for rule in ruleset.rules if grouped else ():
        for kind, action, change in (("label", "label", ChangeLabels), ("assignee", "assign", ChangeAssignees)):
            if wishes := grouped.get((rule, kind)):
                add, remove = (tuple(w.name for w in wishes if w.present is present) for present in (True, False))
                steps.append(Step(rule.name, action, change(add, remove)))
    return steps


def _without_twins(steps: Iterable[Step]) -> Iterator[Step]:
    """Two rules that ask for the same thing get it once."""
    seen: set[str] = set()
    for step in steps:
        key = _sameness(step.effect)
        if key not in seen:
            seen.add(key)
            yield step


def _sameness(effect: Effect) -> str:
    is_plain_comment = isinstance(effect, PostComment) and effect.marker.get("kind") == "comment"
    return repr(effect.as_json() if is_plain_comment else effect)


def _in_order(steps: Iterable[Step], label_steps: list[Step], ruleset: Ruleset, plan: Plan) -> list[Step]:
    """Labels come after what a label set off, so that a crash in between loses nothing. One step ends the plan."""
    steps = list(steps)
    ordinary = [step for step in steps if not step.effect.ends_plan]
    first, later = ([step for step in ordinary if step.needs_labels is flag] for flag in (False, True))
    last = next((step for step in steps if step.effect.ends_plan), None)
    if last is None:
        return first + label_steps + later
    rule = next(rule for rule in ruleset.rules if rule.name == last.rule)
    if plan.settled.truth(rule.test) is True or last.needs_labels:
        return [*first, *label_steps, *later, last]
    return [*first, last, *label_steps, *later]


def _next_flip(plan: Plan) -> datetime | None:
    comparisons = {leaf.comparison for outcome in plan.outcomes for leaf in leaves(outcome.conditions)}
    moments = [next_flip(comparison, plan.given.facts) for comparison in comparisons]
    return min(filter(None, moments + [unknown.until for unknown in plan.waiting]), default=None)
