"""The GraphQL helpers that GitHub's client shares with its readers."""

from collections.abc import Callable
from typing import Any

from pullwright.forge.github import graphql
from pullwright.forge.github.graphql import FieldsRefused, GraphQLReply
from pullwright.forge.rest import RestForge
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import ForgeDown, Refused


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

    def explain_absence(self, reply: GraphQLReply, number: int | None) -> PullwrightError:
        """Returns the error to raise for a reply that lacks the repository or the pull request."""
        if reply.is_absent("repository"):
            return self.missing()
        if reply.is_absent("repository", "pullRequest"):
            return self.missing(number)
        why = failure.reason if (failure := reply.failure()) is not None else "GitHub gave no reason"
        if any(error.get("type") == "FORBIDDEN" for error in reply.errors):
            return Refused(f"The token may not read {self.address.full_name}'s contents and pull requests. {why}.", 403)
        return ForgeDown(f"{self.address.full_name} could not be read. {why}.")

    def nodes(self, text: str, *path: str, **variables: Any) -> list[Any]:
        """Returns every node of the GraphQL connection at `path`, from all its pages."""
        name = {"name": self.address.name} if path[0] == "repository" else {}
        return list(graphql.all_nodes(self.http, text, path, owner=self.address.owner, **name, **variables))
