"""Measures `check` on other projects' rule files.

Usage: lint_accuracy.py VLLM_REPOSITORY [--list]

At each version of vLLM's rule file, compares the `dead-path` findings with a count that uses only `re` and git, and
tries each repair on the tree. Then counts the warnings on the collected rule files. `--list` prints them for reading.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

from pullwright.authoring.lint import Project, lint
from pullwright.config.rulefile import load
from pullwright.config.upgrade import upgrade
from pullwright.config.yaml.tree import decode
from pullwright.git.repository import LocalRepository
from pullwright.model.finding import InvalidFile
from pullwright.rules.ruleset import Ruleset

SHARED = Path(__file__).resolve().parents[2] / "shared"
RULE_FILE = ".github/mergify.yml"
PATH_CONDITION = re.compile(r"-?files\s*(~?=)\s*(.*)")


def git(repository, *arguments):
    command = ["git", "-C", repository, "-c", "core.quotePath=false", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def path_conditions(node):
    if isinstance(node, str):
        yield from filter(PATH_CONDITION.fullmatch, [node])
    elif isinstance(node, dict | list):
        for member in node.values() if isinstance(node, dict) else node:
            yield from path_conditions(member)


def matching(condition, paths):
    operator, value = PATH_CONDITION.fullmatch(condition).groups()
    return set(filter(re.compile(value).search if operator == "~=" else value.__eq__, paths))


def versions(repository):
    """For each commit that changes the rule file: its id, and the first path under which each moved file is known."""
    wanted = set(git(repository, "log", "--format=%H", "--", RULE_FILE).split())
    earlier_names = {}
    for record in git(repository, "log", "--reverse", "-M", "--name-status", "--format=%x01%H").split("\x01")[1:]:
        commit, *changes = filter(None, record.split("\n"))
        for status, *paths in (change.split("\t") for change in changes):
            if status[0] == "R":
                earlier_names[paths[1]] = earlier_names.pop(paths[0], set()) | {paths[0]}
            elif status == "D":
                earlier_names.pop(paths[0], None)
        if commit in wanted:
            yield commit, earlier_names


def dead_paths(repository, show):
    counts, distinct = Counter(), {}
    for commit, earlier_names in versions(repository):
        text = git(repository, "show", f"{commit}:{RULE_FILE}")
        paths = git(repository, "ls-tree", "-r", "--name-only", commit).splitlines()
        expected = Counter(c for c in path_conditions(yaml.safe_load(text)) if not matching(c, paths))
        project = Project(LocalRepository.find(Path(repository), commit))
        findings = [f for f in lint(Ruleset(load(decode(RULE_FILE, text.encode()))), project) if f.code == "dead-path"]
        found = Counter(finding.condition for finding in findings)
        counts.update(versions=1, dead=expected.total(), missed=(expected - found).total())
        counts.update(false=(found - expected).total())
        for finding in findings:
            moved = {path for path, names in earlier_names.items() if matching(finding.condition, names)}
            repaired = bool(finding.fix and matching(finding.fix, moved))
            counts.update(moved=bool(moved), repaired=repaired)
            counts.update(repaired_for_every_file=repaired and matching(finding.fix, moved) == moved)
            distinct[finding.condition, finding.fix] = finding
    print(f"vLLM: {dict(counts)}; {len({condition for condition, _ in distinct})} distinct conditions")
    for finding in distinct.values() if show else ():
        print(f"  {finding.severity}: {finding.condition}\n      {finding.message}\n      fix: {finding.fix}")


def warnings(show):
    counts, files = Counter(), Counter()
    for path in sorted((SHARED / "cases/rules").iterdir()):
        try:
            file = load(upgrade(decode(path.name, path.read_bytes())).source)
        except InvalidFile:
            files["do not load"] += 1
            continue
        files["load"] += 1
        for finding in lint(Ruleset(file), None):
            counts[finding.severity, finding.code] += 1
            if show and finding.severity == "warning":
                print(f"  {finding.place} [{finding.code}] {finding.condition}\n      {finding.message} {finding.fix}")
    print(f"Rule files: {dict(files)}")
    for (severity, code), count in sorted(counts.items()):
        print(f"  {count:>4} {severity} {code}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    dead_paths(sys.argv[1], "--list" in sys.argv)
    warnings("--list" in sys.argv)
