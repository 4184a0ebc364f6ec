"""Each setting of Gitea's branch protection is waited for where it can be read, and named where it refuses a merge."""

import pytest

from pullwright.model.pull import PullFields
from tests.actions.scenes import unmet
from tests.engine.bot import repo_with, run, said, summary
from tests.forges.gitea_server import wait_until
from tests.gitea.scenes import client_for
from tests.landing.scenes import merge_requests
from tests.support import rule

MERGE = rule("merge", [], merge={})


def approve_and_push(pull):
    pull.review(pull.repo.writer("bob"))
    pull.push({"more.txt": "more\n"})
    wait_until(lambda: pull.repo.api("GET", f"/pulls/{pull.number}/reviews")[0]["stale"], "the review to go stale")


def ask_for_changes(pull):
    pull.review(pull.repo.writer("bob"), "CHANGES_REQUESTED")


def fall_behind(pull):
    pull.repo.commit({"base.md": "base\n"})


REFUSALS = {
    "Enable Merge Allowlist": ({"enable_merge_whitelist": True, "merge_whitelist_usernames": ["maintainer"]}, None),
    "Protected file patterns": ({"protected_file_patterns": "*.txt"}, None),
    "Require Signed Commits": ({"require_signed_commits": True}, None),
    "Block merge on rejected reviews": ({"block_on_rejected_reviews": True}, ask_for_changes),
    "official review requests": ({"block_on_official_review_requests": True}, lambda pull: pull.request_review("bob")),
    "Block merge if pull request is outdated": ({"block_on_outdated_branch": True}, fall_behind),
    "Ignore stale approvals": ({"required_approvals": 1, "ignore_stale_approvals": True}, approve_and_push),
}


def pull_under(gitea, setting, permission="write"):
    settings, prepare = REFUSALS[setting]
    repo = repo_with(gitea, MERGE)
    repo.add_user(gitea.bot_login, permission)
    repo.set_protection(**settings)
    pull = repo.open()
    if prepare:
        prepare(pull)
    pull.settle()
    wait_until(lambda: not gitea.is_checking(), "Gitea's check")
    return pull


def test_a_merge_allowlist_is_named_before_any_merge_is_sent(gitea):
    pull = pull_under(gitea, "Enable Merge Allowlist")
    run(pull, status=None)
    assert not merge_requests(gitea) and "Enable Merge Allowlist" in summary(pull)


def test_an_admin_waits_for_a_requested_review(gitea):
    pull = pull_under(gitea, "official review requests", "admin")
    run(pull)
    assert not merge_requests(gitea) and any("github-review-approved" in line for line in unmet(pull))


@pytest.mark.parametrize("setting", [setting for setting in REFUSALS if setting != "Enable Merge Allowlist"])
def test_a_refusal_names_its_setting(gitea, setting):
    pull = pull_under(gitea, setting)
    run(pull, status=1)
    (comment,) = said(pull)
    assert pull.state() == "open" and setting in comment


def test_an_admin_waits_for_an_approval_that_is_not_stale(gitea):
    pull = pull_under(gitea, "Ignore stale approvals", "admin")
    run(pull)
    assert not merge_requests(gitea) and any("github-review-approved" in line for line in unmet(pull))
    pull.review("bob")
    run(pull)
    assert pull.state() == "merged"


@pytest.mark.parametrize(
    ("setting", "decision"),
    [("Block merge on rejected reviews", "CHANGES_REQUESTED"), ("official review requests", "REVIEW_REQUIRED")],
)
def test_an_admin_reads_which_reviews_block(gitea, setting, decision):
    pull = pull_under(gitea, setting, "admin")
    client = client_for(pull.repo)
    assert client.read_pull(pull.number, PullFields.REVIEW_DECISION).review_decision == decision
    pull.review("bob")
    assert client.read_pull(pull.number, PullFields.REVIEW_DECISION).review_decision is None


def test_an_admin_reads_that_commits_have_to_be_signed(gitea):
    pull = pull_under(gitea, "Require Signed Commits", "admin")
    assert client_for(pull.repo).read_pull(pull.number, PullFields.PROTECTION).protection.signed_commits


def test_an_open_dependency_is_named_and_not_taken_for_an_outage(gitea):
    repo = repo_with(gitea, MERGE)
    pull = repo.open()
    issue = repo.api("POST", "/issues", {"title": "First this"})["number"]
    repo.api("POST", f"/issues/{pull.number}/dependencies", {"owner": repo.owner, "repo": repo.name, "index": issue})
    pull.settle()
    run(pull, status=1)
    assert len(merge_requests(gitea)) == 1 and f"depends on #{issue}" in said(pull)[0]


def test_a_writers_objection_counts_though_only_others_may_approve(gitea):
    repo = repo_with(gitea, rule("merge", ["#changes-requested-reviews-by=0"], merge={}))
    repo.set_protection(enable_approvals_whitelist=True, approvals_whitelist_username=["maintainer"])
    pull = repo.open()
    pull.review("stranger", "CHANGES_REQUESTED")
    ask_for_changes(pull)
    pull.settle()
    run(pull)
    assert pull.state() == "open"
    pull.review("bob")
    run(pull)
    assert pull.state() == "merged"
