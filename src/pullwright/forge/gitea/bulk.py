"""Reads many pull requests at once from Gitea and Forgejo."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any

from pullwright.forge.bulk import BulkReader, ListedPull, Mergeability, MergeabilityRequest
from pullwright.forge.gitea.api import GiteaApi
from pullwright.language.facts import Check
from pullwright.model.forge_errors import Refused


class GiteaBulkReader(BulkReader):
    """Lists pull requests with REST, and compares them with git, because Gitea's `mergeable` is unreliable."""

    batch = 50

    def __init__(self, forge: GiteaApi) -> None:
        self.forge = forge

    def open_pulls(self, with_checks: bool) -> Iterator[ListedPull]:
        for row in self.forge.pages(f"{self.forge.path}/pulls", state="open", sort="oldest"):
            # Forgejo sends no event for a status, and no list shows them.
            statuses = self.forge.statuses(row["head"]["sha"]) if with_checks else ()
            yield _listed(row, [status["id"] for status in statuses if not Check(status["context"]).is_ours])

    def closed_since(self, moment: datetime) -> Iterator[ListedPull]:
        rows = self.forge.pages(f"{self.forge.path}/pulls", state="closed", sort="recentupdate")
        return takewhile(lambda listed: listed.updated_at >= moment, (_listed(row, []) for row in rows))

    def mergeability(self, tip: str, requests: Sequence[MergeabilityRequest]) -> dict[int, Mergeability]:
        found = {}
        try:
            with self.forge.rewriting(
                {"swept": tip} | {f"pull-{request.number}": request.head_sha for request in requests}
            ) as git:
                for request in requests:
                    behind = int(self.forge.clone.git()("rev-list", "--count", f"{request.head_sha}..{tip}"))
                    conflict = (
                        bool(request.conflict and behind) and git.merge_trees(tip, request.head_sha)[1] is not None
                    )
                    found[request.number] = Mergeability(conflict if request.conflict else None, behind)
        except Refused:
            pass  # a head is gone; the pull requests that are left out are evaluated one by one
        return found


def _listed(row: dict[str, Any], statuses: list[int]) -> ListedPull:
    ends = row["head"]["sha"], row["base"]["ref"], row["base"]["sha"] or None
    detail = statuses, sorted(label["name"] for label in row["labels"] or ())
    return ListedPull(row["number"], row["state"] == "open", *ends, datetime.fromisoformat(row["updated_at"]), detail)
