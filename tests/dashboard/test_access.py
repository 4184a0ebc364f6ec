import re

import httpx2
import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from pullwright.authoring.rendering import prose
from pullwright.web.app import dashboard
from pullwright.web.auth import SecretAuthenticator
from pullwright.web.pages import NavigationLink, page
from tests.dashboard.serving import serving

GATE = SecretAuthenticator()


def private(request):
    if request.method == "POST":
        return PlainTextResponse(f"changed {request.state.form['what']}")
    return page(request, "error.html", heading="acme/private", message=request.state.visitor.csrf_token)


@pytest.fixture(scope="module")
def origin():
    routes = [Route("/private", private, methods=["GET", "POST"]), Route("/broken", lambda request: 1 / 0)]
    with serving(
        dashboard(routes, GATE, navigation=lambda request: [NavigationLink("acme/private", "/private")])
    ) as address:
        yield address


@pytest.fixture
def client(origin):
    with httpx2.Client(base_url=origin, trust_env=False) as client:
        yield client


def csrf_token(client):
    return re.search("[0-9a-f]{64}", client.get("/private").text)[0]


def test_a_stranger_on_loopback_learns_nothing(client):
    there, missing = client.get("/private"), client.get("/missing")
    assert there.status_code == missing.status_code == 403
    assert there.text.replace('"/private"', '"/missing"') == missing.text
    assert "acme" not in there.text
    assert client.post("/private", data={"what": "it"}).status_code == 403


def test_the_secret_is_exchanged_for_a_cookie_and_leaves_the_address(client, origin):
    response = client.get(GATE.link(origin))
    assert (response.status_code, response.headers["location"]) == (303, "/")
    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and GATE.secret not in cookie
    assert '<a href="/private" aria-current="page">acme/private</a>' in client.get("/private").text


@pytest.mark.parametrize("secret", ["wrong", "é", GATE.secret[:-1]], ids=["wrong", "accent", "short"])
def test_a_wrong_secret_is_refused(client, secret):
    response = client.post("/sign-in", data={"secret": secret})
    assert response.status_code == 403 and "not the secret" in response.text and not client.cookies


def test_the_whole_link_can_be_pasted(client, origin):
    response = client.post("/sign-in", data={"secret": f" {GATE.link(origin)}\n", "next": "/private?a=1"})
    assert response.headers["location"] == "/private?a=1"


def test_the_link_for_a_browser_works_once(client, origin):
    link = GATE.link(origin, once=True)
    assert client.get(link).status_code == 303
    client.cookies.clear()
    assert client.get(link).status_code == 403


def test_a_cookie_that_we_did_not_sign_is_refused(client, origin):
    name, _, value = client.get(GATE.link(origin)).headers["set-cookie"].partition(";")[0].partition("=")
    client.cookies.clear()
    assert client.get("/private", headers={"cookie": f"{name}={value}"}).status_code == 200
    assert client.get("/private", headers={"cookie": f"{name}=x{value}"}).status_code == 403


@pytest.mark.parametrize("destination", ["//elsewhere.invalid", "https://elsewhere.invalid"])
def test_signing_in_leads_only_to_our_pages(client, destination):
    assert client.post("/sign-in", data={"secret": GATE.secret, "next": destination}).headers["location"] == "/"


def test_a_change_needs_this_sessions_token(client, origin):
    client.get(GATE.link(origin))
    earlier = csrf_token(client)
    client.cookies.clear()
    client.get(GATE.link(origin))
    assert client.post("/private", data={"what": "it"}).status_code == 403
    assert client.post("/private", data={"what": "it", "csrf": earlier}).status_code == 403
    assert client.post("/private", data={"what": "it", "csrf": csrf_token(client)}).text == "changed it"


@pytest.mark.parametrize("host", ["elsewhere.invalid", "localhost.invalid", "a@localhost", "localhost:x", "["])
def test_another_host_name_is_refused(client, origin, host):
    response = client.get(GATE.link(origin), headers={"host": host})
    assert response.status_code == 400 and "set-cookie" not in response.headers


def test_a_strangers_large_form_is_refused(client):
    assert client.post("/sign-in", data={"secret": "x" * 20_000}).status_code == 413


@pytest.mark.parametrize(("path", "status"), [("/private", 200), ("/missing", 404), ("/broken", 500)])
def test_every_page_has_the_policy(client, origin, path, status):
    client.get(GATE.link(origin))
    response = client.get(path)
    policy = response.headers["content-security-policy"]
    assert response.status_code == status and response.headers["cache-control"] == "no-store"
    assert "default-src 'none'" in policy and "unsafe" not in policy and "Traceback" not in response.text


def test_messages_stay_text():
    assert prose("<b> `<i>` and `` a`b ``") == "&lt;b&gt; <code>&lt;i&gt;</code> and <code>a`b</code>"
