"""No rule acts on the absence of a label that another rule is adding, or would add if it could be decided."""

import pytest

from tests.engine.bot import repo_with, run, said, summary
from tests.support import rule

TEAM = rule("team", ["author=@acme/devs"], label={"add": ["team"]})
FOR_OUTSIDERS = {
    "close": {"close": {}},
    "approve": {"review": {"type": "APPROVE"}},
    "comment": {"comment": {"message": "Welcome."}},
    "label": {"label": {"add": ["outsider"]}},
}


def opened(github, *rules, members=("alice",)):
    repo = repo_with(github, *rules)
    repo.add_user("bob")
    repo.add_team("devs", list(members))
    return repo.open()


def changes_to(pull):
    return pull.state(), pull.labels(), said(pull), list(pull.reviews())


@pytest.mark.parametrize("actions", FOR_OUTSIDERS.values(), ids=FOR_OUTSIDERS)
def test_a_label_that_an_undecided_rule_would_add_holds_every_action(github, actions):
    github.sign_in("actions")
    pull = opened(github, TEAM, rule("outsiders", ["-label=team"], **actions))
    failed = {each["rule"]: each["error"] for each in run(pull, status=1).json["failed"]}
    assert 'the rule "team" could still change the labels' in failed["outsiders"]
    assert changes_to(pull) == ("open", set(), [], [])
    assert "`members: read`" in summary(pull)


def test_the_doubt_passes_along_a_chain_of_labels_and_spares_other_rules(github):
    github.sign_in("actions")
    pull = opened(
        github,
        TEAM,
        rule("outsiders", ["-label=team"], label={"add": ["outsider"]}),
        rule("close", ["label=outsider"], close={}),
        rule("triage", ["-label=triaged"], label={"add": ["new"]}),
    )
    run(pull, status=1)
    assert changes_to(pull) == ("open", {"new"}, [], [])


def test_a_label_that_is_there_already_is_in_no_doubt(github):
    github.sign_in("actions")
    pull = opened(github, TEAM, rule("members", ["label=team"], comment={"message": "Hello."}))
    pull.add_label("team")
    run(pull, status=1)
    assert said(pull) == ["Hello."]


@pytest.mark.parametrize("name", ["close", "approve"])
def test_a_label_that_another_rule_is_adding_stops_a_close_and_an_approval(github, name):
    pull = opened(github, TEAM, rule("outsiders", ["-label=team"], **FOR_OUTSIDERS[name]))
    run(pull)
    assert changes_to(pull) == ("open", {"team"}, [], [])


def test_an_outsider_is_closed(github):
    pull = opened(github, TEAM, rule("outsiders", ["-label=team"], close={}), members=["bob"])
    run(pull)
    assert pull.state() == "closed"


@pytest.mark.parametrize(
    ("trigger", "other"),
    [("label=go", {"remove": ["go"]}), ("-label=done", {"add": ["done"]})],
    ids=["removed", "added"],
)
def test_a_rule_that_only_marks_the_work_as_done_stops_nothing(github, trigger, other):
    pull = opened(github, rule("mark", [trigger], label=other), rule("close", [trigger], close={}))
    pull.add_label("go")
    run(pull)
    assert pull.state() == "closed"
