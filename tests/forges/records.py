"""What the driver's readers return: the same shapes on both forges."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Details:
    title: str
    body: str
    author: str
    base: str
    draft: bool
    merge_commit: str | None
    merged_by: str | None


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    path: str | None = None  # only review comments have a path and a line
    line: int | None = None

    @classmethod
    def of(cls, data):
        line = data.get("line") or data.get("position")
        return cls(data["id"], data["user"]["login"], data["body"], data.get("path"), line)


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    state: str  # APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING
    body: str
    commit: str


@dataclass(frozen=True)
class Status:
    state: str
    description: str
    url: str


@dataclass(frozen=True)
class CheckRun:
    id: int
    name: str
    app: str
    status: str
    conclusion: str | None
    title: str | None
    summary: str | None
    text: str | None
