"""`simulate --facts`: the forms of the file, what follows from what, and mistakes."""

import json

import pytest

from tests.support import pullwright, rule, rule_file, simulate, verdict, write

RULES = rule_file(rule("parser", ["files~=^src/", "title~=🐛"], label={"add": ["parser"]}))
ONE = {"number": 7, "title": "Fix 🐛", "files": ["src/a.py"]}
LINE = json.dumps(ONE)
YAML = "# Mine\nnumber: 7\ntitle: Fix 🐛\nfiles:\n  - src/a.py\n"
SCOPES = {"source": {"files": {"docs": {"include": ["docs/**"], "exclude": ["**/*.png"]}}}}


def simulate_file(content, *options, status=0):
    files = ("--config", write("rules.yml", RULES), "--facts", write("facts", content))
    return pullwright("simulate", *files, *options, status=status)


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (LINE, 1),
        (json.dumps(ONE, indent="\t", ensure_ascii=False), 1),
        (LINE.encode("utf-16"), 1),
        (YAML, 1),
        (YAML.replace("\n", "\r\n").encode("utf-8-sig"), 1),
        ("{number: 7, title: 🐛, files: [src/a.py],}", 1),
        (f"{LINE}\r\n\r\n{LINE}\r\n{LINE}", 3),
        (json.dumps([ONE, ONE], indent=2), 2),
    ],
)
def test_every_form_gives_one_line_for_each_pull_request(content, count):
    action = {"rule": "parser", "action": "label", "add": ["parser"], "remove": []}
    expected = {"number": 7, "matched": ["parser"], "undecided": [], "actions": [action]}
    assert simulate_file(content, "--format", "json").lines == [expected] * count


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('{"number": 1,\n "labels": []}', "2:2", "did you mean `label`"),
        (f'{LINE}\n{LINE}\n{{"files": "a"}}', "3:2", "`files` must be a list"),
        ('[{"draft": true},\n {"draft": "maybe"}]', "2:3", "`true` or `false`"),
        (f'{LINE}\n{{"number": 1,}}', "2:", "not valid JSON"),
        (f'{{"number" 1}}\n{LINE}', "1:11", "not valid JSON"),
        (YAML + "created-at: 25/03/2026\n", "6:1", "a time such as"),
        (YAML + "current-datetime: 0001-01-01\n", "6:1", "between the years"),
        (YAML + "unknown: [conflicts]\n", "6:1", "did you mean `conflict`"),
        (YAML + "commits: [{mesage: a}]\n", "6:1", "`commit_message`"),
        (YAML + "number: 8\n", "6:1", "given twice"),
        ('{"#files": -1}', "1:2", "a whole number"),
        ('{"number": 1' + "0" * 5000 + "}", "1:2", "a whole number"),
        (f"```json\n{LINE}\n```", "1:1", "Markdown code fence"),
        ("{“title”: “a”}", "1:2", "Curly quotes"),
        ('{\n\xa0\xa0"title": "a"\n}', "2:1", "non-breaking space"),
        ("[" * 100_000, "1:", "levels deep"),
        ("", "1:1", "Facts are a mapping"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_reported_at_its_place_and_nothing_is_printed(content, place, cause):
    result = simulate_file(content, status=2)
    assert result.err.startswith(f"facts:{place}")
    assert cause in result.err
    assert result.out == ""


@pytest.mark.parametrize(
    ("condition", "facts", "expected"),
    [
        ({"and": ["base=main", "-closed", "-draft", "-conflict", "linear-history", "queue-position=-1"]}, {}, True),
        ("closed", {"merged": True}, True),
        ("body=ab", {"body-raw": "a<!-- c -->b"}, True),
        ("#check=2", {"check-success": ["a"], "check-pending": ["@app/b"]}, True),
        ("#check-failure=3", {"check-failure": ["a"], "check-cancelled": ["b"], "check-timed-out": ["c"]}, True),
        ("#files=2", {"added-files": ["a"], "removed-files": ["b"]}, True),
        ("#files=9", {"files": ["a"], "#files": 9}, True),
        ("#modified-lines=5", {"#added-lines": 2, "#deleted-lines": 3}, True),
        ("depends-on=#3", {"body": "Depends-On: #3", "repository-full-name": "acme/app"}, True),
        ("author=@core", {"author": "bo", "teams": {"@acme/core": ["ana", "bo"]}}, True),
        ("scope=docs", {"files": ["docs/a.png", "docs/a.md"]}, True),
        ("scope=docs", {"files": ["docs/a.png"]}, False),
        ("author!=@core", {"author": "bo"}, "unknown"),
        ("author=@core", {"author": "bo", "teams": {"@core": ["bo"]}, "unknown": ["teams"]}, "unknown"),
        ("-conflict", {"conflict": False, "unknown": ["conflict"]}, "unknown"),
        ("closed", {"unknown": ["merged"]}, "unknown"),
        ("closed", {"closed": True, "unknown": ["merged"]}, True),
        ("#files=0", {"unknown": ["files"]}, "unknown"),
        ("scope!=docs", {"unknown": ["files"]}, "unknown"),
        ("mergify-configuration-changed", {"unknown": ["files"]}, "unknown"),
        ("files=a", {"added-files": ["a"], "unknown": ["removed-files"]}, True),
        ("files=b", {"added-files": ["a"], "unknown": ["removed-files"]}, "unknown"),
        ("body~=a", {"unknown": ["body-raw"]}, "unknown"),
        ("body-raw~=a", {"unknown": ["body"]}, "unknown"),
        ("#depends-on=0", {"unknown": ["body"]}, "unknown"),
        ("linear-history", {"unknown": ["commits"]}, "unknown"),
        ("#modified-lines=0", {"unknown": ["#added-lines"]}, "unknown"),
        ("#check-failure=0", {"unknown": ["check"]}, "unknown"),
        ("#check-failure=0", {"unknown": ["check-cancelled"]}, "unknown"),
        ("check-success=a", {"check-success": ["a"], "unknown": ["check-failure"]}, "unknown"),
        ("assignee={{ author }}", {"unknown": ["author"]}, "unknown"),
        ({"or": ["conflict", "-draft"]}, {"unknown": ["conflict"]}, True),
        ({"not": {"and": ["conflict", "draft"]}}, {"unknown": ["conflict"]}, True),
    ],
)
def test_what_follows_from_the_facts(condition, facts, expected):
    assert verdict(condition, facts, scopes=SCOPES) == expected


def test_unknown_neither_acts_nor_undoes_a_toggle_and_says_why():
    rules = rule_file(rule("ping", ["conflict"], label={"toggle": ["conflict"]}, comment={"message": "Rebase"}))
    facts = {"label": ["conflict"], "unknown": ["conflict"]}
    assert simulate(rules, facts).json == {"number": 0, "matched": [], "undecided": ["ping"], "actions": []}
    assert "? conflict  conflict is unknown" in simulate(rules, facts, output="text").out
    assert "- [ ] `conflict` — conflict is unknown" in simulate(rules, facts, output="markdown").out


def test_a_pull_requests_text_cannot_drive_the_terminal():
    shown = simulate_file(json.dumps(ONE | {"title": "🐛\x1b]0;x\x07"})).out
    assert shown.startswith("#7 🐛\\x1b]0;x\\x07\n")
    assert "← src/a.py" in shown


def test_a_summary_of_many_rules_fits_and_keeps_those_that_match():
    rules = [rule(f"rule {number}", [f"label=l{number}", "title!=" + "x" * 200]) for number in range(1500)]
    text = simulate(rule_file(*rules), {"label": ["l1499"]}, output="markdown").out
    assert len(text.encode()) < 65_535
    assert "### ✅ Rule: rule 1499 ()\n- [X] `label=l1499`" in text
    assert "had to be folded" in text


@pytest.mark.parametrize("options", [(), ("--facts", "-", "--commit", "HEAD"), ("--facts", "-", "--now", "soon")])
def test_wrong_usage(options):
    assert "Error" in pullwright("simulate", "--config", write("rules.yml", RULES), *options, status=2).err
