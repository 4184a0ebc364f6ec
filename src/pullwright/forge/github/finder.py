"""Finds pull requests on GitHub by their head, and outlines the open ones. Each query costs one point."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import httpx2

from pullwright.forge.events import Head
from pullwright.forge.finder import Candidate, Finder
from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import ACTOR, PAGE, dig, login_of
from pullwright.forge.github.queries import of_repository
from pullwright.model.check_names import SUMMARY_CHECK
from pullwright.model.forge_errors import Refused
from pullwright.model.outline import Outline

RESERVE = 300
"""The points and requests of the hourly limit that are left to events. `GITHUB_TOKEN` has 1,000 of each."""

_NEWEST = "orderBy: { field: UPDATED_AT, direction: DESC }"
_FOUND = "nodes { number state headRefOid headRefName headRepositoryOwner { login } mergeCommit { oid } updatedAt }"
# A commit is not associated with a pull request from a fork, and many forks have a branch of the same name.
_CANDIDATES = of_repository(
    f"""databaseId
    recent: pullRequests(first: 100, {_NEWEST}) {{ {_FOUND} }}
    named: pullRequests(first: 100, states: [OPEN], headRefName: $branch, {_NEWEST})
        @include(if: $named) {{ {_FOUND} }}
    commit: object(oid: $sha) {{ ... on Commit {{ associatedPullRequests(first: 20) {{
        nodes {{ number state headRefOid repository {{ databaseId }} }} }} }} }}""",
    ", $sha: GitObjectID!, $branch: String, $named: Boolean!",
)
_OUTLINES = of_repository(
    f"""pullRequests(first: 100, after: $after, states: [OPEN], baseRefName: $base, {_NEWEST}) {{ {PAGE} nodes {{
        number headRefOid baseRefName title author {ACTOR} isDraft createdAt updatedAt
        labels(first: 50) {{ totalCount nodes {{ name }} }}
        mergeable @include(if: $conflict) body @include(if: $body) }} }}""",
    ", $after: String, $base: String, $conflict: Boolean!, $body: Boolean!",
)
_CHECK_NAMES = """commits(last: 1) { nodes { commit { statusCheckRollup { contexts(last: 100) { nodes {
    ... on CheckRun { name } ... on StatusContext { context } } } } } } }"""
_CONFLICT = {"MERGEABLE": False, "CONFLICTING": True}


@cache
def _check_names_query(size: int) -> str:
    pulls = (f"p{n}: pullRequest(number: $n{n}) {{ {_CHECK_NAMES} }}" for n in range(size))
    return of_repository(" ".join(pulls), "".join(f", $n{n}: Int!" for n in range(size)))


class GitHubFinder(Finder):
    """Finds pull requests with GraphQL, and keeps track of the rate limit from then on."""

    # The checks of more pull requests at once can take longer than GitHub allows.
    batch = 20

    def __init__(self, forge: GitHubApi) -> None:
        self.forge = forge
        self._remaining: dict[str, int] = {}
        self._observe = forge.http.observe
        forge.http.observe = self._note_quota

    def _note_quota(self, response: httpx2.Response, is_write: bool) -> None:
        remaining = response.headers.get("x-ratelimit-remaining", "")
        resource = response.headers.get("x-ratelimit-resource")
        if remaining.isdecimal() and resource in ("core", "graphql"):
            self._remaining[resource] = int(remaining)
        self._observe(response, is_write)

    def is_short_of_quota(self) -> bool:
        return any(remaining < RESERVE for remaining in self._remaining.values())

    def _read(self, text: str, *required: str, **variables: Any) -> Any:
        """Returns the repository's part of a reply. An error further in than `required` leaves the rest good."""
        reply = self.forge.query(text, **variables)
        if dig(reply.data, "repository", *required) is None:
            raise self.forge.explain_absence(reply, None)
        return reply.data["repository"]

    def candidates(self, head: Head) -> list[Candidate]:
        found = self._read(_CANDIDATES, "recent", sha=head.sha, branch=head.branch, named=head.branch is not None)
        nodes = [*(dig(found, "named", "nodes") or ()), *found["recent"]["nodes"]]
        by_number = {node["number"]: _candidate(node) for node in nodes if node}
        for node in filter(None, dig(found, "commit", "associatedPullRequests", "nodes") or ()):
            if node["state"] == "OPEN" and node["repository"]["databaseId"] == found["databaseId"]:
                brief = Candidate(node["number"], True, node["headRefOid"], "", None, None, None)
                by_number.setdefault(brief.number, brief)
        return list(by_number.values())

    def containing(self, commit: str, most: int) -> list[int]:
        words = f"repo:{self.forge.address.full_name} is:pull-request is:open {commit}"
        try:
            found = self.forge.http.get("/search/issues", q=words, per_page=most)
        except Refused:
            return []
        return [item["number"] for item in found["items"]]

    def outlines(self, base: str | None, with_conflict: bool, with_body: bool) -> Iterator[Outline]:
        after = None
        while True:
            found = self._read(
                _OUTLINES, "pullRequests", after=after, base=base, conflict=with_conflict, body=with_body
            )
            page = found["pullRequests"]
            yield from map(_outline, filter(None, page["nodes"]))
            if not page["pageInfo"]["hasNextPage"] or self.is_short_of_quota():
                return
            after = page["pageInfo"]["endCursor"]

    def without_summary(self, numbers: Sequence[int]) -> list[int]:
        variables = {f"n{n}": number for n, number in enumerate(numbers)}
        found = self._read(_check_names_query(len(numbers)), **variables)
        return [number for n, number in enumerate(numbers) if not _has_summary(found[f"p{n}"])]


def _has_summary(pull: Any) -> bool:
    nodes = dig(pull, "commits", "nodes", 0, "commit", "statusCheckRollup", "contexts", "nodes") or ()
    names = (node.get("name") or node.get("context") or "" for node in nodes if node)
    return any(name.partition(" of #")[0] == SUMMARY_CHECK for name in names)


def _candidate(node: dict[str, Any]) -> Candidate:
    return Candidate(
        node["number"],
        node["state"] == "OPEN",
        node["headRefOid"],
        node["headRefName"],
        dig(node, "headRepositoryOwner", "login"),
        dig(node, "mergeCommit", "oid"),
        datetime.fromisoformat(node["updatedAt"]),
    )


def _outline(node: dict[str, Any]) -> Outline:
    labels = tuple(label["name"] for label in dig(node, "labels", "nodes") or () if label)
    return Outline(
        node["number"],
        node["headRefOid"],
        node["baseRefName"],
        node["title"],
        login_of(node["author"]),
        node["isDraft"],
        labels if dig(node, "labels", "totalCount") == len(labels) else None,
        datetime.fromisoformat(node["createdAt"]),
        datetime.fromisoformat(node["updatedAt"]),
        node.get("body"),
        _CONFLICT.get(node.get("mergeable", "")),
    )


FINDER = GitHubFinder
