"""The merge queue's HTTP API: JSON, behind a bearer token. docs/queue-api.md describes it."""

import hmac
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pullwright.model.errors import PullwrightError
from pullwright.model.text import shorten
from pullwright.server.logs import conceal
from pullwright.server.merge_queue import controls
from pullwright.server.settings import variable
from pullwright.store.database import Unavailable
from pullwright.web.socket import body_within

if TYPE_CHECKING:
    from pullwright.server.app import Server

MAX_BODY_BYTES = 1_000_000
"""Bytes in a request to the merge queue's API."""
SHORTEST_TOKEN = 16
_PREFIX = "/api/repos/{owner}/{name}"

Operation = Callable[["Server", str, Request, bytes], object]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Pause(_Body):
    reason: str


class _Freeze(_Pause):
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    conditions: list[str] = []
    exclude: list[str] = []


class _Scopes(_Body):
    scopes: list[str]
    all_scopes: bool = False
    head: str | None = None


class _Span(BaseModel):
    model_config = ConfigDict(extra="forbid")
    base: str | None = None
    since: AwareDatetime | None = None


def _status(server: "Server", repository: str, request: Request, body: bytes) -> object:
    found = controls.status(server, repository)
    return asdict(found) | {"freezes": [freeze._asdict() for freeze in found.freezes]}


def _history(server: "Server", repository: str, request: Request, body: bytes) -> object:
    span = _Span.model_validate(dict(request.query_params))
    if span.base is not None and not span.base.isprintable():
        raise controls.Rejected("`base` is not a branch name.")
    entries = controls.history(server, repository, span.base, span.since.timestamp() if span.since else 0)
    return {"history": [left._asdict() | {"waited": left.waited} for left in entries]}


def _pause(server: "Server", repository: str, request: Request, body: bytes) -> object:
    controls.pause(server, repository, _Pause.model_validate_json(body).reason)
    return {"paused": True}


def _resume(server: "Server", repository: str, request: Request, body: bytes) -> object:
    controls.resume(server, repository)
    return {"paused": False}


def _freeze(server: "Server", repository: str, request: Request, body: bytes) -> object:
    wanted = _Freeze.model_validate_json(body)
    start, end = (moment.timestamp() if moment else None for moment in (wanted.start, wanted.end))
    return controls.freeze(server, repository, wanted.reason, start, end, wanted.conditions, wanted.exclude)._asdict()


def _unfreeze(server: "Server", repository: str, request: Request, body: bytes) -> object:
    controls.unfreeze(server, repository, number := _number(request))
    return {"lifted": number}


def _dequeue(server: "Server", repository: str, request: Request, body: bytes) -> object:
    controls.dequeue(server, repository, number := _number(request))
    return {"dequeued": number}


def _scopes(server: "Server", repository: str, request: Request, body: bytes) -> object:
    sent = _Scopes.model_validate_json(body)
    return {"head": controls.set_scopes(server, repository, _number(request), sent.scopes, sent.all_scopes, sent.head)}


def _number(request: Request) -> int:
    text = request.path_params["number"]
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise controls.Missing(f"`{shorten(text)}` is not a number of a pull request or a freeze.")
    return int(text)


_OPERATIONS: list[tuple[str, str, Operation]] = [
    ("GET", "/queue", _status),
    ("GET", "/queue/history", _history),
    ("PUT", "/queue/pause", _pause),
    ("DELETE", "/queue/pause", _resume),
    ("POST", "/freezes", _freeze),
    ("DELETE", "/freezes/{number}", _unfreeze),
    ("DELETE", "/queue/pulls/{number}", _dequeue),
    ("PUT", "/pulls/{number}/scopes", _scopes),
]


def routes(server: "Server") -> list[Route]:
    token = variable("API_TOKEN")
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise PullwrightError(f"PULLWRIGHT_API_TOKEN is too short. Give it {SHORTEST_TOKEN} characters or more.")
    conceal(token)
    return [Route(_PREFIX + path, _endpoint(server, token, work), methods=[verb]) for verb, path, work in _OPERATIONS]


def _endpoint(server: "Server", token: str | None, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if token is None:
            return _error(404, "The API is off. Set PULLWRIGHT_API_TOKEN for the server to switch it on.")
        scheme, _, shown = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(shown.strip().encode("latin-1"), token.encode()):
            return _error(401, "The token is missing, or is not the server's.", {"WWW-Authenticate": "Bearer"})
        if (body := await body_within(request, MAX_BODY_BYTES)) is None:
            return _error(413, f"A request may have {MAX_BODY_BYTES:,} bytes at most.")
        repository = "{owner}/{name}".format(**request.path_params)
        try:
            return JSONResponse(await run_in_threadpool(operation, server, repository, request, body))
        except ValidationError as invalid:
            return _error(400, _mistake(invalid.errors()[0]))
        except PullwrightError as error:
            return _error(404 if isinstance(error, controls.Missing) else 400, str(error))
        except Unavailable:
            return _error(503, "The database does not answer. Try again in a moment.")

    return endpoint


def _mistake(error: Any) -> str:
    where = shorten(".".join(map(str, error["loc"])))
    return f"{f'`{where}`' if where else 'The request'} is not right: {error['msg']}."


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
