"""Twenty pull requests, with one broken, one flaky and a pair that break only together, against `pullwright serve`."""

import itertools
import re

import pytest

from tests.server.harness import with_token
from tests.server.merge_queue.scenes import (
    ScriptedCi,
    check_of,
    drafts,
    files_at,
    is_red,
    queue_branches,
    ready,
    repo_with,
    rules,
    said,
)

pytestmark = pytest.mark.starts_first

SPECIAL = {3: "broken", 6: "left", 10: "flaky", 13: "right"}
NAMES = [SPECIAL.get(index, f"good{index}") for index in range(20)]


def kill_after(forge, node, pattern, nth):
    seen = itertools.count(1)

    def is_nth(request):
        return re.fullmatch(pattern, f"{request.method} {request.path}") and next(seen) == nth

    forge.traffic.before(is_nth, node.kill)


@pytest.mark.parametrize("is_killed", [False, True], ids=["undisturbed", "killed"])
def test_the_right_ones_land_and_main_is_never_red(forge, serve, is_killed):
    land_twenty(forge, serve, is_killed, {})


def test_the_same_on_postgresql(github, serve, postgresql):
    land_twenty(github, serve, True, postgresql.new_database())


def land_twenty(forge, serve, is_killed, database):
    queue = {"batch_size": {"min": 1, "max": 4}, "max_checks_retries": 1}
    repo = repo_with(forge, rules(queue, merge_queue={"max_parallel_checks": 2}))
    pulls, ci = {name: ready(repo, name) for name in NAMES}, ScriptedCi(repo)
    node = serve(with_token(forge, repo) | database).listen_to(repo)
    if is_killed:
        # Each time the forge goes on to do it, and the server never hears so.
        for pattern, nth in (("POST .*/pulls$", 2), ("(PUT|POST) .*/merge$", 3), ("(PUT|POST) .*/merge$", 9)):
            kill_after(forge, node, pattern, nth)
    restarts = []

    def is_done():
        if node.process.poll() is not None:
            restarts.append(node.start())
        ci.run()
        return len(files_at(repo, "main")) >= 18 and not queue_branches(repo) and node.is_idle()

    node.wait_for(is_done, "the queue to empty", seconds=900, pause=0.25)  # each round starts git twice
    node.settle(forge)
    assert len(restarts) == 3 * is_killed and ci.has_flaked
    landed = files_at(repo, "main")
    culprits = set(NAMES) - landed
    assert culprits in ({"broken", "left"}, {"broken", "right"})
    history = repo.git("rev-list", "--first-parent", "main").split()
    assert len(history) == 19 and not any(is_red(files_at(repo, commit)) for commit in history)
    assert drafts(repo) == []
    for name, pull in pulls.items():
        if name in culprits:
            assert (pull.state(), pull.labels()) == ("open", {"ready", "dequeued"})
            assert sum("ci failed (tested in #" in text for text in said(pull)) == 1
            assert check_of(pull)[0] == "failure"
        else:
            assert (pull.state(), pull.labels(), said(pull)) == ("merged", {"ready"}, ["**Merged by the queue**"])
