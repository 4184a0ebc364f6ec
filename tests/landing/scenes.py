"""Rule files and readers for the tests of what may land."""

from pullwright.server.merge_queue import controls
from tests.server.merge_queue.scenes import rules, said
from tests.support import rule, rule_file


def merging(*conditions, **options):
    return rule_file(rule("merge it", list(conditions), merge=options))


def landing_by(action, *conditions):
    """A rule file that merges or queues. The queue waits for `ci`."""
    return merging(*conditions) if action == "merge" else rules(conditions=conditions)


def holds(pull):
    """Our comments on why it is not merged."""
    return said(pull, "hold")


def history(server, repo):
    """Why each stay in the queue ended, oldest first."""
    return [(left.number, left.reason) for left in reversed(controls.history(server.server, repo.full_name))]


def queue_of(server, repo, base="main"):
    return controls.status(server.server, repo.full_name).branches[base]


def merge_requests(forge):
    return [write for write in forge.traffic.writes if write.path.endswith("/merge")]
