"""Which events start a job in the written workflows, and which runs wait for each other."""

import re

import pytest

from tests.authoring.test_init_workflow import DOCS, HOLD, MAIN, RELAY, init, job, project  # noqa: F401 - a fixture
from tests.support import rule

MERGE = rule("merge", ["check-success=test", "label!=hold"], merge={})
FUNCTIONS = {
    "startsWith": lambda text, start: (text or "").startswith(start),
    "endsWith": lambda text, end: (text or "").endswith(end),
    "contains": lambda whole, part: part in (whole or ""),
    "format": str.format,
}


def value(expression, event, fields):
    """Evaluates as much of GitHub's expression language as the workflows use. `fields` has paths in the payload."""
    known = {"github.event_name": event, "github.ref": "refs/heads/main"}
    known |= {f"github.event.{path}": each for path, each in {"repository.default_branch": "main", **fields}.items()}

    def in_python(token):
        if token[0].startswith("'"):
            return repr(token[0][1:-1].replace("''", "'"))
        words = {"&&": " and ", "||": " or ", "!=": "!=", "!": " not "}
        return words.get(token[0]) or repr(known.get(token[0]))

    return eval(re.sub(r"'(?:[^']|'')*'|&&|\|\||!=?|github\.[\w.*]+", in_python, expression).strip(), dict(FUNCTIONS))


def ended(name, **fields):
    run = {"name": name, "conclusion": "success", "event": "pull_request", "head_branch": "main"} | fields
    return "workflow_run", {f"workflow_run.{key}": each for key, each in run.items()}


def comment(body, on_pull=True):
    return "issue_comment", {"comment.body": body, "issue.pull_request": on_pull}


@pytest.mark.parametrize("options", [[], ["--pull-request-target"]])
def test_events_that_change_nothing_start_no_job(options):
    init(MERGE, options=options)
    starting = [
        ended("Pullwright relay"),
        ended("CI", conclusion="failure"),
        ended("CI", event="push", head_branch="topic"),
        comment("@pullwright rebase"),
        ("status", {"context": "buildkite", "state": "success"}),
        ("check_run", {"check_run.name": "Cirrus"}),
        ("schedule", {}),
        ("push", {}),
    ]
    idle = [
        ended("Pullwright relay", conclusion="skipped"),
        ended("CI", event="push"),
        comment("Thanks, @alice."),
        comment("@pullwright rebase", on_pull=False),
        comment("<!-- pullwright {} -->\n`@pullwright help` lists them."),
        ("status", {"context": "Summary", "state": "success"}),
        ("status", {"context": "buildkite", "state": "pending"}),
        ("status", {"context": "buildkite", "state": "success", "branches.*.name": ["main"]}),
        ("check_run", {"check_run.name": "Summary", "check_run.external_id": "pullwright:1"}),
    ]
    condition = job(MAIN)["if"]
    assert [event for event in (*starting, *idle) if value(condition, *event)] == starting


def test_the_relay_passes_on_only_the_labels_and_edits_that_matter():
    init(DOCS, HOLD)
    starting = [
        {"action": "opened"},
        {"action": "labeled", "label": True, "label.name": "it's held"},
        {"action": "edited", "changes.base": True},
    ]
    idle = [{"action": "labeled", "label": True, "label.name": "docs"}, {"action": "edited"}]
    condition = job(RELAY)["if"]
    assert [fields for fields in (*starting, *idle) if value(condition, "pull_request", fields)] == starting


def test_one_head_has_one_group_and_each_command_its_own():
    init(MERGE)
    concurrency = job(MAIN)["concurrency"]
    assert list(concurrency) == ["group"]
    expression = concurrency["group"].removeprefix("pullwright-${{").removesuffix("}}")
    events = [
        ended("Pullwright relay", head_sha="a"),
        ("status", {"sha": "a"}),
        ("check_run", {"check_run.head_sha": "a"}),
        ended("CI", head_sha="b"),
        ("issue_comment", {"comment.id": 1}),
        ("issue_comment", {"comment.id": 2}),
        ("schedule", {}),
    ]
    assert [value(expression, *event) for event in events] == ["a", "a", "a", "b", 1, 2, "schedule-refs/heads/main"]
