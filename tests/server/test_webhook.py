"""What `POST /webhook` refuses, and what the process tells of itself."""

import hmac
import json
import random
import socket
import sqlite3
import stat
from contextlib import closing
from urllib.parse import urlencode

import pytest

from pullwright.forge.deliveries import delivery_of
from pullwright.server.webhooks.endpoint import MAX_BODY_BYTES
from tests.engine.bot import repo_with
from tests.forges.github.hooks import Delivery
from tests.server.harness import SECRET, with_token
from tests.support import rule, rule_file

SEEN = rule("seen", [], label={"add": ["seen"]})


def post(node, body, secret=SECRET, event="pull_request"):
    signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}
    headers = (signature if secret else {}) | ({"X-GitHub-Event": event} if event else {})
    return node.client.post(f"{node.url}/webhook", content=body, headers=headers)


def status_of(node, head, chunks=()):
    """Of a request whose body never ends."""
    with socket.create_connection(("127.0.0.1", node.port), timeout=20) as connection:
        start = f"POST /webhook HTTP/1.1\r\nHost: x\r\nX-Hub-Signature-256: sha256={'0' * 64}\r\n{head}\r\n\r\n"
        connection.sendall(start.encode())
        for chunk in chunks:
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        return int(connection.recv(100).split()[1])


def stored(node):
    with closing(sqlite3.connect(node.folder / "data/pullwright.db")) as database:
        queries = ("repositories", "pulls", "commands", "wakes WHERE repository != ''")
        return sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in queries)


def test_bad_deliveries_are_refused_and_store_nothing(github, serve):
    repo = github.repo({".mergify.yml": rule_file(SEEN)}, "hush")
    pull, node = repo.open(), serve(with_token(github))
    payload = pull.event()
    good = json.dumps(payload).encode()
    assert post(node, good, secret="").status_code == 401
    assert post(node, good, secret="another").status_code == 401
    assert post(node, good, event="").status_code == 400
    assert "line 1, column" in post(node, good[:-9]).text
    for body in (b"", b"[]", b"null", b"\xff\xfe{", b"[" * 200_000, b"payload=%", b'{"repository": 3}'):
        assert post(node, body).status_code == 400, body[:20]
    for broken in (
        {"repository": {"full_name": "../../user"}},
        {"pull_request": {"number": 2**40}},
        {"pull_request": {"number": 1, "head": {"sha": "--upload-pack=x"}}},
    ):
        assert post(node, json.dumps(payload | broken).encode()).status_code == 400, broken
    assert status_of(node, f"Content-Length: {MAX_BODY_BYTES + 1}") == 413
    assert status_of(node, "Transfer-Encoding: chunked", [b" " * 2**20] * 25 + [b" "]) == 413
    assert (stored(node), github.traffic.requests) == (0, [])

    # A large delivery, a form, and addresses that point elsewhere are all good.
    elsewhere = good.replace(github.url.encode(), b"http://127.0.0.1:1")
    assert post(node, elsewhere + b" " * (MAX_BODY_BYTES - len(elsewhere))).status_code == 202
    assert post(node, urlencode({"payload": good}).encode()).status_code == 202
    node.wait_for(lambda: pull.labels() == {"seen"})
    node.settle()

    metrics = node.metrics()
    assert (metrics['deliveries_total{outcome="bad_signature"}'], metrics['deliveries_total{outcome="accepted"}']) == (
        2,
        2,
    )
    assert metrics['effects_total{action="label",outcome="done"}'] == 1
    assert "hush" not in node.get("/metrics").text + node.get("/healthz").text
    assert node.url.startswith("http://127.0.0.1:")
    (entry,) = [line for line in node.logs if line.get("rule") == "seen"]
    assert (entry["message"], entry["repository"], entry["number"]) == ("add label seen", "acme/hush", 1)
    assert github.token not in node.output and SECRET not in node.output
    assert stat.S_IMODE((node.folder / "data/pullwright.db").stat().st_mode) == 0o600


def test_without_a_secret_every_delivery_is_refused_and_the_forge_is_polled(forge, serve):
    repo, unlisted = repo_with(forge, SEEN), repo_with(forge, SEEN)
    node = serve(with_token(forge, repo) | {"PULLWRIGHT_WEBHOOK_SECRET": "", "PULLWRIGHT_SWEEP_SECONDS": "1"})
    stranger, pull = unlisted.open(), repo.open()
    assert node.deliver(Delivery("pull_request", stranger.event()), secret="").status_code == 401
    node.wait_for(lambda: pull.labels() == {"seen"})
    assert not any(unlisted.name in repr(request) + request.body.decode() for request in forge.traffic.requests)
    assert "every delivery is refused" in node.output


@pytest.mark.parametrize("event", ["pull_request", "issue_comment", "check_run", "status", "push"])
def test_a_damaged_payload_is_read_or_refused_and_never_crashes(github, event):
    pull, chance = github.repo().open(), random.Random(event)
    pull.comment("@pullwright help")
    pull.status("ci")
    whole, outcomes = pull.event(event), set()

    def damaged(value):
        if chance.random() < 0.08:
            return chance.choice([None, 0, -1, 1e400, "", "\0\ud800", [], [1], {}, True])
        return {key: damaged(part) for key, part in value.items()} if isinstance(value, dict) else value

    for _ in range(400):
        try:
            outcomes.add(delivery_of(event, damaged(whole)).repository)
        except ValueError:
            outcomes.add("refused")
    assert outcomes == {"acme/repo1", "refused", None}
