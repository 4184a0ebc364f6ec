"""What a push to the base and a scheduled job evaluate, and what that costs."""

from datetime import UTC, datetime, timedelta

import pytest

from pullwright.engine.catch_up import interval_of
from tests.engine.bot import repo_with, run, run_event, said
from tests.engine.test_relay import SEEN, age, numbers, reads
from tests.forges.github import bulk
from tests.forges.github.quota import Quota
from tests.support import rule

CONFLICT = rule("conflict", ["conflict"], label={"toggle": ["conflict"]}, comment={"message": "Please rebase."})


def many(repo, count):
    """Pull requests that nothing has happened to for a day."""
    pulls = bulk.open_many(repo, [[f"{n}.txt"] for n in range(count)], announce=False)
    for pull in pulls:
        pull.updated_at = f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    return pulls


def summarised(repo, pulls):
    for pull in pulls:
        repo.check(pull.head_oid, "Summary", app="pullwright")


def handle(repo, name, *options, **fields):
    event = repo.event(name) | fields
    repo.forge.traffic.reset()
    return run_event(repo, event, *options)


def test_a_push_evaluates_nothing_if_no_rule_depends_on_the_base(forge):
    repo = repo_with(forge, SEEN)
    pull = repo.open()
    assert "No rule depends on the base" in handle(repo, "push").err
    assert pull.labels() == set()
    if forge.kind == "github":
        assert reads(forge) == 1


def test_a_push_finds_a_new_conflict_and_its_end(forge):
    repo = repo_with(forge, CONFLICT)
    pull = repo.open({"README.md": "mine\n"})
    repo.commit({"README.md": "theirs\n"})
    handle(repo, "push")
    assert (pull.labels(), said(pull)) == ({"conflict"}, ["Please rebase."])
    repo.commit({"README.md": "one\n"})
    handle(repo, "push")
    assert pull.labels() == set()


def test_a_push_reads_in_full_only_where_a_rule_has_work(github):
    repo = repo_with(github, CONFLICT, SEEN)
    pulls = many(repo, 250)
    repo.commit({"7.txt": "theirs\n"})
    assert numbers(handle(repo, "push")) == [pulls[7].number]
    repo.commit({"other.txt": "other\n"})
    assert numbers(handle(repo, "push")) == []
    assert reads(github) == 1 + 3


def test_a_push_asks_again_while_github_works_out_conflicts(github):
    repo = repo_with(github, CONFLICT)
    pull, other = repo.open({"README.md": "mine\n"}), repo.open()
    repo.commit({"README.md": "theirs\n"})
    for each in (pull, other):
        each.hold_mergeability(reads=1)
    assert numbers(handle(repo, "push")) == [pull.number]


def test_a_push_updates_those_that_ask_for_it(github):
    repo = repo_with(github, rule("update", ["label=fresh"], update={}))
    pull = repo.open()
    repo.open()
    pull.add_label("fresh")
    tip = repo.commit({"other.txt": "other\n"})
    assert numbers(handle(repo, "push")) == [pull.number]
    assert repo.git("rev-parse", f"{pull.head}^2") == tip


def test_a_merge_of_another_pull_request_reaches_the_one_that_waits_for_it(github):
    repo = repo_with(github, rule("merge", ["label=ship"], merge={}))
    first = repo.open()
    second = repo.open(body=f"Depends-On: #{first.number}")
    repo.open()
    second.add_label("ship")
    first.merge()
    assert numbers(handle(repo, "push")) == [second.number]
    assert second.state() == "merged"


def test_the_schedule_finds_what_no_event_told_of(github):
    repo = repo_with(github, SEEN)
    quiet = many(repo, 150)
    summarised(repo, quiet[1:])
    changed, merged, long_merged = repo.open(fork=True), repo.open(), repo.open()
    repo.check(changed.head, "Summary", app="pullwright")
    merged.merge()
    long_merged.merge()
    age(long_merged, days=1)
    assert sorted(numbers(handle(repo, "schedule"))) == [quiet[0].number, changed.number, merged.number]
    # The rule file, two pages of open ones, the closed ones, eight batches of checks, and the three themselves.
    assert reads(github) == 1 + 2 + 1 + 8 + 3
    assert len(run(repo, "--dry-run").lines) == 151


def test_the_schedule_has_a_limit_and_time_still_gets_its_turn(github):
    repo = repo_with(github, rule("stale", ["updated-at<7 days ago", "-label=pinned"], label={"add": ["stale"]}))
    stale = repo.open()
    summarised(repo, [stale._model])
    bulk.open_many(repo, [[f"{n}.txt"] for n in range(120)], announce=False)
    age(stale, days=8)
    result = handle(repo, "schedule", "--dry-run", schedule="*/10 * * * *")
    assert len(result.lines) == 25 and stale.number in numbers(result)
    assert "96 pull requests had to wait" in result.err


def test_the_schedule_leaves_the_end_of_the_rate_limit_to_events(github):
    repo = repo_with(github, SEEN)
    many(repo, 30)
    event = repo.event("schedule")
    github.hub.quota = Quota(limit=310)
    result = run_event(repo, event, "--dry-run")
    # Six points go to the rule file and the listings. It stops at the first evaluation that leaves fewer than 300.
    assert (len(result.lines), github.hub.quota.peaks["graphql"]) == (5, 11)
    assert "25 pull requests had to wait" in result.err


@pytest.mark.parametrize(
    ("cron", "minutes"),
    [("17,47 * * * *", 30), ("17 */6 * * *", 360), ("0 9-17 * * *", 960), ("0 3 * * 1", 10_080), ("@daily", 1440)],
)
def test_the_schedule_says_how_far_back_to_look(cron, minutes):
    assert interval_of(cron) == timedelta(minutes=minutes)
