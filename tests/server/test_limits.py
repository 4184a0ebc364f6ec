"""Rate limits, fairness, and work that fails."""

import pytest

from pullwright.store import jobs
from tests.engine.bot import repo_with, said
from tests.forges.github import bulk
from tests.forges.github.quota import Quota
from tests.server.harness import as_app
from tests.support import rule

SEEN = rule("seen", [], label={"add": ["seen"]})


def backlog(repo, count, announce=False):
    repo.forge.hub.checks_schemas = False
    return bulk.open_many(repo, [[f"{number}.txt"] for number in range(count)], announce=announce)


def done(pulls):
    return sum(bool(pull.labels) for pull in pulls)


def test_a_backlog_leaves_budget_for_people_and_is_finished_later(github, stepped):
    repo, quota = repo_with(github, SEEN), Quota(limit=60)
    old, github.hub.quota = backlog(repo, 30), quota
    for pull in old:
        pull.updated_at = "2020-01-01T00:00:00Z"
    server = stepped(as_app(github))
    assert 5 < done(old) < 20
    pull = repo.open()
    assert server.settle() and pull.labels() == {"seen"}
    server.advance(3601).advance(3601)
    assert (done(old), quota.refusals) == (30, 0)


def test_writes_are_paced_and_one_repository_leaves_some_to_the_others(github, stepped):
    noisy, quiet = repo_with(github, SEEN), repo_with(github, SEEN)
    server = stepped(as_app(github) | {"PULLWRIGHT_WRITES_PER_HOUR": "70"})
    quota = github.hub.quota = Quota(writes_per_hour=75)
    flood = backlog(noisy, 45, announce=True)
    assert server.settle() and done(flood) < 45
    pull = quiet.open(author="bob")
    assert server.settle() and pull.labels() == {"seen"}
    assert (server.advance(3601) and done(flood), quota.refusals) == (45, 0)


def test_repositories_take_turns(github, stepped):
    noisy, quiet = repo_with(github, SEEN), repo_with(github, SEEN)
    server = stepped(as_app(github))
    flood, pull = backlog(noisy, 30, announce=True), quiet.open()
    server.step()
    assert (pull.labels(), done(flood)) == ({"seen"}, 16)


def test_when_the_forge_says_to_wait_all_work_waits(github, stepped):
    repo, server = repo_with(github, SEEN), stepped(as_app(github))
    server.advance(3601)
    github.traffic.secondary_rate_limit("POST .*/labels", retry_after=120)
    first = repo.open()
    server.settle()
    sent, second = len(github.traffic.requests), repo.open()
    server.advance(100)
    assert len(github.traffic.requests) == sent
    server.advance(21)
    assert first.labels() == second.labels() == {"seen"}


@pytest.mark.parametrize(
    ("limited", "is_withdrawn"), [("dispatches", False), ("comments", False), ("dispatches", True)]
)
def test_a_dispatch_waits_for_the_rate_limit(github, stepped, limited, is_withdrawn):
    deploy = rule("deploy", ["label=deploy"], github_actions={"workflow": {"dispatch": [{"workflow": "deploy.yml"}]}})
    repo = repo_with(github, deploy, files={".github/workflows/deploy.yml": "on: workflow_dispatch\n"})
    pull, server = repo.open(), stepped(as_app(github))
    github.traffic.secondary_rate_limit(f"POST .*/{limited}", retry_after=120)
    pull.add_label("deploy")
    assert server.settle() and repo.dispatches() == []
    if is_withdrawn:
        pull.remove_label("deploy")
    server.advance(121).advance(700)
    assert len(repo.dispatches()) == (0 if is_withdrawn else 1)


def test_a_job_that_keeps_failing_backs_off_is_visible_and_blocks_nobody(github, stepped, monkeypatch):
    monkeypatch.setattr("pullwright.forge.http.RETRY_SECONDS", ())
    repo = repo_with(github, SEEN)
    server = stepped(as_app(github))
    github.traffic.refuse(500, lambda request: request.graphql and request.json["variables"].get("number") == 1, None)
    cursed = repo.open()
    server.settle(failing=1)
    for _ in range(40):
        server.advance(3, failing=1)
    (job,) = server.read(jobs.failing)
    assert (job.subject, 5 <= job.failures <= 7, "it answered 500" in job.error) == ("1", True, True)
    server.advance(job.due_at - server.server.clock(), failing=1)  # it has just failed again
    other = repo.open()
    assert server.settle(failing=1) and other.labels() == {"seen"}
    github.traffic.reset()
    assert server.advance(900) and cursed.labels() == {"seen"}


def test_work_waits_while_the_forge_is_down(github, stepped, monkeypatch):
    monkeypatch.setattr("pullwright.forge.http.RETRY_SECONDS", ())
    repo = repo_with(github, rule("greet", [], comment={"message": "Hello."}))
    server = stepped(as_app(github))
    github.traffic.reset()
    github.traffic.down()
    waiting = [repo.open() for _ in range(6)]
    for _ in range(60):
        server.advance(10, failing=None)
    assert len(github.traffic.requests) < 70
    github.traffic.up()
    server.advance(31)
    assert [said(pull) for pull in waiting] == [["Hello."]] * 6


def test_a_summary_that_an_outage_cut_off_is_posted_later(github, stepped, monkeypatch):
    monkeypatch.setattr("pullwright.forge.http.RETRY_SECONDS", ())
    repo, server = repo_with(github, SEEN), stepped(as_app(github))
    server.advance(3601)
    github.traffic.refuse(502, "check-runs")
    pull = repo.open()
    assert server.settle(failing=1) and pull.check_runs() == []
    assert server.advance(2) and len(pull.check_runs()) == 1
