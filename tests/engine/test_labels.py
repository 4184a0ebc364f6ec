"""`label` and `assign`."""

from tests.engine.bot import RULES, assert_survives_crashes, repo_with, run, said, summary, writes_of
from tests.support import rule, rule_file

GPU = rule("gpu", ["files~=^gpu/"], label={"add": ["gpu"]}, assign={"users": ["bob"]})


def gpu_pull(forge, *more):
    repo = repo_with(forge, GPU, *more)
    repo.add_user("bob")
    return repo.open({"gpu/a.c": "a\n"})


def test_add_remove_and_toggle(forge):
    repo = repo_with(
        forge,
        rule("wip", ["title~=draft"], label={"toggle": ["wip"], "add": ["seen: yes/no?"]}),
        rule("tidy", [], label={"remove": ["OLD/one #1"]}),
    )
    repo.add_label("WIP")
    pull = repo.open(title="a draft")
    for name in ("old/one #1", "kept"):
        pull.add_label(name)
    run(pull)
    assert pull.labels() == {"WIP", "seen: yes/no?", "kept"}
    assert writes_of(pull) == []
    pull.edit(title="finished")
    run(pull)
    assert pull.labels() == {"seen: yes/no?", "kept"}


def test_remove_all_keeps_what_the_same_action_adds(forge):
    pull = repo_with(forge, rule("clear", ["closed"], label={"remove_all": True, "add": ["done"]})).open()
    for name in ("a", "b"):
        pull.add_label(name)
    pull.close()
    run(pull)
    assert pull.labels() == {"done"}
    assert writes_of(pull) == []


def test_only_the_net_difference_is_written(github):
    repo = repo_with(
        github,
        rule("second", ["label=one"], label={"add": ["two"], "remove": ["one"]}),
        rule("first", ["-label=one", "-label=two"], label={"add": ["one"]}),
    )
    pull = repo.open()
    assert [write.json for write in writes_of(pull) if "labels" in write.path] == [{"labels": ["two"]}]


def test_a_label_that_a_person_adds_meanwhile_stays(forge):
    pull = gpu_pull(forge)
    forge.traffic.before("POST .*/issues/.*/labels", lambda: pull.add_label("urgent"))
    run(pull)
    assert pull.labels() == {"gpu", "urgent"}


def test_what_a_person_removed_stays_off_until_the_rule_has_stopped_matching(forge):
    pull = gpu_pull(forge)
    run(pull)
    pull.remove_label("gpu")
    pull.unassign("bob")
    pull.push({"gpu/b.c": "b\n"})
    run(pull)
    assert (pull.labels(), pull.assignees()) == (set(), set())
    assert "`gpu` was removed by hand" in summary(pull)
    assert writes_of(pull) == []
    pull.force_push({"cpu/a.c": "a\n"})
    run(pull)
    assert writes_of(pull) == []
    pull.push({"gpu/c.c": "c\n"})
    run(pull)
    assert (pull.labels(), pull.assignees()) == ({"gpu"}, {"bob"})
    pull.remove_label("gpu")
    run(pull)
    assert pull.labels() == set()


def test_a_label_that_the_rules_read_is_put_back(forge):
    pull = gpu_pull(forge, rule("reads it", ["label~=^g"]))
    run(pull)
    pull.remove_label("gpu")
    run(pull)
    assert pull.labels() == {"gpu"}


def test_rules_that_flip_a_label_write_nothing_and_are_named(forge):
    repo = repo_with(
        forge,
        rule("mark", ["check-failure=ci"], label={"add": ["broken"]}, comment={"message": "Broken."}),
        rule("unmark", ["closed", "label=broken"], label={"remove": ["broken"]}),
        rule("bystander", [], label={"add": ["seen"]}),
    )
    pull = repo.open()
    pull.status("ci", "failure")
    pull.close()
    run(pull)
    assert (pull.labels(), said(pull)) == ({"seen"}, [])
    assert "This rule and `unmark` would add and remove `broken` for ever" in summary(pull)


def test_a_tug_of_war_with_another_bot_ends(forge):
    pull = repo_with(forge, rule("mine", [], label={"toggle": ["mine"]})).open()
    rounds = 0
    while run(pull) and "mine" in pull.labels() and rounds < 20:
        pull.remove_label("mine", by="other-bot")
        rounds += 1
    assert rounds == 10
    assert "something keeps undoing this rule's change" in summary(pull)


def test_a_label_that_sets_a_rule_off_and_is_removed_by_it(forge):
    retest = rule("retest", ["label=retest"], comment={"message": "/test all"}, label={"remove": ["retest"]})

    def prepare():
        pull = repo_with(forge, retest).open()
        pull.add_label("retest")
        return pull

    assert assert_survives_crashes(forge, prepare, lambda pull: (pull.labels(), said(pull))) == (set(), ["/test all"])
    pull = prepare()
    run(pull)
    pull.add_label("retest")
    run(pull)
    assert said(pull) == ["/test all"] * 2


def test_assign_the_author_and_unassign_another(forge):
    pull = repo_with(forge, rule("own", [], assign={"add_users": ["{{ author }}"], "remove_users": ["Bob"]})).open()
    for login in ("bob", "carol"):
        pull.assign(login)
    run(pull)
    assert pull.assignees() == {"alice", "carol"}


def test_a_template_may_name_several_assignees(github):
    pull = repo_with(github, rule("approvers", [], assign={"users": ["{{ approvers }}"]})).open()
    for login in ("bob", "carol"):
        pull.repo.add_user(login)
        pull.review(login)
    run(pull)
    assert pull.assignees() == {"bob", "carol"}


def test_a_failing_action_is_reported_and_stops_no_other(forge):
    repo = repo_with(
        forge,
        rule("all", [], assign={"users": ["nobody-here", "alice"]}, label={"add": ["x"]}, comment={"message": "Hi"}),
    )
    pull = repo.open()
    (failure,) = run(pull, status=1).json["failed"]
    assert (failure["action"], failure["error"].partition(":")[0]) == ("assign", "nobody-here cannot be assigned")
    assert (pull.assignees(), pull.labels(), said(pull)) == ({"alice"}, {"x"}, ["Hi"])
    assert "❌ `assign` failed: nobody-here cannot be assigned" in summary(pull)


def test_one_bad_label_costs_no_other_rule_its_own(github):
    repo = repo_with(
        github,
        rule("long", [], label={"add": ["x" * 51]}),
        rule("fine", [], label={"add": ["fine"]}),
        rule("follows", [f"label={'x' * 51}"], comment={"message": "It has the label."}),
    )
    pull = repo.open()
    assert [failure["rule"] for failure in run(pull, status=1).json["failed"]] == ["long"]
    assert (pull.labels(), said(pull)) == ({"fine"}, [])


def test_rules_come_from_the_default_branch(forge):
    repo = repo_with(forge, rule("theirs", [], label={"add": ["main"]}))
    repo.commit({RULES: rule_file(rule("other", [], label={"add": ["release"]}))}, branch="release")
    pull = repo.open({RULES: rule_file(rule("mine", [], label={"add": ["mine"]}))}, base="release", fork=True)
    run(pull)
    assert pull.labels() == {"main"}
