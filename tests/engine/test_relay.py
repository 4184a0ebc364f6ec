"""How `run --event` finds the pull requests of a workflow run, a check or a status, and how it sees the relay."""

from datetime import UTC, datetime, timedelta

import pytest

from pullwright.forge.deliveries import delivery_of
from tests.engine.attributes import verdicts
from tests.engine.bot import repo_with, run, run_event
from tests.forges.events import relayed
from tests.forges.github import bulk
from tests.support import rule

SEEN = rule("seen", [], label={"add": ["seen"]})
RELAY = "Pullwright relay"


def numbers(result):
    return [line["number"] for line in result.lines]


def age(pull, **time):
    pull._model.updated_at = f"{datetime.now(UTC) - timedelta(**time):%Y-%m-%dT%H:%M:%SZ}"


def reads(github):
    """Without the two that ask, with no token, what kind of forge a host other than github.com is."""
    requests = [each for each in github.traffic.requests if each.path not in ("/api/v1/version", "/api/v3/meta")]
    return len(requests) - len(github.traffic.writes)


@pytest.mark.parametrize(("name", "expected"), [("workflow_run", 3), ("check_suite", 3), ("status", 4)])
def test_an_old_fork_is_found_among_many_in_a_few_requests(github, name, expected):
    repo = repo_with(github, SEEN)
    pull = repo.open(fork=True)
    pull.status("ci")
    bulk.open_many(repo, [[f"{n}.txt"] for n in range(250)], announce=False)
    age(pull, days=30)
    event = pull.event(name)
    github.traffic.reset()
    assert numbers(run_event(pull, event)) == [pull.number]
    assert reads(github) == expected


def test_a_pull_request_that_was_just_merged(forge):
    pull = repo_with(forge, rule("done", ["merged"], label={"add": ["done"]})).open(fork=True)
    event = relayed(pull)
    pull.merge()
    run_event(pull, event)
    assert pull.labels() == {"done"}


def test_an_old_head_does_not_wake_a_pull_request_that_ended_long_ago(github):
    pull = repo_with(github, rule("done", ["merged"], label={"add": ["done"]})).open(fork=True)
    event = relayed(pull)
    pull.merge()
    age(pull, days=2)
    assert numbers(run_event(pull, event)) == []


def test_a_head_that_has_moved_since(github):
    repo = repo_with(github, rule("docs", ["files~=^docs/"], label={"add": ["docs"]}))
    pull = repo.open(fork=True, head="patch-1")
    namesake = repo.open({"docs/b.md": "b\n"}, fork=True, head="patch-1", author="bob")
    event = relayed(pull)
    pull.push({"docs/a.md": "a\n"})
    run_event(pull, event)
    assert (pull.labels(), namesake.labels()) == ({"docs"}, set())


def test_pull_requests_that_share_a_head_are_all_evaluated_up_to_a_limit(github):
    repo = repo_with(github, SEEN)
    pulls = [repo.open()]
    for index in range(11):
        repo.move(f"copy-{index}", pulls[0].head, "maintainer")
        pulls.append(repo.open({}, head=f"copy-{index}"))
    found = numbers(run_event(repo, relayed(pulls[-1]), "--dry-run"))
    assert found == [pulls[-1].number, *(pull.number for pull in pulls[:9])]


@pytest.mark.parametrize("sha", [None, "", "main", "a" * 39 + " is:closed"])
def test_a_run_without_a_commit_is_refused_and_does_not_mean_all(github, sha):
    pull = repo_with(github, SEEN).open()
    event = relayed(pull, head_sha=sha)
    github.traffic.reset()
    assert "is not an event" in run_event(pull, event, status=2).err
    assert github.traffic.requests == []


@pytest.mark.parametrize("run_of_it", [None, {"head_sha": "f" * 40}])
def test_a_deployment_is_about_its_own_commit(github, run_of_it):
    repo = repo_with(github, SEEN)
    pull = repo.open()
    repo.open()
    event = {"repository": repo.api("GET"), "deployment": {"sha": pull.head}, "deployment_status": {"state": "success"}}
    event |= {"check_run": run_of_it, "workflow_run": run_of_it}
    assert numbers(run_event(pull, event)) == [pull.number]
    assert delivery_of("deployment_status", event).target.head_sha == pull.head


@pytest.mark.parametrize("conclusion", [None, "failure", "success"])
def test_the_relay_is_not_ci(github, conclusion):
    pull = github.repo().open(fork=True)
    pull.check(RELAY, conclusion, workflow=RELAY)
    pull.check("relay", conclusion, workflow="Review relay", event="pull_request_review")
    assert verdicts(pull, "#check-pending=0", "#check-failure=0", "#check-success=0") == [True, True, True]


@pytest.mark.parametrize(
    ("name", "where"),
    [
        (RELAY, {"workflow": "CI"}),
        ("test", {"workflow": RELAY}),
        (RELAY, {"workflow": RELAY, "event": "pull_request_target"}),
        (RELAY, {"app": "buildkite"}),
    ],
)
def test_a_failure_cannot_pass_for_the_relay(github, name, where):
    pull = github.repo().open(fork=True)
    pull.check(name, "failure", **where)
    assert verdicts(pull, "#check-failure=0") == [False]


def test_the_relay_is_not_expected_on_the_next_head(github):
    pull = repo_with(github, rule("green", ["check-success=test", "#check-failure=0"], merge={})).open()
    pull.check(RELAY, workflow=RELAY)
    pull.check("test", "failure")
    pull.push({"fix.txt": "fix\n"})
    pull.check("test")
    run(pull, "--wait", "0")
    assert pull.state() == "merged"
