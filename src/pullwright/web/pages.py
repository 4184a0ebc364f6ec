"""Renders pages and errors. Templates extend `base.html`, and `parts.html` has the pieces that they share."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from pullwright.authoring.rendering import page_environment
from pullwright.language.conditions import Group
from pullwright.model.verdict import Truth, Unknown
from pullwright.rules.output.explanation import GROUP_TITLES, explain, why_unknown

STATIC = Path(__file__).with_name("static")
_HEADINGS = {
    400: "That cannot be done",
    403: "That is not allowed",
    404: "There is no such page",
    405: "That cannot be done here",
    409: "That cannot be done now",
    413: "That is too large",
    503: "The server is busy",
}


class NavigationLink(NamedTuple):
    """An entry of the navigation."""

    text: str
    path: str


@cache
def asset(name: str) -> str | None:
    """Returns a static file's URL, which changes with its content. None if this installation was built without it."""
    path = STATIC / name
    return f"/static/{name}?v={crc32(path.read_bytes()):x}" if path.is_file() else None


def _truth_name(truth: Truth) -> str:
    if isinstance(truth, Unknown):
        return "unknown"
    return "true" if truth else "false"


templates = page_environment("pullwright.web")
templates.filters["truth"] = _truth_name
templates.tests["group"] = lambda node: isinstance(node, Group)
templates.tests["leads_to"] = lambda link, path: link == path or (link != "/" and path.startswith(f"{link}/"))
templates.globals |= {"asset": asset, "explain": explain, "why_unknown": why_unknown, "GROUP_TITLES": GROUP_TITLES}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Renders a template. It also gets `request`, `visitor`, `nonce` and, for someone signed in, `navigation`."""
    state = request.state
    navigation = request.app.state.navigation(request) if state.visitor else ()
    shared = {"request": request, "visitor": state.visitor, "nonce": state.nonce, "navigation": navigation}
    return HTMLResponse(templates.get_template(template).render(shared | values), status)


def wants_json(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def failure(request: Request, status: int, message: str) -> Response:
    """Returns an error as JSON or as a page, whichever the client asked for."""
    if wants_json(request):
        return JSONResponse({"error": message}, status)
    # Show what was typed so that it is not lost, unless another site may have sent it.
    typed = request.state.form.get("text", "") if request.state.visitor and status != 403 else ""
    heading = _HEADINGS.get(status, "Something went wrong")
    return page(request, "error.html", status, heading=heading, message=message, typed=typed)
