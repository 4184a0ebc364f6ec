"""What no delivery tells: time, mergeability, lost events, and changes to the rule file."""

from datetime import timedelta

import pytest

from pullwright.store import action_log, pulls, repositories
from tests.engine.bot import RULES, repo_with, said, summary
from tests.forges.github.model import now
from tests.server.harness import as_app, with_token
from tests.support import rule, rule_file

SWEEP = 601
SEEN = rule("seen", [], label={"add": ["seen"]})
CONFLICT = rule("conflict", ["conflict"], label={"toggle": ["conflict"]})


def lose_deliveries(github):
    github.hooks.meddle = lambda delivery: []


def looks(github):
    return [
        r.json["variables"]["number"] for r in github.traffic.requests if "$number) { id" in " ".join(r.graphql.split())
    ]


def test_a_time_condition_gets_a_look_when_it_changes_a_verdict(github, stepped):
    repo = repo_with(github, rule("old", ["created-at < 2 hours ago", "-draft"], label={"add": ["old"]}))
    pull, draft = repo.open(), repo.open(draft=True)
    server = stepped(as_app(github) | {"PULLWRIGHT_SWEEP_SECONDS": "86400"})
    github.traffic.reset()
    server.advance(7100)
    assert (pull.labels(), looks(github)) == (set(), [])
    server.advance(101)
    assert (pull.labels(), draft.labels(), looks(github)) == ({"old"}, set(), [pull.number])


def test_a_rule_on_the_last_update_sees_our_own_comment_end_it(github, stepped):
    repo = repo_with(github, rule("nudge", ["updated-at < 2 days ago"], comment={"message": "Still there?"}))
    pull, server = repo.open(), stepped(as_app(github) | {"PULLWRIGHT_SWEEP_SECONDS": "86400"})
    for times in (1, 2):
        server.advance(2 * 86_400 + 60)
        assert said(pull) == ["Still there?"] * times


def test_unknown_mergeability_is_looked_at_until_it_is_known(github, stepped):
    repo = repo_with(github, CONFLICT)
    server = stepped(as_app(github) | {"PULLWRIGHT_SWEEP_SECONDS": "86400"})
    repo.hold_mergeability()
    pull = repo.open({"README.md": "two\n"})
    repo.commit({"README.md": "three\n"})
    for _ in range(6):
        server.advance(5)
    assert (pull.labels(), "unknown" in summary(pull)) == (set(), True)
    repo.release_mergeability()
    server.advance(61)
    assert pull.labels() == {"conflict"}


def test_a_cancelled_check_counts_once_its_time_is_up(github, stepped):
    repo = repo_with(github, rule("red", ["check-failure=ci"], label={"add": ["red"]}))
    pull, server = repo.open(), stepped(as_app(github))
    pull.check("ci", "cancelled")
    assert server.advance(100) and pull.labels() == set()
    assert server.advance(22) and pull.labels() == {"red"}


def test_a_sweep_finds_all_that_was_lost_and_then_costs_little(github, stepped):
    repo = repo_with(
        github,
        CONFLICT,
        rule("green", ["check-success=ci"], label={"add": ["green"]}),
        rule("merged", ["merged"], label={"add": ["merged"]}),
        rule("new", ["title=New"], label={"add": ["new"]}),
    )
    checked, merged, commanded, untouched = (repo.open() for _ in range(4))
    conflicting = repo.open({"README.md": "two\n"})
    server = stepped(as_app(github)).advance(SWEEP).advance(SWEEP)
    lose_deliveries(github)
    checked.check("ci")
    merged.merge()
    commanded.comment("@pullwright help")
    repo.commit({"README.md": "three\n"})
    new, come_and_gone = repo.open(title="New"), repo.open()
    come_and_gone.merge()
    github.traffic.reset()
    server.advance(SWEEP)
    found = [pull.labels() for pull in (checked, merged, conflicting, new, come_and_gone)]
    assert found == [{"green"}, {"merged"}, {"conflict"}, {"new"}, {"merged"}]
    assert len(said(commanded)) == 1
    assert untouched.number not in looks(github)
    server.advance(SWEEP).advance(SWEEP)
    # The rule file, the open ones, the closed ones, and the App's deliveries.
    assert len([r for r in server.cost(lambda: server.advance(SWEEP)) if "installation" not in r.path]) == 4
    assert len(said(commanded)) == 1


def test_commands_from_before_we_came_are_never_run(github, stepped):
    repo = repo_with(github, SEEN)
    pull = repo.open()
    old = pull.comment("@pullwright help")
    repo.model.pulls[1].comments[0].created_at = (now() - timedelta(seconds=5)).isoformat()
    server = stepped(as_app(github))
    pull.edit_comment(old, "@pullwright summary")
    server.advance(SWEEP)
    assert (pull.labels(), said(pull)) == ({"seen"}, [])


def test_a_command_that_is_delivered_twice_runs_once(github, stepped):
    pull, server = repo_with(github, SEEN).open(), stepped(as_app(github))
    pull.review_thread("@pullwright help")
    server.settle()
    for attempt in github.hooks.attempts.copy():
        github.hooks.send(attempt.delivery)
    server.advance(SWEEP)
    assert len(said(pull)) == 1


def test_failed_deliveries_are_asked_for_again(github, stepped):
    pull, server = repo_with(github, SEEN).open(), stepped(as_app(github))
    github.hooks.listen("down", "", lambda delivery: 0)
    pull.review_thread("@pullwright help")  # no sweep finds a command in a review
    for number in range(120):
        pull.check(f"step {number}")
    github.hooks.flush()
    github.hooks.listen("up", "", server.deliver)
    server.advance(SWEEP).advance(SWEEP)
    assert len(said(pull)) == 1
    assert len([attempt for attempt in github.hooks.attempts if attempt.redelivery]) == 100


def test_a_new_rule_file_reaches_open_pull_requests_and_changes_what_matters(github, stepped):
    repo = repo_with(github, SEEN)
    pull, server = repo.open(), stepped(as_app(github))
    assert server.cost(lambda: pull.check("lint")) == []
    repo.commit({RULES: rule_file(rule("lint", ["check-success~=^l"], label={"toggle": ["clean"]}))})
    assert server.settle() and pull.labels() == {"seen", "clean"}
    pull.check("lint", "failure")
    assert server.settle() and pull.labels() == {"seen"}


def test_a_push_to_the_extended_repository_counts(github, stepped, monkeypatch):
    monkeypatch.setattr("pullwright.forge.http.RETRY_SECONDS", ())
    shared = github.repo({RULES: rule_file(SEEN)}, name="shared")
    repo = repo_with(github, extends="shared")
    pull, server = repo.open(), stepped(as_app(github))
    github.traffic.drop(lambda request: b'"shared"' in request.body, times=None)
    shared.commit({RULES: rule_file(rule("other", [], label={"add": ["other"]}))})
    server.settle(failing=2)
    assert server.read(repositories.find, repo.full_name).rules == "valid"  # an outage is no mistake in the file
    github.traffic.reset()
    assert server.advance(2) and pull.labels() == {"seen", "other"}


def test_a_broken_rule_file_affects_only_its_repository(github, stepped):
    broken, sound = github.repo({RULES: "pull_request_rules: 3"}), repo_with(github, SEEN)
    server = stepped(as_app(github))
    one, other = broken.open(), sound.open()
    server.settle()
    assert ("has errors" in summary(one), other.labels()) == (True, {"seen"})
    assert "mergify.yml:1" in server.read(repositories.find, broken.full_name).problem
    broken.commit({RULES: rule_file(SEEN)})
    assert server.settle() and one.labels() == {"seen"}


def test_a_repository_without_rules_is_quiet_and_cheap(github, stepped):
    repo, server = github.repo(), stepped(as_app(github))
    assert server.cost(lambda: repo.open().comment("@pullwright help")) == []
    assert len(server.cost(lambda: repo.commit({"a": "b"}))) == 1
    assert server.cost(lambda: repo.commit({RULES: rule_file(SEEN)}))
    assert repo.pulls()[0].labels() == {"seen"}


def test_a_person_who_shares_our_account_is_not_taken_for_an_echo(github, stepped):
    repo = repo_with(github, rule("wip", ["title~=WIP"], label={"toggle": ["wip"]}))
    server = stepped(with_token(github, repo) | {"PULLWRIGHT_TOKEN": github.token_of("maintainer")})
    pull = repo.open(title="WIP")
    server.settle()
    pull.edit(title="Done")
    assert server.settle() and pull.labels() == set()
    pull.add_label("wip", by="maintainer")
    assert server.settle() and pull.labels() == set()
    pull.comment("@pullwright help", by="maintainer")
    assert server.settle() and len(said(pull)) == 1


def test_a_merge_wakes_what_depends_on_it(github, stepped):
    repo = repo_with(github, rule("merge", ["label=ready"], merge={}))
    first = repo.open()
    second = repo.open(body=f"Depends-On: #{first.number}")
    second.add_label("ready")
    server = stepped(as_app(github))
    assert second.state() == "open"
    first.merge()
    assert server.settle() and second.state() == "merged"


def test_a_change_to_a_team_is_followed(github, stepped):
    repo = repo_with(github, rule("core", ["author=@acme/core"], label={"toggle": ["core"]}))
    repo.add_team("core", ["bo"])
    pull, server = repo.open(), stepped(as_app(github))
    repo.add_team("core", ["alice"])
    github.hooks.announce("membership", None, github.hub.user("maintainer"), action="added")
    assert server.settle() and pull.labels() == {"core"}


def test_a_renamed_repository_is_served_under_one_name(github, stepped):
    repo = repo_with(github, SEEN)
    server = stepped(with_token(github, repo))
    repo.model.name = "renamed"
    github.hub.repos["acme/renamed"] = repo.model  # the old name goes on working, as on GitHub
    server.advance(SWEEP)
    assert list(server.read(repositories.active)) == ["acme/renamed"]


@pytest.mark.parametrize("days", [None, 2])
def test_effects_and_verdicts_are_kept_for_the_stated_time(github, stepped, database, days):
    repo = repo_with(github, rule("docs", ["files~=^docs/"], label={"add": ["docs"]}), CONFLICT)
    server = stepped(as_app(github) | database | {"PULLWRIGHT_KEEP_DAYS": str(days or "")})
    pull, name = repo.open({"docs/a.md": "A.\n"}), repo.full_name
    server.settle()
    pull.close()
    server.advance((days or 30) * 86_400 - 4000)
    (entry,) = server.read(action_log.search, name, number=pull.number, rule="docs")
    assert (entry.what, entry.reason, entry.outcome) == ("add label docs", "files~=^docs/ (docs/a.md)", "done")
    assert server.read(action_log.search, name, rule="conflict") == []
    assert [row["lines"] for row in server.read(pulls.verdicts, name, 1)] == [
        [[0, "files~=^docs/", True, "docs/a.md", None]],
        [[0, "conflict", False, None, None]],
    ]
    assert {rule: count for rule, (count, _) in server.read(pulls.match_counts, name).items()} == {"docs": 1}
    server.advance(4100)
    assert server.read(action_log.search, name) == []
    server.advance((days or 30) * 86_400)
    assert server.read(pulls.verdicts, name, 1) is None


def test_a_pull_request_whose_first_look_met_a_broken_rule_file_is_not_forgotten(github, stepped):
    repo = repo_with(github, SEEN)
    server = stepped(as_app(github))
    lose_deliveries(github)
    pull = repo.open()
    github.traffic.before("pullRequest.number: .number. . id", lambda: repo.commit({RULES: "pull_request_rules: 3"}))
    assert server.advance(SWEEP) and "has errors" in summary(pull)
    repo.commit({RULES: rule_file(SEEN)})
    assert server.advance(SWEEP) and pull.labels() == {"seen"}


def test_a_merge_that_the_forge_puts_off_while_the_base_keeps_moving_follows_soon_after(github, stepped):
    repo = repo_with(github, rule("merge", [], merge={}))
    server = stepped(as_app(github) | {"PULLWRIGHT_SWEEP_SECONDS": "86400"})
    github.traffic.refuse(405, "PUT .*/merge", times=None, body={"message": "Base branch was modified."})
    pull = repo.open()
    for number in range(8):
        repo.commit({f"{number}.txt": "New.\n"})
        for _ in range(6):
            server.advance(8)
    github.traffic.reset()
    assert server.advance(31) and pull.state() == "merged"


def test_a_merge_that_the_forge_keeps_putting_off_is_logged(github, stepped, caplog):
    repo = repo_with(github, rule("merge", ["label=ready"], merge={}))
    pull, server = repo.open(), stepped(as_app(github))
    github.traffic.refuse(409, "PUT .*/merge", times=None)
    pull.add_label("ready")
    assert server.settle() and "still not ready" not in caplog.text
    for _ in range(10):
        server.advance(30)
    assert "still not ready" in caplog.text


def test_a_merge_that_the_forge_puts_off_is_tried_soon_after_the_last_of_many_pushes(github, stepped):
    repo = repo_with(github, rule("merge", ["label=ready"], merge={}))
    pull, server = repo.open(), stepped(as_app(github))
    github.traffic.refuse(409, "PUT .*/merge", times=None)
    pull.add_label("ready")
    for number in range(14):
        server.settle().advance(2)
        repo.commit({f"{number}.txt": "other\n"})
    assert server.settle() and pull.state() == "open"
    github.traffic.reset()
    for _ in range(3):
        server.advance(5)
    assert pull.state() == "merged"
