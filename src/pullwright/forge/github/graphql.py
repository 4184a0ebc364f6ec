"""GraphQL requests. A reply can hold data and errors at once, and a part with an error is unknown, never empty."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pullwright.forge.http import Http
from pullwright.model.forge_errors import ForgeDown, OutOfReach, Refused
from pullwright.model.verdict import Unknown

PAGE = "pageInfo { hasNextPage endCursor }"
ACTOR = "{ __typename login }"


@dataclass(frozen=True)
class GraphQLReply:
    data: dict[str, Any]
    errors: list[dict[str, Any]]

    def failure(self, *path: str, except_in: tuple[str, ...] = ()) -> Unknown | None:
        """The first error at or under a path. One that names no path may be the cause of any null."""
        for error in self.errors:
            where = error.get("path") or []
            reason = f"GitHub says: {error.get('message', '').rstrip('.')}"
            if tuple(where[: len(path)]) == path and not any(step in except_in for step in where):
                return Unknown(reason)
            if not where and _has_null(dig(self.data, *path)):
                return Unknown(reason, computing=True)
        return None

    def is_absent(self, *path: str) -> bool:
        return any(tuple(error.get("path") or ()) == path and error.get("type") == "NOT_FOUND" for error in self.errors)


def _has_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_has_null(part) for name, part in value.items() if name != "endCursor")
    return any(map(_has_null, value)) if isinstance(value, list) else value is None


def _url(http: Http) -> str:
    return http.api.removesuffix("/v3") + "/graphql"


def query(http: Http, text: str, **variables: Any) -> GraphQLReply:
    body = http.json(http.send("POST", _url(http), {"query": text, "variables": variables})) or {}
    reply = GraphQLReply(body.get("data") or {}, body.get("errors") or [])
    if not reply.data:
        raise ForgeDown(f"{http.host} could not answer ({_first_message(reply)}). Try again later.")
    return reply


def mutate(http: Http, text: str, urgent: bool = False, **variables: Any) -> None:
    response = http.send("POST", _url(http), {"query": text, "variables": variables}, is_write=True, urgent=urgent)
    if errors := http.json(response).get("errors"):
        if "archived" in _first_message(GraphQLReply({}, errors)):
            raise OutOfReach("The repository is archived.")
        raise Refused(_first_message(GraphQLReply({}, errors)), 403 if errors[0].get("type") == "FORBIDDEN" else 422)


def _first_message(reply: GraphQLReply) -> str:
    return str(reply.errors[0].get("message", "")).rstrip(".") if reply.errors else "no data"


def dig(data: Any, *path: str | int) -> Any:
    """None if any step is missing."""
    for step in path:
        if not data:
            return None
        data = data[step] if isinstance(step, int) else data.get(step)
    return data


def all_nodes(http: Http, text: str, path: tuple[str, ...], **variables: Any) -> Iterator[Any]:
    """Every node of the connection at `path`, in a query that takes `$after`. Raises Refused where there is none."""
    after = None
    while True:
        reply = query(http, text, after=after, **variables)
        connection = dig(reply.data, *path)
        if connection is None or reply.errors:
            raise Refused(_first_message(reply) if reply.errors else "it does not exist", 404)
        yield from connection["nodes"]
        if not connection["pageInfo"]["hasNextPage"]:
            return
        after = connection["pageInfo"]["endCursor"]


def login_of(actor: dict[str, Any] | None) -> str:
    """As REST and rule files spell it: GraphQL leaves `[bot]` off an app's login."""
    if not actor or "login" not in actor:
        return "ghost"
    login = str(actor["login"])
    return f"{login}[bot]" if actor.get("__typename") == "Bot" and not login.endswith("[bot]") else login
