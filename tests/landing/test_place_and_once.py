"""A pull request lands on the base that was evaluated, on none that is finished, and only once."""

import threading
import time

import pytest

from pullwright.store import action_log
from tests.engine.bot import repo_with, run, summary
from tests.forges.gitea_server import wait_until
from tests.landing.scenes import history, holds, landing_by, merge_requests, merging
from tests.server.harness import with_token
from tests.server.merge_queue.scenes import ScriptedCi, drafts, files_at, ready, rules
from tests.support import rule

MOVES_A_BRANCH = "updateRefs|git-receive-pack$|/merge$"


def stack(repo):
    lower = repo.open({"lower": "1\n"}, head="topic")
    return lower, repo.open({"upper": "1\n"}, base="topic")


@pytest.mark.parametrize("ending", ["merge", "close"])
@pytest.mark.parametrize("action", ["merge", "queue"])
def test_a_finished_topic_branch_takes_nothing(forge, serve_on, action, ending):
    repo, server = serve_on(forge, landing_by(action, "label=ready"))
    lower, upper = stack(repo)
    getattr(lower, ending)()
    upper.add_label("ready")
    ScriptedCi(repo).run_out(server)
    (comment,) = holds(upper)
    assert upper.state() == "open" and "Change its base to `main`" in comment and "#1" in summary(upper)
    upper.edit(base="main")
    upper.settle()
    ScriptedCi(repo).run_out(server)
    assert upper.state() == "merged" and "upper" in files_at(repo, "main")


def test_a_branch_that_ends_during_the_test_takes_nothing(github, serve_on):
    repo, server = serve_on(github, rules())
    lower, upper = stack(repo)
    upper.add_label("ready")
    assert server.settle() and drafts(repo)
    lower.merge()
    ScriptedCi(repo).run_out(server)
    assert upper.state() == "open" and len(holds(upper)) == 1


@pytest.mark.parametrize("why", ["has taken merges", "protected", "named", "pattern", "still open", "opened again"])
def test_a_branch_that_lives_on_takes_merges(forge, why):
    named = {"named": ["base=topic"], "pattern": ["base~=^top"]}.get(why, ["base!=sandbox"])
    repo = repo_with(forge, rule("merge", named, merge={}))
    lower, upper = stack(repo)
    if why == "has taken merges":
        repo.open(base="topic").merge()
    if why != "still open":
        lower.close() if why == "opened again" else lower.merge()
    if why == "opened again":
        repo.open({}, head="topic")
    if why == "protected":
        repo.protect("topic")
    upper.settle()
    run(upper)
    assert upper.state() == "merged"


@pytest.mark.parametrize("method", ["fast-forward", "merge-batch"])
def test_a_commit_that_is_forced_off_the_base_does_not_come_back(forge, serve_on, method):
    repo, server = serve_on(forge, rules({"merge_method": method}))
    before = repo.branches()["main"]
    repo.commit({"secret": "1\n"})
    repo.branch("work", before)
    pull = ready(repo, "one", head="work")
    server.settle()
    forge.traffic.before(MOVES_A_BRANCH, lambda: repo.move("main", before, "maintainer"))
    ScriptedCi(repo).run_out(server)
    ScriptedCi(repo).run_out(server.advance(5))
    assert files_at(repo, "main") == {"one"} and history(server, repo) == [(pull.number, "PR_MERGED")]


def test_the_merge_action_fast_forwards_only_from_the_tip_that_it_read(github):
    repo = repo_with(github, rule("merge", ["#commits=1"], merge={"method": "fast-forward"}))
    before = repo.branches()["main"]
    repo.commit({"secret": "1\n"})
    pull = repo.open()
    github.traffic.before("updateRefs", lambda: [repo.move("main", before, "maintainer"), pull.edit(draft=True)])
    run(pull)
    assert repo.branches()["main"] == before


@pytest.mark.parametrize("action", ["merge", "queue"])
def test_a_new_base_in_the_last_instant_is_reported_at_once(forge, serve_on, action):
    repo, server = serve_on(forge, landing_by(action, "base=sandbox"))
    repo.branch("sandbox")
    pull = repo.open(base="sandbox")
    forge.traffic.before("/merge$", lambda: [pull.edit(base="main"), pull.settle()])
    ScriptedCi(repo).run_out(server)
    server.advance(1)
    (comment,) = holds(pull)
    assert "merged into `main`, and the rules had allowed it for `sandbox`" in comment
    logged = server.read(action_log.search, repo.full_name.lower())
    assert len([entry for entry in logged if entry.outcome == "failed" and "`sandbox`" in entry.error]) == 1


def test_run_fails_for_it_and_a_fast_forward_is_not_led_astray(github):
    repo = repo_with(
        github, *(rule(m, ["base=sandbox", f"title={m}"], merge={"method": m}) for m in ("fast-forward", "merge"))
    )
    repo.branch("sandbox")
    for title, status, landed in (("fast-forward", 0, set()), ("merge", 1, {"fast-forward", "merge"})):
        pull = repo.open({title: "1\n"}, title=title, base="sandbox")
        github.traffic.before("updateRefs|/merge$", lambda pull=pull: pull.edit(base="main"))
        run(pull, status=status)
        assert files_at(repo, "main") == landed


def with_slow_hook(repo, seconds):
    """Gitea records a merge in its post-receive hook, after it has moved the branch."""
    hook = repo.storage.path / "hooks/post-receive"
    first, _, rest = hook.read_text().partition("\n")
    hook.write_text(f'{first}\n[ -n "$GITEA_PR_ID" ] && [ "$GITEA_INTERNAL_PUSH" != true ] && {seconds}\n{rest}')


@pytest.mark.parametrize("action", ["merge", "queue"])
def test_a_squash_whose_reply_is_lost_is_not_made_again(gitea, serve_on, action):
    text = merging("label=ready", method="squash") if action == "merge" else rules({"merge_method": "squash"})
    repo, server = serve_on(gitea, text)
    before, pull = repo.branches()["main"], ready(repo, "one")
    with_slow_hook(repo, "sleep 4")
    gitea.traffic.drop_early("/merge$", lambda: repo.branches()["main"] != before)
    for _ in range(2):
        ScriptedCi(repo).run(), server.settle(failing=None)
    wait_until(lambda: pull.state() == "merged", "the hook")
    server.advance(30)
    assert repo.git("rev-list", "--count", f"{before}..main") == "1" and not holds(pull)
    assert action == "merge" or history(server, repo) == [(pull.number, "PR_MERGED")]


def test_a_merge_that_is_still_under_way_when_its_reply_is_lost_is_not_sent_again(gitea):
    repo = repo_with(gitea, rule("merge", [], merge={"method": "squash"}))
    pull = repo.open()
    pull.settle()
    gitea.traffic.drop_early("/merge$", lambda: True, delay=3)
    run(pull)
    assert pull.state() == "merged" and len(merge_requests(gitea)) == 1


def test_on_github_the_base_tells_of_a_merge_that_it_did_not_record(github):
    repo = repo_with(github, rule("merge", [], merge={"method": "squash"}))
    pull = repo.open({"one": "1\n"})
    github.traffic.before("/merge$", lambda: repo.commit({"one": "1\n"}, message=f"One (#{pull.number})"))
    github.traffic.refuse(502, "/merge$")
    run(pull, "--wait", "0")
    assert len(merge_requests(github)) == 1 and "changes are in `main` already" in summary(pull)


@pytest.mark.parametrize("may_be_marked", [True, False])
def test_a_merge_that_gitea_never_records_is_marked_or_reported(gitea, may_be_marked):
    repo = repo_with(gitea, rule("merge", [], merge={}))
    repo.api("PATCH", "", {"has_pull_requests": True, "allow_manual_merge": may_be_marked})
    pull = repo.open()
    pull.settle()
    with_slow_hook(repo, "exit 0")
    run(pull, status=None)
    assert pull.state() == ("merged" if may_be_marked else "open")
    assert may_be_marked or "its commits are in `main` already" in holds(pull)[0]


def test_a_merge_commit_that_changes_nothing_is_still_made(gitea):
    repo = repo_with(gitea, rule("merge", [], merge={"method": "merge"}))
    pull = repo.open({"fix": "1\n"})
    repo.commit({"fix": "1\n"})
    pull.settle()
    run(pull)
    assert pull.state() == "merged"


def test_merges_into_one_base_take_turns(forge, serve):
    repo = repo_with(forge, rule("merge", [], merge={}))
    pulls, busy, overlaps = [repo.open() for _ in range(6)], threading.Lock(), []

    def take_a_while():
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.3)

    forge.traffic.before("/merge$", take_a_while, times=None)
    node = serve(with_token(forge, repo))
    node.wait_for(lambda: all(pull.state() == "merged" for pull in pulls), pause=0.5)
    assert len(overlaps) >= 6 and not any(overlaps)


def test_a_stacked_pull_request_follows_the_close_and_the_reopening_of_the_one_below(github, serve_on):
    repo, server = serve_on(github, merging("label=ready"))
    lower = repo.open(head="topic")
    upper = repo.open(base="topic")
    lower.close()
    upper.add_label("ready")
    assert server.settle() and upper.state() == "open"
    lower.reopen()
    assert server.settle() and upper.state() == "merged"
