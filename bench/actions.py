"""Requests and time for each action on the GitHub stand-in, and what a second backport fetches in a large repository.

The times include the stand-in's own work, and leave out the interpreter's start.
"""

import contextlib
import os
import tempfile
import time
from pathlib import Path

from bench.measuring import vllm
from tests.actions.scenes import behind
from tests.engine.bot import RULES, command, run
from tests.forges import tools
from tests.forges.github.driver import GitHub
from tests.support import rule, rule_file

ACTIONS = {
    "label": {"add": ["ready"]},
    "comment": {"message": "Hello"},
    "assign": {"users": ["{{ author }}"]},
    "merge": {},
    "backport": {"branches": ["stable"]},
    "copy": {"branches": ["stable"]},
    "update": {},
    "rebase": {},
    "squash": {},
    "review": {},
    "request_reviews": {"users": ["maintainer"]},
    "dismiss_reviews": {"when": "always"},
    "close": {},
    "edit": {"draft": True},
    "delete_head_branch": {},
    "post_check": {},
    "github_actions": {"workflow": {"dispatch": [{"workflow": "deploy.yml"}]}},
}
COMMANDS = ("refresh", "rebase", "update", "squash", "backport stable", "copy stable", "summary", "help")
ROW = "{:<28}{:>9}{:>8}{:>14}{:>9}"


def scene(github, name, *rules):
    pull = behind(github, *rules, settings={"files": {".github/workflows/deploy.yml": "on: workflow_dispatch\n"}})
    pull.repo.branch("stable")
    if name == "dismiss_reviews":
        pull.review("maintainer")
    if name.startswith(("backport", "delete_head_branch")):
        pull.merge()
    return pull


def measure(github, name, work):
    traffic = github.traffic
    traffic.reset()
    started = time.perf_counter()
    result = work()
    milliseconds = round(1000 * (time.perf_counter() - started))
    print(ROW.format(name, len(traffic.requests), len(traffic.writes), len(traffic.git_requests), milliseconds))
    return result


def each_action(github):
    run(scene(github, "warm-up", rule("it", [], squash={})))
    print(ROW.format("One run", "requests", "writes", "git requests", "ms"))
    for name, options in ACTIONS.items():
        pull = scene(github, name, rule("it", [], **{name: options}))
        result = measure(github, name, lambda pull=pull: run(pull))
        assert {step["action"] for step in result.json["actions"]} == {name}, result
    measure(github, "nothing left to do", lambda: run(pull))
    for text in COMMANDS:
        pull = scene(github, text)
        measure(github, f"@pullwright {text}", lambda pull=pull, text=text: command(pull, f"@pullwright {text}"))


def large_repository(github):
    source, repo = vllm(), github.repo(name="large")
    repo.git("fetch", "--quiet", str(source), "main:refs/imported")
    repo.move("main", repo.git("rev-parse", "refs/imported"), "maintainer")
    repo.branch("stable", "main~200")
    repo.commit({RULES: rule_file(rule("it", ["base=main"], backport={"branches": ["stable"]}))})
    print(f"\nIn a repository of {int(repo.git('rev-list', '--count', 'main')):,} commits")
    sizes = [0]
    for name in ("first backport", "second backport"):
        pull = repo.open({f"vllm/{name}.py": "pass\n"})
        pull.merge("squash")
        assert measure(github, name, lambda pull=pull: run(pull)).json["actions"]
        packs = Path(os.environ["PULLWRIGHT_DATA_DIR"]).glob("git/*/*/large.git/objects/pack/*.pack")
        sizes.append(sum(pack.stat().st_size for pack in packs))
    first, second = sizes[1], sizes[2] - sizes[1]
    print(f"The first fetched {first / 1000:,.0f} kB, the second {second / 1000:,.1f} kB.")
    assert second < first / 100, "the second backport cloned again"


def main():
    if not (tools.GRAPHQL_SCHEMA.exists() and tools.OPENAPI.exists()):
        print("SKIPPED: GitHub's schemas are missing. Run scripts/fetch-test-tools.")
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["PULLWRIGHT_DATA_DIR"] = f"{folder}/data"
        with contextlib.closing(GitHub(Path(folder))) as github:
            each_action(github)
            large_repository(github)


if __name__ == "__main__":
    main()
