"""The requests that Gitea's client shares with its readers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pullwright.forge.rest import RestForge
from pullwright.model.pull import PullRef

DRAFT_PREFIX = re.compile(r"^\s*(?:(?:WIP:|\[WIP\]:?)\s*)+", re.IGNORECASE)
"""Matches the start of a title that makes a pull request a draft."""


def login_of(user: dict[str, Any] | None) -> str:
    return str(user["login"]) if user else "ghost"


def is_agit(row: Mapping[str, Any]) -> bool:
    """Whether a pull request was opened by a push to `refs/for/`, and so never had a branch.

    Forgejo says so in `flow`. Gitea leaves the head's label empty, where a deleted branch keeps its name.
    """
    return row.get("flow") == 1 or not row["head"]["label"]


class GiteaApi(RestForge):
    """The part of `client.Gitea` that the pull request, history and bulk readers use."""

    page_size = ("limit", 50)
    default_branch = ""
    """The repository's default branch. Empty until `overview` has been called."""

    def link(self, row: Mapping[str, Any]) -> PullRef:
        link = super().link(row)
        # Anyone who may read can open an AGit pull request, so it deserves no more trust than a fork's.
        return replace(link, from_fork=True) if is_agit(row) else link

    def statuses(self, commit: str) -> list[Any]:
        """Returns a commit's latest status of each name.

        The whole list is read, because Gitea's combined status covers only one page.
        """
        rows = sorted(self.pages(f"{self.path}/commits/{commit}/statuses", sort="oldest"), key=lambda row: row["id"])
        return list({row["context"]: row for row in rows}.values())

    def timeline(self, number: int) -> list[Any]:
        """Returns a pull request's whole timeline, oldest first.

        It is read with `since` and not by page: Gitea cuts pages before it filters them, and its total counts one page.
        """
        path = f"{self.path}/issues/{number}/timeline"
        rows: dict[int, Any] = {}
        since: dict[str, str] = {}
        while new := [row for row in self.http.get(path, **since) or () if row["id"] not in rows]:
            rows |= {row["id"]: row for row in new}
            since = {"since": max(row["created_at"] for row in new)}
        return [rows[key] for key in sorted(rows)]

    def review_comments(self, number: int, reviews: Sequence[Any]) -> Iterator[Any]:
        """Yields the inline comments of those of the reviews that have been submitted."""
        for review in reviews:
            if review["comments_count"] and review["state"] != "PENDING":
                yield from self.http.get(f"{self.path}/pulls/{number}/reviews/{review['id']}/comments")

    def assignable(self) -> dict[str, str]:
        """Returns the logins that can be assigned, keyed by their lower-case form."""
        return {user["login"].casefold(): user["login"] for user in self.http.get(f"{self.path}/assignees")}
