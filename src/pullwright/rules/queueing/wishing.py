"""Whether a pull request wants to be in a queue, in which, and what holds its merge."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from posixpath import dirname

from pullwright.config.schema import QueueDefaults
from pullwright.language.attributes import ATTRIBUTES, Change
from pullwright.language.conditions import Condition, Group, Node, leaves
from pullwright.language.facts import Facts, certain_part, mapped
from pullwright.language.patterns import Budget, TooSlow
from pullwright.model.effects import Effect
from pullwright.model.pull import Protection
from pullwright.model.verdict import Unknown, all_of
from pullwright.model.wording import listed, shorten
from pullwright.rules.acting import Acted, act
from pullwright.rules.actions.base import Turn
from pullwright.rules.actions.merge import merge_effect
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.explanation import why_unknown
from pullwright.rules.queueing import ci, conditions
from pullwright.rules.queueing.view import FROZEN, OUT_OF_HOURS, Wish
from pullwright.rules.ruleset import Rule, Ruleset
from pullwright.rules.scopes import selects_any
from pullwright.rules.situation import Situation

_ALWAYS = Group("and", ())
_NOT_QUEUED = {name: row.default for name, row in ATTRIBUTES.items() if Change.QUEUE in row.changed_by}
_DIRECTORIES = 5


@dataclass
class Queueing:
    wish: Wish
    facts: Facts
    """As a merge must see them."""
    watched: list[Group] = field(default_factory=list)
    """The conditions that the wish rests on."""
    waiting: list[Unknown] = field(default_factory=list)
    merge: Acted | None = None
    """How to merge it, once it is queued."""
    awaits_labels: bool = False
    """It is wanted once the plan's labels are written."""


def wish_of(
    ruleset: Ruleset, situation: Situation, given: Evaluation, gate: Callable[[Rule, Group], Evaluation]
) -> Queueing:
    """`gate` gives the facts as a merge under that rule and those conditions must see them."""
    pull, view = situation.pull, situation.queue
    is_strict = isinstance(pull.protection, Protection) and pull.protection.up_to_date
    blank = Wish("withdrawn", pull.number, pull.head_sha, request=view.request_number, is_strict=is_strict)
    if pull.closed:
        return Queueing(replace(blank, kind="merged" if pull.merged else "closed"), given.facts)
    if view.request and view.request.command == "dequeue":
        return Queueing(replace(blank, kind="dequeued", detail="someone took it out"), given.facts)
    if not ruleset.has_queue:
        return Queueing(replace(blank, detail="the rule file has no queue any more"), given.facts)
    return _Wisher(ruleset, situation, given, gate, blank).decide()


@dataclass(frozen=True)
class _Way:
    """One way into one queue."""

    queue: str
    test: Group
    by_command: bool


class _Wisher:
    def __init__(
        self,
        ruleset: Ruleset,
        situation: Situation,
        given: Evaluation,
        gate: Callable[[Rule, Group], Evaluation],
        blank: Wish,
    ) -> None:
        self.ruleset, self.situation, self.view, self.blank = ruleset, situation, situation.queue, blank
        self.given, self.ways = given, list(self._ways())
        self.holds = {name: conditions.holding(queue, situation) for name, queue in ruleset.queues.items()}
        self.tree = Group("or", tuple(way.test for way in self.ways))
        everything = Group("and", (self.tree, *(node for nodes in self.holds.values() for node in nodes)))
        self.rule = Rule("Merge queue", _ALWAYS, {}, None)
        self.gate = gate(self.rule, everything)

    def _ways(self) -> Iterator[_Way]:
        """In the order in which they are tried: a command before the rules, and queues as the file lists them."""
        ruleset, request = self.ruleset, self.view.request
        common = conditions.for_any_queue(ruleset, self.situation)
        entries = {name: conditions.to_enter(queue, self.situation) for name, queue in ruleset.queues.items()}
        asks = [(request.queue or ruleset.default_queue, _ALWAYS, True)] if request else []
        asks += [(r.actions["queue"].name, r.test, False) for r in ruleset.acting_rules if "queue" in r.actions]
        for wanted, test, by_command in asks:
            for name in (name for name in entries if wanted in (None, name)):
                yield _Way(name, Group("and", (test, *common, entries[name])), by_command)

    def _choose(self, evaluation: Evaluation) -> _Way | Unknown | None:
        unqueued = self._as_unqueued(evaluation) if self.view.queue else None
        doubt = None
        for way in self.ways:
            truth = evaluation.truth(way.test)
            if truth is False and unqueued:
                truth = unqueued.truth(way.test)
            if truth is True:
                return way if doubt is None or doubt[0] == way.queue else doubt[1]
            if isinstance(truth, Unknown) and doubt is None:
                doubt = way.queue, truth
        return None if doubt is None else doubt[1]

    def _as_unqueued(self, evaluation: Evaluation) -> Evaluation:
        """A rule that asks for `queue-position = -1`, or for no `queued` label, must not undo itself."""
        shared = self.ruleset.merge_queue
        ours = (shared.queued_label, shared.checking_label)
        labels = mapped(evaluation.facts["label"], lambda names: (name for name in names if name not in ours))
        kept = (leaf for leaf in leaves(self.tree) if not leaf.attributes & {"label", *_NOT_QUEUED})
        facts = evaluation.facts.changed({**_NOT_QUEUED, "label": labels})
        return Evaluation(facts, known={leaf.comparison: evaluation.verdict(leaf) for leaf in kept})

    def decide(self) -> Queueing:
        result = Queueing(self.blank, self.gate.facts, [way.test for way in self.ways])
        way = self._choose(self.gate)
        if self.view.queue and not (isinstance(way, _Way) and way.queue == self.view.queue):
            # Checks that are running again, after our own update or not, take nobody out.
            running = ci.undecided(self.tree, None if self.view.is_tested_in_place else self.gate.facts)
            if isinstance(hope := self._choose(Evaluation(self.gate.facts, known=running)), Unknown):
                way = way if isinstance(way, Unknown) else hope
        if isinstance(way, _Way) and (found := self._choose(self.given)) != way and not self._is_same(found, way):
            way, result.awaits_labels = Unknown("its labels are about to change"), True
        if way is None:
            result.wish = replace(self.blank, detail=self._why_not())
        elif isinstance(way, Unknown):
            truths = (self.gate.truth(leaf) for leaf in self.gate.deciding(self.tree))
            result.wish = replace(self.blank, kind="unsure", detail=way.reason)
            result.waiting = [truth for truth in truths if isinstance(truth, Unknown)]
        else:
            self._want(way, result)
        return result

    @staticmethod
    def _is_same(found: _Way | Unknown | None, way: _Way) -> bool:
        return isinstance(found, _Way) and found.queue == way.queue

    def _why_not(self) -> str:
        tests = [way.test for way in self.ways if self.view.queue in (None, way.queue)]
        unmet = list(dict.fromkeys(shorten(leaf.text) for test in tests for leaf in self.gate.deciding(test)))
        return f"it no longer meets {listed(unmet[:5])}" if unmet else "no rule or command asks for it any more"

    def _want(self, way: _Way, result: Queueing) -> None:
        pull, queue = self.situation.pull, self.ruleset.queues[way.queue]
        named = Evaluation(self.gate.facts.changed({"queue-name": way.queue}))
        ranks = self.ruleset.settings.priority_rules
        rank = next((rule for rule in ranks if named.truth(rule.conditions) is True), None)
        dependencies = {node: number for node in self.holds[way.queue] if (number := self._dependency(node))}
        holds = [node for node in self.holds[way.queue] if node not in dependencies]
        result.watched += [Group("and", (node,)) for node in holds]
        result.watched += [*(rule.conditions for rule in ranks), *(freeze.covers for freeze in self.view.freezes)]
        directories = Counter(map(dirname, certain_part(named.facts["files"])))
        result.wish = replace(
            self.blank,
            kind="wanted",
            by_command=way.by_command,
            queue=way.queue,
            priority=rank.priority if rank else self.blank.priority,
            interrupts=bool(rank and rank.allow_checks_interruption),
            depends_on=tuple(dependencies.values()),
            scopes=tuple(certain_part(named.facts["scope"])),
            barrier=self._is_barrier(),
            directories=tuple(name for name, _ in directories.most_common(_DIRECTORIES)),
            up_to_date_with=pull.base_sha if pull.behind == 0 else None,
            blocked=self._freeze() or self._hold(holds, named.facts, result),
        )
        if self.view.queue:
            rule = replace(self.rule, actions={"queue": queue})
            result.merge = act("queue", _merging, Turn(self.ruleset, rule, self.situation, self.gate))
            result.waiting += [] if result.merge.waiting is None else [result.merge.waiting]

    def _dependency(self, node: Node) -> int | None:
        """An unmerged pull request of this repository, which the queue itself waits for."""
        if isinstance(node, Condition) and node.text.startswith("depends-on = ") and node.comparison.given:
            repository, _, number = node.text.removeprefix("depends-on = ").rpartition("#")
            if self.gate.truth(node) is False and repository.casefold() == self.situation.pull.repository.casefold():
                return int(number)
        return None

    def _freeze(self) -> str | None:
        covering = (freeze for freeze in self.view.freezes if self.gate.truth(freeze.covers) is not False)
        return next((f"{FROZEN}: {freeze.reason}" for freeze in covering), None)

    def _hold(self, holds: Sequence[Node], facts: Facts, result: Queueing) -> str | None:
        running = ci.undecided(Group("and", tuple(holds)), None)
        evaluations = [Evaluation(each, known=dict(running)) for each in (facts, self.given.facts)]
        for node in holds:
            truth = all_of(evaluation.truth(node) for evaluation in evaluations)
            is_up_to_ci = isinstance(truth, Unknown) and any(map(ci.is_of_ci, leaves(node)))
            if truth is True or is_up_to_ci:
                continue
            result.awaits_labels |= evaluations[0].truth(node) is True
            leaf = next(evaluations[0].deciding(node), None)
            if isinstance(truth, Unknown) and leaf:
                result.waiting.append(truth)
                return why_unknown(leaf, truth)
            text = shorten(leaf.text) if leaf else "a condition that never holds"
            return f"{OUT_OF_HOURS}: {text}" if "schedule" in node.attributes else f"it waits for {text}"
        return None

    def _is_barrier(self) -> bool:
        scopes, facts = self.ruleset.settings.scopes, self.gate.facts
        if self.view.has_all_scopes:
            return True
        if self.ruleset.merge_queue.mode == "parallel" and not isinstance(facts["scope"], tuple):
            return True
        if not (scopes and scopes.barrier_files):
            return False
        try:
            return not isinstance(facts["files"], tuple) or selects_any(scopes.barrier_files, facts["files"], Budget())
        except TooSlow:
            return True


def _merging(queue: QueueDefaults, turn: Turn) -> Iterator[Effect]:
    yield merge_effect(queue, "merge" if queue.method == "merge-batch" else queue.method, turn)
