"""Settings, the App and its tokens, and `doctor`."""

import html
import json
import re
import stat
import subprocess
import sys

import pytest

from pullwright.forge.github.app import EVENTS, PERMISSIONS
from pullwright.server import credentials
from pullwright.store import repositories
from tests.engine.bot import RULES, repo_with
from tests.forges.github import apps
from tests.server.harness import add_webhook, as_app, with_token
from tests.support import pullwright, rule, write

SEEN = rule("seen", [], label={"add": ["seen"]})


def test_the_manifest_flow_creates_an_app_that_serves_at_once_and_after_a_restart(github, serve):
    repo = repo_with(github, SEEN)
    pull = repo.open()
    node = serve({"PULLWRIGHT_FORGE_URL": github.url, "PULLWRIGHT_PUBLIC_URL": "https://rules.example.com/"})
    secret = node.wait_for(lambda: re.search(r"secret=(\S+)", node.output))[1]
    assert node.get("/healthz").status_code == 200
    assert node.get("/setup", params={"secret": "guess"}).status_code == 403
    page = node.get("/setup", params={"secret": secret, "organisation": "acme"}).text
    target, state = re.search(r'method="post" action="([^"]*)\?state=([^"]*)"', page).groups()
    manifest = json.loads(html.unescape(re.search(r'name="manifest" value="([^"]*)"', page)[1]))
    assert target == f"{github.url}/organizations/acme/settings/apps/new"
    assert (manifest["hook_attributes"]["url"], manifest["public"]) == ("https://rules.example.com/webhook", False)

    app = github.create_app(manifest["default_permissions"], manifest["default_events"], code="the-code")
    assert node.get("/setup/created", params={"code": "the-code", "state": "guess"}).status_code == 403
    assert node.get("/setup/created", params={"code": "stale", "state": state}).status_code == 400
    reply = node.get("/setup/created", params={"code": "the-code", "state": state})
    assert reply.headers["location"].endswith("/pullwright/installations/new")
    assert node.get("/setup", params={"secret": secret}).status_code == 409
    assert stat.S_IMODE((node.folder / "data/credentials.json").stat().st_mode) == 0o600
    node.wait_for(lambda: pull.labels() == {"seen"})

    assert node.stop() == 0
    node.start().settle()
    github.hooks.listen(f"{node.url}/webhook", app.webhook_secret)
    later = repo.open()
    node.wait_for(lambda: later.labels() == {"seen"})
    assert not any(text in node.output for text in (app.webhook_secret, "PRIVATE KEY", *app.expiries))

    second = subprocess.run(
        [sys.executable, "-m", "pullwright", "serve", "--port", "0"], env=node.env, capture_output=True, text=True
    )
    assert (second.returncode, "Another server is using" in second.stderr) == (2, True)


def test_installation_tokens_are_reused_and_renewed(github, stepped):
    repo, server = repo_with(github, SEEN), stepped(as_app(github))
    app = github.hub.app
    repo.open()
    assert server.settle() and len(app.expiries) == 1
    app.expiries.clear()  # revoked
    app.token_seconds = 300  # so near its end that the next request renews it
    pull = repo.open()
    assert server.settle(failing=1).advance(2) and pull.labels() == {"seen"}
    assert len(app.expiries) > 1


def test_repositories_come_and_go_with_the_installation(github, stepped):
    one, other = repo_with(github, SEEN), repo_with(github, SEEN)
    waiting = other.open()
    server = stepped(as_app(github, selected=[one.model]))
    assert (list(server.read(repositories.active)), waiting.labels()) == ([one.full_name], set())
    github.hub.app.selected = [other.model]
    github.hooks.announce("installation_repositories", None, github.hub.user("maintainer"), action="added")
    server.settle()
    assert (list(server.read(repositories.active)), waiting.labels()) == ([other.full_name], {"seen"})


def test_what_was_saved_for_one_forge_never_goes_to_another(tmp_path, monkeypatch):
    credentials.save(credentials.Credentials("https://one.example.com", token="saved"), tmp_path)
    assert credentials.load(tmp_path).token == "saved"
    monkeypatch.setenv("PULLWRIGHT_FORGE_URL", "https://other.example.com")
    assert not credentials.load(tmp_path).is_complete


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SWEEP_SECONDS", "10m", "Give a number from 1"),
        ("FORGE_URL", "ftp://x", "not a web address"),
        ("FORGE_URL", "https://api.github.com", "front page"),
        ("REPOSITORIES", "acme", "OWNER/NAME"),
        ("APP_ID", "7", "needs both"),
        ("DATABASE_URL", "mysql://me:hunter22@127.0.0.1/x", "must look like postgresql://"),
    ],
)
def test_a_wrong_setting_is_named(name, value, message):
    said = pullwright("serve", "--port", "0", env={f"PULLWRIGHT_{name}": value}, status=2).err
    assert (message in said, "hunter22" in said) == (True, False), said


@pytest.mark.parametrize("command", ["serve", "edit", "doctor", "shadow"])
def test_without_the_extra_it_says_what_to_install(command):
    missing = "import sys; sys.modules.update(dict.fromkeys(['sqlalchemy', 'jwt', 'dbos', 'starlette', 'uvicorn']))"
    line = [sys.executable, "-c", f"{missing}; from pullwright.cli.main import main; main()", command]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, "pullwright[server]" in done.stderr) == (2, True), done.stderr


def problems(env, *names, status):
    results = pullwright("doctor", *names, "--format", "json", env=env, status=status).json["results"]
    return [f"{r['subject']} {r['status']}: {r['message']}" for r in results if r["status"] != "ok"]


def test_doctor_with_a_token(forge):
    repo, broken, bare = repo_with(forge, SEEN), forge.repo({RULES: "pull_request_rules: 3"}), forge.repo()
    env = with_token(forge, repo) | {"PULLWRIGHT_TOKEN": forge.token_of("maintainer")}
    assert problems(env, status=0) == ["webhook warning: It has no webhook that goes to this server's /webhook."]
    forge.traffic.reset()
    add_webhook(repo, "http://127.0.0.1:1/webhook")
    assert problems(env, status=0) == []
    assert "mergify.yml has 1 rule." in pullwright("doctor", env=env, status=0).out
    add_webhook(broken, "http://127.0.0.1:1/webhook", events=["push"])
    if forge.kind == "github":
        forge.hooks.events = ["push"]
    hook, rules = problems(env, broken.full_name, status=1)
    assert hook.startswith("webhook error: The webhook is not sent pull_request")
    assert rules.startswith("rule file error: .github/mergify.yml:1")
    env["PULLWRIGHT_WEBHOOK_SECRET"] = ""
    assert ["no secret" in (found := problems(env, bare.full_name, status=0))[0], "none on" in found[1]] == [True, True]
    assert "no repository" in problems(env, f"{forge.org}/nowhere", status=1)[-1]
    assert "may only read" in problems(env | {"PULLWRIGHT_TOKEN": forge.token_of("outsider")}, status=1)[-1]
    assert "refused the token" in problems(env | {"PULLWRIGHT_TOKEN": "wrong"}, status=1)[-1]
    assert forge.traffic.writes == []


def test_doctor_with_an_app(github):
    repo_with(github, SEEN)
    env = as_app(github)
    github.hooks.listen("https://rules.example.com/webhook", "", lambda delivery: 401)
    assert problems(env, status=0) == []
    github.hub.app.permissions = PERMISSIONS | {"checks": "read"}
    github.hub.app.events = [event for event in EVENTS if event != "status"]
    github.repo()
    github.hooks.flush()
    assert problems(env, "acme/repo1", status=1) == [
        "permissions error: The App lacks `checks: write`.",
        "webhook warning: The App is not sent status.",
        "webhook error: We refused the last delivery's signature.",
    ]
    other_key = {"PULLWRIGHT_APP_KEY_FILE": str(write("other.pem", apps.private_key(1)))}
    assert "refused the App's id and private key" in problems(env | other_key, status=1)[0]
    no_key = {"PULLWRIGHT_APP_KEY_FILE": str(write("no.pem", "Not a key."))}
    assert "does not hold an App's private key" in pullwright("doctor", env=env | no_key, status=2).err
    assert "no token and no App" in problems({}, status=1)[0]
