"""Other projects' rule files, each through the life of a pull request that tries to meet their conditions."""

import csv

import pytest
import yaml

from pullwright.config.rulefile import load
from pullwright.config.yaml.tree import decode
from pullwright.language.conditions import leaves
from pullwright.model.text import plain
from pullwright.rules.actions import ACTIONS
from pullwright.rules.ruleset import Ruleset
from tests.engine.bot import RULES, run, summary, writes_of
from tests.support import NO_SHARED, SHARED

CASES = SHARED / "cases/rules"


def files_without_a_queue():
    if not CASES.is_dir():
        return [pytest.param("", marks=pytest.mark.skip(NO_SHARED))]
    rows = csv.DictReader(CASES.with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
    return [row["file"] for row in rows if row["expect"] == "runs" and not has_queue(CASES / row["file"])]


def has_queue(path):
    data = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    return "queue_rules" in data or any("queue" in rule["actions"] for rule in data.get("pull_request_rules") or ())


def wanted(rules, attribute):
    """The values that the rules ask for by name."""
    comparisons = [leaf.comparison for rule in rules for leaf in leaves(rule.conditions)]
    named = [c for c in comparisons if c.attribute.name == attribute and c.operator == "=" and not c.counted]
    return list(dict.fromkeys(c.operand for c in named if not c.negated and c.operand[:1] not in "@{"))


@pytest.mark.parametrize("name", files_without_a_queue())
def test_opened_passing_approved_merged(github, name):
    data = (CASES / name).read_bytes()
    ruleset = Ruleset(load(decode(name, data), lambda other: decode(other, b"{}"), acting=True))
    assert {action for rule in ruleset.rules for action in rule.actions} <= ACTIONS.keys()
    if ruleset.settings.extends:
        github.repo({RULES: "{}"}, name=ruleset.settings.extends)
    leading = [rule for rule in ruleset.rules if "merge" in rule.actions][:1] or ruleset.rules[:1]
    porting = [rule for rule in ruleset.rules if "backport" in rule.actions][:1]
    base = next(iter(wanted([*leading, *porting], "base")), "main")
    repo = github.repo({RULES: data}, default_branch=base)
    for branch in {branch for rule in porting for branch in rule.actions["backport"].branches} - {base}:
        repo.branch(branch)
    pull = repo.open(author=next(iter(wanted(leading, "author")), "alice"))
    errors = set()

    def evaluate():
        result = run(pull, "--wait", "0", status=None)
        assert result.status in (0, 1)
        # The Summary lists each rule that matched, with all of its actions.
        text = summary(pull)
        for rule in ruleset.rules:
            if rule.name in result.json["matched"]:
                assert f"Rule: {plain(rule.name)} ({', '.join(rule.actions)})" in text
        errors.update(failure["error"] for failure in result.json.get("failed", ()))
        # A merge rule that matches has merged, unless another rule took away the label that it needs.
        merging = any(rule.name in result.json["matched"] for rule in ruleset.rules if "merge" in rule.actions)
        unlabelled = any(step.get("remove") for step in result.json["actions"] if step["action"] == "label")
        assert not merging or unlabelled or pull.state() != "open", summary(pull)

    evaluate()
    for check in set(wanted(ruleset.rules, "check-success") or ["ci"]) - {"Summary"}:
        pull.check(check)
    evaluate()
    for login in ("bob", "carol", *wanted(leading, "approved-reviews-by")):
        repo.add_user(login)
        if login != pull.author:
            pull.review(login)
    for label in wanted([*leading, *porting], "label"):
        pull.add_label(label)
    evaluate()
    if pull.state() == "open" and not pull.details().draft:
        pull.merge("squash")
    evaluate()
    # Only a login that cannot be assigned is tried at every evaluation.
    assert all(write.path.endswith("/assignees") for write in writes_of(pull, "--wait", "0", status=None))
    # The people, teams, branches and workflows that a file names are not on this forge.
    absent = ("no token for", "there is no branch", "cannot be assigned", "collaborators", "own base branch")
    absent += ("has no team", "a team of another organisation")
    assert [error for error in errors if not any(cause in error for cause in absent)] == []
