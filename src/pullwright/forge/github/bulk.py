"""Reads many pull requests at once from GitHub: a hundred in each listing, and fifty in each comparison."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import takewhile
from typing import Any

from pullwright.forge.bulk import BulkReader, ListedPull, Mergeability, MergeabilityRequest
from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import PAGE, dig
from pullwright.forge.github.queries import of_repository
from pullwright.model.forge_errors import TimedOut

_COUNTS = "checkRunCountsByState { state count } statusContextCountsByState { state count }"
_LIST = of_repository(
    f"""pullRequests(first: $first, after: $after, states: $states, orderBy: $order) {{ {PAGE} nodes {{
        number state headRefOid baseRefName baseRef {{ target {{ oid }} }} updatedAt
        commits(last: 1) @include(if: $checks) {{ nodes {{ commit {{
            statusCheckRollup {{ contexts(first: 1) {{ {_COUNTS} }} }} }} }} }} }} }}""",
    ", $first: Int!, $after: String, $states: [PullRequestState!], $order: IssueOrder, $checks: Boolean!",
)
_CONFLICT = {"MERGEABLE": False, "CONFLICTING": True}


@cache
def _mergeability_query(size: int) -> str:
    pulls = (
        f"""p{n}: pullRequest(number: $n{n}) {{ state headRefOid mergeable @include(if: $c{n})
        baseRef @include(if: $b{n}) {{ compare(headRef: $h{n}) {{ behindBy }} }} }}"""
        for n in range(size)
    )
    variables = (f", $n{n}: Int!, $h{n}: String!, $c{n}: Boolean!, $b{n}: Boolean!" for n in range(size))
    return of_repository(" ".join(pulls), "".join(variables))


class GitHubBulkReader(BulkReader):
    """Lists and compares pull requests with GraphQL."""

    batch = 50

    def __init__(self, forge: GitHubApi) -> None:
        self.forge = forge

    def open_pulls(self, with_checks: bool) -> Iterator[ListedPull]:
        # By creation, so that changes made meanwhile do not reshuffle the pages.
        return self._list(["OPEN"], {"field": "CREATED_AT", "direction": "ASC"}, with_checks)

    def closed_since(self, moment: datetime) -> Iterator[ListedPull]:
        newest = self._list(["CLOSED", "MERGED"], {"field": "UPDATED_AT", "direction": "DESC"}, False)
        return takewhile(lambda listed: listed.updated_at >= moment, newest)

    def _list(self, states: list[str], order: dict[str, str], with_checks: bool) -> Iterator[ListedPull]:
        # An error further in, as for a token that may not read checks, leaves the rest of the page good.
        for reply in self.forge.pages_of_pulls(_LIST, 100, states=states, order=order, checks=with_checks):
            yield from map(_listed, filter(None, reply.data["repository"]["pullRequests"]["nodes"]))

    def mergeability(self, tip: str, requests: Sequence[MergeabilityRequest]) -> dict[int, Mergeability]:
        variables = {
            f"{letter}{n}": value
            for n, request in enumerate(requests)
            for letter, value in zip("nhcb", request, strict=True)
        }
        try:
            reply = self.forge.query(_mergeability_query(len(requests)), may_time_out=len(requests) > 5, **variables)
        except TimedOut:
            half = len(requests) // 2
            return self.mergeability(tip, requests[:half]) | self.mergeability(tip, requests[half:])
        if reply.data.get("repository") is None:
            raise self.forge.explain_absence(reply, None)
        found = {}
        for n, request in enumerate(requests):
            node = reply.data["repository"][f"p{n}"]
            behind = dig(node, "baseRef", "compare", "behindBy")
            is_same = node and (node["state"], node["headRefOid"]) == ("OPEN", request.head_sha)
            if is_same and (behind is not None or not request.behind):
                found[request.number] = Mergeability(_CONFLICT.get(node.get("mergeable")), behind)
        return found


def _listed(node: dict[str, Any]) -> ListedPull:
    counts = dig(node, "commits", "nodes", 0, "commit", "statusCheckRollup", "contexts") or {}
    checks = sorted((kind, row["state"], row["count"]) for kind, rows in counts.items() for row in rows or ())
    ends = node["headRefOid"], node["baseRefName"], dig(node, "baseRef", "target", "oid")
    return ListedPull(node["number"], node["state"] == "OPEN", *ends, datetime.fromisoformat(node["updatedAt"]), checks)
