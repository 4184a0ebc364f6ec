"""The traffic layer counts and disturbs the product's requests in the same way on both forges."""

import httpx2
import pytest


@pytest.fixture
def pull(forge):
    return forge.repo().open()


@pytest.fixture
def client(forge, pull):
    api = f"{forge.url}/api/{'v3' if forge.kind == 'github' else 'v1'}/repos/{pull.repo.full_name}"
    with httpx2.Client(base_url=api, headers={"Authorization": f"token {forge.token}"}, trust_env=False) as client:
        yield client


def say(client, text):
    return client.post("/issues/1/comments", json={"body": text})


def test_faults(forge, pull, client):
    traffic = forge.traffic
    traffic.refuse(503, "POST .*/comments", times=2, headers={"Retry-After": "7"})
    assert client.get("/pulls/1").json()["html_url"] == pull.url
    assert say(client, "refused").headers["Retry-After"] == "7"
    assert [say(client, text).status_code for text in ("refused", "heard")] == [503, 201]
    for after in (False, True):
        traffic.drop(after=after)
        with pytest.raises(httpx2.TransportError):
            say(client, f"dropped, {after=}")
    assert [(each.author, each.body) for each in pull.comments()] == [
        (forge.bot_login, "heard"),
        (forge.bot_login, "dropped, after=True"),
    ]
    assert (len(traffic.requests), [each.status for each in traffic.writes]) == (6, [503, 503, 201, None, None])
    traffic.down()
    with pytest.raises(httpx2.TransportError):
        client.get("/pulls/1")
    traffic.up()
    traffic.delay(600)
    with pytest.raises(httpx2.ReadTimeout):
        client.get("/pulls/1", timeout=0.05)
    traffic.reset()
    assert client.get("/pulls/1").is_success
    assert len(traffic.requests) == 1


def test_hooks_run_at_their_moment(forge, pull, client):
    seen = []
    forge.traffic.after_write(2, lambda: seen.extend(each.body for each in pull.comments()))
    forge.traffic.before("GET .*/pulls/1", lambda: pull.edit(title="Just in time"))
    assert client.get("/pulls/1").json()["title"] == "Just in time"
    for text in ("one", "two", "three"):
        say(client, text)
    assert seen == ["one", "two"]

    forge.traffic.before(None, lambda: 1 / 0)
    client.get("/pulls/1")
    assert "ZeroDivisionError" in forge.traffic.violations.pop()


def test_rate_limits(github):
    github.traffic.primary_rate_limit(times=2)
    github.traffic.secondary_rate_limit(status=429, retry_after=3)
    with httpx2.Client(base_url=github.url, trust_env=False) as client:
        graphql = client.post("/api/graphql", json={"query": "{ viewer { login } }"})
        primary, secondary, after = (client.get("/api/v3/meta") for _ in range(3))
    assert (graphql.status_code, graphql.json()["errors"][0]["type"]) == (200, "RATE_LIMITED")
    assert (primary.status_code, primary.headers["x-ratelimit-remaining"]) == (403, "0")
    assert (secondary.status_code, secondary.headers["retry-after"], after.status_code) == (429, "3", 200)
