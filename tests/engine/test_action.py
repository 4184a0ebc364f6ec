"""The GitHub Action's entry point, as a runner calls it."""

import json
import os
import subprocess
import sys

import yaml

from tests.engine.bot import repo_with, said
from tests.forges import tools
from tests.support import ROOT, rule, write


def run_action(pull, event, **inputs):
    """Fills in the step of action.yml itself. Pullwright is installed already, so nothing is downloaded."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    values = {name: spec["default"] for name, spec in action["inputs"].items()}
    values |= {"token": pull.repo.forge.token, **inputs}
    (step,) = action["runs"]["steps"]
    variables = {
        name: values[text.removeprefix("${{ inputs.").removesuffix(" }}")] for name, text in step["env"].items()
    }
    variables |= {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_SERVER_URL": pull.repo.forge.url,
        "GITHUB_EVENT_PATH": str(write("event.json", json.dumps(event))),
        "PULLWRIGHT_VENV": sys.prefix,
    }
    done = subprocess.run(["bash", "-ec", step["run"]], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_the_workflows_pass_actionlint():
    tools.require(tools.ACTIONLINT)
    workflows = sorted((ROOT / "examples/workflows").iterdir())
    # GitHub added `concurrency.queue` after this release of actionlint.
    line = [tools.ACTIONLINT, "-ignore", 'unexpected key "queue" for "concurrency"', *workflows]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout + done.stderr) == (3, 0, "")


def test_a_forks_pull_request_a_command_and_a_finished_workflow(forge):
    repo = repo_with(
        forge,
        rule("docs", ["files~=^docs/"], label={"add": ["docs"]}),
        rule("green", ["check-success=test"], merge={"method": "squash"}),
    )
    pull = repo.open({"docs/a.md": "a\n"}, title="::error::not a command", fork=True)
    output = run_action(pull, pull.event("pull_request_target"), **{"dry-run": "true"})
    assert pull.labels() == set()
    assert output[-1] == f"::{output[0].removeprefix('::stop-commands::')}::"
    run_action(pull, pull.event("pull_request_target"))
    assert pull.labels() == {"docs"}

    tip = repo.commit({"other.txt": "other\n"})
    pull.comment("@pullwright update", by="alice")
    run_action(pull, pull.event("issue_comment"))
    pull.settle()
    assert repo.git("rev-parse", f"{pull.head}^2") == tip and len(said(pull)) == 1

    pull.status("test")
    run_action(pull, pull.event("workflow_run"))
    assert pull.state() == "merged"
