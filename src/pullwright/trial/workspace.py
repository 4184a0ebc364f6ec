"""What the steps of a trial work with: they make branches and pull requests, run rules on them, and read back."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from pullwright.engine.engine import Engine, EngineOptions
from pullwright.engine.reconciler import Reconciler
from pullwright.forge.interface import Forge
from pullwright.forge.scratch import Scratch
from pullwright.git.command import Git
from pullwright.git.operations import Rewriter
from pullwright.model.check_names import SUMMARY_CHECK
from pullwright.model.effects import Merge
from pullwright.model.finding import Source
from pullwright.model.forge_errors import Refused, StaleHead
from pullwright.model.pull import CommentRef, Pull, PullFields, PullRef
from pullwright.model.text import unescaped
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.rules.output.report import Report, failures_in
from pullwright.rules.plan import Plan
from pullwright.trial import names
from pullwright.trial.results import Failed, Skipped
from pullwright.trial.traffic import Traffic

MAX_LAG_SECONDS = 60
"""How long a trial waits for the forge to show a write, or to work something out."""

T = TypeVar("T")
Files = Mapping[str, str | None]
"""The new text of each file, by a name for `names.file_named`. None deletes the file."""
_DESCRIPTION = "`pullwright doctor --trial` opened this pull request, and closes it when it ends."


class NotYet(Exception):
    """The forge is still working out a value that a step needs."""


def known(value: T | Unknown | Incomplete) -> T:
    """Returns a value that was read. Raises NotYet or Failed if it is unknown."""
    if isinstance(value, Incomplete):
        raise Failed(value.why.reason)
    if isinstance(value, Unknown):
        raise NotYet(value.reason) if value.computing else Failed(value.reason)
    return value


def until(read: Callable[[], T | None], problem: str) -> T:
    """Calls `read` until its result is true, and returns that. Fails with `problem` if that takes too long."""
    deadline = time.monotonic() + MAX_LAG_SECONDS
    pause = 0.2
    while True:
        why = ""
        try:
            if found := read():
                return found
        except (NotYet, StaleHead) as waiting:
            why = f": {waiting}"
        if time.monotonic() > deadline:
            raise Failed(f"After {MAX_LAG_SECONDS} s, {problem}{why}")
        time.sleep(pause)
        pause = min(pause * 1.5, 5)


class Workspace:
    """One trial's part of a scratch repository. It makes only what `trial.names` knows as a trial's."""

    def __init__(self, forge: Forge, scratch: Scratch, traffic: Traffic, bot_tokens: Mapping[str, str]) -> None:
        self.forge = forge
        self.scratch = scratch
        self.traffic = traffic
        self.bot_tokens = bot_tokens
        self.prefix = names.new_prefix()
        self.start: str | None = None
        """The commit of the default branch, from which the trial's branches start."""
        self.tips: dict[str, str] = {}
        """The commit that the trial last pushed to each branch."""
        self.pulls: dict[str, PullRef] = {}
        """The pull requests that the trial has opened, by the name given to `open`."""

    def second_account(self) -> str:
        """Returns the login of another account for which there is a token, or skips the step."""
        for login in self.bot_tokens:
            if login != self.forge.login.casefold():
                return login
        raise Skipped("It needs a second account", "Set PULLWRIGHT_BOT_TOKENS to try it.")

    # Git

    def commit(self, parent: str, files: Files) -> str:
        """Makes a commit in the clone, and returns its id."""
        paths = {names.file_named(name): text for name, text in files.items()}
        with self.forge.rewriting({"trial": parent}) as rewriter:
            tree = _tree_with(self.forge.clone.git(), parent, paths)
            return rewriter.commit(tree, [parent], f"Change {', '.join(paths)}")

    def add_readme(self) -> str:
        """Gives an empty repository its default branch, which would otherwise be the first that the trial pushes."""
        with self.forge.clone.in_use():
            git = self.forge.clone.git()
            tree = _tree_with(git, None, {"README.md": "A scratch repository for `pullwright doctor --trial`.\n"})
            commit = Rewriter(git, self.forge.committer).commit(tree, [], "Add a README")
        self.push(self.scratch.default_branch, commit)
        return commit

    def push(self, branch: str, commit: str) -> None:
        """Moves a branch from where the trial left it, and waits until the API shows that."""
        self.traffic.before_request(is_write=True)
        try:
            self.forge.clone.push(self.forge.address.full_name, branch, commit, self.tips.get(branch))
        except Refused as refusal:
            advice = "Remove any protection rule or ruleset that covers the scratch repository's branches."
            raise Failed(
                f"The push was refused: {refusal}", self.scratch.push_advice if refusal.status == 403 else advice
            ) from None
        self.tips[branch] = commit
        until(lambda: self.forge.branch_tip(branch) == commit, f"the forge does not show the push to {branch}")

    def branch(self, name: str, start: str | None = None, *commits: Files) -> str:
        """Pushes a new branch, by default from the default branch's commit, and returns its full name."""
        tip = start or self.start
        assert tip
        for files in commits:
            tip = self.commit(tip, files)
        self.push(f"{self.prefix}/{name}", tip)
        return f"{self.prefix}/{name}"

    def add_commit(self, branch: str, files: Files) -> str:
        """Pushes one more commit to a branch that only the trial has moved, and returns its id."""
        self.push(branch, self.commit(self.tips[branch], files))
        return self.tips[branch]

    def files_on(self, branch: str) -> set[str]:
        """Returns the paths on a branch, as the forge has it now."""
        if (tip := self.forge.branch_tip(branch)) is None:
            return set()
        with self.forge.rewriting({"trial": tip}):
            return set(self.forge.clone.git()("ls-tree", "--name-only", tip).split("\n"))

    # Pull requests

    def open(self, name: str, *commits: Files, base: str | None = None) -> PullRef:
        """Opens a pull request, by default with one new file and into a new base branch."""
        base = base or self.branch(f"{name}-base")
        head = self.branch(name, self.tips[base], *(commits or [{name: f"{name}\n"}]))
        self.pulls[name] = self.forge.open_pull(head, base, f"Trial: {name}", _DESCRIPTION)
        return self.pulls[name]

    def read(self, pull: PullRef, parts: PullFields = PullFields.NOTHING) -> Pull:
        return self.forge.read_pull(pull.number, parts, final=True)

    def expect(
        self, pull: PullRef, holds: Callable[[Pull], object], problem: str, parts: PullFields = PullFields.NOTHING
    ) -> Pull:
        """Reads a pull request until `holds` is true of it, and returns it."""
        return until(lambda: found if holds(found := self.read(pull, parts)) else None, problem)

    def fall_behind(self, pull: PullRef, name: str) -> Pull:
        """Pushes a new file to a pull request's base, and returns the pull request once it shows as behind."""
        tip = self.add_commit(pull.base, {name: f"{name}\n"})
        return self.expect(
            pull,
            lambda now: now.base_sha == tip and known(now.behind) == 1 and not known(now.conflict),
            "the pull request does not show as one commit behind its base",
            PullFields.BEHIND | PullFields.CONFLICT | PullFields.COMMITS,
        )

    # Rules

    def engine(self, actions: Mapping[str, Any], **settings: Any) -> Engine:
        """Returns an engine whose rule file has one rule, which always matches."""
        rule = {"name": "Trial", "conditions": [], "actions": actions}
        source = Source("trial.yml", json.dumps({**settings, "pull_request_rules": [rule]}, ensure_ascii=False))
        return Engine(self.forge, EngineOptions(source=lambda: source, bot_tokens=self.bot_tokens))

    def run(self, engine: Engine, pull: PullRef, comments: Sequence[CommentRef] = ()) -> Report:
        """Runs the rules on a pull request as `pullwright run` does, with its pauses."""
        reconciler = Reconciler(engine, pull.number, comments=comments)
        deadline = datetime.now(UTC) + timedelta(seconds=MAX_LAG_SECONDS)
        report = reconciler.run()
        while reconciler.due and reconciler.due < deadline:
            time.sleep(max(0.0, (reconciler.due - datetime.now(UTC)).total_seconds()))
            report = reconciler.run()
        return report

    def act(self, pull: PullRef, **actions: Any) -> None:
        """Runs one rule on a pull request. Fails unless the rule acts."""
        require_action(self.run(self.engine(actions), pull))

    def plan_merge(self, pull: PullRef) -> tuple[Engine, Merge, Pull]:
        """Plans a merge without sending it. Returns the engine, the merge with its permit, and what was read."""
        engine = self.engine({"merge": {}})

        def settled_plan() -> Plan | None:
            plan = engine.plan(pull.number, final=True)
            return None if plan.awaits_forge else plan

        plan = until(settled_plan, "the forge has not worked out whether the pull request can be merged")
        for step in plan.steps:
            if isinstance(step.effect, Merge):
                return engine, step.effect, plan.inputs.pull
        raise Failed(_why_idle(plan))


def require_action(report: Report) -> None:
    """Fails if an action failed, or if there was none. The Summary has a step of its own, and does not count."""
    if reasons := [why for rule, _, why in report.failures if rule != SUMMARY_CHECK or not report.steps]:
        raise Failed(" ".join(map(unescaped, reasons)))
    if not report.steps:
        raise Failed(_why_idle(report.plan))


def _why_idle(plan: Plan) -> str:
    reasons = [why for _, _, why in failures_in(plan)] + [unknown.reason for unknown in plan.waiting]
    for outcome in plan.outcomes:
        reasons += outcome.remarks
        reasons += [f"`{leaf.text}` is not met" for leaf in plan.given.deciding(outcome.conditions)]
    return f"The rule did not act: {unescaped(reasons[0])}" if reasons else "The rule did not act"


def _tree_with(git: Git, parent: str | None, files: Mapping[str, str | None]) -> str:
    """Returns the tree of `parent`, with these changes to files in its top directory."""
    rows = git("ls-tree", "-z", parent).split("\0")[:-1] if parent else []
    rows = [row for row in rows if row.partition("\t")[2] not in files]
    for path, text in files.items():
        if text is not None:
            rows.append(f"100644 blob {git('hash-object', '-w', '--stdin', stdin=text.encode())}\t{path}")
    # The clone is partial, and may lack the README's contents.
    return git("mktree", "-z", "--missing", stdin="".join(f"{row}\0" for row in rows).encode())
