"""What the forge says of a base branch, an attempt and a merge, as the machine's facts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pullwright.engine.engine import Engine, check_repository
from pullwright.forge.base import NotFound
from pullwright.forge.connect import history_of
from pullwright.forge.errors import OutOfReach, Refused
from pullwright.model.landing import Reason
from pullwright.model.pull import Need, Pull
from pullwright.model.verdict import Unknown
from pullwright.queue import observations as seen
from pullwright.queue.effects import Merge
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import Attempt, Batch, Head, State
from pullwright.rules.plan import Plan
from pullwright.rules.queueing import ci, conditions

T = TypeVar("T")

_WORST_FIRST = ("failed", "interrupted", "unknown", "pending", "passed")
_UNKNOWN_SECONDS = 30
_FRESH = timedelta(seconds=2)


class Later(Exception):
    """The forge or the pull request is not ready for this effect. The message says why."""


class Reader:
    """Reads for one job of one base branch's queue."""

    def __init__(self, engine: Engine, base: str, name: str, repository_id: str | None) -> None:
        self._name, self._id = name, repository_id
        self.engine, self.forge, self.base = engine, engine.forge, base
        self.timers: list[float] = []
        """When something that was read is worth reading again, though no event may come."""
        self._is_confirmed = False
        self._just_read: ci.Build | None = None
        """The build whose pass may set off a merge in this job. That merge need not ask for its other runs again."""

    def confirm_repository(self, afresh: bool = False) -> None:
        """Raises unless the address still leads to the repository that this queue belongs to, and that takes writes."""
        if afresh or not self._is_confirmed:
            state = self.forge.repository_state()
            check_repository(state.id, state.full_name, self._id or state.id, self._name)
            if state.is_archived:
                raise OutOfReach("The repository is archived.")
            self._is_confirmed = True

    @contextmanager
    def doubting_refusals(self) -> Iterator[None]:
        """An archived or hidden repository refuses everything, which says nothing of a pull request."""
        try:
            yield
        except (Refused, NotFound):
            self.confirm_repository(afresh=True)
            raise

    def _unless_gone(self, read: Callable[[], T | None]) -> T | None:
        """None only if the thing is gone while its repository is there."""
        for is_first in (True, False):
            try:
                if (found := read()) is not None:
                    return found
            except NotFound:
                pass
            if is_first:
                self.confirm_repository(afresh=True)
        return None

    def tree(self, commit: str, name: str) -> str:
        with self.forge.rewriting({name: commit}) as rewriter:
            return rewriter.tree(commit)

    def tip(self, state: State, stopped_merge: bool = False) -> seen.Base | seen.BaseDeleted:
        commit = self._unless_gone(lambda: self.forge.branch_tip(self.base))
        if commit is None:
            return seen.BaseDeleted()
        known = state.base_tree if commit == state.base else None
        return seen.Base(commit, known or self.tree(commit, f"branch-{self.base}"), stopped_merge)

    def read_pull(self, number: int, needs: Need = Need.NOTHING, head: str | None = None) -> Pull | None:
        """None if it has been deleted."""
        pull = self._unless_gone(lambda: self.forge.read_pull(number, needs, head))
        if pull:
            check_repository(pull.repository_id, pull.repository, self._id or pull.repository_id, self._name)
            self._is_confirmed = True
        return pull

    def look(self, number: int, head: str | None = None, final: bool = False) -> Plan | None:
        """None if it has been deleted."""
        return self._unless_gone(lambda: self.engine.look(number, head, final=final))

    def attempt(self, batch: Batch, state: State) -> list[seen.Fact]:
        attempt = batch.attempt
        if attempt is None or attempt.stage != "checking" or (attempt.branch and not attempt.draft):
            return []
        self._just_read = None
        facts, self._just_read = self.facts_of(batch, self.build(batch, state), state, {})
        return facts

    def build(self, batch: Batch, state: State) -> ci.Build | None:
        """The pull request whose checks count for the batch. None if it has been deleted."""
        attempt = batch.attempt
        assert attempt and attempt.commit
        number, commit = attempt.passed_in or Head(attempt.draft or batch.pulls[0], attempt.commit)
        if (pull := self.read_pull(number, Need.CHECKS | Need.PROTECTION, commit)) is None:
            return None
        heads = {head.number: head.commit for part in (*state.parents_of(batch), batch) for head in state.heads(part)}
        now = self.engine.setup.clock()
        # An earlier draft has had its time.
        started_at = datetime.fromtimestamp(0 if attempt.passed_in else attempt.started_at or state.now, UTC)
        recent = [frozenset(names) for names in state.recent_checks]
        build = ci.Build(pull, self.base, heads, now, started_at, recent, frozenset(state.absent_checks))
        earlier, self._just_read = self._just_read, None
        if earlier and earlier.pull.head_sha == pull.head_sha and timedelta(0) <= now - earlier.now <= _FRESH:
            return replace(build, other_runs=earlier.other_runs)
        return build

    def facts_of(
        self, batch: Batch, build: ci.Build | None, state: State, plans: Mapping[int, Plan]
    ) -> tuple[list[seen.Fact], ci.Build | None]:
        """What the build says of the batch, and the build with all that had to be read for that."""
        attempt = batch.attempt
        assert attempt and attempt.commit
        if attempt.branch and not attempt.draft:
            is_there = build and attempt.passed_in and build.pull.head_sha == attempt.passed_in.commit
            return ([], build) if is_there else ([seen.Unproven(attempt.id)], None)
        if build is None:
            return [seen.DraftClosed(attempt.id) if attempt.draft else seen.Closed(batch.pulls[0])], None
        if build.pull.head_sha != attempt.commit:
            return [self._edit(attempt, build.pull)] if attempt.draft else [], None
        result, build = self.judge(build, batch.queue, batch.pulls, state, plans)
        if result.until:
            self.timers.append(result.until.timestamp())
        elif result.verdict == "unknown":
            self.timers.append(build.now.timestamp() + _UNKNOWN_SECONDS)
        names = tuple(dict.fromkeys(run.name for run in build.runs))
        is_running = any(run.state == "pending" for run in build.runs)
        checked = seen.Checked(
            attempt.id, attempt.commit, result.verdict, result.detail, names, is_running, result.dropped
        )
        return [checked, *([seen.DraftClosed(attempt.id)] if attempt.draft and build.pull.closed else [])], build

    def _edit(self, attempt: Attempt, draft: Pull) -> seen.DraftEdited:
        return seen.DraftEdited(attempt.id, draft.head_sha, self.tree(draft.head_sha, f"queue-{self.base}"))

    def judge(
        self, build: ci.Build, name: str, numbers: Sequence[int], state: State, plans: Mapping[int, Plan]
    ) -> tuple[ci.Result, ci.Build]:
        """The worst result for these pull requests. Those without a plan are read only if their conditions need it."""
        ruleset, me, protection = self.engine.rules().ruleset, self.engine.me, build.pull.protection
        if (queue := ruleset.queues.get(name)) is None:
            return ci.Result("unknown", "its queue is no longer in the rule file"), build
        if isinstance(protection, Unknown) and queue.branch_protection_injection_mode != "none":
            return ci.Result("unknown", protection.reason), build
        results = []
        for number in numbers:
            plan, entry = plans.get(number), state.entries[number].pull
            tree = conditions.of_build(ruleset, queue, protection, entry.rule)
            if plan is None:
                if result := ci.result_of(tree, build, me, None):
                    results.append(result)
                    continue
                plan = self.look(number, entry.head)
            if plan is None or plan.queueing is None:
                results.append(ci.Result("unknown", f"#{number} cannot be read"))
                continue
            proposal, refusal = plan.queueing.proposal, plan.queueing.refusal
            if build.is_in_place and refusal and refusal.reason is Reason.CHECKS_EXPECTED:
                results.append(ci.Result("pending", "its checks to start", refusal.unknowns[0].until))
                continue
            tree = proposal.build_conditions if proposal else tree
            facts = plan.queueing.facts.changed({"queue-name": name})
            if (result := ci.result_of(tree, build, me, facts)) is None:
                build = replace(build, other_runs=history_of(self.forge).other_check_runs(build.pull))
                result = ci.result_of(tree, build, me, facts)
            assert result
            results.append(result)
        return min(results, key=lambda each: (_WORST_FIRST.index(each.verdict), not each.detail)), build

    def merged(self, effect: Merge) -> seen.Merged | None:
        """If it has happened. The base is asked too, since a forge may move it and record that later, or never."""
        numbers = tuple(head.number for head in effect.pulls)
        if not lands_branch(effect.method):
            pull = self.read_pull(numbers[0])
            if pull and pull.merged and pull.base == self.base and (commit := pull.merge_commit_sha):
                with self.forge.rewriting({f"branch-{self.base}": commit}) as rewriter:
                    parents = rewriter.log("-1", commit)[0].parents
                    # A rebase leaves several commits, so its last one's parent says nothing.
                    onto = parents[0] if len(parents) > 1 or effect.method == "squash" else None
                    return seen.Merged(numbers, commit, rewriter.tree(commit), onto)
            if pull is None or pull.closed or self.engine.setup.merges.sent(pull.number) is None:
                return None
        tip = self.forge.branch_tip(self.base)
        if tip is None or (tip == effect.base != effect.commit):
            return None
        with self.forge.rewriting({f"branch-{self.base}": tip, f"queue-{self.base}": effect.base}) as rewriter:
            since = rewriter.log("--first-parent", f"{effect.base}..{tip}")
            if not lands_branch(effect.method):
                commit = next((pick.sha for pick in since if rewriter.tree(pick.sha) == effect.tree), None)
            elif effect.method == "fast-forward":
                brought = rewriter.log(f"{effect.base}..{tip}")
                commit = effect.commit if effect.commit in (tip, *(pick.sha for pick in brought)) else None
            else:
                commit = next((pick.sha for pick in since if effect.commit in pick.parents[1:]), None)
            return seen.Merged(numbers, commit, rewriter.tree(commit), effect.base) if commit else None
