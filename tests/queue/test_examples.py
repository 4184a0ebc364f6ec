from dataclasses import replace

import pytest

from pullwright.queue import effects as do
from pullwright.queue import observations as seen
from pullwright.queue.settings import NamedQueue
from pullwright.queue.status import status
from tests.queue.world import World, settings


def world(**options):
    return World(settings(**options))


def until(w, kind):
    w.tell(*w.read_all())
    while type(w.effects[0]) is not kind:
        w.perform()


def passed_batch(**options):
    """Of 1, 2 and 3, with the first merge owed."""
    w = world(batch_size=3, **options)
    w.queue(1, 2, 3)
    w.finish(*w.running())
    until(w, do.MergeBuild)
    return w


def test_each_is_tested_on_top_of_those_ahead_and_merged_in_order():
    w = world(max_parallel_checks=3)
    w.queue(1, 2, 3, 4)
    assert w.runs == [(1,), (1, 2), (1, 2, 3)]
    w.end(2)
    assert w.merged == []
    w.end(1)
    assert (w.merged, w.runs[-1]) == ([1, 2], (3, 4))


@pytest.mark.parametrize("method", ["merge", "squash", "rebase", "fast-forward", "merge-batch"])
def test_of_twenty_the_right_ones_land(method):
    w = world(batch_size=4, max_parallel_checks=3, retries=1, merge_method=method)
    for number in range(1, 21):
        w.open(number, broken=number == 6, breaks_with=11 if number == 14 else None)
    w.sweep()
    w.end(1, "failed")
    w.run_out()
    assert w.merged == [number for number in range(1, 21) if number not in (6, 14)]
    assert [w.told[number].phase for number in (6, 14)] == ["dequeued"] * 2
    assert "ci (tested in #" in w.told[14].detail
    assert not w.branches


def test_a_failed_batch_is_split_as_in_the_manual_and_the_last_is_not_run_again():
    w = world(batch_size=6, max_parallel_checks=3)
    for number in range(1, 7):
        w.open(number, broken=number == 6)
    w.run_out()
    assert w.runs == [(1, 2, 3, 4, 5, 6), (1, 2), (1, 2, 3, 4), (1, 2, 3, 4, 5)]
    assert w.reason(6) == "DROPPED_BY_BISECTION_ELIMINATION"


def test_with_no_resolution_attempts_the_whole_batch_leaves():
    w = world(batch_size=2, max_splits=0)
    w.queue(1, 2)
    w.end(1, "failed")
    assert {w.reason(1), w.reason(2)} == {"BATCH_MAX_FAILURE_RESOLUTION_ATTEMPTS"}


def test_a_failure_closes_what_is_stacked_on_it_at_once_but_blames_nobody_yet():
    w = world()
    w.open(1, broken=True)
    w.queue(2, 3)
    w.end(2)
    assert (w.testing, w.state.dequeued) == ([(1,)], {})
    w.run_out()
    assert (w.merged, w.reason(1)) == ([2, 3], "CHECKS_FAILED")


def test_a_batch_waits_to_fill_and_says_until_when():
    w = world(batch_size=3, batch_wait=300)
    w.queue(1, 2)
    assert (w.testing, round(w.state.wake_at - w.now)) == ([], 300)
    assert status(w.state, w.now).pulls[0].why == "it waits for its batch to fill"
    w.sweep(300)
    assert w.testing == [(1, 2)]


@pytest.mark.parametrize(("count", "sizes"), [(3, [1, 1, 1]), (10, [2] * 5), (30, [2] * 5)])
def test_batches_grow_with_the_backlog(count, sizes):
    w = world(max_batch=2)
    w.queue(*range(1, count + 1))
    assert list(map(len, w.testing)) == sizes


def test_like_is_batched_with_like_but_priority_comes_first():
    w = world(batch_size=2)
    for number, directory in enumerate(["api", "docs", "api", "web"], 1):
        w.open(number, directories=(directory,))
    w.open(5, directories=("docs",), priority=1000)
    w.sweep()
    assert w.testing == [(1, 3), (2, 4)]


def test_queues_share_the_line_but_no_batch():
    w = world(queues={"default": NamedQueue(2, 2), "hotfix": NamedQueue(branch_prefix="hot/")})
    for number in (1, 2, 3):
        w.open(number, queue="hotfix" if number == 2 else "default")
    w.sweep()
    assert w.runs == [(1, 3), (1, 3, 2)]
    assert list(w.branches)[1].startswith("hot/")


@pytest.mark.parametrize(("interrupts", "order"), [(False, [1, 3, 2]), (True, [3, 1, 2])])
def test_a_higher_priority_interrupts_only_if_allowed(interrupts, order):
    w = world(max_parallel_checks=1)
    w.queue(1, 2)
    w.queue(3, priority=3000, interrupts=interrupts)
    w.run_out()
    assert w.merged == order


def test_a_dependency_goes_first_whatever_the_priority_and_a_cycle_is_ignored():
    w = world()
    w.queue(1, depends_on=(2,), priority=3000, interrupts=True)
    assert status(w.state, w.now).pulls[0].why == "it depends on #2 (not queued)"
    w.queue(2, depends_on=(1,))
    w.run_out()
    assert w.merged == [2, 1]


def test_a_stack_leaves_with_its_bottom():
    w = world()
    w.queue(1, broken=True)
    w.queue(2, depends_on=(1,), stacked=True)
    w.end(1)
    assert w.reason(2) == "STACK_PREDECESSOR_DEQUEUED"


@pytest.mark.parametrize(("verdict", "reason"), [("passed", "CONFLICT_WITH_BASE_BRANCH"), ("failed", "PR_MERGED")])
def test_a_conflict_with_one_ahead_is_held_until_that_one_is_decided(verdict, reason):
    w = world()
    w.queue(1)
    w.queue(2, conflicts_with=1)
    w.queue(3)
    assert (w.told[2].phase, w.runs[-1]) == ("held", (1, 3))
    assert w.told[2].detail == "it waits because of a conflict with #1"
    w.end(1, verdict)
    w.run_out()
    assert w.reason(2) == reason


def test_a_later_pass_vouches_for_a_flake():
    w = world(skip_intermediate_results=True)
    w.queue(1, 2)
    w.end(1, "failed")
    w.end(2)
    assert (w.merged, w.reason(1)) == ([1, 2], "PR_MERGED_INTERMEDIATE_RESULTS_SKIPPED")


def test_a_retry_has_a_new_draft_and_an_interruption_is_named_when_retries_are_spent():
    w = world(retries=1)
    w.queue(1)
    first = set(w.branches)
    w.end(1, "interrupted")
    assert (first & set(w.branches), w.told[1].detail) == (set(), "attempt 2/2")
    w.end(1, "interrupted")
    assert w.reason(1) == "CHECKS_INTERRUPTED"


def test_a_timeout_needs_a_fresh_pending_and_not_a_silent_forge():
    w = world(timeout=600.0)
    w.queue(1)
    w.now += 5000
    w.tell(w.read_attempts()[0]._replace(verdict="unknown"))
    assert 1 in w.state.entries
    w.sweep()
    assert w.reason(1) == "CHECKS_TIMEOUT"
    assert "within 10 min" in w.told[1].detail


def test_the_automatic_timeout_is_learnt_from_twenty_runs():
    w = world()
    for number in range(1, 21):
        w.queue(number)
        assert round(w.state.wake_at - w.now) == 6 * 3600
        w.now += 3600
        w.end(number)
    w.queue(21)
    assert round(w.state.wake_at - w.now) == 5400


def test_a_failed_one_comes_back_with_a_push_or_a_request_and_a_dequeued_one_only_with_a_request():
    w = world()
    w.queue(1, 2, 3)
    w.pulls[3].dequeued_by = next(w.ids)
    w.end(1, "failed")
    w.end(2, "failed")
    assert not w.state.entries
    w.push(1)
    w.ask(2)
    w.push(3)
    w.tell(w.pulls[3].wanted)
    w.sweep()
    assert list(w.state.entries) == [1, 2]


@pytest.mark.parametrize(("reset", "runs"), [(True, 2), (False, 1)])
def test_a_push_to_the_base_resets_unless_told_not_to(reset, runs):
    w = world(reset_on_external_merge=reset)
    w.queue(1)
    w.push_to_base()
    w.run_out()
    assert (w.merged, len(w.runs)) == ([1], runs)


def test_a_push_that_slips_in_before_the_merge_stops_the_batch():
    w = passed_batch()
    w.push_during_merge = True
    w.work()
    w.sweep(30)
    assert (w.merged, w.testing) == ([1], [(2, 3)])


def test_a_crash_after_a_merge_neither_repeats_it_nor_resets():
    w = passed_batch()
    w.perform(crash=True)
    w.sweep()
    assert (w.merged, len(w.runs)) == ([1, 2, 3], 1)


@pytest.mark.parametrize("stop", ["a new rule file", "a pause"])
def test_a_batch_that_is_half_merged_stops(stop):
    w = passed_batch()
    w.perform()
    if stop == "a pause":
        w.paused = "an incident"
    else:
        w.settings = replace(w.settings, rules="second")
    w.sweep()
    assert (w.merged, tuple(w.state.half_merged.rest)) == ([1], (2, 3))


def test_a_new_rule_file_voids_a_pass():
    w = passed_batch()
    w.settings = replace(w.settings, rules="second")
    w.sweep()
    assert (w.merged, len(w.runs)) == ([], 2)


def test_a_refused_merge_dequeues_that_one_and_retests_the_rest():
    w = passed_batch()
    w.tell(seen.ForgeRefused(w.effects[0].build_id, "a review is missing"))
    w.run_out()
    assert (w.merged, w.reason(1), w.runs[-1]) == ([2, 3], "PR_UNEXPECTEDLY_FAILED_TO_MERGE", (2, 3))


def test_a_branch_is_removed_even_if_a_crash_hid_that_it_was_made():
    w = world()
    w.open(1)
    until(w, do.Publish)
    w.perform(crash=True)
    assert w.branches
    w.pulls[1].is_open = False
    w.sweep()
    assert not w.branches


@pytest.mark.parametrize(("reuse", "runs"), [(True, 1), (False, 2)])
def test_a_pause_closes_drafts_and_the_same_tree_is_not_tested_twice(reuse, runs):
    w = passed_batch(reuse_results=reuse)
    w.paused = "an incident"
    w.sweep()
    assert (w.merged, w.testing) == ([], [])
    w.paused = None
    w.run_out()
    assert (w.merged, len(w.runs)) == ([1, 2, 3], runs)


def test_a_freeze_holds_the_merge_and_lets_an_exception_past():
    w = world(max_parallel_checks=1)
    w.queue(1, blocked="frozen for the release")
    w.end(1)
    assert (w.merged, status(w.state, w.now).batches[0].status) == ([], "frozen")
    w.queue(2)
    w.end(2)
    w.edit(1, blocked=None)
    w.run_out()
    assert w.merged == [2, 1]


def test_in_place_our_own_update_is_not_taken_for_a_push_even_after_a_crash():
    w = world(max_parallel_checks=1, in_place=True)
    w.open(1)
    w.open(2)
    until(w, do.UpdateInPlace)
    w.perform(crash=True)
    w.run_out()
    assert (w.merged, w.runs, w.branches) == ([1, 2], [(1,), (2,)], {})


@pytest.mark.parametrize("allowed", [True, False])
def test_a_push_to_the_queues_branch_is_tested_or_dequeues(allowed):
    w = world(merge_method="fast-forward", allow_branch_edit=allowed)
    w.queue(1)
    (branch,) = w.branches
    edit = w.branches[branch] = w.commit(w.tree(w.branches[branch]) | {"edit"}, w.branches[branch])
    w.verdicts[edit] = "pending"
    w.run_out()
    assert (w.reason(1), w.base == edit) == ("PR_MERGED" if allowed else "DRAFT_PULL_REQUEST_CHANGED", allowed)


def test_an_edited_branch_does_not_vouch_for_those_ahead():
    w = world(merge_method="merge-batch", allow_branch_edit=True, skip_intermediate_results=True)
    w.queue(1, broken=True)
    w.queue(2)
    without_the_first = w.branches[list(w.branches)[1]] = w.commit(w.pulls[2].changes, w.base)
    w.finish(without_the_first)
    w.sweep()
    w.run_out()
    assert (w.merged, w.reason(1)) == ([2], "CHECKS_FAILED")


def test_a_pass_does_not_vouch_where_a_fast_forward_would_stop_halfway():
    queues = {"default": NamedQueue(merge_method="squash"), "forward": NamedQueue(merge_method="fast-forward")}
    w = world(queues=queues, skip_intermediate_results=True)
    w.queue(1)
    w.queue(2, queue="forward")
    w.end(2)
    assert w.merged == []
    w.end(1)
    assert (w.merged, len(w.runs)) == ([1, 2], 2)


def scoped(w, *scopes):
    for number, names in enumerate(scopes, 1):
        w.open(number, scopes=tuple(names), barrier=names == "*")
    w.sweep()


def test_parallel_mode_stacks_only_where_scopes_overlap():
    w = world(mode="parallel")
    scoped(w, "a", "b", "a", "ab")
    assert w.runs == [(1,), (2,), (1, 3), (1, 2, 3, 4)]
    w.end(2)
    assert w.merged == [2]


def test_one_on_top_of_two_that_conflict_across_scopes_waits_for_them():
    w = world(mode="parallel")
    w.queue(1, scopes=("a",))
    w.queue(2, scopes=("b",), conflicts_with=1)
    w.queue(3, scopes=("a", "b"))
    assert (w.runs, w.told[3].phase) == ([(1,), (2,)], "held")
    w.run_out()
    assert w.merged == [1, 3]


def test_a_full_scope_leaves_its_slots_to_others():
    w = world(mode="parallel", capacities={"a": 1}, default_capacity=2)
    scoped(w, "a", "a", "b", "b", "b", "c")
    assert sorted(w.testing) == [(1,), (3,), (4,), (6,)]


def test_a_barrier_runs_alone():
    w = world(mode="parallel")
    scoped(w, "a", "*", "b")
    for number in (1, 2, 3):
        assert w.testing == [(number,)]
        w.end(number)


def test_isolated_batches_neither_wait_for_nor_void_each_other():
    w = world(mode="isolated")
    w.queue(1, 2, 3)
    w.end(1, "failed")
    w.end(3)
    assert (w.runs, w.merged, w.testing) == ([(1,), (2,), (3,)], [3], [(2,)])


def test_a_merge_costs_the_same_effects_however_long_the_queue():
    def effects(length):
        w = world()
        w.queue(*range(1, length))
        before, w.told = w.steps, {}
        w.end(1)
        return w.steps - before, sorted(w.told)

    assert effects(10) == effects(200)
    assert effects(10)[1] == [1, 6]


def test_status_tells_what_is_tested_on_what_and_when_each_should_merge():
    w = world(max_parallel_checks=2)
    w.queue(1)
    assert status(w.state, w.now).pulls[0].expected_at is None
    w.now += 600
    w.end(1)
    w.queue(2, 3, 4)
    view = status(w.state, w.now)
    assert [(batch.pulls, batch.on_top_of) for batch in view.batches] == [((2,), ()), ((3,), (2,))]
    assert [round(pull.expected_at - w.now) for pull in view.pulls] == [600, 600, 1200]
    assert view.pulls[2].why == "it waits for a free check"
