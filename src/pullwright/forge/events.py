"""Finds out which pull requests an event concerns. An event is trusted for nothing else: the rest is read afresh."""

from dataclasses import dataclass
from typing import Any

from pullwright.model.pull import CommentRef


@dataclass(frozen=True)
class EventTarget:
    """The pull requests that an event concerns. With no field set, that is every open one."""

    numbers: tuple[int, ...] = ()
    head_sha: str | None = None
    """The commit that the event is about. A check on a fork's pull request names nothing else."""
    base: str | None = None
    """A branch that was pushed to."""
    comment: CommentRef | None = None
    is_idle: bool = False
    """Whether the event concerns no pull request, as one about an issue or a tag."""


def target_of(payload: dict[str, Any]) -> EventTarget:
    """Returns the target of a payload in GitHub's format.

    Raises KeyError, TypeError or AttributeError for a payload of another shape.
    """
    pull = payload.get("pull_request")
    issue = payload.get("issue")
    if issue and not pull and not issue.get("pull_request"):
        return EventTarget(is_idle=True)
    if pull or issue:
        comment = payload.get("comment") if payload.get("action") in ("created", "edited") else None
        sender = (payload.get("sender") or {}).get("login")
        comment_ref = CommentRef(int(comment["id"]), not issue, sender, comment["body"]) if comment else None
        return EventTarget(
            (int(payload["pull_request" if pull else "issue"]["number"]),),
            ((pull or {}).get("head") or {}).get("sha"),
            comment=comment_ref,
        )
    for name in ("check_run", "check_suite", "workflow_run"):
        if name in payload:
            # The payload's list of pull requests is empty for a fork, and may name pull requests of other repositories.
            return EventTarget(head_sha=payload[name]["head_sha"])
    if "context" in payload or "deployment" in payload:
        return EventTarget(head_sha=payload.get("deployment", payload)["sha"])
    if "after" in payload:
        is_branch = payload["ref"].startswith("refs/heads/")
        return EventTarget(
            head_sha=payload["after"], base=payload["ref"].removeprefix("refs/heads/"), is_idle=not is_branch
        )
    return EventTarget()
