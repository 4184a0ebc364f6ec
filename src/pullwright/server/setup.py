"""Creating a GitHub App through the manifest flow. Only the holder of the secret that is printed at start may."""

import hmac
import json
import secrets
from dataclasses import replace
from html import escape
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from pullwright.forge.connect import api_of
from pullwright.forge.github import app
from pullwright.model.errors import PullwrightError
from pullwright.server.logs import log
from pullwright.server.server import Server


class SetupPages:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._state = secrets.token_urlsafe(24)
        """It passes through GitHub, so it is not the operator's secret itself."""

    def routes(self) -> list[Route]:
        return [Route("/", self.front), Route("/setup", self.offer), Route("/setup/created", self.created)]

    def front(self, _: Request) -> Response:
        if self.server.credentials.is_complete:
            return self._page("<p>Pullwright is running.</p>")
        return self._page("<p>No forge is connected yet. Open the set-up address that was printed at start.</p>")

    def offer(self, request: Request) -> Response:
        if refusal := self._refusal(request.query_params.get("secret", ""), self.server.secret):
            return refusal
        public_url = self.server.settings.public_url or str(request.base_url).rstrip("/")
        organisation = request.query_params.get("organisation", "").strip()
        target = f"{app.creation_page(self.server.credentials.site, organisation)}?{urlencode({'state': self._state})}"
        manifest = json.dumps(app.manifest(f"Pullwright {organisation or secrets.token_hex(3)}"[:34], public_url))
        return self._page(
            f"""<form><input type="hidden" name="secret" value="{escape(self.server.secret)}">
            <p><label>Organisation that is to own the App (empty for your own account)
            <input name="organisation" value="{escape(organisation)}"></label> <button>Change</button></p></form>
            <p>GitHub will send events to <code>{escape(public_url)}/webhook</code>.
            If it cannot reach that, set <code>PULLWRIGHT_PUBLIC_URL</code> and start again.</p>
            <form method="post" action="{escape(target)}">
            <input type="hidden" name="manifest" value="{escape(manifest)}">
            <button>Create the App for {escape(organisation or "your own account")}</button></form>"""
        )

    def created(self, request: Request) -> Response:
        if refusal := self._refusal(request.query_params.get("state", ""), self._state):
            return refusal
        try:
            return RedirectResponse(create_app(self.server, request.query_params.get("code", "")), 303)
        except PullwrightError as error:
            return self._page(f"<p>{escape(str(error))}</p>", 400)

    def _refusal(self, given: str, wanted: str) -> Response | None:
        if not hmac.compare_digest(given.encode(errors="replace"), wanted.encode()):
            return self._page("<p>Open the set-up address that was printed when this server started.</p>", 403)
        if self.server.credentials.is_complete:
            return self._page("<p>A forge is already connected.</p>", 409)
        return None

    def _page(self, body: str, status: int = 200) -> Response:
        policy = f"default-src 'none'; form-action 'self' {self.server.credentials.site}/; frame-ancestors 'none'"
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
        head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Pullwright</title><h1>Pullwright</h1>'
        return HTMLResponse(head + body, status, headers)


def create_app(server: Server, code: str) -> str:
    """Finishes the manifest flow, and gives the page on which to install the new App."""
    site, client = server.credentials.site, server.link.client
    made = app.convert(client, api_of(site, "github", client, str).api, code)
    found = {name: made[name] for name in ("webhook_secret", "client_id", "client_secret")}
    server.connect(replace(server.credentials, token=None, app_id=made["id"], private_key=made["pem"], **found))
    log("The App has been created.", app=made["slug"])
    return f"{made['html_url']}/installations/new"
