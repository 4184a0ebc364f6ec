"""Refusals of a merge that GitHub takes back a moment later."""

import pytest

from tests.engine.bot import repo_with, run, said
from tests.landing.scenes import history, holds, landing_by, merge_requests
from tests.protected.scenes import green, run_ci
from tests.server.merge_queue.scenes import rules
from tests.support import rule

PASSING = [
    "Pull Request is not mergeable",  # claroline/Distribution#484
    'Required status check "ci" is expected.',
    'Repository rule violations found\n\nRequired status check "failing tests" is expected.\n\n',  # akuity/kargo#6397
    'Required status check "ci" is in progress.',  # ridedott/merge-me-action#505
    "9 of 9 required status checks are expected.",
    "Base branch was modified. Review and try the merge again.",  # cli/cli#8092
]
FINAL = [
    'Required status check "deploy is in progress" is failing.',
    "At least 1 approving review is required. 2 of 2 required status checks are expected.",
    'Changes must be made through the merge queue. Required status check "ci" is expected.',
]


def refuse(github, message, times):
    github.traffic.refuse(405, "PUT .*/merge", times=times, body={"message": message})


@pytest.mark.parametrize("message", PASSING)
def test_run_tries_again(github, message):
    pull = repo_with(github, rule("merge", [], merge={})).open()
    refuse(github, message, 1)
    run(pull)
    assert (pull.state(), said(pull), len(merge_requests(github))) == ("merged", [], 2)


def test_run_says_why_it_gave_up(github):
    pull = repo_with(github, rule("merge", [], merge={})).open()
    refuse(github, PASSING[0], None)
    assert "GitHub answers: Pull Request is not mergeable" in run(pull, "--wait", "0", status=1).out


@pytest.mark.parametrize("message", FINAL)
def test_a_final_refusal_is_not_tried_again(github, message):
    pull = repo_with(github, rule("merge", [], merge={})).open()
    refuse(github, message, None)
    run(pull, status=1)
    assert len(merge_requests(github)) == 1 and said(pull)[0].startswith("❌ `merge` failed")


@pytest.mark.parametrize("action", ["merge", "queue"])
def test_the_server_tries_again_and_reports_what_lasts(github, start, action):
    repo, server = start(landing_by(action, "label = ready"))
    pull = green(repo, "a")
    refuse(github, PASSING[1], None)
    run_ci(repo, server)
    server.advance(10)
    assert holds(pull) == []
    for _ in range(8):
        server.advance(15)
    (comment,) = holds(pull)
    assert "is expected" in comment
    assert len(merge_requests(github)) < 20
    github.traffic.reset()
    server.advance(60)
    assert pull.state() == "merged"


def test_the_queue_gives_up_in_the_end_with_the_cause(github, start):
    repo, server = start(rules())
    pull = green(repo, "a")
    refuse(github, PASSING[0], None)
    run_ci(repo, server)
    server.advance(16 * 60)
    assert history(server, repo) == [(1, "PR_UNEXPECTEDLY_FAILED_TO_MERGE")]
    assert "tried for 15 minutes" in said(pull)[-1] and "not mergeable" in said(pull)[-1]
