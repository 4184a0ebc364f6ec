"""The part of a plan that belongs to no rule: the queue's wish and notices, and the protections' check."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pullwright.language.conditions import Group
from pullwright.model.effects import ChangeLabels, Step
from pullwright.model.verdict import Unknown
from pullwright.rules import protections
from pullwright.rules.commands import Commands
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.queueing.telling import tell, waits_of
from pullwright.rules.queueing.wishing import Queueing, wish_of
from pullwright.rules.ruleset import Rule, Ruleset, needs_of
from pullwright.rules.situation import Situation
from pullwright.rules.waits import Wait


@dataclass
class Gatekeeping:
    queueing: Queueing | None = None
    steps: list[Step] = field(default_factory=list)
    watched: list[Group] = field(default_factory=list)
    waiting: list[Unknown] = field(default_factory=list)
    look_again: bool = False
    waits: list[Wait] = field(default_factory=list)


def keep_gate(
    ruleset: Ruleset,
    situation: Situation,
    given: Evaluation,
    settled: Evaluation,
    gate: Callable[[Rule, Group], Evaluation],
    commands: Commands,
) -> Gatekeeping:
    view, result = situation.queue, Gatekeeping()
    if view.mode == "preview":
        return result
    situation.has_read(needs_of(name for freeze in view.freezes for name in freeze.covers.attributes))
    effects, result.watched, result.waiting = protections.report(ruleset, situation, settled.facts)
    result.steps = [Step("Merge protections", "merge_protections", effect) for effect in effects]
    if view.mode == "served" and (ruleset.has_queue or view.notice or view.request):
        result.queueing = queueing = wish_of(ruleset, situation, given, gate, commands)
        effects = list(tell(ruleset.merge_queue, situation, queueing))
        result.waits = list(waits_of(situation, queueing))
        result.steps += [Step("Merge queue", "queue", effect) for effect in effects]
        result.watched += queueing.watched
        result.waiting += queueing.waiting
        result.look_again = queueing.awaits_labels or any(isinstance(effect, ChangeLabels) for effect in effects)
    return result
