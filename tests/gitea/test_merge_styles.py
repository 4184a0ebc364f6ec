"""Each of Gitea's merge styles, as the default of a repository."""

import pytest

from tests.actions.scenes import two_commits
from tests.engine.bot import repo_with, run, said
from tests.forges.gitea import STYLES
from tests.forges.gitea_server import wait_until
from tests.landing.conftest import serve_on  # noqa: F401
from tests.landing.scenes import history, holds, merge_requests, merging
from tests.landing.test_place_and_once import with_slow_hook
from tests.server.merge_queue.scenes import ScriptedCi, ready, rules
from tests.support import rule

MERGE = rule("merge", [], merge={})


def styles_sent(gitea):
    return [request.json["Do"] for request in merge_requests(gitea)]


@pytest.mark.parametrize(
    ("allowed", "default", "used"),
    [
        *((tuple(STYLES), style, style) for style in STYLES),
        (("fast-forward-only",), "merge", "fast-forward-only"),
        (("rebase-merge", "squash"), "rebase", "squash"),
    ],
)
def test_no_method_means_the_repositorys_own_style(gitea, allowed, default, used):
    repo = repo_with(gitea, MERGE)
    repo.allow_styles(*allowed, default=default)
    pull = two_commits(repo)
    pull.settle()
    run(pull)
    assert pull.state() == "merged" and styles_sent(gitea) == [used]


def test_a_method_that_is_not_allowed_is_refused_once_with_the_setting(gitea):
    repo = repo_with(gitea, rule("merge", [], merge={"method": "squash"}))
    repo.allow_styles("merge")
    pull = repo.open()
    pull.settle()
    run(pull, status=1), run(pull, status=1)
    (comment,) = said(pull)
    assert pull.state() == "open" and "does not allow the method `squash`" in comment and "settings" in comment


def test_a_server_follows_a_new_default_style_without_a_push(gitea, serve_on):  # noqa: F811
    repo, server = serve_on(gitea, merging("label=ready"))
    pull = repo.open()
    pull.settle(), server.settle()
    repo.allow_styles(*STYLES, default="squash")
    pull.add_label("ready")
    server.settle()
    assert pull.state() == "merged" and styles_sent(gitea) == ["squash"]


def test_commits_that_conflict_only_in_a_rebase_are_explained(gitea):
    repo = repo_with(gitea, MERGE)
    repo.allow_styles("rebase")
    pull = repo.open({"README.md": "mine\n"})
    pull.push({"README.md": "one\n", "new.txt": "new\n"})
    repo.commit({"README.md": "theirs\n"})
    pull.settle()
    run(pull, status=1)
    assert pull.state() == "open" and "rebases them one by one" in said(pull)[0]


@pytest.mark.parametrize("style", [style for style in STYLES if style != "fast-forward-only"])  # which the queue pushes
def test_the_queue_lands_the_tested_tree_once_though_the_reply_is_lost(gitea, serve_on, style):  # noqa: F811
    repo, server = serve_on(gitea, rules())
    repo.allow_styles(style, default=style)
    pull = ready(repo, "one")
    pull.push({"two": "2\n"})
    repo.commit({"meanwhile": "1\n"})
    pull.settle()
    before, ci = repo.branches()["main"], ScriptedCi(repo)
    with_slow_hook(repo, "sleep 2")
    server.keeps_real_time = True  # The hook takes real time, so the server's pauses must too.
    gitea.traffic.drop_early("/merge$", lambda: repo.branches()["main"] != before)
    for _ in range(2):
        ci.run(), server.settle(failing=None)
    wait_until(lambda: pull.state() == "merged", "the hook")
    server.advance(30)
    (tested,) = ci.results
    assert repo.git("rev-parse", "main^{tree}") == repo.git("rev-parse", f"{tested}^{{tree}}")
    assert styles_sent(gitea) == [style] and not holds(pull)
    assert history(server, repo) == [(pull.number, "PR_MERGED")]


@pytest.mark.parametrize("style", ["rebase", "rebase-merge", "fast-forward-only"])
def test_the_merge_action_sees_in_the_base_what_gitea_has_not_recorded(gitea, style):
    repo = repo_with(gitea, MERGE)
    repo.allow_styles(style, default=style)
    pull = two_commits(repo)
    if style != "fast-forward-only":
        repo.commit({"meanwhile": "1\n"})
    pull.settle()
    with_slow_hook(repo, "exit 0")
    run(pull, status=None)
    assert styles_sent(gitea).count(style) == 1 and "in `main` already" in holds(pull)[0]


def test_a_queue_lands_several_where_only_fast_forwards_are_allowed(gitea, serve_on):  # noqa: F811
    repo, server = serve_on(gitea, rules())
    repo.allow_styles("fast-forward-only", default="fast-forward-only")
    pulls, ci = [ready(repo, name) for name in "ab"], ScriptedCi(repo)
    for _ in range(5):
        server.advance(5), ci.run()
        for pull in repo.pulls("open"):
            pull.settle()
    assert [reason for _, reason in history(server, repo)] == ["PR_MERGED"] * len(pulls)
