"""What each command does: first its effects, and once none are left its answer."""

from dataclasses import dataclass, field
from typing import Any, get_args

from pullwright.config import actions
from pullwright.config.fields import is_branch_name
from pullwright.language.conditions import Group
from pullwright.model.effects import Step
from pullwright.model.pull import Need
from pullwright.model.questions import RuleReview
from pullwright.model.verdict import Unknown
from pullwright.model.wording import code, listed, shorten
from pullwright.rules.acting import act
from pullwright.rules.actions import ACTIONS
from pullwright.rules.actions.base import Turn, Undecided, known, require
from pullwright.rules.actions.copying import missing_branch
from pullwright.rules.calls import Call
from pullwright.rules.commands import queueing
from pullwright.rules.commands.replies import Answer, needing
from pullwright.rules.commands.table import COMMANDS, help_text
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.overview import overview
from pullwright.rules.ruleset import Rule, Ruleset, attributes_in, needs_of
from pullwright.rules.situation import Situation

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
class Running:
    """One command that may run. Raises Undecided."""

    call: Call
    ruleset: Ruleset
    situation: Situation
    evaluation: Evaluation
    failures: list[str] = field(default_factory=list)

    def next(self) -> Answer | list[Step]:
        match self.call.name:
            case "help":
                return Answer(help_text())
            case "refresh":
                return Answer("✅ The rules have been evaluated again.")
            case name if name in queueing.NAMES:
                return queueing.answer(self.call, self.ruleset, self.situation, self.evaluation)
            case "summary":
                require(self.situation, Need.FILES | Need.LINES)
                return Answer(overview(self.ruleset, self.evaluation))
            case "review":
                require(self.situation, Need.FILES)
                return Answer(known(self.situation.ask(RuleReview(self.situation.pull.head_sha))))
        return self._as_action()

    def _as_action(self) -> Answer | list[Step]:
        name, situation = self.call.name, self.situation
        if mistake := _mistake_in(self.call):
            return Answer(f"❌ {mistake} Write `@pullwright {name}{COMMANDS[name].usage}`.", accepted=False)
        action, options = ACTIONS[name], _options(self.ruleset, self.call)
        require(situation, action.needs | needs_of(attributes_in([options])))
        rule = Rule(f"@pullwright {name}", Group("and", ()), {name: options}, None)
        turn = Turn(self.ruleset, rule, situation, self.evaluation)
        required = Group("and", tuple(action.requires(options, situation)))
        if not known(self.evaluation.truth(required)):
            return self._unmet(required, turn)
        acted = act(name, action.plan, turn)
        if acted.waiting is not None:
            raise Undecided(acted.waiting)
        failed = {failure.step.key: failure.reason for failure in situation.failed}
        if steps := [step for step in acted.steps if step.key not in failed]:
            return steps
        self.failures = acted.failures + [failed[step.key] for step in acted.steps]
        lines = [*(f"✅ {line}" for line in turn.remarks), *(f"❌ It failed: {why}" for why in self.failures)]
        return Answer("\n".join(lines))

    def _unmet(self, required: Group, turn: Turn) -> Answer:
        truths = [(m, self.evaluation.truth(m)) for m in required.members if not m.attributes <= _WORK]
        blocking = tuple(member for member, truth in truths if not isinstance(truth, Unknown) and not truth)
        if not blocking:
            return Answer(f"✅ {_DONE[self.call.name]}")
        if self.call.name != "backport" or self.situation.pull.closed:
            return Answer(needing("It cannot run.", Group("and", blocking), self.evaluation))
        # It still waits, since a release's branch may be made before the merge.
        missing = [f"\n\n⚠️ So far {why}" for name in self.call.arguments if (why := missing_branch(name, turn))]
        branches = listed(map(code, self.call.arguments))
        text = f"⏳ The backport to {branches} waits until this pull request is merged."
        return Answer(text + "".join(missing), waits_for="merge")


def _mistake_in(call: Call) -> str | None:
    if call.name in ("backport", "copy"):
        if not 0 < len(call.arguments) <= 30:
            return "It takes 30 branches at most." if call.arguments else "It needs a branch."
        wrong = next((name for name in call.arguments if not is_branch_name(name)), None)
        return wrong and f"{code(shorten(wrong))} is not a branch name."
    if call.name == "squash" and call.arguments and call.arguments[0] not in get_args(actions.SquashMessage):
        return f"{code(shorten(call.arguments[0]))} is not a kind of commit message."
    return None


def _options(ruleset: Ruleset, call: Call) -> Any:
    """The action's options, from `defaults` and the arguments."""
    given: dict[str, Any] = {}
    if call.name in ("backport", "copy"):
        given = {"branches": call.arguments, "regexes": (), "from_labels": None, "report_mode": ("check",)}
    elif call.name == "squash" and call.arguments:
        given = {"commit_message": call.arguments[0]}
    return ruleset.usual_options(call.name, _OPTIONS[call.name]).model_copy(update=given)
