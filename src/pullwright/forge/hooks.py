"""A repository's own webhooks, which a server that signs in with a token depends on."""

from typing import NamedTuple

from pullwright.forge.interface import Forge

EVENTS = {
    "github": (
        *("pull_request", "pull_request_review", "pull_request_review_comment", "pull_request_review_thread"),
        *("issue_comment", "check_run", "status", "push"),
    ),
    # Forgejo has no `status` event, and sweeps read statuses.
    "gitea": (
        *("pull_request", "pull_request_sync", "pull_request_label", "pull_request_assign", "pull_request_comment"),
        *("pull_request_review", "push"),
    ),
}


class Hook(NamedTuple):
    url: str
    is_active: bool
    missing_events: list[str]
    last_status: int | None
    """Our answer to its last delivery, where the forge tells."""


def hooks_of(forge: Forge) -> list[Hook]:
    """Raises Refused unless the token is an admin's."""
    wanted = EVENTS[forge.address.kind or "github"]
    return [
        Hook(
            row["config"].get("url", ""),
            row["active"],
            [] if "*" in row["events"] else [event for event in wanted if event not in row["events"]],
            (row.get("last_response") or {}).get("code"),
        )
        for row in forge.pages(f"{forge.path}/hooks")
    ]
