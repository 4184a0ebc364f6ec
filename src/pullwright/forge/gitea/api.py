"""The requests that Gitea's client shares with its readers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pullwright.forge.rest import RestForge

DRAFT_PREFIX = re.compile(r"^\s*(?:(?:WIP:|\[WIP\]:?)\s*)+", re.IGNORECASE)
"""Matches the start of a title that makes a pull request a draft."""


class GiteaApi(RestForge):
    """The part of `client.Gitea` that the pull request, history and bulk readers use."""

    page_size = ("limit", 50)
    default_branch = ""
    """The repository's default branch. Empty until `overview` has been called."""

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
