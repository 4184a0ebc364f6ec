"""An operator's key signs every commit that Pullwright makes."""

from pathlib import Path

import pytest

from tests.actions.scenes import behind, copies
from tests.engine.bot import call, killed_when, repo_with, run, said
from tests.forges.driver import MAINTAINER
from tests.signing.scenes import (
    RELEASE,
    new_key,
    register_on_gitea,
    registered_key,
    signing_requests,
    signing_with,
    to_backport,
    verified,
)
from tests.support import pullwright, rule, write


def test_a_backport_keeps_its_author_and_the_key_stays_secret(github, tmp_path):
    github.sign_in("classic")
    pull = to_backport(github, ruleset=True)
    env = registered_key(github)
    # Every process that git starts, ssh-keygen included, has its arguments written there.
    result = run(pull, env=env | {"GIT_TRACE": str(tmp_path / "trace")})
    (copy,) = copies(pull)
    assert verified(pull.repo, f"{RELEASE}..{copy.branch}") == [True, True]
    assert pull.repo.git("log", "-1", "--format=%an, %cn", copy.branch) == "alice, Release Bot"
    assert [request.method for request in signing_requests(github)] == ["GET"]
    trace = (tmp_path / "trace").read_text()
    assert trace.count("ssh-keygen -Y sign") == 2
    assert not any(line in trace + result.out + result.err for line in Path("key").read_text().splitlines())


@pytest.mark.parametrize(("action", "commits"), [("squash", 1), ("rebase", 2)])
def test_commits_are_signed_where_nothing_requires_it(github, action, commits):
    pull = behind(github, rule(action, [], **{action: {}}))
    run(pull, env=registered_key(github))
    assert (verified(pull.repo, f"main..{pull.head}"), signing_requests(github)) == ([True] * commits, [])


@pytest.mark.parametrize("mistake", ["another key", "another address"])
def test_a_key_that_github_does_not_accept_opens_no_backport(github, mistake):
    pull = to_backport(github, ruleset=False)
    key = registered_key(github)["PULLWRIGHT_SIGNING_KEY_FILE"]
    run(pull, status=1, env=signing_with(new_key("other")) if mistake == "another key" else signing_with(key, "eve"))
    assert copies(pull) == []
    assert "adds the key in PULLWRIGHT_SIGNING_KEY_FILE, as a signing key, to the account" in said(pull)[0]


def test_a_branch_that_a_crash_left_is_known_as_ours(github, monkeypatch):
    pull = to_backport(github)
    for name, value in registered_key(github).items():
        monkeypatch.setenv(name, value)
    assert killed_when(lambda _, request: request.is_git, github, pull.url)
    assert copies(pull) == [] and f"mergify/bp/{RELEASE}/pr-1" in pull.repo.branches()
    run(pull)
    assert verified(pull.repo, f"{RELEASE}..{copies(pull)[0].branch}") == [True, True]


def test_gitea_takes_our_commits_with_the_key_and_names_it_without(gitea):
    key = new_key()
    register_on_gitea(gitea, key)
    without, unknown_key, with_key = (to_backport(gitea) for _ in range(3))
    for pull in (without, unknown_key, with_key):
        protection = {"rule_name": "mergify/**", "require_signed_commits": True, "enable_push": True}
        pull.repo.api("POST", "/branch_protections", protection)
        pull.settle()
    run(without, status=1)
    assert copies(without) == []
    assert "has no key to sign its own. The operator sets PULLWRIGHT_SIGNING_KEY_FILE" in said(without)[0]
    run(unknown_key, status=1, env=signing_with(new_key("other"), MAINTAINER))
    assert "unverified commit" in said(unknown_key)[0] and "an SSH key that the forge knows" in said(unknown_key)[0]
    run(with_key, env=signing_with(key, MAINTAINER))
    commits = with_key.repo.api("GET", f"/pulls/{copies(with_key)[0].number}/commits")
    assert [commit["commit"]["verification"]["verified"] for commit in commits] == [True, True]


def open_to_all():
    key = new_key()
    key.chmod(0o644)
    return key


def public_half():
    public = new_key().with_suffix(".pub")
    public.chmod(0o600)
    return public


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (lambda: "absent", "there is no such file"),
        (Path.cwd, "there is no such file"),
        (lambda: "x" * 5000, "the file cannot be read"),
        (lambda: new_key(passphrase="a passphrase"), "it has a passphrase"),
        (open_to_all, "Run `chmod 600` on it"),
        (public_half, "not a private SSH key"),
        (lambda: new_key().read_text(), "the variable holds the key itself"),
    ],
    ids=["absent", "folder", "unreadable", "passphrase", "open to all", "public", "pasted"],
)
def test_a_key_that_cannot_sign_stops_run_and_serve_at_once(github, key, cause):
    repo = repo_with(github)
    value = str(key())
    env = signing_with(value)
    served = {"PULLWRIGHT_FORGE_URL": github.url, "PULLWRIGHT_TOKEN": github.token, **env}
    for result in (call("run", repo, status=2, env=env), pullwright("serve", "--port", "0", env=served, status=2)):
        assert "PULLWRIGHT_SIGNING_KEY_FILE" in result.err and cause in result.err
        assert not any(line in result.err for line in value.splitlines())
    assert github.traffic.writes == []


def test_without_ssh_keygen_the_error_says_so(github, tmp_path):
    env = signing_with(write("key", "text")) | {"PATH": str(tmp_path)}
    assert "ssh-keygen is not installed" in call("run", repo_with(github), status=2, env=env).err


@pytest.mark.parametrize("committer", ["", "bot@example.com", "<bot@example.com>", "Bot <bot>", "A\nB <a@example.com>"])
def test_a_key_needs_a_committer_with_an_address(github, committer):
    env = signing_with(new_key()) | {"PULLWRIGHT_COMMITTER": committer}
    result = call("run", repo_with(github), status=2, env=env)
    assert "PULLWRIGHT_COMMITTER" in result.err and "`Release Bot <bot@example.com>`" in result.err


@pytest.mark.parametrize(("committer", "name"), [("", "pullwright[bot]"), ("Zoë B <z@example.com>", "Zoë B")])
def test_empty_settings_count_as_unset(github, committer, name):
    pull = to_backport(github)
    run(pull, env={"PULLWRIGHT_SIGNING_KEY_FILE": "", "PULLWRIGHT_COMMITTER": committer})
    assert pull.repo.git("log", "-1", "--format=%cn %G?", copies(pull)[0].branch) == f"{name} N"
