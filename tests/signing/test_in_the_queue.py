"""The queue's builds, where the base requires signed commits."""

import pytest

from tests.forges.github import protection
from tests.landing.scenes import merge_requests
from tests.server.harness import with_token
from tests.server.merge_queue.scenes import CI, ScriptedCi, drafts, files_at, ready, repo_with, rules, said
from tests.signing.scenes import registered_key, signing_requests, verified

BATCHES = {"batch_size": 2, "batch_max_wait_time": "1 hour"}


def signed_and_ready(repo, names):
    pulls = [ready(repo, name) for name in names]
    for pull in pulls:
        pull.sign()
    return pulls


@pytest.mark.parametrize("method", ["fast-forward", "merge-batch"])
@pytest.mark.parametrize("signer", ["GitHub", "key"])
def test_two_batches_land_signed_as_they_were_tested(github, serve_on, monkeypatch, method, signer):
    # The branch's only rule is signatures, so it takes pushes.
    monkeypatch.setattr(protection, "push_refusal", lambda *_: None)
    env = registered_key(github) if signer == "key" else {}
    repo, server = serve_on(github, rules({"merge_method": method, **BATCHES}), **env)
    start = repo.branches()["main"]
    repo.protect(signed=True, ruleset=True)
    pulls = signed_and_ready(repo, "abcd")
    ci = ScriptedCi(repo)
    ci.run_out(server)
    assert ([pull.state() for pull in pulls], files_at(repo, "main")) == (["merged"] * 4, set("abcd"))
    assert all(
        repo.storage.contains("main", tested) and all(verified(repo, f"{start}..{tested}")) for tested in ci.results
    )
    assert all(verified(repo, f"{start}..main")) and merge_requests(github) == []
    committer = "Release Bot" if signer == "key" else "GitHub"
    assert repo.git("log", "-1", "--format=%an, %cn", "main") == f"{github.bot_login}, {committer}"


def test_a_signed_build_is_merged_as_a_draft_where_no_push_is_allowed(github, serve_on):
    repo, server = serve_on(github, rules({"merge_method": "merge-batch", **BATCHES}))
    start = repo.branches()["main"]
    repo.protect(signed=True, checks=["ci"])
    pulls = signed_and_ready(repo, "ab")
    for pull in pulls:
        pull.status("ci")
    ScriptedCi(repo).run_out(server)
    assert ([pull.state() for pull in pulls], len(merge_requests(github))) == (["merged"] * 2, 1)
    assert verified(repo, f"{start}..main^2") == [True] * 4


@pytest.mark.parametrize("method", ["fast-forward", "merge-batch"])
def test_a_personal_token_is_told_before_ci_is_spent(github, stepped, method):
    github.sign_in("classic", "read:org")
    repo = repo_with(github, rules({"merge_method": method}))
    repo.protect(signed=True)
    server = stepped(with_token(github, repo))
    (pull,) = signed_and_ready(repo, "a")
    server.settle()
    assert (len(repo.pulls()), set(repo.branches())) == (1, {"main", pull.branch})
    assert "PULLWRIGHT_SIGNING_KEY_FILE" in said(pull)[-1]


def test_a_personal_token_still_merges_where_no_build_lands(github, stepped):
    github.sign_in("classic", "read:org")
    repo = repo_with(github, rules({"merge_method": "merge"}))
    repo.protect(signed=True)
    server = stepped(with_token(github, repo))
    (pull,) = signed_and_ready(repo, "a")
    ScriptedCi(repo).run_out(server)
    assert (pull.state(), signing_requests(github)) == ("merged", [])


def test_a_ruleset_for_all_branches_lets_the_build_be_pushed(github, serve_on):
    repo, server = serve_on(github, rules({"merge_method": "merge"}))
    repo.protect("*", signed=True, ruleset=True)
    signed_and_ready(repo, "a")
    server.settle()
    assert verified(repo, f"main..{drafts(repo)[0].branch}") == [True, True]


def test_a_rebase_in_place_stays_signed(github, serve_on):
    queue = {"queue_conditions": CI, "update_method": "rebase", "merge_method": "merge"}
    repo, server = serve_on(github, rules(queue, merge_queue={"max_parallel_checks": 1}))
    repo.protect(signed=True)
    (pull,) = signed_and_ready(repo, "a")
    tip = repo.commit({"later": "1\n"})
    pull.status("ci")
    server.settle()
    assert repo.storage.contains(pull.head, tip) and verified(repo, f"main..{pull.head}") == [True]
    pull.status("ci")
    server.settle()
    assert pull.state() == "merged"


def test_starting_a_build_costs_no_more_where_nothing_is_required(github, serve_on):
    repo, server = serve_on(github, rules())
    pull = repo.open()
    assert (len(server.cost(lambda: pull.add_label("ready"))), len(drafts(repo))) == (13, 1)
