"""The merge methods that a repository and a branch allow, and signed commits."""

import pytest

from tests.actions.scenes import behind, subjects, two_commits, unmet
from tests.engine.bot import command, repo_with, run, said
from tests.protected.scenes import KINDS, green, refusal_by_queue, refusal_by_run, run_ci
from tests.server.merge_queue.scenes import queue_branches, rules
from tests.support import rule

SQUASH_ONLY = {"ruleset": True, "methods": ("squash",)}
FORBIDDEN = [
    ("merge", SQUASH_ONLY, "Allowed merge methods"),
    ("merge", {"linear": True}, "Require linear history"),
    ("rebase", {"signed": True}, "Require signed commits"),
]


def merging(github, **options):
    return repo_with(github, rule("merge", [], merge=options))


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_method_the_one_that_every_ruleset_allows_is_taken(github, kind):
    github.sign_in(kind)
    repo = merging(github)
    repo.protect(ruleset=True, methods=("merge", "squash"))
    repo.protect(ruleset=True, methods=("squash", "rebase"))
    run(two_commits(repo))
    assert subjects(repo, "main") == ["Start", "Add letters (#1)"]


def test_the_queue_takes_an_allowed_method(start):
    repo, server = start(rules())
    repo.protect(**SQUASH_ONLY)
    pull = green(repo, "a")
    run_ci(repo, server)
    assert pull.state() == "merged" and repo.git("rev-list", "--merges", "main") == ""


@pytest.mark.parametrize(("method", "protection", "setting"), FORBIDDEN)
def test_a_method_that_the_branch_forbids_is_not_sent(github, method, protection, setting):
    repo = merging(github, method=method)
    repo.protect(**protection)
    comment = refusal_by_run(repo.open())
    assert setting in comment and "Set `method` to " in comment and "`squash`" in comment


def test_a_method_that_the_repository_forbids_is_not_sent_until_it_is_allowed(forge):
    repo = merging(forge, method="squash")
    repo.allow_merges(squash=False)
    pull = repo.open()
    assert "the repository does not allow the method `squash`" in refusal_by_run(pull)
    repo.allow_merges()
    command(pull, "@pullwright refresh")
    assert pull.state() == "merged"


def test_settings_that_leave_no_method(github):
    repo = merging(github)
    repo.allow_merges(squash=False)
    repo.protect(**SQUASH_ONLY)
    assert "no merge method is allowed both" in refusal_by_run(repo.open())


@pytest.mark.parametrize(
    ("method", "protection", "setting"),
    [
        *FORBIDDEN,
        ("merge-batch", SQUASH_ONLY, "Allowed merge methods"),
        ("merge-batch", {"linear": True}, "Require linear history"),
        ("fast-forward", {"linear": True, "ruleset": True}, "Require linear history"),
    ],
)
def test_the_queue_spends_no_ci_on_a_forbidden_method(start, method, protection, setting):
    repo, server = start(rules({"merge_method": method}))
    repo.protect(**protection)
    pull = green(repo, "a")
    comment = refusal_by_queue(pull, server)
    assert setting in comment and "Set `merge_method` to " in comment
    repo.model.protections.clear()
    pull.comment("@pullwright refresh")
    run_ci(repo, server)
    assert pull.state() == "merged"


def test_the_server_sees_at_once_that_a_method_has_been_allowed(start):
    repo, server = start(rules({"merge_method": "squash"}))
    repo.allow_merges(squash=False)
    pull = green(repo, "a")
    assert "repository's settings" in refusal_by_queue(pull, server)
    repo.allow_merges()
    pull.comment("@pullwright refresh")
    run_ci(repo, server)
    assert pull.state() == "merged"


def test_a_fast_forward_in_place_keeps_a_linear_history(start):
    queue = {"merge_method": "fast-forward", "merge_conditions": []}
    repo, server = start(rules(queue, merge_queue={"max_parallel_checks": 1}))
    repo.protect(linear=True, checks=["ci"])
    pulls = [green(repo, name) for name in "ab"]
    run_ci(repo, server)
    assert [pull.state() for pull in pulls] == ["merged"] * 2


def test_a_fast_forward_to_a_merge_commit_is_not_sent_to_a_linear_branch(github):
    repo = merging(github, method="fast-forward")
    repo.protect(linear=True)
    pull = repo.open()
    repo.commit({"other": "other\n"})
    repo.api("PUT", f"/pulls/{pull.number}/update-branch", {})
    assert "Rebase it onto `main`" in refusal_by_run(pull, status=0)


@pytest.mark.parametrize("ruleset", [False, True])
def test_signed_commits_land_by_a_method_that_github_signs(github, ruleset):
    repo = merging(github)
    repo.protect(signed=True, linear=True, ruleset=ruleset)
    pull = repo.open()
    pull.sign()
    run(pull)
    assert (pull.state(), said(pull)) == ("merged", [])
    assert repo.model.signatures[repo.branches()["main"]]


@pytest.mark.parametrize("method", ["merge", "squash", "fast-forward"])
def test_an_unsigned_commit_is_named(github, method):
    repo = merging(github, method=method)
    repo.protect(signed=True)
    pull = repo.open()
    unsigned = pull.head
    pull.push({"more": "more\n"})
    pull.sign()
    assert f"no verified signature on `{unsigned[:7]}`." in refusal_by_run(pull, status=0)


def test_the_queue_keeps_out_unsigned_commits_and_updates_signed_ones(start):
    repo, server = start(rules())
    repo.protect(signed=True, strict=True, checks=["ci"])
    pulls = [green(repo, name) for name in "ab"]
    assert "requires signed commits" in refusal_by_queue(pulls[0], server)
    for pull in pulls:
        pull.force_push({pull.branch.replace("/", "-"): "signed\n"})
        pull.sign()
    run_ci(repo, server)
    assert [pull.state() for pull in pulls] == ["merged"] * 2


def test_a_queue_with_no_method_lands_the_tested_commit_where_that_is_the_default(gitea, serve_on):
    repo, server = serve_on(gitea, rules())
    only_fast_forward = dict.fromkeys(("allow_merge_commits", "allow_squash_merge", "allow_rebase"), False)
    only_fast_forward |= {"allow_rebase_explicit": False, "allow_fast_forward_only_merge": True}
    repo.api("PATCH", "", only_fast_forward | {"has_pull_requests": True, "default_merge_style": "fast-forward-only"})
    green(repo, "a")
    repo.commit({"other": "other\n"})
    server.restart().settle()
    (build,) = queue_branches(repo).values()
    repo.status(build, "ci", "success")
    server.settle()
    assert repo.branches()["main"] == build


def test_a_merge_with_no_method_waits_for_an_update_where_the_default_is_a_fast_forward(gitea):
    pull = behind(gitea, rule("merge", [], merge={}))
    pull.repo.api(
        "PATCH",
        "",
        {"has_pull_requests": True, "allow_fast_forward_only_merge": True, "default_merge_style": "fast-forward-only"},
    )
    run(pull)
    assert pull.state() == "open" and unmet(pull)[0].startswith("`#commits-behind = 0`")
