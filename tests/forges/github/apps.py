"""A GitHub App: JSON Web Tokens, installation tokens, the manifest flow, and the list of deliveries."""

import secrets
import time
from dataclasses import dataclass, field
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ..loopback import Reply
from . import payloads
from .model import Node, Refusal, User, found, timestamp
from .openapi import Operation
from .rest import route


@cache
def private_key(which=0):
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


@cache
def _public_key():
    return serialization.load_pem_private_key(private_key().encode(), None).public_key()


@dataclass(eq=False)
class App(Node):
    bot: User
    owner: User
    permissions: dict
    events: list
    installation: Node | None = field(default_factory=Node)  # on the owner
    selected: list | None = None  # the repositories, if not all
    token_seconds: int = 3600  # [spec]
    expiries: dict = field(default_factory=dict)
    code: str | None = None  # of the manifest flow, until it is used
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20))


def signed_in(hub, token):
    """The App whose token this is. It may last ten minutes at most [docs: generating a JWT]."""
    try:
        claims = jwt.decode(token, _public_key(), ["RS256"], options={"require": ["iat", "exp", "iss"]})
    except jwt.PyJWTError:
        return None
    return hub.app if hub.app and claims["iss"] == str(hub.app.id) and claims["exp"] <= time.time() + 600 else None


def _app(call):
    if not isinstance(call.user, App):
        raise Refusal(401, "A JSON web token could not be decoded")
    return call.user


def _about(hub, app):
    page = f"{hub.url}/github-apps/{app.bot.slug}"
    names = {"id": app.id, "node_id": app.node_id, "slug": app.bot.slug, "name": app.bot.slug, "description": None}
    times = {"created_at": app.created_at, "updated_at": app.created_at}
    rights = {"permissions": app.permissions, "events": app.events}
    return names | times | rights | {"owner": payloads.user(hub, app.owner), "external_url": page, "html_url": page}


@route("GET", "/app")
def get_app(call):
    return _about(call.hub, _app(call))


@route("GET", "/app/hook/config")
def get_hook(call):
    _app(call)
    return {"url": call.hub.hooks.url or "", "content_type": "json", "insecure_ssl": "0", "secret": "********"}


@route("POST", "/app-manifests/{code}/conversions", "anyone", 201)
def convert(call):
    app = found(call.hub.app if call.hub.app and call.hub.app.code == call.path["code"] else None)
    app.code = None
    client = {"client_id": "Iv1.test", "client_secret": secrets.token_hex(20)}
    return _about(call.hub, app) | client | {"webhook_secret": app.webhook_secret, "pem": private_key()}


def _account(hub, owner):
    """The description asks for the fields of both a user and an enterprise."""
    return payloads.user(hub, owner) | {
        "name": owner.login,
        "slug": owner.login,
        "created_at": None,
        "updated_at": None,
    }


@route("GET", "/app/installations")
def list_installations(call):
    app, hub = _app(call), call.hub
    if app.installation is None:
        return []
    row = {key: value for key, value in _about(hub, app).items() if key in ("permissions", "events", "html_url")}
    row |= {"id": app.installation.id, "app_id": app.id, "app_slug": app.bot.slug, "target_id": app.owner.id}
    row |= {"account": _account(hub, app.owner), "target_type": "Organization", "repository_selection": "all"}
    row |= dict.fromkeys(("access_tokens_url", "repositories_url"), f"{hub.url}/api/v3/not-served")
    row |= dict.fromkeys(("created_at", "updated_at"), app.created_at)
    return [row | dict.fromkeys(("single_file_name", "suspended_by", "suspended_at"))]


@route("POST", "/app/installations/{installation_id}/access_tokens", status=201)
def create_token(call):
    app = _app(call)
    found(app.installation if app.installation and app.installation.id == call.path["installation_id"] else None)
    token = "ghs_" + secrets.token_hex(18)
    app.expiries[token] = int(time.time()) + app.token_seconds
    return {"token": token, "expires_at": timestamp(app.expiries[token])}


@route("GET", "/installation/repositories")
def list_repositories(call):
    app, query = found(call.hub.app), call.request.query
    # A transferred repository's deliveries go on, as they do where its new organisation has the App too.
    of_organisations = [repo for repo in call.hub.repos.values() if repo.owner.type == "Organization"]
    every = of_organisations if app.selected is None else app.selected
    size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
    rows = [payloads.repository(repo) for repo in every[(page - 1) * size : page * size]]
    return {"total_count": len(every), "repositories": rows}


@route("GET", "/app/hook/deliveries")
def list_attempts(call, cursor=None):
    _app(call)
    size = int(call.request.query.get("per_page", 30))
    older = [each for each in reversed(call.hub.hooks.attempts) if cursor is None or each.id < int(cursor)]
    rows = [
        {"id": each.id, "guid": each.delivery.guid, "delivered_at": each.created_at, "redelivery": each.redelivery}
        | {"duration": 0.1, "status": "OK" if 200 <= each.status < 300 else "failed", "status_code": each.status}
        | {"event": each.delivery.event, "action": each.delivery.payload.get("action")}
        | {"installation_id": call.hub.hooks.installation, "repository_id": None}
        for each in older[:size]
    ]
    Operation("GET", "/app/hook/deliveries").check_reply(200, rows)
    following = f"{call.hub.url}{call.request.path}?per_page={size}&cursor={rows[-1]['id'] if rows else 0}"
    return Reply.of(200, rows, {"Link": f'<{following}>; rel="next"'} if len(older) > size else {})


@route("POST", "/app/hook/deliveries/{delivery_id}/attempts", status=202)
def redeliver(call):
    _app(call)
    hooks = call.hub.hooks
    attempt = found(next((each for each in hooks.attempts if each.id == call.path["delivery_id"]), None))
    hooks.send(attempt.delivery, redelivery=True)
    return {}


@route("GET", "/repos/{owner}/{repo}/hooks", "admin")
def list_hooks(call):
    hooks = call.hub.hooks
    if hooks.url is None:
        return []
    links = dict.fromkeys(("url", "ping_url", "test_url"), f"{call.hub.url}/api/v3/not-served")
    last = {"code": hooks.attempts[-1].status if hooks.attempts else None, "status": None, "message": None}
    row = {"id": 1, "type": "Repository", "name": "web", "active": True, "events": hooks.events, "last_response": last}
    row |= {"config": {"url": hooks.url, "content_type": "json", "secret": "********"}}
    return [row | links | dict.fromkeys(("created_at", "updated_at"), call.repo.created_at)]
