"""What an event says about where to look. That is all it is trusted for: everything else is read afresh."""

from dataclasses import dataclass
from typing import Any

from pullwright.model.pull import CommentRef


@dataclass(frozen=True)
class EventTarget:
    """With nothing set, every open pull request is worth a look."""

    numbers: tuple[int, ...] = ()
    head_sha: str | None = None
    """Checks on a fork's pull request name only the commit."""
    base: str | None = None
    """A branch that was pushed to."""
    comment: CommentRef | None = None
    is_idle: bool = False
    """It is about an issue or a tag, and so about no pull request."""


def target_of(payload: dict[str, Any]) -> EventTarget:
    """Raises KeyError, TypeError or AttributeError for a payload of another shape."""
    pull = payload.get("pull_request")
    issue = payload.get("issue")
    if issue and not pull and not issue.get("pull_request"):
        return EventTarget(is_idle=True)
    if pull or issue:
        comment = payload.get("comment") if payload.get("action") in ("created", "edited") else None
        sender = (payload.get("sender") or {}).get("login")
        link = CommentRef(int(comment["id"]), not issue, sender, comment["body"]) if comment else None
        return EventTarget(
            (int(payload["pull_request" if pull else "issue"]["number"]),),
            ((pull or {}).get("head") or {}).get("sha"),
            comment=link,
        )
    for name in ("check_run", "check_suite", "workflow_run"):
        if name in payload:
            # Their own list is empty for a fork, and may name pull requests of other repositories.
            return EventTarget(head_sha=payload[name]["head_sha"])
    if "context" in payload or "deployment" in payload:
        return EventTarget(head_sha=payload.get("deployment", payload)["sha"])
    if "after" in payload:
        is_branch = payload["ref"].startswith("refs/heads/")
        return EventTarget(
            head_sha=payload["after"], base=payload["ref"].removeprefix("refs/heads/"), is_idle=not is_branch
        )
    return EventTarget()
