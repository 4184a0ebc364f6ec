"""The forge's side of signing in: OAuth's code flow with PKCE, which GitHub, Gitea and Forgejo spell alike."""

import time
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from urllib.parse import urlencode

import httpx2

from pullwright.forge.connect import api_of
from pullwright.forge.http import Http
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import ForgeDown, Refused
from pullwright.model.text import shorten
from pullwright.server.app import Server
from pullwright.server.logs import conceal
from pullwright.server.settings import variable

# A GitHub App ignores scopes. Gitea takes a request with none for one that asks for everything.
_SCOPES = {"github": "repo read:org", "gitea": "read:user read:organization read:issue write:repository"}


@dataclass(frozen=True)
class Grant:
    token: str = field(repr=False)
    refresh: str | None = field(default=None, repr=False)
    ends_at: float | None = None

    def as_json(self) -> dict[str, Any]:
        """Its stored form."""
        return {"token": self.token, "refresh": self.refresh, "ends_at": self.ends_at}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Grant":
        return cls(token=data["token"], refresh=data["refresh"], ends_at=data["ends_at"])


def api_with(server: Server, token: str) -> Http:
    """Requests in a person's name. They spend that person's rate limit, and none of what the rules need."""
    http = api_of(server.forges.site, server.forges.kind, server.forges.client, lambda: token)
    http.max_wait = 0
    return http


def challenge_of(verifier: str) -> str:
    return urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")


class Client:
    def __init__(self, server: Server) -> None:
        self._server = server
        client = variable("OAUTH_CLIENT_ID")
        secret = variable("OAUTH_CLIENT_SECRET")
        if bool(client) != bool(secret):
            raise PullwrightError("Sign-in needs both PULLWRIGHT_OAUTH_CLIENT_ID and PULLWRIGHT_OAUTH_CLIENT_SECRET.")
        conceal(secret)
        self.from_environment = (client, secret) if client and secret else None

    @property
    def keys(self) -> tuple[str, str] | None:
        """The client's id and secret, once sign-in is set up."""
        saved = self._server.credentials
        if not saved.is_complete:
            return None
        return self.from_environment or (
            (saved.client_id, saved.client_secret) if saved.client_id and saved.client_secret else None
        )

    def page_of_consent(self, callback: str, state: str, verifier: str) -> str:
        assert self.keys, "sign-in is set up"
        query = {"client_id": self.keys[0], "redirect_uri": callback, "response_type": "code", "state": state}
        query |= {"code_challenge": challenge_of(verifier), "code_challenge_method": "S256"}
        query |= {"scope": _SCOPES[self._server.forges.kind]}
        return f"{self._server.forges.site}/login/oauth/authorize?{urlencode(query)}"

    def redeem(self, code: str, callback: str, verifier: str) -> Grant:
        return self._ask(grant_type="authorization_code", code=code, redirect_uri=callback, code_verifier=verifier)

    def renew(self, grant: Grant) -> Grant:
        return self._ask(grant_type="refresh_token", refresh_token=grant.refresh or "")

    def _ask(self, **fields: str) -> Grant:
        assert self.keys, "sign-in is set up"
        link = self._server.forges
        fields = fields | {"client_id": self.keys[0], "client_secret": self.keys[1]}
        try:
            url = f"{link.site}/login/oauth/access_token"
            response = link.client.post(url, data=fields, headers={"Accept": "application/json"})
            answer = dict(response.json())
        except (httpx2.RequestError, ValueError, TypeError):
            response = None
        if response is None or response.status_code >= 500:
            raise ForgeDown(f"{link.site} does not answer. Try again in a moment.")
        # GitHub refuses with status 200.
        if not answer.get("access_token"):
            raise Refused(shorten(str(answer.get("error_description") or answer.get("error")), 200).rstrip("."), 403)
        seconds = answer.get("expires_in")
        return Grant(answer["access_token"], answer.get("refresh_token"), time.time() + seconds if seconds else None)
