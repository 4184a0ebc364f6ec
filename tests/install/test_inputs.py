"""The Action's definition, and how its inputs reach Pullwright."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, write

DEFINITIONS = [ROOT / "action.yml", ROOT / "action/action.yml"]


def test_the_definitions_fit_githubs_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-actions", *DEFINITIONS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_definition_without_actions_cache_is_otherwise_the_same():
    full, plain = (yaml.safe_load(path.read_text()) for path in DEFINITIONS)
    *optional, last = full["runs"]["steps"]
    assert all(step["continue-on-error"] for step in optional)
    full["runs"]["steps"] = [last | {"run": last["run"].replace("/action/run", "/run")}]
    assert plain == full


@pytest.mark.parametrize(("key", "status"), [("one\ntwo\n", 0), ("one\r\ntwo", 1)])
def test_the_signing_key_is_a_private_file_until_the_end(runner, uv, key, status):
    report = runner.run(status, STATUS=str(status), PULLWRIGHT_SIGNING_KEY=key, PULLWRIGHT_COMMITTER="A <a@b.example>")
    assert report["key"] == ["one\ntwo\n", 0o600]
    assert report["variables"]["PULLWRIGHT_COMMITTER"] == "A <a@b.example>"
    assert "PULLWRIGHT_SIGNING_KEY" not in report["variables"]
    assert not list(runner.temp.iterdir())


def test_a_cancelled_job_removes_the_key(runner):
    os.mkfifo("started")
    write("ready/bin/pullwright", '#!/bin/sh\necho "$PULLWRIGHT_SIGNING_KEY_FILE" >started; sleep 60').chmod(0o755)
    job = runner.start("run", PULLWRIGHT_VENV="ready", PULLWRIGHT_SIGNING_KEY="key")
    key = Path(Path("started").read_text().strip())
    assert key.exists()
    os.killpg(job.pid, signal.SIGTERM)
    job.communicate()
    assert (key.exists(), runner.index.requests) == (False, [])


def test_empty_inputs_are_unset(runner, uv):
    report = runner.run(PULLWRIGHT_SIGNING_KEY="", PULLWRIGHT_COMMITTER="")
    assert not {"PULLWRIGHT_SIGNING_KEY_FILE", "PULLWRIGHT_COMMITTER"} & report["variables"].keys()
    assert report["arguments"] == ["run", "--event", "event.json"]
