"""Sends GraphQL requests. A reply can hold both data and errors: a part with an error is unknown, never empty."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pullwright.forge.github.access import how_to_grant, kind_of_token
from pullwright.forge.http import Http
from pullwright.model.forge_errors import ForgeDown, OutOfReach, Refused, TimedOut
from pullwright.model.verdict import Unknown

PAGE = "pageInfo { hasNextPage endCursor }"
ACTOR = "{ __typename login }"


OLDEST_SERVER = "3.14"
"""The oldest GitHub Enterprise Server whose API has all that we cannot do without."""
# On that server, `mergeStateStatus` and `updateRefs` are still previews.
_ACCEPT = "application/vnd.github.merge-info-preview+json, application/vnd.github.update-refs-preview+json"


class FieldsRefused(Refused):
    """GitHub refused a whole query for some of its fields: the server lacks them, or the token lacks their scope."""

    def __init__(self, reason: str, fields: frozenset[str]) -> None:
        super().__init__(reason, 403)
        self.fields = fields


@dataclass(frozen=True)
class GraphQLReply:
    """The data and the errors of one reply."""

    data: dict[str, Any]
    errors: list[dict[str, Any]]

    def failure(self, *path: str | int, except_in: tuple[str, ...] = ()) -> Unknown | None:
        """Returns the first error at or under `path` as an Unknown, ignoring errors in the fields `except_in`.

        An error that names no path counts if there is a null under `path`, since it may be the cause.
        """
        # An error that may pass comes before a lasting one, which callers may be able to do without.
        for error in sorted(self.errors, key=_is_denial):
            where = error.get("path") or []
            reason = f"GitHub says: {error.get('message', '').rstrip('.')}"
            if tuple(where[: len(path)]) == path and not any(step in except_in for step in where):
                return Unknown(reason, is_denied=_is_denial(error))
            if not where and _has_null(dig(self.data, *path)):
                return Unknown(reason, computing=True)
        return None

    def is_absent(self, *path: str) -> bool:
        """Whether GitHub says that the object at `path` does not exist."""
        return any(tuple(error.get("path") or ()) == path and error.get("type") == "NOT_FOUND" for error in self.errors)


def _is_denial(error: dict[str, Any]) -> bool:
    return error.get("type") == "FORBIDDEN"


def _has_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_has_null(part) for name, part in value.items() if name != "endCursor")
    return any(map(_has_null, value)) if isinstance(value, list) else value is None


def _url(http: Http) -> str:
    return http.api.removesuffix("/v3") + "/graphql"


def query(http: Http, text: str, *, may_time_out: bool = False, **variables: Any) -> GraphQLReply:
    """Runs a query. Raises FieldsRefused or ForgeDown if the reply has no data at all.

    With `may_time_out`, a query that is too much for GitHub is not sent again, and raises TimedOut.
    """
    request = {"query": text, "variables": variables}
    body = http.json(http.send("POST", _url(http), request, may_time_out=may_time_out, accept=_ACCEPT)) or {}
    reply = GraphQLReply(body.get("data") or {}, body.get("errors") or [])
    if may_time_out and any(map(_is_overload, reply.errors)):
        raise TimedOut(_first_message(reply))
    if not reply.data:
        _raise_for_fields(reply.errors)
        raise ForgeDown(f"{http.host} could not answer ({_first_message(reply)}). Try again later.")
    return reply


def _is_overload(error: dict[str, Any]) -> bool:
    return error.get("type") == "RESOURCE_LIMITS_EXCEEDED" or "timeout" in error.get("message", "")


def _raise_for_fields(errors: list[dict[str, Any]]) -> None:
    """Raises FieldsRefused if these errors name fields that the server or the token lacks."""
    codes = [error.get("extensions") or {} for error in errors]
    if absent := frozenset(each["fieldName"] for each in codes if each.get("code") == "undefinedField"):
        reason = f"the server's API has no `{min(absent)}`. GitHub Enterprise Server {OLDEST_SERVER} or newer is needed"
        raise FieldsRefused(reason, absent)
    # Only the message names the field and the scope: github.com/cli/cli/issues/812
    messages = " ".join(error["message"] for error in errors if error.get("type") == "INSUFFICIENT_SCOPES")
    if found := re.findall(r"The '(\w+)' field requires one of the following scopes: \['([\w:]+)'", messages):
        reason = f"the token lacks the scope `{found[0][1]}`. Add it in the token's settings"
        raise FieldsRefused(reason, frozenset(field for field, _ in found))


def mutate(http: Http, text: str, urgent: bool = False, **variables: Any) -> None:
    """Runs a mutation. Raises Refused or OutOfReach if the reply has an error."""
    request = {"query": text, "variables": variables}
    response = http.send("POST", _url(http), request, is_write=True, urgent=urgent, accept=_ACCEPT)
    if errors := http.json(response).get("errors"):
        message = _first_message(GraphQLReply({}, errors))
        if "archived" in message:
            raise OutOfReach("The repository is archived.")
        # Each of our mutations needs this, even those that only change the draft state.
        if message.startswith("Resource not accessible"):
            message += f". {how_to_grant(kind_of_token(http.token()), 'contents', 'write')}"
        raise Refused(message, 403 if _is_denial(errors[0]) else 422)


def _first_message(reply: GraphQLReply) -> str:
    return str(reply.errors[0].get("message", "")).rstrip(".") if reply.errors else "no data"


def dig(data: Any, *path: str | int) -> Any:
    """Returns the value at `path` in nested dicts and lists, or None if any step is missing."""
    for step in path:
        if not data:
            return None
        data = data[step] if isinstance(step, int) else data.get(step)
    return data


def all_nodes(http: Http, text: str, path: tuple[str, ...], **variables: Any) -> Iterator[Any]:
    """Yields every node of the connection at `path`, for a query that takes `$after`.

    Raises Refused if there is none.
    """
    after = None
    while True:
        reply = query(http, text, after=after, **variables)
        connection = dig(reply.data, *path)
        if connection is None or reply.errors:
            status = 403 if any(map(_is_denial, reply.errors)) else 404
            raise Refused(_first_message(reply) if reply.errors else "it does not exist", status)
        yield from connection["nodes"]
        if not connection["pageInfo"]["hasNextPage"]:
            return
        after = connection["pageInfo"]["endCursor"]


def login_of(actor: dict[str, Any] | None) -> str:
    """Returns an actor's login as REST and rule files spell it. GraphQL leaves `[bot]` off an app's login."""
    if not actor or "login" not in actor:
        return "ghost"
    login = str(actor["login"])
    return f"{login}[bot]" if actor.get("__typename") == "Bot" and not login.endswith("[bot]") else login
