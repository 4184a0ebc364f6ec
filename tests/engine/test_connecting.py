"""Addresses, tokens, events, and a forge that misbehaves."""

import socket
from dataclasses import replace

import pytest

from pullwright.forge import http
from pullwright.forge.address import parse_address, parse_remote, token_for
from pullwright.forge.connect import api_of
from tests.engine.bot import RULES, call, repo_with, run, run_event
from tests.support import pullwright, rule, rule_file, write

SEEN = rule("seen", [], label={"add": ["seen"]})


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(http, "RETRY_SECONDS", (0, 0, 0))


def one_sentence(result):
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
    return result.err


def test_a_missing_token(forge):
    assert "Set PULLWRIGHT_TOKEN" in one_sentence(pullwright("run", repo_with(forge).open().url))


def test_a_refused_token_is_not_shown(forge):
    message = one_sentence(run(repo_with(forge).open(), status=2, env={"PULLWRIGHT_TOKEN": "not-a-token"}))
    assert "refused the token" in message and "not-a-token" not in message


def test_an_unknown_pull_request_or_repository(forge):
    pull = repo_with(forge).open()
    assert "has no pull request #19" in one_sentence(call("run", pull, pull.url + "9", url=False, status=2))
    elsewhere = pull.url.replace(pull.repo.name, "nothing")
    assert "There is no repository" in one_sentence(call("simulate", pull, elsewhere, url=False, status=2))


def test_no_rule_file(forge):
    assert "has no rule file on its default branch" in one_sentence(run(forge.repo().open(), status=2))


def test_a_forge_that_is_down(forge):
    pull = repo_with(forge).open()
    forge.traffic.down()
    assert "is not working" in one_sentence(run(pull, status=2))


@pytest.mark.parametrize("path", ["a/b", "a/b/pull/1", "a/b/pulls/1"])
def test_nothing_listens(path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/{path}"
        assert "is not working" in one_sentence(pullwright("run", url, env={"PULLWRIGHT_TOKEN": "x"}))


def test_passing_failures_are_retried(forge):
    pull = repo_with(forge, SEEN).open()
    forge.traffic.refuse(502, times=2)
    forge.traffic.drop("POST .*/issues/.*/labels")
    run(pull)
    assert pull.labels() == {"seen"}


@pytest.mark.parametrize("match", ["graphql", "labels"])
@pytest.mark.parametrize("limit", ["primary_rate_limit", "secondary_rate_limit"])
def test_a_rate_limit_is_waited_out(github, limit, match):
    pull = repo_with(github, SEEN).open()
    getattr(github.traffic, limit)(f"POST /api/.*{match}", **({"reset_in": 0} if limit.startswith("primary") else {}))
    assert "for the rate limit" in run(pull).err
    assert pull.labels() == {"seen"}


def test_a_long_rate_limit_says_when_to_come_back(github):
    pull = repo_with(github, SEEN).open()
    github.traffic.primary_rate_limit(reset_in=3000)
    assert "is used up until" in one_sentence(run(pull, status=2))
    assert len(github.traffic.requests) == 1


def test_all_open_pull_requests(forge):
    repo = repo_with(forge, SEEN)
    first, closed, last = repo.open(), repo.open(), repo.open()
    closed.close()
    assert [line["number"] for line in run(repo).lines] == [first.number, last.number]
    assert [pull.labels() for pull in (first, closed, last)] == [{"seen"}, set(), {"seen"}]


def test_long_lists_are_read_to_the_end(forge):
    files = {f"many/{number:03}.txt": f"{number}\n" for number in range(130)}
    last = rule(
        "last",
        ["files=many/129.txt", "#files=130", "check-failure=ci-0", "#check-success=104"],
        comment={"message": "All."},
    )
    pull = repo_with(forge, last).open(files)
    for number in range(105):
        pull.comment(f"Comment {number}")
        pull.status(f"ci-{number}", "success" if number else "failure")
    assert run(pull).json["matched"] == ["last"]
    assert run(pull).json["actions"] == []


@pytest.mark.parametrize("name", ["pull_request", "issue_comment", "status", "workflow_run", "schedule"])
def test_an_event_leads_to_its_pull_requests(forge, name):
    repo = repo_with(forge, SEEN)
    pull, other = repo.open(fork=True), repo.open()
    pull.comment("Nice.")
    pull.status("ci")
    run_event(pull, pull.event(name))
    assert (pull.labels(), other.labels()) == ({"seen"}, {"seen"} if name == "schedule" else set())


def test_an_event_is_only_a_hint(forge):
    pull = repo_with(forge, rule("old", ["title=Old"], label={"add": ["old"]})).open(title="Old")
    event = pull.event("pull_request")
    pull.edit(title="New")
    assert run_event(pull, event).json["matched"] == []


@pytest.mark.parametrize("text", ["", "{", "[]", '{"pull_request": 3}', '{"after": "x"}', "{}"])
def test_a_file_that_is_no_event(text):
    assert "event.json" in one_sentence(pullwright("run", "--event", write("event.json", text)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rule_file_saved_on_windows(forge, encoding):
    text = rule_file(rule("seen", [], label={"add": ["gesehen ✓"]})).replace("\n", "\r\n")
    pull = forge.repo({RULES: text.encode(encoding)}).open()
    run(pull)
    assert pull.labels() == {"gesehen ✓"}


def test_extends_is_read_from_the_forge(forge):
    base = repo_with(forge, SEEN, rule("replaced", [], label={"add": ["theirs"]}))
    pull = repo_with(forge, rule("replaced", [], label={"add": ["ours"]}), extends=base.name).open()
    run(pull)
    assert pull.labels() == {"seen", "ours"}


def test_a_missing_extends_stops_a_run_but_not_a_simulation(forge):
    pull = repo_with(forge, SEEN, extends="nowhere").open()
    assert "error: The rules of `nowhere`" in run(pull, status=1).err
    assert "warning: The rules of `nowhere`" in call("simulate", pull).err
    assert pull.labels() == set()


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://github.com/a/b/pull/1/files?w=1#top", "https://api.github.com"),
        ("www.github.com/a/b.git", "https://api.github.com"),
        ("https://github.com/a/b/pulls", "https://api.github.com"),
        ("https://acme.ghe.com/a/b/pull/1", "https://api.acme.ghe.com"),
        ("https://user:secret@git.example.com/a/b/pull/1", "https://git.example.com/api/v3"),
        ("https://example.com:8443/forge/a/b/pulls/1", "https://example.com:8443/forge/api/v1"),
    ],
)
def test_the_api_follows_from_the_address(url, api):
    address = parse_address(url)
    assert (address.full_name, api_of(address.site, address.kind, None, str).api) == ("a/b", api)


@pytest.mark.parametrize(
    "url", ["", "a/b", "ftp://x/a/b", "https://github.com/a", "https://github.com/a/b/issues/1", "http://[/a/b"]
)
def test_what_is_no_address(url):
    assert pullwright("run", url).status == 2


@pytest.mark.parametrize(
    ("variables", "remote", "named", "is_sent"),
    [
        ({"GITHUB_TOKEN": "t"}, "git@github.com:a/b.git", False, True),
        ({"GITHUB_TOKEN": "t"}, "https://git.example.com/a/b", True, False),
        ({"GITHUB_TOKEN": "t"}, "http://github.com/a/b", True, False),
        (
            {"GITHUB_TOKEN": "t", "GITHUB_SERVER_URL": "https://git.example.com"},
            "https://git.example.com/a/b",
            True,
            True,
        ),
        ({"GITHUB_TOKEN": "t", "GITHUB_SERVER_URL": "https://git.example.com"}, "https://github.com/a/b", True, False),
        ({"GH_TOKEN": "t", "GH_HOST": "git.example.com"}, "ssh://git@git.example.com:22/a/b.git", False, True),
        ({"GITEA_TOKEN": "t"}, "https://github.com/a/b", True, False),
        ({"GITEA_TOKEN": "t"}, "https://git.example.com/a/b", True, True),
        ({"PULLWRIGHT_TOKEN": "t"}, "https://git.example.com/a/b", True, True),
        ({"PULLWRIGHT_TOKEN": "t"}, "https://git.example.com/a/b", False, False),
        ({"PULLWRIGHT_TOKEN": "t"}, "https://github.com/a/b", False, False),
        ({"PULLWRIGHT_TOKEN": "ghp_t"}, "https://github.com/a/b", False, True),
        (
            {"PULLWRIGHT_TOKEN": "t", "PULLWRIGHT_FORGE_URL": "https://git.example.com"},
            "git@git.example.com:a/b",
            False,
            True,
        ),
        (
            {"PULLWRIGHT_TOKEN": "t", "PULLWRIGHT_FORGE_URL": "https://git.example.com"},
            "https://github.com/a/b",
            True,
            False,
        ),
    ],
)
def test_a_token_goes_only_to_its_own_host(monkeypatch, variables, remote, named, is_sent):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    address = parse_remote(remote)
    assert (token_for(replace(address, kind=address.kind or "gitea"), named) is not None) is is_sent
