"""Reads a pull request's paged lists, such as its comments and its checks, to their ends in few requests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pullwright.forge import cache
from pullwright.forge.github import queries
from pullwright.forge.github.api import GitHubApi
from pullwright.forge.github.graphql import GraphQLReply, dig
from pullwright.forge.github.queries import Connection
from pullwright.model.forge_errors import StaleHead
from pullwright.model.verdict import Unknown

_PULL = ("repository", "pullRequest")
_PAGES_AT_ONCE = 12
_MAY_BE_HIDDEN = ("actor", "app", "assignee", "creator", "requestedReviewer", "workflowRun")
"""The fields that a token may be refused without the rest of their list being in doubt."""


@dataclass
class PagedList:
    """One of the lists, as far as it has been read."""

    connection: Connection
    nodes: list[Any] = field(default_factory=list)
    failure: Unknown | None = None
    """Why the list could not be read."""
    hidden: Unknown | None = None
    """Why it lacks some nodes, which the token may not see."""
    is_finished: bool = False
    cursors: list[str] = field(default_factory=list)
    """Where each page after the first starts."""

    @property
    def next_cursor(self) -> str | None:
        return self.cursors[-1] if self.cursors else None


class ListReader:
    """Completes the lists of which the pull request's query has returned the first pages.

    Each further request asks for a page of every unfinished list. A page can be asked for only by the cursor that ends
    the one before it, so the cursors are cached, and the next read of this head asks for all its pages at once.
    """

    def __init__(self, forge: GitHubApi, first: GraphQLReply, connections: Sequence[Connection]) -> None:
        self._forge = forge
        self._first = first
        self._number = dig(first.data, *_PULL, "number")
        self._head = dig(first.data, *_PULL, "headRefOid")
        self._lists = [PagedList(connection) for connection in connections]
        self._pages: dict[tuple[str, str | None], tuple[GraphQLReply, tuple[str, ...]]] = {}
        """The reply that holds each page, with the page's place in it, by its list's name and its cursor."""

    def read(self) -> dict[str, PagedList]:
        """Returns each list by its name. Raises StaleHead if the head moves meanwhile."""
        for each in self._lists:
            self._take_first_page(each)
        if not all(each.is_finished for each in self._lists):
            self._read_further_pages()
        return {each.connection.name: each for each in self._lists}

    def _take_first_page(self, paged: PagedList) -> None:
        where = (*_PULL, paged.connection.name)
        last_commit = (*where, "nodes", 0, "commit")
        if not paged.connection.of_commit:
            self._take(paged, self._first, where)
        # The last commit that GitHub lists is not always the head, as just after a force push.
        elif dig(self._first.data, *last_commit, "oid") == self._head:
            self._take(paged, self._first, last_commit)
        elif (failure := self._first.failure(*where)) is not None:
            paged.failure = self._forge.explained(failure, paged.connection.permissions)
            paged.is_finished = True

    def _read_further_pages(self) -> None:
        key = self._forge.http.api, self._first.data["repository"]["databaseId"], self._number, "cursors"
        expected: dict[str, list[str]] = cache.load(key, self._head) or {}
        try:
            while unfinished := [each for each in self._lists if not each.is_finished]:
                self._fetch(unfinished, expected)
                for each in unfinished:
                    while not each.is_finished and (page := self._pages.get((each.connection.name, each.next_cursor))):
                        self._take(each, *page)
        finally:
            cursors = {each.connection.name: each.cursors for each in self._lists}
            cache.save(key, self._head, expected | cursors)

    def _fetch(self, unfinished: Sequence[PagedList], expected: dict[str, list[str]]) -> None:
        """Reads the next page of each list, and as many of the pages that are expected after it as fit."""
        wanted = [(each.connection, each.next_cursor) for each in unfinished]
        for each in unfinished:
            later = expected.get(each.connection.name, [])
            if each.next_cursor in later:
                wanted += [(each.connection, cursor) for cursor in later[later.index(each.next_cursor) + 1 :]]
        del wanted[_PAGES_AT_ONCE:]
        connections = tuple(connection for connection, _ in wanted)
        variables: dict[str, Any] = {f"after{index}": cursor for index, (_, cursor) in enumerate(wanted)}
        if any(connection.of_commit for connection in connections):
            variables["head"] = self._head
        reply = self._forge.query_what_is_there(
            lambda lacking: queries.pages_query(connections, lacking), number=self._number, **variables
        )
        if dig(reply.data, *_PULL, "headRefOid") != self._head:
            raise StaleHead("the head has moved")
        for index, (connection, cursor) in enumerate(wanted):
            where = ("repository", f"page{index}") if connection.of_commit else (*_PULL, f"page{index}")
            self._pages[connection.name, cursor] = reply, where

    def _take(self, paged: PagedList, reply: GraphQLReply, where: tuple[str | int, ...]) -> None:
        """Adds a page to its list. `where` leads to the list, or for a list of the head, to that commit."""
        connection = paged.connection
        page = dig(reply.data, *where, *connection.of_commit)
        failure = reply.failure(*where, except_in=_MAY_BE_HIDDEN)
        paged.is_finished = True
        if failure is not None and not (failure.is_denied and page and None in page["nodes"]):
            paged.failure = self._forge.explained(failure, connection.permissions)
        elif page is None:
            # A commit without checks has no rollup.
            is_empty = connection.of_commit and dig(reply.data, *where) is not None
            paged.failure = None if is_empty else Unknown("GitHub did not tell", computing=bool(connection.of_commit))
        else:
            paged.nodes += filter(None, page["nodes"])
            if failure is not None:
                paged.hidden = self._forge.explained(failure, connection.permissions)
            if page["pageInfo"]["hasNextPage"]:
                paged.cursors.append(page["pageInfo"]["endCursor"])
                paged.is_finished = False
