"""Records a trial's requests without their secrets, and spaces out its writes."""

import time
from collections.abc import Iterable

import httpx2

from pullwright.forge.hosting import hosting_of
from pullwright.forge.interface import Forge
from pullwright.forge.kinds import DEFAULT_KIND
from pullwright.model.text import shorten
from pullwright.trial.results import Request

SECONDS_BETWEEN_WRITES = 1.0
"""The pause that github.com asks for. It also keeps a trial below its limit of 80 writes a minute."""


class Traffic:
    """Listens to all that a `Forge` sends, also as another account."""

    def __init__(self, forge: Forge, secrets: Iterable[str]) -> None:
        self.requests: list[Request] = []
        self.writes = 0
        self._secrets = {forge.http.token(), *secrets}
        self._is_paced = hosting_of(forge.address.kind or DEFAULT_KIND).limits_writes(forge.address.site)
        self._last_write = 0.0
        forge.http.client.event_hooks["response"].append(self._record)
        forge.http.permit = self.before_request

    def before_request(self, is_write: bool) -> None:
        if not is_write:
            return
        self.writes += 1
        if self._is_paced:
            time.sleep(max(0.0, self._last_write + SECONDS_BETWEEN_WRITES - time.monotonic()))
            self._last_write = time.monotonic()

    def take(self) -> list[Request]:
        """Returns the requests since the last call."""
        taken = self.requests
        self.requests = []
        return taken

    def redacted(self, text: str) -> str:
        """Returns the text without any token. A forge, or a proxy before it, may quote one in an error."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text

    def _record(self, response: httpx2.Response) -> None:
        request = response.request
        # An App's tokens are made along the way.
        if token := request.headers.get("authorization", "").partition(" ")[2]:
            self._secrets.add(token)
        response.read()
        messages = dict.fromkeys(shorten(self.redacted(text), 400) for text in _messages(response))
        self.requests.append(Request(request.method, request.url.path, response.status_code, tuple(messages)))


def _messages(response: httpx2.Response) -> list[str]:
    """Returns the error messages in a reply."""
    try:
        body = response.json()
        errors = [error if isinstance(error, str) else error.get("message") for error in body.get("errors") or ()]
        found = [body.get("message") if response.is_error else None, *errors]
    except (ValueError, AttributeError, TypeError):
        return []
    return [" ".join(str(text).split()) for text in found if text]
