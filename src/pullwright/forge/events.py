"""Finds out which pull requests an event concerns. An event is trusted for nothing else: the rest is read afresh."""

import re
from dataclasses import dataclass
from typing import Any

from pullwright.model.pull import CommentRef

_COMMIT_ID = re.compile("[0-9a-f]{40,64}")


@dataclass(frozen=True)
class Head:
    """The commit that an event is about, and what else the event says of where it is."""

    sha: str
    branch: str | None = None
    owner: str | None = None
    """The owner of the repository that has the branch."""
    is_of_pull: bool = False
    """Whether something that happened to a pull request caused the event. That may have been its close."""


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
    head: Head | None = None
    """Where to look for the pull requests, if the event gives no number."""
    schedule: str | None = None
    """The cron expression of a scheduled job."""


def target_of(payload: dict[str, Any]) -> EventTarget:
    """Returns the target of a payload in GitHub's format.

    Raises KeyError, TypeError, ValueError or AttributeError for a payload of another shape.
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
    if head := _head_of_check(payload):
        return EventTarget(head_sha=head.sha, head=head)
    if "after" in payload:
        branch = payload["ref"].removeprefix("refs/heads/")
        head = Head(payload["after"], branch)
        return EventTarget(head_sha=head.sha, base=branch, is_idle=branch == payload["ref"], head=head)
    return EventTarget(schedule=_text(payload.get("schedule")))


def _head_of_check(payload: dict[str, Any]) -> Head | None:
    """Returns the commit of a deployment, a check, a workflow run or a status. None for any other event."""
    # First, since a deployment's event also has a `check_run` and a `workflow_run`, each of which may be null.
    if "deployment" in payload:
        return Head(_commit_id(payload["deployment"]["sha"]))
    for name in ("check_run", "check_suite", "workflow_run"):
        if name in payload:
            # A fork chooses a run's name, title and output, so those are not read. Nor is the list of pull requests,
            # which is empty for a fork, and may name pull requests of other repositories.
            run = payload[name]
            owner = (run.get("head_repository") or {}).get("owner") or {}
            return Head(
                _commit_id(run["head_sha"]),
                _text((run.get("check_suite") or run).get("head_branch")),
                _text(owner.get("login")),
                is_of_pull=str(run.get("event")).startswith("pull_request"),
            )
    if "context" in payload:
        sha = _commit_id(payload["sha"])
        tips = [each["name"] for each in payload.get("branches") or () if each["commit"]["sha"] == sha]
        return Head(sha, _text(tips[0]) if tips else None)
    return None


def _commit_id(value: str) -> str:
    if not _COMMIT_ID.fullmatch(value):
        raise ValueError("the commit's id is not one")
    return value


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value and value.isprintable() else None
