"""What the Action keeps between jobs, on the machine and through actions/cache."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.install.runner import output_of, report_in
from tests.support import write


def test_a_second_job_installs_nothing(runner, index, uv):
    first = runner.run()
    index.requests.clear()
    # A runner downloads the Action anew for each job.
    runner.checkout = shutil.copytree(runner.checkout, runner.temp.with_name("again"), copy_function=shutil.copy)
    assert runner.plan()["restore"] == "false"
    assert runner.run()["home"] == first["home"]
    assert (Path(first["home"]).parent, index.requests) == (runner.cache, [])
    assert list(Path(first["home"]).glob("pullwright/cli/__pycache__/run.*.pyc"))


def test_without_a_runner_the_users_cache_is_used(runner, uv):
    home = Path(runner.run(RUNNER_TOOL_CACHE=None, RUNNER_TEMP=None)["home"])
    assert home.parent == Path(runner.variables["HOME"], ".cache/pullwright-action")


DAMAGE = {
    "changed file": lambda home: write(home / "widget.py", "VERSION = '6.6'\n"),
    "missing file": lambda home: (home / "widget.py").unlink(),
    "added file": lambda home: write(home / "json.py", ""),
    "cut byte code": lambda home: os.truncate(next(home.glob("pullwright/__pycache__/*")), 20),
    "no checksum": lambda home: (home / "checksum").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_installation_is_replaced(runner, index, uv, damage):
    home = Path(runner.run()["home"])
    DAMAGE[damage](home)
    report = runner.run()
    assert (report["widget"], report["home"], len(index.clients_for("widget"))) == ("1.0", str(home), 2)


def test_changed_constraints_and_source_take_effect(runner, uv):
    runner.run()
    write(runner.checkout / "constraints.txt", "uv==1.0\nwidget==2.0\n")
    assert runner.run()["widget"] == "2.0"
    program = runner.checkout / "src/pullwright/__main__.py"
    program.write_text(program.read_text().replace("widget.VERSION", "'changed'"))
    assert runner.run()["widget"] == "changed"


def test_another_python_gets_its_own_installation(runner, uv):
    version = "import sys, pip; assert sys.version_info >= (3, 11); print(sys.version)"
    for python in (Path(folder, "python3") for folder in os.get_exec_path()):
        if python.exists():
            done = subprocess.run([python, "-c", version], env=runner.variables, capture_output=True, text=True)
            if done.returncode == 0 and done.stdout.strip() != sys.version:
                break
    else:
        pytest.skip("there is no second Python with pip on the PATH")
    assert runner.run()["home"] != runner.run(PATH=f"{python.parent}{os.pathsep}{os.environ['PATH']}")["home"]


def test_jobs_at_once_share_one_install(runner, index, uv):
    jobs = [runner.start("run") for _ in range(3)]
    assert len({report_in(output_of(job))["home"] for job in jobs}) == 1
    assert index.clients_for("widget") == ["uv"]


def test_a_job_killed_while_installing_leaves_nothing_in_the_way(runner, index):
    os.mkfifo("started")
    index.add_uv("echo >started; sleep 60")
    job = runner.start("run")
    Path("started").read_text()
    os.killpg(job.pid, signal.SIGKILL)
    job.communicate()
    index.add_uv("exit 1")
    home = Path(runner.run()["home"])
    assert set(runner.cache.iterdir()) == {home, runner.cache / "lock"}


def test_installations_that_are_no_longer_used_are_removed(runner, uv):
    runner.cache.mkdir(mode=0o700, parents=True)
    for name in ("pullwright-old", "pullwright-recent"):
        write(runner.cache / name / "checksum", "")
    os.utime(runner.cache / "pullwright-old", (0, 0))
    home = Path(runner.run()["home"])
    assert {path.name for path in runner.cache.iterdir()} == {home.name, "pullwright-recent", "lock"}


@pytest.mark.parametrize("fault", ["open to all", "a file"])
def test_a_cache_that_cannot_be_used_is_passed_over(runner, uv, fault):
    if fault == "a file":
        write(runner.cache.parent, "")
    else:
        runner.cache.mkdir(parents=True)
        runner.cache.chmod(0o777)
    report = runner.run()
    assert "installed for this job only" in report["output"]
    assert Path(report["home"]).is_relative_to(runner.temp)
    assert not list(runner.temp.iterdir())


def test_a_saved_cache_serves_a_new_runner_unless_it_is_damaged(runner, index, uv):
    plan = runner.plan()
    runner.call("install", "stage")
    archive = shutil.make_archive("saved", "tar", plan["path"])
    shutil.rmtree(plan["path"])
    shutil.rmtree(runner.cache)
    index.requests.clear()

    assert runner.plan() == plan
    Path(plan["path"]).mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", plan["path"]], check=True)
    assert (runner.run()["home"], index.requests, runner.cache.exists()) == (plan["path"], [], False)

    Path(plan["path"], "widget.py").unlink()
    report = runner.run()
    assert report["widget"] == "1.0"
    assert f"delete the cache {plan['key']}" in report["output"]


@pytest.mark.parametrize(
    ("event", "save"),
    [
        ("push", "true"),
        ("schedule", "true"),
        ("workflow_run", "false"),
        ("pull_request_target", "false"),
        ("issue_comment", "false"),
    ],
)
def test_events_that_an_outsider_can_cause_only_restore(runner, event, save):
    plan = runner.plan(GITHUB_EVENT_NAME=event)
    assert (plan["restore"], plan["save"]) == ("true", save)


@pytest.mark.parametrize("variables", [{"PULLWRIGHT_CACHE": "false"}, {"GITEA_ACTIONS": "true"}])
def test_no_cache_is_read_or_written_when_it_is_off(runner, index, uv, variables):
    runner.call("install", "stage")
    shutil.rmtree(runner.cache)
    plan = runner.plan(GITHUB_EVENT_NAME="push", **variables)
    assert (plan["restore"], plan["save"]) == ("false", "false")
    runner.run(**variables)
    assert (len(index.clients_for("widget")), runner.cache.exists()) == (2, False)


def test_the_cache_can_be_turned_on_for_gitea(runner):
    assert runner.plan(GITEA_ACTIONS="true", PULLWRIGHT_CACHE="true")["restore"] == "true"
    assert "::error::The input `cache` is 'yes'" in runner.call("run", status=2, PULLWRIGHT_CACHE="yes")
