"""The REST API's routing, permissions, paging and ETags. The operations are in rest_*.py."""

import hashlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from ..loopback import Reply, Request
from . import credentials
from .model import Hub, Refusal, Repository, User, Violation, found
from .openapi import Operation

PREFIX = "/api/v3"
REPO = "/repos/{owner}/{repo}"
SLASHED = ("branch", "ref", "path", "basehead")  # path parameters that may hold a slash
ROUTES = []


@dataclass
class Route:
    method: str
    template: str
    pattern: re.Pattern
    role: str
    status: int
    handle: Callable


@dataclass
class Call:
    hub: Hub
    request: Request
    user: User | None
    path: dict
    status: int
    repo: Repository | None = None

    @property
    def pull(self):
        return found(self.repo.pulls.get(self.path.get("pull_number") or self.path["issue_number"]))

    def require(self, role):
        if role == "admin" and self.request.path.endswith("/protection"):
            if not self.hub.credential.may_read_settings(self.repo, self.user):
                raise self.forbidden()
        elif not self.repo.allows(self.user, role):
            raise self.forbidden()

    def forbidden(self):
        token = "integration" if self.user and self.user.type == "Bot" else "personal access token"
        return Refusal(403, f"Resource not accessible by {token}")


def route(method, template, role="read", status=200):
    """Registers `handle(call, **fields)`, which gets the query parameters and the body's fields by name."""

    def group(match):
        shape = ".*" if match[1] in SLASHED else r"\d+" if _is_number(match[1]) else "[^/]+"
        return f"(?P<{match[1]}>{shape})"

    def register(handle):
        ROUTES.append(
            Route(method, template, re.compile(PREFIX + re.sub(r"{(\w+)}", group, template)), role, status, handle)
        )
        return handle

    return register


def _is_number(name):
    return name.endswith(("_number", "_id")) and name != "workflow_id"


def answer(hub, request, user):
    matches = ((each, each.pattern.fullmatch(request.path)) for each in ROUTES if each.method == request.method)
    chosen, match = next((pair for pair in matches if pair[1]), (None, None))
    if chosen is None:
        raise Violation("the stand-in has no such operation")
    operation = Operation(chosen.method, chosen.template)
    if hub.checks_schemas:
        operation.check_request(request)
    path = {name: int(value) if _is_number(name) else unquote(value) for name, value in match.groupdict().items()}
    call, headers = Call(hub, request, user, path, chosen.status), {}
    try:
        value = _run(chosen, call)
    except Refusal as refusal:
        call.status, value = refusal.status, {"message": str(refusal), "documentation_url": f"{hub.url}/docs"}
        headers = refusal.headers
        value |= {"status": str(refusal.status)} | ({"errors": refusal.errors} if refusal.errors else {})
    if isinstance(value, Reply):  # a raw file
        return value
    if isinstance(value, list) and "per_page" in operation.query:
        value, headers = _page(hub, request, value)
    if hub.checks_schemas:
        operation.check_reply(call.status, value)
    return Reply(204) if call.status == 204 else _with_etag(request, Reply.of(call.status, value, headers))


def _run(chosen, call):
    request = call.request
    if call.user is None and request.is_write and chosen.role != "anyone":
        raise Refusal(401, "Requires authentication")
    if "repo" in call.path:
        call.repo = found(call.hub.visible_repo(call.path["owner"], call.path["repo"], call.user))
        if call.repo.full_name.lower() != "{owner}/{repo}".format(**call.path).lower():
            # A read is sent on with 301, and a write with 307 [docs: following redirects].
            rest = request.target.split("/", 6)[6:]
            location = "/".join([f"{call.hub.url}{PREFIX}/repos", call.repo.full_name, *rest])
            return Reply.of(307 if request.is_write else 301, {"message": "Moved Permanently"}, {"Location": location})
        if request.is_write and call.repo.archived:
            raise Refusal(403, "Repository was archived so is read-only.")
        credentials.check_rest(call, chosen.template)
        call.require(chosen.role)
        if request.is_write and call.user.type == "Bot":
            call.require("write")  # anyone may comment, but not a read-only App token
    fields = {name: value for name, value in request.query.items() if name not in ("page", "per_page")}
    fields |= request.json or {}
    try:
        inspect.signature(chosen.handle).bind(call, **fields)
    except TypeError as error:
        raise Violation(f"the stand-in does not implement this form of the operation: {error}") from None
    return chosen.handle(call, **fields)


def _page(hub, request, items):
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))  # [spec]
    last = max(1, -(-len(items) // size))
    pages = ({"prev": page - 1, "first": 1} if page > 1 else {}) | (
        {"next": page + 1, "last": last} if page < last else {}
    )
    links = [
        f'<{hub.url}{request.path}?{urlencode(request.query | {"page": to})}>; rel="{rel}"' for rel, to in pages.items()
    ]
    return items[(page - 1) * size : page * size], {"Link": ", ".join(links)} if links else {}


def _with_etag(request, reply):
    if request.method != "GET" or reply.status != 200:
        return reply
    etag = reply.headers["ETag"] = f'W/"{hashlib.sha256(reply.body).hexdigest()}"'
    return Reply(304, headers={"ETag": etag}) if request.headers["If-None-Match"] == etag else reply
