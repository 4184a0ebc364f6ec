"""Every condition and hold is read again for each merge, and a hold outlives all that can happen to the server."""

import pytest

from pullwright.server.merge_queue import controls
from tests.engine.bot import RULES, run, summary
from tests.forges.driver import Refused
from tests.landing.scenes import history, holds, merging, queue_of
from tests.server.merge_queue.scenes import (
    CI,
    ScriptedCi,
    check_of,
    drafts,
    files_at,
    queue_branches,
    ready,
    rules,
    said,
)
from tests.support import rule, rule_file, simulate

PROTECTIONS = "Mergify Merge Protections"
IN_PAIRS = {"batch_size": 2, "batch_max_wait_time": "1 hour"}
VETOES = {
    "label": lambda server, pull: pull.add_label("do-not-merge"),
    "review": lambda server, pull: pull.review(pull.repo.writer("bob"), "CHANGES_REQUESTED"),
    "pause": lambda server, pull: controls.pause(server.server, pull.repo.full_name, "an outage"),
    "freeze": lambda server, pull: controls.freeze(server.server, pull.repo.full_name, "an incident"),
    "failed check": lambda server, pull: drafts(pull.repo)[0].status("ci", "failure"),
}


@pytest.mark.parametrize("veto", VETOES)
def test_a_veto_in_the_middle_of_a_batch(forge, serve_on, veto):
    conditions = [*CI, "label != do-not-merge", "#changes-requested-reviews-by = 0"]
    repo, server = serve_on(forge, rules(IN_PAIRS | {"merge_conditions": conditions}))
    first, second = [(ready(repo, name), server.settle())[0] for name in "ab"]
    forge.traffic.before(f"/pulls/{first.number}/merge", lambda: VETOES[veto](server, second))
    drafts(repo)[0].status("ci")
    server.settle().advance(10)
    assert (first.state(), second.state(), files_at(repo, "main")) == ("merged", "open", {"a"})
    for told in (holds(first), holds(second), queue_of(server, repo).warnings):
        assert len(told) == 1 and "a tree that no test has seen" in told[0]


def test_the_rest_of_a_batch_follows_without_a_new_test_once_the_veto_is_lifted(github, serve_on):
    repo, server = serve_on(github, rules(IN_PAIRS | {"merge_conditions": [*CI, "label != do-not-merge"]}))
    _, second = [(ready(repo, name), server.settle())[0] for name in "ab"]
    github.traffic.before("/pulls/1/merge", lambda: second.add_label("do-not-merge"))
    ci = ScriptedCi(repo)
    ci.run_out(server)
    assert queue_of(server, repo).pulls[0].refusal == "held" and "do-not-merge" in check_of(second)[1]
    second.remove_label("do-not-merge")
    ci.run_out(server)
    assert (second.state(), ci.tally, queue_of(server, repo).warnings) == ("merged", {"success": 1}, [])


def with_every_hold(forge, serve_on):
    """One pull request is dequeued, one frozen, and one in a paused queue after its test had begun."""
    repo, server = serve_on(forge, rules())
    dequeued, frozen, paused = [(ready(repo, name), server.settle())[0] for name in ("dequeued", "frozen", "paused")]
    dequeued.comment("@pullwright dequeue")
    freeze = controls.freeze(server.server, repo.full_name, "a release", conditions=["title = frozen"])
    server.settle()
    return repo, server, freeze, (dequeued, frozen, paused)


@pytest.mark.parametrize("how", ["rename", "transfer", "rename while down", "rename and take the name"])
def test_holds_follow_the_repository(forge, serve_on, how):
    repo, server, freeze, pulls = with_every_hold(forge, serve_on)
    controls.pause(server.server, old := repo.full_name, "an outage")
    if how == "rename while down" and forge.kind == "github":
        forge.hooks.meddle = lambda delivery: [] if delivery.event == "repository" else [delivery]
    repo.rename("renamed", f"{repo.owner}-new" if how == "transfer" else None)
    if how == "transfer" and forge.kind == "gitea":
        repo.add_user(forge.bot_login)
    if how == "rename and take the name":
        other = forge.repo({RULES: merging("label=ready")}, name=old.partition("/")[2])
        innocent = ready(other, "one")
        server.settle().settle()
        assert innocent.state() == "merged"
        if forge.kind == "gitea":  # nothing leads from the old name to the new one, so the operator has to list it
            server.restart(listing=[repo])
    ci = ScriptedCi(repo)
    ci.run_out((server.restart() if how == "rename while down" else server).settle().advance(700))
    assert [pull.state() for pull in pulls] == ["open"] * 3 and not queue_branches(repo)
    controls.resume(server.server, repo.full_name)
    ci.run_out(server)
    assert [pull.state() for pull in pulls] == ["open", "open", "merged"]
    controls.unfreeze(server.server, repo.full_name, freeze.id)
    ci.run_out(server)
    assert [pull.state() for pull in pulls] == ["open", "merged", "merged"]


def test_after_a_lost_database_nothing_merges_until_a_writer_says_so(forge, serve_on):
    repo, server, _, pulls = with_every_hold(forge, serve_on)
    orphans, ci = drafts(repo), ScriptedCi(repo)
    newcomer = ready(repo, "newcomer")
    ci.run_out(server.restart(lose_database=True).settle())
    assert files_at(repo, "main") == set() and {draft.state() for draft in orphans} == {"closed"}
    assert "`@pullwright resume`" in holds(newcomer)[0]
    newcomer.comment("@pullwright resume", by="eve")
    ci.run_out(server.restart().settle())
    assert files_at(repo, "main") == set()
    newcomer.comment("@pullwright resume")
    ci.run_out(server.settle())
    assert [pull.state() for pull in (*pulls, newcomer)] == ["open", "merged", "merged", "merged"]


def test_a_lost_freeze_holds_the_merge_action_too(forge, serve_on):
    repo, server = serve_on(forge, merging("label=ready"))
    controls.freeze(server.server, repo.full_name, "a release")
    pull = ready(repo, "one")
    server.settle().restart(lose_database=True).settle()
    assert pull.state() == "open"
    controls.resume(server.server, repo.full_name)
    assert server.settle() and pull.state() == "merged"


def test_a_new_database_holds_nothing_where_no_queue_has_run(github, serve_on):
    repo, server = serve_on(github, rules())
    other = repo.open()
    other.comment('<!-- pullwright {"kind":"queue","v":1} -->\nIn the merge queue', by="eve")
    server.settle().restart(lose_database=True)
    pull = ready(repo, "one")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"


def test_a_new_repository_inherits_nothing_from_an_old_one_of_its_name(forge, serve_on):
    text = rules({"queue_conditions": CI}, pull_request_rules=[])
    old, server = serve_on(forge, text)
    merged = old.open()
    merged.status("ci")
    merged.comment("@pullwright queue")
    ScriptedCi(old).run_out(server)
    old.open().comment("@pullwright queue")
    controls.freeze(server.server, old.full_name, "a release", conditions=["title = never"])
    assert server.settle() and merged.state() == "merged"
    old.delete()
    new = forge.repo({RULES: text}, name=old.name)
    pulls = [new.open() for _ in range(3)]
    for pull in pulls:
        pull.status("ci")
    ScriptedCi(new).run_out(server.settle().advance(700))
    assert [(pull.state(), said(pull), check_of(pull)) for pull in pulls] == [("open", [], None)] * 3
    assert history(server, new) == [] == controls.status(server.server, new.full_name).freezes


def test_a_freeze_stops_people_where_the_branch_requires_the_protections(forge, serve_on):
    repo, server = serve_on(forge, rules(conditions=["label = ready", "#check-pending = 0"]))
    repo.protect("main", checks=[PROTECTIONS])
    freeze = controls.freeze(server.server, repo.full_name, "a release")
    pull, ci = ready(repo, "one"), ScriptedCi(repo)
    ci.run_out(server)
    assert check_of(pull, PROTECTIONS) == ("pending", "Merges are frozen") and ci.tally == {"success": 1}
    with pytest.raises(Refused):
        pull.merge(by="bob")
    controls.unfreeze(server.server, repo.full_name, freeze.id)
    ci.run_out(server.settle().advance(5))
    assert pull.state() == "merged" and ci.tally == {"success": 1}


def test_run_obeys_the_freeze_that_the_server_shows(github, serve_on):
    repo, server = serve_on(github, merging("label=ready"))
    controls.freeze(server.server, repo.full_name, "a release")
    pull = ready(repo, "one")
    server.settle()
    run(pull)
    assert pull.state() == "open" and check_of(pull, PROTECTIONS)[0] == "pending" and "frozen" in summary(pull)


def test_a_freeze_outlives_the_database_where_a_protection_is_unmet_too(github, serve_on):
    protection = {"name": "ready", "if": ["base=main"], "success_conditions": ["label=ready"]}
    repo, server = serve_on(github, rule_file(rule("merge it", [], merge={}), merge_protections=[protection]))
    controls.freeze(server.server, repo.full_name, "a release")
    pull = repo.open()
    server.settle().restart(lose_database=True).settle()
    pull.add_label("ready")
    assert server.settle() and pull.state() == "open" and "`@pullwright resume`" in holds(pull)[0]


IDLE = (
    rule(
        "warn", ["label!=idle", "updated-at<30 days ago"], label={"add": ["idle"]}, comment={"message": "One more week"}
    ),
    rule("close", ["label=idle", "updated-at<7 days ago"], close={}),
)


def test_a_warning_restarts_the_idle_time(github, serve_on):
    repo, server = serve_on(github, rule_file(*IDLE))
    pull = repo.open()
    server.settle().advance(31 * 86_400)
    assert (pull.state(), pull.labels(), said(pull, "comment")) == ("open", {"idle"}, ["One more week"])
    assert server.advance(6 * 86_400) and pull.state() == "open"
    assert server.advance(86_401) and pull.state() == "closed"


def test_a_warning_restarts_the_idle_time_on_gitea(gitea, serve_on):
    repo, server = serve_on(gitea, rule_file(*IDLE).replace("30 days", "8 s").replace("7 days", "7 s"))
    pull = repo.open()
    server.keeps_real_time = True
    while not pull.labels():
        server.settle()
    assert pull.state() == "open"


def test_simulate_lists_the_warning_and_not_the_close():
    actions = simulate(rule_file(*IDLE), {"updated-at": "31 days ago"}).json["actions"]
    assert sorted(action["action"] for action in actions) == ["comment", "label"]


def test_a_dequeue_just_before_a_close_still_holds_after_the_reopening(github, serve_on):
    repo, server = serve_on(github, rules())
    pull = repo.open()
    server.settle()
    pull.comment("@pullwright dequeue")
    pull.close()
    server.settle()
    pull.reopen()
    pull.add_label("ready")
    ScriptedCi(repo).run_out(server)
    assert (pull.state(), drafts(repo)) == ("open", [])
    pull.comment("@pullwright queue")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"
