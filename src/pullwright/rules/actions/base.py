"""What an action is, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pullwright.language.attributes import Trigger
from pullwright.language.conditions import Node
from pullwright.language.facts import MERGIFY_LOGIN, Facts
from pullwright.language.templates.filters import TemplateFailed
from pullwright.language.templates.template import Template
from pullwright.model.effects import Effect, Step
from pullwright.model.lookups import Answer, DefaultBranch, Lookup
from pullwright.model.permits import Permit
from pullwright.model.pull import NOT_READ, Pull, PullFields
from pullwright.model.text import code, plain
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.rules.escape import quoted
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.markers import Markers
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.ruleset import Rule, Ruleset

T = TypeVar("T")


class Undecided(Exception):
    """The action needs a fact that is unknown, and so does nothing."""

    def __init__(self, why: Unknown) -> None:
        self.why = why


class ActionFailed(Exception):
    """The action cannot be carried out as written. The message is Markdown, and ends with a full stop."""


def require_known(value: T | Incomplete | Unknown) -> T:
    if isinstance(value, Unknown | Incomplete):
        raise Undecided(value if isinstance(value, Unknown) else value.why)
    return value


def account_in(text: str) -> str | None:
    """The login in a rendered `bot_account`. None stands for ourselves, as `mergify[bot]` does."""
    login = text.strip().removeprefix("@")
    return None if login.casefold() in ("", MERGIFY_LOGIN) else login


def require_fields(inputs: PlanInput, needs: PullFields) -> None:
    """Parts of the pull request that no rule needs are read on demand."""
    if not inputs.has_read(needs):
        raise Undecided(NOT_READ)


@dataclass
class ActionContext:
    """One rule's turn to act."""

    ruleset: Ruleset
    rule: Rule
    inputs: PlanInput
    evaluation: Evaluation
    remarks: list[str] = field(default_factory=list)
    """Markdown for the rule's part of the Summary."""
    failures: list[str] = field(default_factory=list)
    permit: Permit | None = None
    """For an action that merges."""
    refresh: int | None = None
    """The comment of a `refresh` command that is being carried out."""

    def fail(self, reason: str) -> None:
        """One part of the action cannot be done, and the rest goes on. See ActionFailed."""
        self.failures.append(reason)

    @property
    def facts(self) -> Facts:
        return self.evaluation.facts

    @property
    def pull(self) -> Pull:
        return self.inputs.pull

    @property
    def markers(self) -> Markers:
        return require_known(self.inputs.markers)

    def fact(self, name: str) -> Any:
        return require_known(self.facts[name])

    def ask(self, question: Lookup[Answer]) -> Answer:
        return require_known(self.inputs.ask(question))

    def text(self, template: Template, extra: Mapping[str, Any] | None = None) -> str:
        return require_known(template.render(self.facts, extra))

    def markdown(self, template: Template, extra: Mapping[str, Any] | None = None) -> str:
        return require_known(template.render(self.facts, extra, quoted))

    def login(self, bot_account: Template | None) -> str | None:
        return None if bot_account is None else account_in(self.text(bot_account))


def _nothing(*_: Any) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Action:
    plan: Callable[[Any, ActionContext], Iterable[Effect]] = _nothing
    """What would change, given the options, now that the rule matches and the requirements hold."""
    otherwise: Callable[[Any, ActionContext], Iterable[Effect]] = _nothing
    """The same, for a rule that does not match."""
    requires: Callable[[Any, PlanInput], Iterable[Node]] = _nothing
    needs: PullFields = PullFields.NOTHING
    changes: tuple[str, ...] = ()
    """Attributes that it changes. Nothing is merged on them while the action is undecided, due or failing."""
    notes: Callable[[Any, ActionContext], Iterable[str]] = _nothing
    """What to remember when the rule does not match."""
    description: str = field(kw_only=True)
    """What it does to a pull request, as Markdown that follows "it now" in the review of a rule change."""
    triggers: Trigger = Trigger.NEVER
    """The events that can change what it does, beyond those that its rule's conditions depend on."""
    depends_on_base: bool = False
    """Whether a push to the base branch can let it succeed after it has failed."""


@dataclass
class ActionResult:
    steps: list[Step] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    waiting: Unknown | None = None


def plan_action(
    name: str, plan: Callable[[Any, ActionContext], Iterable[Effect]], context: ActionContext
) -> ActionResult:
    try:
        effects = list(plan(context.rule.actions[name], context))
    except Undecided as undecided:
        return ActionResult(waiting=undecided.why)
    except TemplateFailed as error:
        return ActionResult(failures=[f"{plain(str(error))}."])
    except ActionFailed as error:
        return ActionResult(failures=[str(error)])
    inputs = context.inputs
    strangers = [e.as_login for e in effects if e.as_login and inputs.lookups and not inputs.me.owns(e.as_login)]
    if strangers:
        missing = f"there is no token for the `bot_account` {code(strangers[0])}."
        return ActionResult(failures=[f"{missing} The operator sets it in `PULLWRIGHT_BOT_TOKENS`."])
    return ActionResult([Step(context.rule.name, name, effect) for effect in effects], context.failures)


def check_head_can_move(context: ActionContext, rewrites: bool) -> None:
    pull = context.pull
    if pull.head_repository is None or not pull.head_exists:
        raise ActionFailed("the head branch, or the fork that held it, has been deleted.")
    if pull.from_fork and not pull.maintainer_can_edit:
        raise ActionFailed("the branch is in a fork, and its author has not allowed edits from maintainers.")
    if rewrites and not pull.from_fork and pull.head == context.ask(DefaultBranch()):
        raise ActionFailed("the head is the repository's default branch, whose history is never rewritten.")
