"""From rules and a situation to a plan: every verdict, and the effects that would change something."""

from dataclasses import replace
from functools import reduce
from operator import or_

from pullwright.language.conditions import Group, Node, leaves
from pullwright.language.facts import Facts
from pullwright.language.matching import next_flip
from pullwright.model.effects import Dispatch, Failure, Step
from pullwright.model.landing import Permit, Refusal
from pullwright.model.pull import Need
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, listed, markdown, plain
from pullwright.rules import landing, refusals, repairs, waits
from pullwright.rules.acting import Acted, act
from pullwright.rules.actions import ACTIONS, said
from pullwright.rules.actions.base import Turn, Undecided
from pullwright.rules.commands import Commands, plan_commands
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.gate import for_merging
from pullwright.rules.ordering import in_order, without_twins
from pullwright.rules.plan import Outcome, Plan
from pullwright.rules.protections import not_frozen
from pullwright.rules.queueing.ci import conjuncts
from pullwright.rules.queueing.conditions import is_queue_draft, of_action
from pullwright.rules.queueing.planning import keep_gate
from pullwright.rules.restraint import Restraint
from pullwright.rules.ruleset import Rule, Ruleset, needs_of
from pullwright.rules.scopes import with_scopes
from pullwright.rules.settling import ACTION_OF, Settled, settle
from pullwright.rules.situation import Situation

_FED_BACK = tuple(ACTION_OF.values())
_ONCE = (*said.KINDS, "github_actions")
_DEQUEUED = "Someone has taken it out of the queue. It stays out until someone comments `@pullwright queue`."
_ENDED_BY_A_MERGE = frozenset({"closed", "merged", "conflict", "commits-behind", "label", "updated-at"})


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
        for outcome in plan.outcomes:
            for name in (name for name in outcome.rule.actions if name != "merge"):
                self._act(outcome, name, required[outcome.rule].get(name, ()))
        for outcome in (outcome for outcome in plan.outcomes if "merge" in outcome.rule.actions):
            self._merge(outcome, required[outcome.rule]["merge"])
        plan.steps = self._in_order()
        self._keep_gate()
        self._repair()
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
            required["merge"] += self.ruleset.protections
        if "queue" in required:
            required["queue"] += of_action(rule.actions["queue"].name, self.ruleset, self.situation)
        return required

    def _keep_gate(self) -> None:
        def gate(rule: Rule, test: Group) -> Evaluation:
            return for_merging(self.ruleset, rule, test, plan.settled, self.unsteady)

        plan = self.plan
        kept = keep_gate(self.ruleset, self.situation, self.start, plan.settled, gate, plan.commands)
        plan.queueing, plan.watched = kept.queueing, kept.watched
        plan.waits += kept.waits
        for outcome in (each for each in plan.outcomes if "queue" in each.rule.actions and plan.matches(each)):
            if kept.queueing and kept.queueing.refusal:
                outcome.hold(kept.queueing.refusal, "queue")
            elif kept.queueing and kept.queueing.wish.kind == "dequeued":
                outcome.remarks.append(_DEQUEUED)
        plan.waiting += kept.waiting
        plan.look_again |= kept.look_again
        failures = [self.failed[step.key] for step in kept.steps if step.key in self.failed]
        plan.commands.failures += [(failure.step.rule, failure.step.action, failure.reason) for failure in failures]
        # Before a merge, which branch protection may refuse without the protections' check.
        end = next((index for index, step in enumerate(plan.steps) if step.effect.ends_plan), len(plan.steps))
        plan.steps[end:end] = [step for step in kept.steps if step.key not in self.failed]

    def _repair(self) -> None:
        plan, situation = self.plan, self.situation
        alarms = [Step("Merge", "merge", alarm) for alarm in waits.misplaced_merge(situation)]
        plan.commands.failures += [
            (step.rule, step.action, "its base branch changed as it was merged.") for step in alarms
        ]
        pull = situation.pull
        if situation.sent_merge and pull.in_base and not any(wait.is_landed for wait in plan.waits):
            # Our merge went through and the forge did not record it, and nothing asks for the merge any more.
            plan.waits += filter(None, [waits.wait_for(landing.already_landed(pull.in_base, pull.base), situation)])
        planned = {(step.rule, step.action) for step in plan.steps}
        owed = [step for step in repairs.owed_labels(self.ruleset, situation) if (step.rule, "label") not in planned]
        plan.look_again |= bool(owed)
        steps = (*alarms, *repairs.doubled_comments(situation), *owed)
        plan.steps[:0] = [step for step in steps if step.key not in self.failed]
        last = next((step for step in plan.steps if step.effect.ends_plan), None)
        if last and any(step.is_owed for step in plan.steps):
            rule = next(outcome.rule for outcome in plan.outcomes if outcome.rule.name == last.rule)
            plan.notes += filter(None, [repairs.note_before_ending(rule, last.action, situation)])

    def _outcome(self, rule: Rule, required: dict[str, tuple[Node, ...]]) -> Outcome:
        added = tuple(node for nodes in required.values() for node in nodes)
        added += tuple(not_frozen(self.situation)) if "merge" in required else ()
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
        truths = [evaluation.truth(test) for evaluation in rounds]
        matching = [evaluation for evaluation, truth in zip(rounds, truths, strict=True) if truth is True]
        undecided = [] if matching else [e for e, truth in zip(rounds, truths, strict=True) if truth is not False]
        if undecided or rule in self.settled.looping:
            leaf_truths = (evaluation.truth(leaf) for evaluation in undecided for leaf in evaluation.deciding(test))
            self._wait(rule, [truth for truth in leaf_truths if isinstance(truth, Unknown)])
            self.unsteady |= dict.fromkeys(action.changes, rule)
            return
        turn = Turn(self.ruleset, rule, self.situation, matching[-1] if matching else rounds[-1], outcome.remarks)
        turn.refresh = plan.commands.refresh
        if (
            name == "queue"
            and matching
            and self.situation.queue.mode == "preview"
            and self._is_kept_out(outcome, turn, required)
        ):
            return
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

    def _merge(self, outcome: Outcome, required: tuple[Node, ...]) -> None:
        rule, situation = outcome.rule, self.situation
        test = Group("and", (rule.test, *required))
        gate = self._gate(rule, test)
        method = rule.actions["merge"].method
        proposal = landing.Proposal(self.ruleset, situation, gate, rule.test, Group("and", required), method)
        decision = landing.may_land(replace(proposal, may_skip_other_runs=True))
        if isinstance(decision, Refusal):
            self._wait(rule, list(decision.unknowns))
            outcome.hold(decision, "merge")
            self.plan.waits += filter(None, [waits.wait_for(decision, situation, rule.name)])
        elif rule not in self.settled.looping:
            turn = Turn(self.ruleset, rule, situation, gate, outcome.remarks, permit=decision)
            acted = act("merge", ACTIONS["merge"].plan, turn)
            self._take(acted, outcome, "merge", needs_labels=self.start.truth(test) is not True)
        if situation.lookups and (isinstance(decision, Permit) or situation.me.owns(situation.pull.merged_by or "")):
            lasting = Group("and", tuple(node for node in conjuncts([test]) if not _ends_with_the_merge(node)))
            if gate.truth(lasting) is True:
                outcome.remarks += map(markdown, landing.untested(lasting, gate, situation))

    def _is_kept_out(self, outcome: Outcome, turn: Turn, required: tuple[Node, ...]) -> bool:
        """Where there is no queue to ask, as in `simulate`."""
        proposal = landing.Proposal(
            self.ruleset, self.situation, turn.evaluation, outcome.rule.test, Group("and", required), None
        )
        if isinstance(decision := landing.may_land(proposal), Refusal):
            self._wait(outcome.rule, list(decision.unknowns))
            outcome.hold(decision, "queue")
        return isinstance(decision, Refusal)

    def _gate(self, rule: Rule, test: Group) -> Evaluation:
        settled = self.settled
        # The rule may remove the very label that set it off.
        if any(name in rule.actions for name in _FED_BACK):
            own = {(rule.name, name) for name in _FED_BACK}
            settled = settle(self.ruleset, self.start, self.restraint, skipped=self.stuck | own)
        if settled.rounds[-1].truth(test) is not True:
            return settled.rounds[-1]
        return for_merging(self.ruleset, rule, test, settled.rounds[-1], self.unsteady)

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
            elif isinstance(step.effect, Dispatch) and step.effect.is_in_doubt:
                reasons.append(refusals.earlier_refusal(step, self.situation) or refusals.IN_DOUBT)
                plan.steps += [
                    r for r in refusals.report(step, refusals.IN_DOUBT, self.situation) if r.key not in self.failed
                ]
            elif not plan.commands.refresh and (reason := refusals.earlier_refusal(step, self.situation)):
                reasons.append(reason)
            else:
                plan.steps.append(step)
        outcome.failures += [(name, reason) for reason in reasons]

    def _failure_of(self, step: Step) -> Failure | None:
        """A refusal says nothing about a pull request that has changed since."""
        failure = self.failed.get(step.key)
        has_changed = failure and failure.step.attempt not in (None, step.attempt)
        return None if has_changed else failure

    def _in_order(self) -> list[Step]:
        of_rules = in_order(self.ruleset, self.settled, self.plan.steps, self.holds_labels)
        commands = [step for step in self.plan.commands.steps if step.key not in self.failed]
        # Were `refresh` answered first, a crash could leave its retries undone.
        return list(without_twins(of_rules + commands if self.plan.commands.refresh else commands + of_rules))


def _ends_with_the_merge(node: Node) -> bool:
    return bool(node.attributes) and node.attributes <= _ENDED_BY_A_MERGE


def _loop_remark(rule: Rule, settled: Settled) -> str:
    wishes = settled.looping[rule]
    items = {wish.item for wish in wishes}
    others = [other for other, theirs in settled.looping.items() if items & {wish.item for wish in theirs}]
    names = listed(dict.fromkeys(code(wish.name) for wish in wishes))
    partners = listed(code(other.name) for other in others[:6] if other is not rule)
    who = f"This rule and {partners}" if partners else "This rule"
    return f"🔁 {who} would add and remove {names} for ever, in a loop, so nothing is done."
