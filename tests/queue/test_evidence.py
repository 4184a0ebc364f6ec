"""What the state machine makes of a failed check, in a rule file with `retry_rules`."""

from tests.queue.world import MAX_RETRIES, World, settings


def retrying(**options):
    return World(settings(has_retry_rules=True, **options))


def test_a_new_draft_is_judged_by_its_own_result():
    world = retrying(retries=1)
    world.queue(1)
    for _ in range(MAX_RETRIES + 1):
        world.end(1, "failed")
    assert (world.runs, world.testing) == ([(1,), (1,)], [(1,)])
    world.end(1)
    assert world.merged == [1]


def test_a_check_that_never_flaked_is_believed_until_a_pull_request_that_it_threw_out_merges_unchanged():
    world = retrying()
    for number in range(1, 11):
        world.queue(number, broken=True)
        world.run_out()
    reruns = world.reruns.total()
    world.queue(11)
    world.end(11, "failed")
    assert "never been seen to flake" in world.told[11].detail
    assert world.reruns.total() == reruns

    world.ask(11)
    world.run_out()
    world.queue(12)
    world.end(12, "failed")
    world.end(12)
    assert (world.merged, world.reruns.total()) == ([11, 12], reruns + 1)


def test_a_flake_that_a_later_build_has_shown_gets_one_new_draft():
    world = retrying()
    world.queue(1), world.queue(2)
    world.end(2)
    for _ in range(MAX_RETRIES + 1):
        world.end(1, "failed")
    world.end(1)
    assert (world.merged, world.runs) == ([1, 2], [(1,), (1, 2), (1,)])


def test_a_burst_joins_the_newest_batch_only_when_every_check_is_in_use():
    world = retrying(max_parallel_checks=2, max_batch=3)
    world.queue(1)
    world.sweep(3600)
    world.end(1)
    for number in (2, 3, 4, 5, 6):
        world.queue(number)
    assert world.testing == [(2,), (3, 4, 5)]


def test_nobody_joins_a_batch_that_is_nearly_done():
    world = retrying(max_parallel_checks=2, max_batch=3)
    world.queue(1)
    world.sweep(3600)
    world.end(1)
    world.queue(2), world.queue(3)
    world.sweep(3000)
    world.queue(4)
    assert world.testing == [(2,), (3,)]
