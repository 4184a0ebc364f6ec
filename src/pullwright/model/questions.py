"""What the rules ask about things other than the pull request, and only when they need to know."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Question(Generic[Answer]):
    offline: ClassVar[Any]
    """The answer where there is no forge to ask."""
