"""Branches that take only pull requests that are up to date."""

import pytest

from tests.engine.bot import repo_with, run, said
from tests.forges.github import lifecycle
from tests.landing.scenes import history, merge_requests
from tests.protected.scenes import KINDS, green, refusal_by_queue, run_ci
from tests.server.merge_queue.scenes import CI, check_of, drafts, rules
from tests.support import rule, rule_file

MERGED = [(1, "PR_MERGED"), (2, "PR_MERGED"), (3, "PR_MERGED")]


def three(repo):
    return [green(repo, name) for name in "abc"]


def reasons(server, repo):
    return [reason for _, reason in history(server, repo)]


def updates(github):
    return [write for write in github.traffic.writes if "updatePullRequestBranch" in (write.graphql or "")]


@pytest.mark.parametrize(("credential", "ruleset"), [("app", False), ("app", True), ("classic", True)])
@pytest.mark.parametrize("queue", [{}, {"batch_size": 3, "max_checks_retries": 1, "merge_method": "squash"}])
def test_a_queue_that_can_read_the_rule_tests_in_place(start, credential, ruleset, queue):
    repo, server = start(rules(queue), credential)
    repo.protect(checks=["ci"], strict=True, ruleset=ruleset)
    three(repo)
    assert run_ci(repo, server) == 2
    assert sorted(history(server, repo)) == MERGED
    assert len(repo.pulls()) == 3


@pytest.mark.parametrize(
    ("credential", "size"), [("older app", 1), ("older app", 3), ("actions", 1), ("classic", 1), ("fine-grained", 1)]
)
def test_a_queue_that_cannot_read_the_rule_learns_of_it(github, start, credential, size):
    github.hub.quirks.add("actions may open pull requests")
    repo, server = start(rules({"batch_size": size}), credential)
    repo.protect(checks=["ci"], strict=True)
    three(repo)
    run_ci(repo, server)
    assert sorted(history(server, repo)) == MERGED
    assert [request.status for request in merge_requests(github)] == [200] * 3
    server.restart()
    green(repo, "d")
    green(repo, "e")
    assert run_ci(repo, server) == 1
    assert reasons(server, repo) == ["PR_MERGED"] * 5


def test_a_hidden_rule_that_is_loose_leaves_the_queue_its_batches(start):
    repo, server = start(rules({"batch_size": {"min": 3, "max": 3}, "batch_max_wait_time": "1 min"}), "older app")
    repo.protect(checks=["ci"])
    three(repo)
    assert run_ci(repo, server) == 1
    assert sorted(history(server, repo)) == MERGED


def test_the_queue_goes_back_to_drafts_when_a_hidden_rule_is_lifted(start):
    repo, server = start(rules(), "older app")
    repo.protect(checks=["ci"], strict=True)
    three(repo)
    run_ci(repo, server)
    repo.model.protections[0].strict = False
    green(repo, "d")
    repo.commit({"other": "other\n"})
    server.settle()
    assert len(drafts(repo)) == 1


@pytest.mark.parametrize("method", ["fast-forward", "merge-batch"])
def test_a_method_that_lands_the_tested_commit_keeps_its_batches(github, start, method):
    queue = {"merge_method": method, "batch_size": {"min": 3, "max": 3}, "batch_max_wait_time": "1 min"}
    repo, server = start(rules(queue))
    repo.protect(checks=["ci"], strict=True)
    three(repo)
    assert run_ci(repo, server) == 1
    assert sorted(history(server, repo)) == MERGED and updates(github) == []


def test_each_queue_of_a_branch_takes_its_own_way(start):
    batches = {"name": "batches", "queue_conditions": ["title = b"], "merge_method": "merge-batch"}
    repo, server = start(rules(queue_rules=[batches, {"name": "default", "merge_conditions": CI}]))
    repo.protect(checks=["ci"], strict=True)
    three(repo)
    run_ci(repo, server)
    assert sorted(history(server, repo)) == MERGED
    assert len(repo.pulls()) == 4


def test_a_base_that_moves_without_a_reset_has_the_pull_request_updated_again(start):
    repo, server = start(rules(merge_queue={"reset_on_external_merge": "never"}))
    repo.protect(checks=["ci"], strict=True)
    pull = green(repo, "a")
    repo.commit({"one": "1\n"})
    server.settle()
    repo.commit({"two": "2\n"})
    assert run_ci(repo, server) == 2
    assert pull.state() == "merged"


def test_a_queue_that_may_not_update_refuses_before_ci(start):
    repo, server = start(rules({"allow_inplace_checks": False}))
    repo.protect(checks=["ci"], strict=True)
    comment = refusal_by_queue(green(repo, "a"), server)
    for setting in ("`allow_inplace_checks: false`", "`merge_method: fast-forward`", "Require branches to be up to"):
        assert setting in comment


def test_a_check_that_runs_only_on_drafts_keeps_it_out_until_it_runs_on_the_pull_request(start):
    repo, server = start(rules({"merge_conditions": ["check-success = e2e"]}))
    repo.protect(checks=["ci"], strict=True)
    pull = green(repo, "a")
    server.settle()
    assert "`e2e` has not run on" in check_of(pull)[1] and said(pull) == []
    server.advance(301)
    assert "`merge_method: fast-forward`" in refusal_by_queue(pull, server)
    pull.status("e2e")
    server.settle()
    assert pull.state() == "merged"


def test_a_fork_that_cannot_be_updated_is_told_what_would_work(start):
    repo, server = start(rules())
    repo.protect(checks=["ci"], strict=True)
    pull = green(repo, "a", author="eve", fork=True, maintainer_edit=False)
    repo.commit({"other": "other\n"})
    comment = refusal_by_queue(pull, server)
    assert "edits from maintainers" in comment and "`merge_method: merge-batch`" in comment


@pytest.mark.parametrize("ruleset", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_merge_action_waits_for_an_update(github, kind, ruleset):
    github.sign_in(kind)
    repo = repo_with(github, rule("merge", [], merge={}))
    repo.protect(checks=["ci"], strict=True, ruleset=ruleset)
    pull = repo.open()
    pull.status("ci")
    repo.commit({"other": "other\n"})
    run(pull)
    assert (pull.state(), said(pull), merge_requests(github)) == ("open", [], [])
    repo.api("PUT", f"/pulls/{pull.number}/update-branch", {})
    pull.status("ci")
    run(pull)
    assert pull.state() == "merged"


@pytest.mark.parametrize("action", ["update", "rebase", "queue"])
def test_an_update_is_sent_once_while_the_old_head_still_shows(github, start, action):
    moving = rule_file(rule("move", ["label = ready"], **{action: {}}))
    repo, server = start(rules() if action == "queue" else moving)
    repo.protect(checks=["ci"], strict=True)
    pull = green(repo, "a")
    repo.commit({"other": "other\n"})
    github.hub.quirks.add(lifecycle.LAGGING_HEADS)
    server.settle()
    pull.add_label("another")
    for _ in range(6):
        server.advance(2)
    lifecycle.catch_up(repo.model, github.hub.user(github.bot_login))
    server.advance(15)
    assert run_ci(repo, server) == 1
    assert len(updates(github)) == 1
    assert pull.state() == ("merged" if action == "queue" else "open")
