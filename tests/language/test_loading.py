"""Loading rule files: `extends`, `defaults`, anchors, encodings, and the messages for mistakes."""

import pytest

from tests.support import findings, pullwright, rule, rule_file, simulate, write

RULES = """\
pull_request_rules:
  - name: café
    conditions:
      - label=on hold
      - "#files=0"
    actions:
      label:
        add: [1.10, no]
      comment:
        message: |
          One
          Two
"""


def actions(rules, base=None, **facts):
    result = simulate(rules, facts, *(("--extends", write("base.yml", base)) if base else ()))
    assert result.status == 0, result
    return [(action["rule"], action.get("message") or action["add"]) for action in result.json["actions"]]


def with_condition(text):
    return RULES.replace("label=on hold", text)


def test_extended_rules_come_first_and_give_way_to_one_of_the_same_name():
    base = rule_file(rule("a", [], label={"add": ["base a"]}), rule("b", [], label={"add": ["base b"]}))
    local = rule_file(rule("a", [], label={"add": ["local a"]}), extends="common")
    assert actions(local, base) == [("b", ["base b"]), ("a", ["local a"])]


def test_defaults_are_joined_option_by_option_and_fill_the_rules_of_both_files():
    theirs = {"actions": {"comment": {"message": "base"}, "label": {"add": ["base"], "remove": ["old"]}}}
    base = rule_file(rule("a", [], label=None), defaults=theirs)
    ours = {"actions": {"label": {"add": ["local"]}}}
    local = rule_file(
        rule("b", [], comment=None), rule("c", [], comment={"message": "own"}), extends="x", defaults=ours
    )
    assert actions(local, base) == [("a", ["local"]), ("b", "base"), ("c", "own")]
    assert simulate(local, {"label": ["old"]}, "--extends", "base.yml").json["actions"][0]["remove"] == ["old"]


def test_a_queue_of_the_extended_file_can_be_named():
    base = write("base.yml", {"queue_rules": [{"name": "fast"}]})
    for name, codes in (("fast", []), ("fats", ["unknown-queue"])):
        found = findings(rule_file(rule("a", ["label=a"], queue={"name": name}), extends="x"), "--extends", base)
        assert [finding["code"] for finding in found if finding["severity"] == "error"] == codes


def test_what_is_wrong_with_an_extended_file():
    def found(base):
        options = ("--extends", write("base.yml", base)) if base else ()
        return [(f["code"], f["severity"], f["file"]) for f in findings("extends: common\n", *options)]

    assert found(None) == [("extends-not-found", "warning", "rules.yml")]
    assert found("extends: another\n") == [("extends-chain", "error", "rules.yml")]
    assert found(with_condition("fiels=a")) == [("unknown-attribute", "error", "base.yml")]


def test_anchors_merge_keys_and_disabled_rules():
    rules = """
        shared:
          ready: &ready [-draft, base=main]
          rule: &rule {conditions: [and: *ready], actions: {label: {add: [ok]}}}
        pull_request_rules:
          - {<<: *rule, name: off, disabled: {reason: Not yet}}
          - {<<: *rule, name: on}
    """
    assert actions(rules) == [("on", ["ok"])]
    assert actions(rules, draft=True) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(encoding, newline):
    saved = RULES.replace("\n", newline).encode(encoding)
    assert actions(saved, label=["on hold"]) == [("café", "One\nTwo"), ("café", ["1.10", "no"])]


@pytest.mark.parametrize(
    ("rules", "line", "cause"),
    [
        (with_condition("#approved-reviews-by>=2"), 4, "reads this as a comment"),
        (RULES + "    conditions: []\n", 13, "`conditions` is given twice"),
        (with_condition('"and: *checks"'), 4, "The quotes make this group a piece of text"),
        (RULES.replace("conditions:", "condition:"), 3, "did you mean `conditions`"),
        (with_condition("check-success=build: linux"), 4, "Quote the whole condition"),
        (with_condition("fiels~=^a/"), 4, "did you mean `files`"),
        (with_condition("!draft"), 4, "To negate a condition write `-`"),
        (RULES.replace("    actions", "\tactions"), 6, "tabs"),
        (RULES.encode("cp1252"), 2, "Save it as UTF-8"),
        (f"```yaml\n{RULES}```\n", 1, "Markdown code fence"),
        (RULES + "```\n", 13, "Markdown code fence"),
        (RULES.replace("  ", "\xa0\xa0"), 2, "non-breaking space"),
        (RULES.replace("- label", "-\xa0label"), 4, "non-breaking space"),
        (RULES.replace("name: ", "name:\xa0"), 2, "non-breaking space"),
        (RULES.replace("on hold", "on\xa0hold"), 4, "non-breaking space"),
        (RULES.replace("actions", "\u200bactions"), 6, "zero-width"),
        (with_condition("“#files>1”"), 4, "Curly quotes"),
        (with_condition("label=‘on hold’"), 4, "Curly quotes"),
        (RULES.replace("no]", "“no”]"), 8, "Curly quotes"),
        (with_condition("label!=wip\n        - check-success=ci"), 4, "Line 5 is indented further"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_one_mistake_gives_one_message_that_names_its_cause(rules, line, cause):
    (finding,) = [finding for finding in findings(rules) if finding["severity"] != "note"]
    assert finding["line"] == line
    assert cause in finding["message"]


def test_separate_mistakes_are_all_reported_and_one_in_an_anchor_once():
    rules = "shared: &a [drafty]\npull_request_rules:\n"
    rules += "".join(f"  - {{name: r{n}, conditions: *a, actions: {{}}}}\n" for n in range(600)) + "scope: 1\n"
    assert [finding["code"] for finding in findings(rules)] == ["unknown-attribute", "unknown-key"]
    assert "^^^^^^" in pullwright("check", "--config", "rules.yml", status=1).out
