"""The GraphQL helpers that GitHub's client shares with its readers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pullwright.forge.github import graphql
from pullwright.forge.github.access import TokenKind, how_to_grant, kind_of_token
from pullwright.forge.github.graphql import FieldsRefused, GraphQLReply, dig
from pullwright.forge.rest import RestForge
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import ForgeDown, Refused, TimedOut
from pullwright.model.verdict import Unknown


class GitHubApi(RestForge):
    """The part of `client.GitHub` that the pull request, history and bulk readers use."""

    page_size = ("per_page", 100)
    node_id = ""
    """The repository's id in GraphQL. Empty until `overview` has been called."""
    lacking: frozenset[str] = frozenset()
    """The GraphQL fields for which this server, or this token, has had a whole query refused."""

    def query(self, text: str, **variables: Any) -> GraphQLReply:
        """Runs a GraphQL query, with `$owner` and `$name` set to this repository's."""
        return graphql.query(self.http, text, owner=self.address.owner, name=self.address.name, **variables)

    def query_what_is_there(self, text_without: Callable[[frozenset[str]], str], **variables: Any) -> GraphQLReply:
        """Runs a query, and again without any fields for which it is refused as a whole.

        `text_without` returns the query, less those of the given fields that it can do without.
        """
        while True:
            text = text_without(self.lacking)
            try:
                return self.query(text, **variables)
            except FieldsRefused as refusal:
                self.lacking |= refusal.fields
                if text_without(self.lacking) == text:
                    raise

    def query_what_fits(self, text: str, first: int, **variables: Any) -> tuple[GraphQLReply, int]:
        """Runs a query for `$first` items, and again for fewer each time that GitHub gives up on it.

        Returns the reply and the number that was enough. Checks make a listing slow: github.com/cli/cli/issues/6247
        """
        while True:
            try:
                return self.query(text, may_time_out=first > 1, first=first, **variables), first
            except TimedOut:
                first = max(1, first // 5)

    def pages_of_pulls(self, text: str, first: int, **variables: Any) -> Iterator[GraphQLReply]:
        """Yields the reply for each page of the repository's `pullRequests`, in pages as large as GitHub manages."""
        after = None
        while True:
            reply, first = self.query_what_fits(text, first, after=after, **variables)
            if (paging := dig(reply.data, "repository", "pullRequests", "pageInfo")) is None:
                raise self.explain_absence(reply, None)
            yield reply
            if not paging["hasNextPage"]:
                return
            after = paging["endCursor"]

    @property
    def token_kind(self) -> TokenKind:
        return kind_of_token(self.http.token(), self.login)

    def denied(self, what: str, permission: str) -> Unknown:
        """Returns what stands for something that the token needs a further permission to read."""
        advice = how_to_grant(self.token_kind, permission, "read")
        return Unknown(f"the token may not read {what}. {advice}", is_denied=True)

    def explained(self, failure: Unknown, permissions: Sequence[str]) -> Unknown:
        """Adds to a denial how the token gets the permissions that may be missing."""
        if not failure.is_denied:
            return failure
        # A fine-grained token can never have `checks`, so that is the cause.
        if self.token_kind is TokenKind.FINE_GRAINED and "checks" in permissions:
            permissions = ["checks"]
        advice = dict.fromkeys(how_to_grant(self.token_kind, name, "read") for name in permissions)
        doubt = ["GitHub does not say which of these is missing"] if len(advice) > 1 else []
        return replace(failure, reason=". ".join([failure.reason, *doubt, *advice]))

    def explain_absence(self, reply: GraphQLReply, number: int | None) -> PullwrightError:
        """Returns the error to raise for a reply that lacks the repository or the pull request."""
        if reply.is_absent("repository"):
            return self.missing()
        if reply.is_absent("repository", "pullRequest"):
            return self.missing(number)
        why = failure.reason if (failure := reply.failure()) is not None else "GitHub gave no reason"
        if failure is not None and failure.is_denied:
            denied = {step for error in reply.errors for step in error.get("path") or ()}
            why = self.explained(
                failure, ["pull_requests" if denied & {"pullRequest", "pullRequests"} else "contents"]
            ).reason
            return Refused(f"The token may not read {self.address.full_name}'s contents and pull requests. {why}.", 403)
        return ForgeDown(f"{self.address.full_name} could not be read. {why}.")

    def nodes(self, text: str, *path: str, **variables: Any) -> list[Any]:
        """Returns every node of the GraphQL connection at `path`, from all its pages."""
        name = {"name": self.address.name} if path[0] == "repository" else {}
        return list(graphql.all_nodes(self.http, text, path, owner=self.address.owner, **name, **variables))
