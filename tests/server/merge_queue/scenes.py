"""Repositories with a queue, and a scripted CI, for either forge."""

from collections import Counter

import yaml

from tests.engine.bot import RULES

PREFIX = "mergify/merge-queue/"
CI = ["check-success = ci"]


def rules(queue=None, conditions=("label = ready",), **settings):
    """One queue that waits for `ci`, and one rule that fills it."""
    rule = {"name": "queue it", "conditions": list(conditions), "actions": {"queue": None}}
    queues = [{"name": "default", "merge_conditions": CI, "batch_max_wait_time": "0 seconds", **(queue or {})}]
    return yaml.safe_dump({"queue_rules": queues, "pull_request_rules": [rule], **settings})


def repo_with(forge, text):
    repo = forge.repo({RULES: text, "README.md": "Start\n"})
    repo.add_label("ready")
    return repo


def ready(repo, name, **options):
    pull = repo.open({name: f"{name}\n"}, title=name, **options)
    pull.add_label("ready")
    return pull


def drafts(repo):
    return [pull for pull in repo.pulls("open") if pull.branch.startswith(PREFIX)]


def queue_branches(repo):
    return {name: commit for name, commit in repo.branches().items() if name.startswith(PREFIX)}


def files_at(repo, commit):
    return set(repo.git("ls-tree", "--name-only", commit).split()) - {RULES, "README.md", ".github"}


def said(pull, kind="queue"):
    return [comment.body.partition("\n")[2] for comment in pull.comments() if f'"kind":"{kind}"' in comment.body]


def is_red(files):
    return "broken" in files or {"left", "right"} <= files


class ScriptedCi:
    """Fails a tree with `broken`, or with both `left` and `right`, and the first otherwise good one with `flaky`."""

    def __init__(self, repo):
        self.repo, self.results, self.has_flaked = repo, {}, False

    def run(self):
        """Tests each of the queue's branches that is new. True if there was one."""
        new = [commit for commit in queue_branches(self.repo).values() if commit not in self.results]
        for files, commit in sorted(((files_at(self.repo, c), c) for c in new), key=lambda pair: len(pair[0])):
            flakes = "flaky" in files and not is_red(files) and not self.has_flaked
            self.has_flaked |= flakes
            self.results[commit] = "failure" if flakes or is_red(files) else "success"
            self.repo.status(commit, "ci", self.results[commit])
        return bool(new)

    def run_out(self, server):
        """With a stepped server."""
        server.settle()
        while self.run():
            server.settle()

    @property
    def tally(self):
        return Counter(self.results.values())


def check_of(pull, name="Mergify Merge Queue"):
    """Its state and title, from a check run or a status. None if there is none."""
    if runs := [run for run in pull.check_runs() if run.name == name]:
        return runs[-1].conclusion or "pending", runs[-1].title
    status = pull.statuses().get(name)
    return status and (status.state, status.description)
