"""The pages that connect a forge and show `doctor`'s results. They need the secret that is printed at start."""

import json
import secrets
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from pullwright.forge.address import Address, checked_token
from pullwright.forge.connect import api_of, forge_at, kind_of
from pullwright.forge.github import app
from pullwright.forge.http import new_client
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import BadToken
from pullwright.server import doctor
from pullwright.server.app import Server
from pullwright.server.credentials import FILE_NAME, Credentials
from pullwright.server.dashboard.login import CALLBACK, ServerAuthenticator, origin, state_of
from pullwright.server.dashboard.sessions import Member
from pullwright.server.dashboard.threads import Threads, View
from pullwright.server.logs import log
from pullwright.server.settings import repository_names, site_of, variable
from pullwright.web.auth import is_same
from pullwright.web.pages import failure, page

_CONNECTED = "A forge is already connected."


class SetupPages:
    """The set-up pages: add a token, create a GitHub App, add an OAuth client, and check the result."""

    def __init__(self, server: Server, authenticator: ServerAuthenticator) -> None:
        self._server = server
        self._authenticator = authenticator

    def routes(self, threads: Threads) -> list[Route]:
        self._authenticator.add_entrance("/setup", _for_operator(self._offer))
        return [
            threads.route("/doctor", _for_operator(self._examine)),
            threads.route("/setup/token", _for_operator(self._add_token), "POST"),
            threads.route("/setup/created", _for_operator(self._finish_app)),
            threads.route("/setup/sign-in", _for_operator(self._add_client), "POST"),
        ]

    def _offer(self, request: Request, problem: str | None = None) -> Response:
        if self._server.credentials.is_complete:
            return failure(request, 409, _CONNECTED)
        if "organisation" in request.query_params:
            return self._confirm_app(request)
        facts = {"is_site_fixed": bool(variable("FORGE_URL")), "is_shared": self._server.database.is_shared}
        return self._page(request, "first_run.html", problem, **facts)

    def _examine(self, request: Request, problem: str | None = None) -> Response:
        if not self._server.credentials.is_complete:
            return RedirectResponse("/setup", 303)
        results = list(doctor.examine(self._server.settings, self._server.credentials))
        results.sort(key=lambda result: ("error", "warning", "ok").index(result.status))
        facts = {"has_sign_in": bool(self._authenticator.client.keys), "may_save": self._may_save_client}
        callback = origin(self._server, request) + CALLBACK
        return self._page(request, "doctor.html", problem, results=results, callback=callback, **facts)

    def _page(self, request: Request, template: str, problem: str | None, **values: Any) -> Response:
        values |= {"site": self._server.credentials.site, "here": origin(self._server, request)}
        return page(request, template, 400 if problem else 200, problem=problem, typed=request.state.form, **values)

    @property
    def _may_save_client(self) -> bool:
        """Whether an OAuth client may be saved through the form.

        Saving writes all credentials to this node's disk, which is wrong for those from the environment.
        """
        server = self._server
        is_given = self._authenticator.client.from_environment or variable("APP_ID") or variable("TOKEN")
        return not (is_given or server.database.is_shared) and (server.settings.data_dir / FILE_NAME).exists()

    def _refuse_a_second_forge(self) -> None:
        if self._server.credentials.is_complete:
            raise HTTPException(409, _CONNECTED)

    def _add_token(self, request: Request) -> Response:
        self._refuse_a_second_forge()
        form = request.state.form
        known = self._server.credentials
        try:
            site = known.site if variable("FORGE_URL") else site_of(form.get("site", "").strip(), "The forge's address")
            token = checked_token("The token", form.get("token", "").strip())
            text = form.get("repositories", "").replace(f"{site}/", "")
            names = repository_names(text, "the list") or known.repositories
            secret = variable("WEBHOOK_SECRET") or form.get("webhook_secret", "").strip() or None
            if not names and not secret:
                raise PullwrightError("Name a repository. Without a webhook, only those that you list are served.")
            _try_token(site, token, names)
        except PullwrightError as error:
            return self._offer(request, str(error))
        self._server.connect(Credentials(site, token, names, webhook_secret=secret))
        log("A token has been added.", forge=site)
        return RedirectResponse("/doctor", 303)

    def _confirm_app(self, request: Request) -> Response:
        site = self._server.credentials.site
        here = origin(self._server, request)
        organisation = request.query_params.get("organisation", "").strip()
        manifest = app.manifest(f"Pullwright {organisation or secrets.token_hex(3)}"[:34], here)
        manifest["callback_urls"] = [here + CALLBACK]
        state = urlencode({"state": state_of(request.state.visitor.session)})
        request.state.posts_to = f"{site}/"
        values = {"target": f"{app.creation_page(site, organisation)}?{state}", "manifest": json.dumps(manifest)}
        is_public = bool(self._server.settings.public_url)
        return page(request, "new_app.html", here=here, organisation=organisation, is_public=is_public, **values)

    def _finish_app(self, request: Request) -> Response:
        if not is_same(request.query_params.get("state", ""), state_of(request.state.visitor.session)):
            raise HTTPException(403, "This App was not asked for from this browser. Start again from the front page.")
        self._refuse_a_second_forge()
        server = self._server
        site = server.credentials.site
        made = app.convert(server.forges.client, site, request.query_params.get("code", ""))
        found = {name: made[name] for name in ("webhook_secret", "client_id", "client_secret")}
        server.connect(replace(server.credentials, token=None, app_id=made["id"], private_key=made["pem"], **found))
        log("The App has been created.", app=made["slug"])
        return RedirectResponse(f"{made['html_url']}/installations/new", 303)

    def _add_client(self, request: Request) -> Response:
        if not self._may_save_client:
            raise HTTPException(409, "Set PULLWRIGHT_OAUTH_CLIENT_ID and PULLWRIGHT_OAUTH_CLIENT_SECRET instead.")
        try:
            client_id = checked_token("The client ID", request.state.form.get("client_id", "").strip())
            secret = checked_token("The client secret", request.state.form.get("client_secret", "").strip())
        except PullwrightError as error:
            return self._examine(request, str(error))
        self._server.connect(replace(self._server.credentials, client_id=client_id, client_secret=secret))
        return RedirectResponse("/doctor", 303)


def _for_operator(view: View) -> View:
    """Wraps a view so that it refuses anyone who signed in at the forge and not with the secret."""

    def checked(request: Request) -> Response:
        if isinstance(request.state.visitor, Member):
            raise HTTPException(403, "Set-up is for whoever runs this server. Open the link that it printed at start.")
        return view(request)

    return checked


def _try_token(site: str, token: str, names: tuple[str, ...]) -> None:
    """Raises unless the token works and can see each repository.

    It is checked before it is saved, since the form is not offered a second time.
    """
    with new_client(site) as client:
        kind = kind_of(site, client)
        forge = forge_at(Address(site, "", "", kind), api_of(site, kind, client, lambda: token, max_wait=0))
        try:
            forge.who_am_i()
        except BadToken:
            raise PullwrightError(f"{site} refused the token. Copy it again, or make a new one.") from None
        for name in names:
            forge.for_repository(name).repository_state()  # raises if the token cannot see it
