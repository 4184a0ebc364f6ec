"""What a plan asks the engine to do. Each effect can say what it is, for people and for JSON."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from pullwright.model.wording import listed, shorten


def internal(default: Any = None) -> Any:
    """A field that is left out of JSON results."""
    return field(default=default, metadata={"internal": True})


@dataclass(frozen=True)
class Effect(ABC):
    as_login: str | None = field(default=None, kw_only=True, metadata={"internal": True})
    """The `bot_account` to act as."""

    ends_plan: ClassVar[bool] = False
    """It moves the head, merges or closes, so nothing that was decided before it still holds."""

    @abstractmethod
    def describe(self) -> str: ...

    def as_json(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self) if not part.metadata.get("internal")}


@dataclass(frozen=True)
class ChangeLabels(Effect):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def describe(self) -> str:
        return _both("add label", self.add, "remove label", self.remove)


@dataclass(frozen=True)
class ChangeAssignees(Effect):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def describe(self) -> str:
        return _both("assign", self.add, "unassign", self.remove)


def _both(adding: str, add: tuple[str, ...], removing: str, remove: tuple[str, ...]) -> str:
    return "; ".join(f"{verb} {listed(names)}" for verb, names in ((adding, add), (removing, remove)) if names)


@dataclass(frozen=True)
class PostComment(Effect):
    message: str
    marker: Mapping[str, Any] = internal()
    replaces: int | None = internal()
    """The comment of ours to rewrite, in place of posting a new one."""

    def describe(self) -> str:
        return f"{'rewrite the comment' if self.replaces else 'comment'}: {shorten(' '.join(self.message.split()))}"


@dataclass(frozen=True)
class Rebase(Effect):
    autosquash: bool = False
    ends_plan = True

    def describe(self) -> str:
        return "rebase the head branch"


@dataclass(frozen=True)
class Step:
    rule: str
    action: str
    effect: Effect
    needs_labels: bool = False
    """Its rule matches only once this plan's labels and assignees are written."""

    def as_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "action": self.action, **self.effect.as_json()}
