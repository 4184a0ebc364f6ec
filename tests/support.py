"""Calls the command line as a user does, and builds the files and repositories that it reads."""

import json
import os
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml
from click.testing import CliRunner

from pullwright.cli.main import cli

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
NO_SHARED = f"the shared material is not at {SHARED}"
VLLM_RULES = "vllm/rules/2026-03-20-b4c1aef21.yml"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


def pullwright(*arguments, env=None, stdin=None, status=None):
    """Runs a command. A traceback fails the test, and so does an exit status other than `status`, if given."""
    done = CliRunner().invoke(cli, [str(part) for part in arguments], stdin, env, catch_exceptions=False)
    result = Result(done.exit_code, done.stdout, done.stderr)
    assert status in (None, result.status), result
    return result


def write(path, content):
    """Text is dedented, bytes are written as they are, and anything else as YAML."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, bytes):
        text = textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else as_yaml(content)
        content = text.encode()
    path.write_bytes(content)
    return path


def as_yaml(content):
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=10_000)


def rule(name, conditions, **actions):
    return {"name": name, "conditions": conditions, "actions": actions}


def rule_file(*rules, **settings):
    return as_yaml({**settings, "pull_request_rules": list(rules)})


def simulate(rules, facts, *options, output="json"):
    files = ("--config", write("rules.yml", rules), "--facts", write("facts.json", json.dumps(facts)))
    return pullwright("simulate", *files, "--format", output, *options)


def verdict(condition, facts, now=None, **settings):
    """True, False, "unknown", or "error" if the condition does not load."""
    result = simulate(rule_file(rule("it", [condition]), **settings), facts, *(("--now", now) if now else ()))
    if result.status == 1:
        return "error"
    assert result.status == 0, result
    return "unknown" if result.json["undecided"] else result.json["matched"] == ["it"]


def findings(rules, *options):
    return pullwright("check", "--config", write("rules.yml", rules), "--format", "json", *options).json["findings"]


class Checkout:
    def __init__(self, path):
        self.path = Path(path)
        self.commits = 0
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, author="ana"):
        when = f"{1_750_000_000 + 3600 * self.commits} +0000"
        who = {"NAME": author, "EMAIL": f"{author}@example.com", "DATE": when}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        command = ["git", "-C", self.path, "-c", "commit.gpgSign=false", *arguments]
        return subprocess.run(command, env=os.environ | env, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, message, files, author="ana"):
        """`files` maps a path to its content, or to None to delete it. Gives the commit's id."""
        for path, content in files.items():
            if content is None:
                (self.path / path).unlink()
            else:
                write(self.path / path, content)
        self.commits += 1
        if files:
            self.git("--literal-pathspecs", "add", "-A", "--", *files)
        self.git("commit", "-q", "--allow-empty", "-m", message, author=author)
        return self.git("rev-parse", "HEAD")
