"""A trial names the cause of each thing that is wrong with a token, a repository or a forge."""

import re

import pytest

from tests.trial.support import having, state_of, steps_of


def words_of(step):
    return f"{step['cause']} {step['change']}"


@pytest.mark.parametrize(
    ("token", "failing", "words"),
    [
        (["actions"], "open", "GitHub Actions is not permitted to create or approve pull requests"),
        (["fine-grained", "contents:read"], "push", "`contents: write`"),
        (["app", "pull_requests:read"], "open", "Resource not accessible by integration"),
    ],
    ids=["may not open pull requests", "no contents: write", "no pull_requests: write"],
)
def test_a_token_that_cannot_start_fails_one_step_and_skips_those_that_need_it(github, token, failing, words):
    github.sign_in(*token)
    repo = github.repo()
    before = state_of(repo)
    steps = steps_of(repo, status=1)

    assert having("failed", steps) == {failing}
    assert words in words_of(steps[failing])
    assert (steps["merge"]["result"], steps["merge"]["cause"]) == ("skipped", f"The step `{failing}` has failed.")
    assert state_of(repo) == before


def test_a_fine_grained_token_cannot_read_check_runs(github):
    github.sign_in("fine-grained")
    steps = steps_of(github.repo(), status=0)

    assert steps["check-runs"]["result"] == "limited"
    assert steps["check-runs"]["cause"].startswith("Check runs cannot be read")
    assert "Resource not accessible by personal access token" in steps["check-runs"]["cause"]
    assert having("held", steps) >= {"summary", "post_check", "merge", "assign", "queue-batch"}


def test_a_classic_token_without_the_scope_for_teams(github):
    github.sign_in("classic")
    steps = steps_of(github.repo(), status=None)

    assert steps["teams"]["result"] == "limited"
    assert "read:org" in steps["teams"]["cause"]


@pytest.mark.parametrize(
    ("quirk", "step", "words"),
    [("no rulesets", "protection", "[`']rules[`']"), ("slow listings", "listing", "may be the result of a timeout")],
)
def test_what_the_server_cannot_answer_is_named(github, quirk, step, words):
    github.hub.quirks.add(quirk)
    steps = steps_of(github.repo(), status=None)

    assert re.search(words, steps[step]["cause"])
    assert steps["label"]["result"] == "held"


def test_merge_methods_that_are_switched_off_are_no_failure(github):
    repo = github.repo()
    repo.allow_merges(merge=False, rebase=False)
    steps = steps_of(repo, status=0)

    assert having("limited", steps) == {"merge-merge", "merge-rebase"}
    assert steps["merge-rebase"]["cause"] == "The merge method `rebase` is switched off in the repository."
    assert having("held", steps) >= {"merge", "merge-squash", "backport", "queue-batch"}


def test_a_forge_that_ignores_the_head_of_a_merge(github):
    def drop_the_guard(request, proceed):
        if request.method == "PUT" and request.path.endswith("/merge"):
            del request.json["sha"]
        return proceed()

    github.traffic.watch(drop_the_guard)
    steps = steps_of(github.repo(), status=1)

    assert having("failed", steps) == {"head-guard"}
    assert "ignored the head that the merge named" in steps["head-guard"]["cause"]


def test_a_reply_of_an_unforeseen_shape_fails_its_step_and_no_other(github):
    repo = github.repo()
    before = state_of(repo)
    github.traffic.rewrite("GET .*/activity", lambda rows: rows[0].clear())
    steps = steps_of(repo, status=1)

    assert having("failed", steps) == {"pusher"}
    assert "KeyError" in steps["pusher"]["cause"]
    assert "--report" in steps["pusher"]["change"]
    assert state_of(repo) == before


def test_a_used_up_rate_limit_ends_the_trial_which_still_deletes_its_branches(github):
    repo = github.repo()
    before = state_of(repo)
    github.traffic.after_write(4, lambda: github.traffic.primary_rate_limit(is_api, times=None, reset_in=3000))
    steps = steps_of(repo, status=1)

    assert having("failed", steps) == {"open", "clean-up"}
    assert "rate limit" in steps["open"]["cause"]
    assert repo.branches() == before[0]


def is_api(request):
    return not request.is_git
