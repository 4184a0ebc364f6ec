"""Rules that only a bypass gets past: approvals on the queue's draft, locks, restrictions and GitHub's own queue."""

import pytest

from tests.engine.bot import repo_with, run, said
from tests.protected.scenes import BOT, KINDS, green, refusal_by_queue, refusal_by_run, run_ci
from tests.server.merge_queue.scenes import rules
from tests.support import rule

MERGE = rule("merge", [], merge={})
LANDING_THE_DRAFT = ["fast-forward", "merge-batch"]
READABLE = [
    ({"locked": True}, '"Lock branch"'),
    ({"pushers": ("bob",)}, '"Restrict who can push'),
    ({"ruleset": True, "restrict_updates": True}, "bypass list of the ruleset `Rules`"),
    ({"ruleset": True, "merge_queue": True}, '"Require merge queue"'),
]


def approved(repo):
    pull = green(repo, "a")
    pull.review(pull.repo.writer("bob"))
    return pull


@pytest.mark.parametrize("method", LANDING_THE_DRAFT)
@pytest.mark.parametrize(
    ("credential", "ruleset", "setting"),
    [
        ("app", False, "Allow specified actors to bypass"),
        ("app", True, "bypass list of the ruleset `Rules`"),
        ("classic", True, "Add `pullwright-bot` to the bypass list"),
    ],
)
def test_a_missing_bypass_is_named_before_ci(start, method, credential, ruleset, setting):
    repo, server = start(rules({"merge_method": method}), credential)
    repo.protect(approvals=1, ruleset=ruleset, bypass=("bob",))
    assert setting in refusal_by_queue(approved(repo), server)


@pytest.mark.parametrize("method", LANDING_THE_DRAFT)
@pytest.mark.parametrize(("credential", "ruleset"), [("app", False), ("app", True), ("older app", False)])
def test_with_a_bypass_only_what_is_approved_lands(start, method, credential, ruleset):
    repo, server = start(rules({"merge_method": method}), credential)
    repo.protect(approvals=1, checks=["ci"], ruleset=ruleset, bypass=(BOT,))
    pulls = [approved(repo), green(repo, "b")]
    run_ci(repo, server)
    assert [pull.state() for pull in pulls] == ["merged", "open"]


@pytest.mark.parametrize("method", LANDING_THE_DRAFT)
def test_a_bypass_that_cannot_be_read_is_named_in_the_refusal(start, method):
    repo, server = start(rules({"merge_method": method}), "older app")
    repo.protect(approvals=1)
    pull = approved(repo)
    assert run_ci(repo, server) == 1
    assert pull.state() == "open" and "needs a bypass" in said(pull)[-1]


def test_a_fast_forward_to_an_approved_head_needs_no_bypass(github):
    repo = repo_with(github, rule("merge", [], merge={"method": "fast-forward"}))
    repo.protect(approvals=1, ruleset=True)
    pull = repo.open()
    pull.review(pull.repo.writer("bob"))
    run(pull)
    assert pull.state() == "merged"


@pytest.mark.parametrize(("protection", "setting"), READABLE)
def test_a_merge_that_cannot_work_is_not_sent(github, protection, setting):
    github.sign_in("app")
    repo = repo_with(github, MERGE)
    repo.protect(**protection)
    assert setting in refusal_by_run(repo.open())


@pytest.mark.parametrize(("protection", "setting"), READABLE)
def test_the_queue_spends_no_ci_on_it(start, protection, setting):
    repo, server = start(rules())
    repo.protect(**protection)
    assert setting in refusal_by_queue(green(repo, "a"), server)


@pytest.mark.parametrize(("protection", "setting"), [*READABLE[:2], ({"merge_queue": True}, '"Require merge queue"')])
def test_a_classic_rule_that_cannot_be_read_is_named_when_github_refuses(github, protection, setting):
    github.sign_in("actions")
    repo = repo_with(github, MERGE)
    repo.protect(**protection)
    pull = repo.open()
    run(pull, status=1)
    (comment,) = said(pull)
    assert setting in comment


@pytest.mark.parametrize(
    "protection",
    [{"pushers": (BOT,)}, {"ruleset": True, "merge_queue": True, "restrict_updates": True, "bypass": (BOT,)}],
)
def test_an_account_that_is_let_through_merges(github, protection):
    github.sign_in("app")
    repo = repo_with(github, MERGE)
    repo.protect(**protection)
    pull = repo.open()
    run(pull)
    assert pull.state() == "merged"


@pytest.mark.parametrize("kind", KINDS)
def test_an_ordinary_ruleset_costs_no_request(github, kind):
    github.sign_in(kind)
    repo = repo_with(github, MERGE)
    repo.protect(approvals=1, ruleset=True)
    pull = repo.open()
    pull.review(pull.repo.writer("bob"))
    run(pull)
    assert pull.state() == "merged"
    assert not any("/rulesets/" in request.path for request in github.traffic.requests)


def test_a_ruleset_that_stops_the_queues_branches_is_named(start):
    repo, server = start(rules())
    repo.protect("mergify/*", ruleset=True, restrict_creations=True)
    comment = refusal_by_queue(green(repo, "a"), server)
    assert "`mergify/merge-queue/*`" in comment and "`queue_branch_prefix`" in comment
