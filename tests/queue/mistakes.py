"""Deliberate mistakes in the queue, each with the complaint that the disturbed run must make of it."""

import pytest

from pullwright.queue import attempts, batching, failures, machine, moves, pulls, state
from pullwright.queue import observations as seen
from tests.queue.disturbances import disturb


def ignore_a_moved_base(patch):
    def on_base(queue, fact, read_at):
        if not queue.batches:
            queue.base_tree = fact.tree
        queue.base = fact.commit

    patch.setitem(machine._HANDLERS, seen.Base, on_base)


def reuse_the_pass_of_another_tree(patch):
    def on_composed(queue, batch, attempt, fact, original=attempts._on_composed):
        queue.passed += [(batch.queue, fact.trees[-1])] * bool(queue.passed)
        original(queue, batch, attempt, fact)

    patch.setattr(attempts, "_on_composed", on_composed)


def ignore_the_dequeue_command(patch):
    patch.setitem(machine._HANDLERS, seen.Dequeued, lambda *arguments: None)


def ignore_priority(patch):
    patch.setattr(state.Entry, "rank", property(lambda entry: (entry.pull.blocked is not None, 0, entry.ticket)))


def ignore_dependencies(patch):
    patch.setattr(batching, "_is_ready", lambda queue, pull, chosen: pull.number not in queue.held)
    patch.setattr(pulls, "_why_retest", lambda *arguments: None)


def blame_a_whole_batch(patch):
    patch.setattr(failures, "_split", lambda queue, batch: moves.dequeue(queue, batch.pulls, "CHECKS_FAILED"))


def never_release_a_held_one(patch):
    patch.setattr(batching, "release_held", lambda queue: None)


def forget_a_branch_that_may_exist(patch):
    def close_attempt(queue, batch, reason, original=moves.close_attempt):
        if batch.attempt and batch.attempt.stage != "publishing":
            original(queue, batch, reason)

    for module in (moves, attempts):
        patch.setattr(module, "close_attempt", close_attempt)


COMPLAINTS = {
    ignore_a_moved_base: "untested tree|never comes to rest",
    reuse_the_pass_of_another_tree: "untested tree",
    ignore_the_dequeue_command: "merging after a dequeue|never empties",
    ignore_priority: "passed over a higher priority",
    ignore_dependencies: "merged before a dependency",
    blame_a_whole_batch: "blamed an innocent",
    never_release_a_held_one: "is stuck",
    forget_a_branch_that_may_exist: "left a branch behind",
}


def must_be_caught(mistake):
    with pytest.MonkeyPatch.context() as patch:
        mistake(patch)
        with pytest.raises(AssertionError, match=COMPLAINTS[mistake]):
            disturb(worlds=300)
