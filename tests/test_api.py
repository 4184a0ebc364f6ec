"""The Python API."""

from datetime import UTC, datetime

import pytest

import pullwright
from tests.support import ROOT, rule, rule_file, simulate, write

RULES = rule_file(
    rule("docs", ["files~=^docs/"], label={"add": ["docs"]}, comment={"message": "Thanks @{{author}}"}),
    rule("conflict", ["conflict"]),
    rule("stale", ["updated-at < 2 days ago"]),
)


def test_it_agrees_with_simulate():
    facts = {"number": 7, "author": "ana", "files": ["docs/a.md"], "unknown": ["conflict"], "updated-at": "2027-01-01"}
    result = pullwright.load(write("mine.yml", RULES)).evaluate(facts, "2027-01-02")
    printed = simulate(RULES, facts, "--now", "2027-01-02").json
    assert (result.matched, result.undecided, result.actions) == (["docs"], ["conflict"], printed["actions"])
    assert result.next_change == datetime(2027, 1, 3, tzinfo=UTC)
    assert result.summary == simulate(RULES, facts, "--now", "2027-01-02", output="markdown").out


def test_facts_may_be_python_values():
    facts = {"updated-at": datetime(2020, 1, 1, tzinfo=UTC), "files": {"docs/a.md"}, "label": ("docs",)}
    assert pullwright.loads(RULES).evaluate(facts).matched == ["docs", "stale"]


def test_mistakes_are_raised_with_their_places():
    with pytest.raises(pullwright.InvalidFile) as raised:
        pullwright.loads(rule_file(rule("a", ["fiels=x", "title~=("])))
    assert [(finding.place.line, finding.code) for finding in raised.value.findings] == [
        (4, "unknown-attribute"),
        (5, "bad-regex"),
    ]
    with pytest.raises(pullwright.InvalidFile, match="did you mean `label`"):
        pullwright.loads(RULES).evaluate({"lable": []})


def test_extends_and_check():
    rules = pullwright.loads(rule_file(rule("own", ["files=src/*.py"]), extends="base"), extends=RULES)
    assert rules.names == ["docs", "conflict", "stale", "own"]
    assert [finding.fix for finding in rules.check()] == ["files*=src/*.py"]


def test_the_manuals_example_runs(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec((ROOT / "docs/python.md").read_text().split("```python\n")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("['documentation', 'bug fix']\n")
