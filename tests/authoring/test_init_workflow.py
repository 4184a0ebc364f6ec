"""`init --workflow` writes the Action's workflows, and `check` notices when they fall behind the rule file."""

import csv
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.forges import tools
from tests.support import ROOT, Checkout, pullwright, rule, rule_file, write

MAIN = Path(".github/workflows/pullwright.yml")
RELAY = Path(".github/workflows/pullwright-relay.yml")
DOCS = rule("docs", ["files~=^docs/"], label={"add": ["docs"]})
RED = rule("red", ["check-failure=test"], label={"toggle": ["red"]})
HOLD = rule("hold", ["label=it's held"], comment={"message": "Held."})


def ci(name, job, on="pull_request"):
    return {"name": name, "on": on, "jobs": {job: {"runs-on": "ubuntu-latest", "steps": [{"run": "make"}]}}}


@pytest.fixture(autouse=True)
def project():
    checkout = Checkout(".")
    write(".github/workflows/ci.yml", ci("CI", "test"))
    write(".github/workflows/lint.yml", ci("Lint", "ruff"))
    write(".github/workflows/release.yml", ci("Release", "publish", {"push": {"tags": ["v*"]}}))
    write("docs/index.md", "Docs\n")
    return checkout


def init(*rules, options=(), status=0):
    if rules:
        write(".pullwright.yml", rule_file(*rules))
    return pullwright("init", "--workflow", *options, status=status)


def events(path):
    return yaml.safe_load(path.read_text())[True]


def job(path):
    (found,) = yaml.safe_load(path.read_text())["jobs"].values()
    return found


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def drift(*options):
    found = pullwright("check", "--format", "json", *options).json["findings"]
    return [(each["code"], each["message"]) for each in found if each["file"].startswith(".github/workflows/")]


def assert_lints(*paths):
    tools.require(tools.ACTIONLINT)
    done = subprocess.run([tools.ACTIONLINT, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_labels_by_path_need_little():
    assert "`--uses OWNER/NAME@REF`" in init(DOCS).out
    assert events(RELAY) == {"pull_request": {"types": ["opened", "reopened", "synchronize", "edited"]}}
    assert "github.event.changes.base" in job(RELAY)["if"]
    assert set(events(MAIN)) == {"workflow_run", "issue_comment", "schedule", "workflow_dispatch"}
    assert events(MAIN)["workflow_run"]["workflows"] == ["Pullwright relay"]
    assert job(MAIN)["permissions"] == dict.fromkeys(["checks", "issues", "pull-requests"], "write") | {
        "contents": "read"
    }


@pytest.mark.parametrize(
    ("one", "workflows", "has_status"),
    [
        (RED, ["CI"], False),
        (rule("red", ["check-failure=buildkite/pr"], label={"add": ["red"]}), [], True),
        (rule("red", ["check-failure~=^ruf"], label={"add": ["red"]}), ["Lint"], True),
        (rule("red", ["#check-failure>0"], label={"add": ["red"]}), ["CI", "Lint"], True),
        (rule("merge", ["check-success=test"], merge={}), ["CI", "Lint"], True),
    ],
)
def test_only_the_ci_that_rules_read_is_listened_to(one, workflows, has_status):
    init(one)
    assert events(MAIN)["workflow_run"]["workflows"] == ["Pullwright relay", *workflows]
    assert ("status" in events(MAIN)) == has_status


def test_a_permission_that_no_workflow_can_have_calls_for_an_app():
    result = init(rule("team", ["author=@core"], label={"add": ["core"]}))
    assert "`members: read`" in result.out and "An App's token is needed" in result.out
    assert "members" not in job(MAIN)["permissions"]


def test_a_rule_that_gives_a_command_gets_its_permission():
    init(rule("rebase", ["label=rebase"], comment={"message": "@Mergifyio rebase"}))
    assert job(MAIN)["permissions"]["contents"] == "write"


def test_names_stay_text(project):
    project.git("checkout", "-q", "-b", "trunk+1")
    write(".github/workflows/ci.yml", ci('C++ [x]: "a" #1 ${{ github.sha }}', "test"))
    write(".github/workflows/lint.yml", {"on": "pull_request", "jobs": ci("", "ruff")["jobs"]})
    conditions = ["check-failure=test", "check-failure=ruff", "check-failure=a') || ('b", "conflict", "base=no"]
    init(rule("odd", conditions, label={"add": ["a"]}), HOLD)
    listened = [".github/workflows/lint.yml", r'C\+\+ \[x\]: "a" #1 $*{ github.sha }}']
    assert events(MAIN)["workflow_run"]["workflows"][1:] == listened
    assert events(MAIN)["push"]["branches"] == [r"trunk\+1", "no"]
    assert "github.event.context == 'a'') || (''b'" in job(MAIN)["if"]
    assert "github.event.label.name == 'it''s held'" in job(RELAY)["if"]
    assert drift() == []
    assert_lints(MAIN, RELAY)
    init(rule("odd", ["label=${{ secrets.KEY }}"], label={"add": ["a"]}))
    assert "secrets" not in RELAY.read_text() and "labeled" in events(RELAY)["pull_request"]["types"]


def test_pull_request_target_needs_the_relay_only_for_reviews():
    init(DOCS)
    assert "Removed" in init(options=["--pull-request-target"]).out
    assert "pull_request_target" in events(MAIN) and not RELAY.exists() and drift() == []
    init(rule("approved", ["#approved-reviews-by>0"], label={"toggle": ["approved"]}))
    assert "pull_request_target" in events(MAIN) and list(events(RELAY)) == ["pull_request_review"]
    assert_lints(MAIN, RELAY)
    init(options=["--relay"])
    assert "pull_request_target" not in MAIN.read_text()


def test_a_second_run_updates_its_own_part_and_keeps_the_rest(project):
    project.git("remote", "add", "origin", "https://github.com/acme/widgets.git")
    init(DOCS)
    edit(MAIN, "acme/pullwright@main\n", "acme/bot@v1 # pinned\n        with:\n          token: ${{ secrets.APP }}\n")
    assert init().out.count("is up to date") == 2
    init(DOCS, RED, options=["--uses", "acme/bot@v2"])
    assert "CI" in events(MAIN)["workflow_run"]["workflows"]
    assert job(MAIN)["steps"] == [{"id": "pullwright", "uses": "acme/bot@v2", "with": {"token": "${{ secrets.APP }}"}}]


@pytest.mark.parametrize("path", [MAIN, RELAY])
def test_a_file_of_someone_elses_is_left_alone(path):
    write(path, "name: Mine\n")
    assert "nothing was written" in init(DOCS, status=2).err
    assert [each.read_text() for each in (MAIN, RELAY) if each.exists()] == ["name: Mine\n"]
    assert len(list(yaml.safe_load_all(init(options=["--print"]).out))) == 2


def test_what_was_added_by_hand_is_not_lost():
    init(DOCS)
    edit(MAIN, "17,47 * * * *", "*/5 * * * *")
    before = MAIN.read_text()
    assert "*/5 * * * *" in init(DOCS, RED, status=2).err
    assert MAIN.read_text() == before


@pytest.mark.parametrize("options", [["--uses", "x\n  run: evil"], ["--uses", "acme/pullwright"], ["--exact"]])
def test_bad_options_write_nothing(options):
    init(DOCS, options=options, status=2)
    assert not MAIN.exists()


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (rule("x", ["draft"], comment={"message": "Draft."}), [("missing-trigger", "`converted_to_draft`")]),
        (rule("x", ["label=new"], comment={"message": "New."}), [("missing-trigger", "keeps out a label")]),
        (rule("x", ["title~=WIP"], label={"add": ["wip"]}), [("missing-trigger", "edits of the title")]),
        (rule("x", ["#approved-reviews-by>0"], label={"add": ["ok"]}), [("missing-trigger", "`pull_request_review`")]),
        (rule("x", ["conflict"], label={"add": ["conflict"]}), [("missing-trigger", "`push`")]),
        (rule("x", ["check-failure=ruff"], label={"add": ["lint"]}), [("unheard-workflow", "`Lint`")]),
        (rule("x", ["check-failure=ci/other"], label={"add": ["lint"]}), [("missing-trigger", "`status`")]),
        (
            rule("x", ["merged"], delete_head_branch={}),
            [("missing-permission", "`contents: write`"), ("missing-trigger", "`closed`")],
        ),
    ],
)
def test_check_names_each_cause_once_and_the_command_mends_it(added, expected):
    init(DOCS, RED, HOLD)
    assert drift() == []
    write(".pullwright.yml", rule_file(DOCS, RED, HOLD, added))
    found = sorted(drift())
    assert [code for code, _ in found] == [code for code, _ in expected]
    for (_, message), (_, words) in zip(found, expected, strict=True):
        assert words in message and message.endswith("Run `pullwright init --workflow`.")
    init()
    assert drift() == []


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda: edit(MAIN, '      - "Pullwright relay"\n', ""), "unheard-workflow"),
        (lambda: edit(MAIN, "checks: write", "checks: read"), "missing-permission"),
        (lambda: edit(Path(".github/workflows/ci.yml"), "name: CI", "name: Tests"), "unheard-workflow"),
        (RELAY.unlink, "missing-trigger"),
    ],
)
def test_check_notices_a_change_to_the_workflows(project, damage, code):
    init(DOCS, RED, HOLD)
    damage()
    project.git("add", "-A")
    project.commit("Damage", {})
    assert [each for each, _ in drift()] == [each for each, _ in drift("--rev", "HEAD")] == [code]
    init()
    assert drift() == []


def test_check_warns_of_pull_request_target_alone_unless_told_not_to():
    write(".pullwright.yml", rule_file(rule("hello", [], comment={"message": "Hello."})))
    steps = [{"uses": "acme/pullwright@main"}]
    write(MAIN, {"on": "pull_request_target", "jobs": {"rules": {"runs-on": "ubuntu-latest", "steps": steps}}})
    assert [code for code, _ in drift()] == ["blocked-trigger"]
    MAIN.write_text("# pullwright: ignore blocked-trigger\n" + MAIN.read_text())
    assert drift() == []


def test_check_is_silent_without_the_action():
    write(".pullwright.yml", rule_file(DOCS, RED))
    write(MAIN, {"on": "push", "jobs": {"lint": {"steps": [{"run": "pullwright check"}]}}})
    assert drift() == []


def test_the_examples_are_what_the_command_writes():
    Path(".github/workflows/lint.yml").unlink()
    write(".pullwright.yml", (ROOT / "examples/merge-and-backport.yml").read_bytes())
    init()
    for path in (MAIN, RELAY):
        assert path.read_text() == (ROOT / "examples/workflows" / path.name).read_text()


def test_the_workflows_for_real_rule_files_pass_actionlint_and_check(shared):
    with (shared / "cases/rules.tsv").open(encoding="utf-8") as table:
        names = [row["file"] for row in csv.DictReader(table, delimiter="\t") if row["expect"] == "runs"]
    assert len(names) > 50
    extended = write("extended.yml", rule_file(DOCS))
    texts = set()
    for index, name in enumerate(names):
        write(".pullwright.yml", (shared / "cases/rules" / name).read_bytes())
        init(options=["--extends", extended, "--pull-request-target" if index % 4 == 0 else "--relay"])
        texts |= {path.read_text() for path in (MAIN, RELAY) if path.exists()}
        assert drift("--extends", extended) == [], name
    assert_lints(*(write(f"written/{index}.yml", text.encode()) for index, text in enumerate(texts)))


MERGE = rule("merge", ["check-success=test"], merge={})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Written by", "# SPDX-License-Identifier: MIT\n\n# Written by"),
        ("\non:\n", "\non: # pullwright: ignore missing-trigger\n"),
    ],
)
def test_a_licence_and_an_ignore_comment_outlast_changes_to_the_rules(old, new):
    init(DOCS, RED)
    edit(MAIN, old, new)
    for rules in ([DOCS, RED], [DOCS], [MERGE]):
        init(*rules)
        assert MAIN.read_text().count(new) == 1


@pytest.mark.parametrize(("old", "new"), [("\n", " \n"), ('"', "'"), ("\n", "\r\n")])
def test_a_formatter_or_an_editor_is_no_edit(old, new):
    init(DOCS, RED)
    edit(MAIN, "ubuntu-latest", "self-hosted")
    edit(MAIN, old, new)
    init(DOCS)
    assert (events(MAIN)["workflow_run"]["workflows"], job(MAIN)["runs-on"]) == (["Pullwright relay"], "self-hosted")


def test_a_relay_with_a_job_of_the_users_is_not_removed():
    init(rule("ok", ["#approved-reviews-by>0"], label={"add": ["ok"]}), options=["--pull-request-target"])
    RELAY.write_text(text := RELAY.read_text() + "  mine:\n    runs-on: ubuntu-latest\n    steps: [{run: make}]\n")
    assert "since it was changed by hand" in init(DOCS).out
    assert RELAY.read_text() == text


def test_rules_that_are_extended_and_cannot_be_read_change_nothing():
    write(".pullwright.yml", {"extends": "shared"})
    init(options=["--extends", write("shared.yml", rule_file(MERGE))])
    before = MAIN.read_text()
    result = init(status=2)
    assert "were not read" in result.out + result.err
    assert MAIN.read_text() == before


@pytest.mark.parametrize(("default", "listened_to"), [("develop", ["develop"]), ("next", ["feature", "next"])])
def test_the_branch_that_is_checked_out_is_not_taken_for_the_default(project, default, listened_to):
    project.commit("First", {"a": ""})
    subprocess.run(["git", "branch", "-m", default], check=True)
    subprocess.run(["git", "switch", "-qc", "feature"], check=True)
    said = init(MERGE).out
    assert events(MAIN)["push"]["branches"] == listened_to
    assert ("git does not say which branch" in said) == (len(listened_to) > 1)


@pytest.mark.parametrize(
    ("condition", "patterns"),
    [
        ("base~=^release/", ["release/**"]),
        (r"base~=^(stable|v1\.\d+)$", ["stable**", "v1.**"]),
        ("base~=^releases?/", ["release**"]),
        ("base*=release-*", ["release-**"]),
        ("base~=.*-lts$", []),
    ],
)
def test_a_pattern_on_the_base_is_listened_to_by_its_start(condition, patterns):
    init(MERGE)
    write(".pullwright.yml", rule_file(rule("merge", ["check-success=test", condition], merge={})))
    assert [code for code, _ in drift()] == ["missing-trigger"] * bool(patterns)
    init()
    assert (events(MAIN)["push"]["branches"][1:], drift()) == (patterns, [])
    assert_lints(MAIN)


def test_check_notices_that_statuses_start_nothing():
    init(rule("merge", ["check-success=ci/circleci"], merge={}))
    edit(MAIN, "  status:\n", "")
    assert [message for _, message in drift() if "may report by `status`" in message]


@pytest.mark.parametrize(
    ("workflow", "words"), [("jobs:\n\ttest: [", "is not a valid workflow"), (ci("Pullwright", "e2e"), "Rename it")]
)
def test_a_workflow_that_cannot_be_listened_to_is_named(workflow, words):
    write(".github/workflows/odd.yml", workflow)
    assert words in init(MERGE).out
    assert [code for code, message in drift() if words in message] == ["unheard-workflow"]


def test_another_home_drops_the_comment_on_the_old_version():
    init(DOCS, options=["--uses", "acme/pullwright@0123abc"])
    edit(MAIN, "@0123abc", "@0123abc # v1.2")
    init(options=["--uses", "acme/pullwright@main"])
    assert MAIN.read_text().endswith("uses: acme/pullwright@main\n")
