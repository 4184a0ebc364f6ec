import re

import pytest

from tests.support import pullwright, rule, rule_file, write

RULES = rule_file(
    rule("label ark", ["title~=(?i)ark"], label={"add": ["ark"]}),
    rule("label docs", [{"or": ["files~=^docs/", "files=README.md"]}], label={"add": ["docs"], "remove": ["new"]}),
    rule("thank", ["label=docs"], comment={"message": "Thanks @{{ author }}\n"}),
    rule("ping", ["conflict"], comment={"message": "Please rebase"}),
    rule("stale", ["created-at<30 days ago"], label={"toggle": ["stale"]}),
    rule("big", ["#files>1"], label={"add": ["big"]}),
    rule("ship", ["label=ship"], merge=None),
)
DOCS = {"author": "ana", "files": ["docs/a.md"], "label": ["new", "Kept"], "unknown": ["conflict"]}


def run(*tests, status, text=None, rules=RULES):
    write("rules.test.yml", text or {"tests": [{"name": f"t{number}"} | test for number, test in enumerate(tests)]})
    return pullwright("test", "--config", write("rules.yml", rules), status=status)


@pytest.mark.parametrize(
    "expect",
    [
        {"labels": ["kept", "docs"]},
        {"labels": {"has": ["docs"], "has_not": ["ark", "new"]}},
        {"rules": {"matched": ["label docs", "thank"], "not_matched": ["label ark"], "undecided": ["ping"]}},
        {"actions": [{"action": "comment", "message": "Thanks @ana"}]},
        {"actions": [{"rule": "label docs", "add": ["DOCS"], "remove": ["new"]}]},
        {"actions": {"has": [{"rule": "thank", "message": {"contains": "@ana"}}], "has_not": [{"rule": "ping"}]}},
    ],
)
def test_expectations_that_hold(expect):
    assert run({"facts": DOCS, "expect": expect}, status=0).out == "✓ t0\n\n1 test passed.\n"


@pytest.mark.parametrize(
    ("expect", "message", "detail"),
    [
        ({"labels": ["Kept"]}, "Did not expect the label `docs`, but it is added", "✓ files~=^docs/  ← docs/a.md"),
        ({"labels": ["docs"]}, "Did not expect the label `Kept`, but no rule removes it", ""),
        ({"labels": {"has": ["ark"]}}, "Expected the label `ark`, but no rule adds it", "✗ title~=(?i)ark"),
        ({"labels": {"has": ["new"]}}, "Expected the label `new`, but it is removed", "✓ label docs"),
        ({"rules": {"not_matched": ["thank"]}}, "to not match, but it matches", "✓ label=docs"),
        ({"rules": {"not_matched": ["ping"]}}, "but it is undecided", "conflict is unknown"),
        ({"rules": {"undecided": ["big"]}}, "but it does not match", "✗ #files>1"),
        ({"actions": []}, "Did not expect this: comment: Thanks @ana", "✓ thank"),
        ({"actions": [{"action": "comment", "message": "Hi"}]}, 'found {action: "comment", message: "Thanks', "thank"),
        ({"actions": [{"rule": "label docs", "add": []}]}, 'add: ["docs"]', "label docs"),
        ({"actions": [{"rule": "ping"}]}, "but it is not done", "? conflict"),
        ({"actions": {"has_not": [{"action": "label"}]}}, "Did not expect this: add label docs", "any of:"),
    ],
)
def test_expectations_that_fail(expect, message, detail):
    out = run({"facts": DOCS, "expect": expect}, {"facts": {}, "expect": {"actions": []}}, status=1).out
    assert message in out
    assert detail in out.partition(message)[2]
    assert "✓ t1" in out
    assert out.endswith("1 of 2 tests failed.\n")


def test_a_loose_title_pattern_shows_the_words_that_it_matched():
    out = run({"facts": {"title": "Fix benchmARK"}, "expect": {"labels": []}}, status=1).out
    assert "rules.test.yml:6:5: Did not expect the label `ark`" in out
    assert "✓ title~=(?i)ark  ← ARK" in out


def test_a_loop_is_explained():
    rules = rule_file(rule("on", [], label={"add": ["x"]}), rule("off", [], label={"remove": ["x"]}))
    out = run({"facts": {}, "expect": {"labels": ["x"]}}, rules=rules, status=1).out
    assert all(words in out for words in ("✓ on", "✓ off", "in a loop"))


def test_an_action_that_fails_fails_the_test():
    rules = rule_file(rule("it", [], comment={"message": "{{ 1 // number }}"}))
    out = run({"facts": {}, "expect": {"rules": {"matched": ["it"]}}}, rules=rules, status=1).out
    assert "The action `comment` fails" in out


def test_commits_facts_and_time_together(checkout):
    commit = checkout.commit("Park the guide (#4)", {"docs/a.md": "1", "b": "1"})
    run(
        {"commit": commit, "expect": {"labels": ["ark", "docs", "big"]}},
        {"commit": commit[:8], "facts": {"title": "Guide"}, "expect": {"labels": ["docs", "big"]}},
        {"commit": "HEAD", "facts": {"added-files": ["c"]}, "expect": {"labels": ["ark"]}},
        {"commit": "HEAD", "now": "2026-01-01T00:00Z", "expect": {"labels": {"has": ["stale"]}}},
        {"facts": {"created-at": "2020-01-01"}, "now": "2020-01-02", "expect": {"labels": []}},
        {"facts": {"created-at": "31 days ago"}, "expect": {"labels": ["stale"]}},
        status=0,
    )


def test_the_default_file_is_beside_the_rules_also_at_a_revision(checkout):
    checkout.commit("Rules", {".github/mergify.yml": RULES})
    assert ".github/mergify.test.yml" in pullwright("test", status=2).err
    test = {"name": "it", "facts": {"title": "Ark"}, "expect": {"labels": ["ark"]}}
    checkout.commit("Tests", {".github/mergify.test.yml": {"tests": [test]}})
    write(".github/mergify.test.yml", {"tests": [test | {"facts": {}}]})
    pullwright("test", status=1)
    pullwright("test", "--rev", "HEAD", status=0)
    pullwright("test", write("other.yml", {"tests": [test]}), status=0)
    assert "This is a rule file" in pullwright("test", ".github/mergify.yml", status=2).err


def test_every_mistake_is_reported_at_its_place(checkout):
    checkout.commit("Start", {})
    text = """
        tests:
          - name: one
            fact: {titel: a}
            now: soon
            expect:
              labels: [doc]
              rules: {not-matched: [label dosc]}
              actions:
                - {action: coment, mesage: a}
                - {rule: ping, action: label}
                - {add: [docs]}
          - name: one
            commit: nope
          - expect: {labels: {has: docs}}
        """
    result = run(text=text, status=2)
    found = re.findall(r"rules.test.yml:(\d+:\d+): error: (.*)", result.err)
    expected = [
        ("3:5", "did you mean `facts`?"),
        ("3:12", "did you mean `title`?"),
        ("4:10", "`now` must be a time"),
        ("6:16", "did you mean `docs`?"),
        ("7:15", "did you mean `not_matched`?"),
        ("7:29", "did you mean `label docs`?"),
        ("9:20", "did you mean `comment`?"),
        ("9:28", "did you mean `message`?"),
        ("10:32", "That rule has no action `label`"),
        ("11:11", "Say which `action`"),
        ("12:5", "expects nothing"),
        ("12:11", "already used on line 2"),
        ("13:13", "no commit `nope`"),
        ("14:5", "needs `facts`"),
        ("14:5", "needs a `name`"),
        ("14:23", "must be a list"),
    ]
    assert [place for place, _ in found] == [place for place, _ in expected]
    assert all(words in message for (_, message), (_, words) in zip(found, expected, strict=True))
    assert not result.out


@pytest.mark.parametrize("expect", [None, {}, {"labels": {}}, {"rules": {"matched": []}}, {"actions": {"has_not": []}}])
def test_a_test_that_cannot_fail_is_refused(expect):
    assert "expects nothing" in run({"facts": {}, "expect": expect}, status=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no tests"),
        ("tests: []", "no tests"),
        ("- name: a", "no tests"),
        ("tests: {name: a}", "must be a list"),
        ("tests: [a]", "must be a mapping"),
        ("tests: [", "not valid YAML"),
        ("tests: [{name: [a], facts: a, commit: {}, now: [], expect: a}]", "`expect` must be a mapping"),
        ("tests: [{name: a, facts: {}, expect: {labels: }}]", "write `labels: []`"),
        ("tests: [{name: a, facts: {}, expect: {labels: [{a: b}], actions: [a]}}]", "needs quotes"),
        ("tests: [{name: a, facts: {unknown: [label]}, expect: {labels: []}}]", "`unknown`"),
        ("tests: [{name: a, commit: HEAD, expect: {labels: []}}]", "not a git repository"),
    ],
)
def test_files_that_cannot_be_read(text, message):
    assert message in run(text=text, status=2).err


def test_an_error_in_the_rule_file_is_status_1():
    result = run({"facts": {}, "expect": {"labels": []}}, rules=rule_file(rule("it", ["fiels=a"], label={})), status=1)
    assert "did you mean `files`" in result.err


def test_anchors_and_windows_line_ends():
    text = "shared:\r\n  a: &a {title: Ark}\r\ntests:\r\n- {name: a, facts: {<<: *a}, expect: {labels: [ark]}}\r\n"
    run(text=text.encode("utf-16"), status=0)
