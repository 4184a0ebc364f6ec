"""What the tests of protected branches share."""

from tests.engine.bot import run, said
from tests.landing.scenes import merge_requests
from tests.server.merge_queue.scenes import queue_branches, ready

KINDS = ["app", "actions", "classic", "fine-grained"]
BOT = "pullwright[bot]"


def green(repo, name, **options):
    pull = ready(repo, name, **options)
    pull.status("ci")
    return pull


def run_ci(repo, server):
    """Passes `ci` on each of the queue's branches and each new head, until none is left. Returns how often it ran."""
    runs = 0
    for _ in range(20):
        server.settle().advance(1)
        commits = {*queue_branches(repo).values(), *(pull.head for pull in repo.pulls("open"))}
        new = [c for c in commits if not any(status.context == "ci" for status in repo.model.statuses[c])]
        if not new:
            return runs
        for commit in new:
            repo.status(commit, "ci", "success")
        runs += len(new)
    raise AssertionError("the queue never comes to rest")


def refusal_by_run(pull, status=1):
    """The one comment that two runs leave, neither of which may have asked for the merge."""
    for _ in range(2):
        run(pull, status=status)
    assert pull.state() == "open" and merge_requests(pull.repo.forge) == []
    (comment,) = said(pull)
    return comment


def refusal_by_queue(pull, server):
    """Our last comment on a pull request on which the queue has spent no CI."""
    assert run_ci(pull.repo, server) == 0
    assert pull.state() == "open" and merge_requests(pull.repo.forge) == []
    assert not any(other.branch.startswith("mergify/") for other in pull.repo.pulls())
    return said(pull)[-1]
