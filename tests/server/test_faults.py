"""Kills, lost deliveries and outages. `python -m bench.server faults` runs fifty rounds."""

import signal
import threading

import pytest

from tests.engine.bot import repo_with, said
from tests.server import faults
from tests.server.harness import as_app
from tests.support import rule

GREET = rule("greet", [], comment={"message": "Hello."}, label={"add": ["seen"]})


@pytest.mark.parametrize(("kind", "store"), [("github", "sqlite"), ("github", "postgresql"), ("gitea", "sqlite")])
def test_fault_rounds_end_as_an_undisturbed_run_does(kind, store, request, tmp_path):
    database = dict if store == "sqlite" else request.getfixturevalue("postgresql").new_database
    calm, stormy = faults.run_rounds(request.getfixturevalue(kind), tmp_path, 4, database)
    assert stormy == calm


def held_at(github, match):
    """The next such request waits at the forge. Gives the event that it is there, and the one that lets it go on."""
    arrived, release = threading.Event(), threading.Event()
    github.traffic.before(match, lambda: (arrived.set(), release.wait(60)))
    return arrived, release


def test_another_node_takes_over_and_the_frozen_one_writes_nothing_more(github, postgresql, serve):
    repo = repo_with(github, GREET)
    settings = as_app(github) | postgresql.new_database()
    first = serve(settings).listen_to(repo)
    first.settle(github)
    # The first node has read the pull request, and is frozen before it acts on that.
    github.traffic.before("pullRequest.number: .number. . id", lambda: first.process.send_signal(signal.SIGSTOP))
    arrived, release = held_at(github, "pullRequest.number: .number. . id")
    release.set()
    pull = repo.open()
    assert arrived.wait(60)
    second = serve(settings).listen_to(repo)
    second.wait_for(lambda: pull.labels() == {"seen"})
    assert "Took over the jobs" in second.output
    first.process.send_signal(signal.SIGCONT)
    first.wait_for(lambda: first.metrics().get('jobs_total{kind="pull",outcome="postponed"}'))
    assert said(pull) == ["Hello."]


def test_a_crash_of_postgresql_loses_nothing(github, postgresql, serve):
    repo = repo_with(github, GREET)
    node = serve(as_app(github) | postgresql.new_database()).listen_to(repo)
    node.settle(github)
    arrived, release = held_at(github, "POST .*/comments")
    under_way = repo.open()
    assert arrived.wait(60)
    postgresql.crash()
    release.set()
    refused = repo.open()
    github.hooks.flush()
    assert github.hooks.attempts[-1].status == 503
    node.wait_for(lambda: node.get("/healthz").status_code == 503)
    assert node.metrics()["database_up"] == 0
    postgresql.start()
    node.wait_for(lambda: under_way.labels() == refused.labels() == {"seen"})
    node.settle(github)
    assert said(under_way) == said(refused) == ["Hello."]
    assert node.get("/healthz").status_code == 200
    assert "never-in-a-log" not in node.output


def test_a_stop_lets_the_job_under_way_finish(github, serve):
    repo = repo_with(github, GREET)
    node = serve(as_app(github)).listen_to(repo)
    node.settle(github)
    arrived, release = held_at(github, "POST .*/comments")
    pull = repo.open()
    assert arrived.wait(60)
    node.process.terminate()
    release.set()
    assert node.process.wait(60) == 0
    assert (said(pull), pull.labels(), node.logs[-1]["message"]) == (["Hello."], {"seen"}, "Stopped.")
