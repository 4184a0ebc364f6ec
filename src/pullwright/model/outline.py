"""The outline of a pull request: what a listing of many tells about each."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Outline:
    """Enough of an open pull request to tell that most rules have nothing to do on it. None stands for not known."""

    number: int
    head_sha: str
    base: str
    title: str
    author: str
    draft: bool
    labels: tuple[str, ...] | None
    created_at: datetime
    updated_at: datetime
    body: str | None = None
    conflict: bool | None = None
    behind: int | None = None
