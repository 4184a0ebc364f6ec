"""What the forge says of a base branch, an attempt and a merge, as the machine's facts."""

from pullwright.engine.engine import Engine
from pullwright.forge.base import NotFound
from pullwright.language.conditions import leaves
from pullwright.language.facts import Facts
from pullwright.model.pull import Need, Pull
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.queue import observations as seen
from pullwright.queue.effects import Merge
from pullwright.queue.state import Attempt, Batch, State
from pullwright.rules.checks import check_facts
from pullwright.rules.plan import Plan
from pullwright.rules.queueing import ci, conditions

_WORST_FIRST = ("failed", "interrupted", "unknown", "pending", "passed")
_UNKNOWN_SECONDS = 30


class Later(Exception):
    """The forge or the pull request is not ready for this effect. The message says why."""


class Reader:
    def __init__(self, engine: Engine, base: str) -> None:
        self.engine, self.forge, self.base = engine, engine.forge, base
        self.timers: list[float] = []
        """When something that was read is worth reading again, though no event may come."""

    def tree(self, commit: str, name: str) -> str:
        with self.forge.rewriting({name: commit}) as rewriter:
            return rewriter.tree(commit)

    def tip(self, state: State, stopped_merge: bool = False) -> seen.Base | seen.BaseDeleted:
        commit = self.forge.branch_tip(self.base)
        if commit is None:
            return seen.BaseDeleted()
        known = state.base_tree if commit == state.base else None
        return seen.Base(commit, known or self.tree(commit, f"branch-{self.base}"), stopped_merge)

    def attempt(self, batch: Batch) -> list[seen.Fact]:
        attempt = batch.attempt
        if attempt is None or attempt.stage != "checking" or (attempt.branch and not attempt.draft):
            return []
        assert attempt.commit
        pull = self._pull(attempt.draft or batch.pulls[0], Need.CHECKS | Need.PROTECTION, attempt.commit)
        if pull is None:
            return [seen.DraftClosed(attempt.id) if attempt.draft else seen.Closed(batch.pulls[0])]
        if pull.head_sha == attempt.commit:
            closed = [seen.DraftClosed(attempt.id)] if attempt.draft and pull.closed else []
            return [seen.Checked(attempt.id, attempt.commit, *self._result(batch, pull)), *closed]
        return [self._edit(attempt, pull)] if attempt.draft else []

    def _pull(self, number: int, needs: Need = Need.NOTHING, head: str | None = None) -> Pull | None:
        """None if it has been deleted."""
        try:
            return self.forge.read_pull(number, needs, head)
        except NotFound:
            self.forge.overview()  # raises if it is the repository that we cannot see
            return None

    def look(self, number: int, head: str | None = None, final: bool = False) -> Plan | None:
        """None if it has been deleted."""
        try:
            return self.engine.look(number, head, final=final)
        except NotFound:
            self.forge.overview()
            return None

    def _edit(self, attempt: Attempt, draft: Pull) -> seen.DraftEdited:
        return seen.DraftEdited(attempt.id, draft.head_sha, self.tree(draft.head_sha, f"queue-{self.base}"))

    def _result(self, batch: Batch, pull: Pull) -> ci.Result:
        now, queue = self.engine.setup.clock(), self.engine.rules().ruleset.queues.get(batch.queue)
        tested = Facts(check_facts(pull, self.engine.me, now), now)
        if queue is None:
            result = ci.Result("unknown", "its queue is no longer in the rule file")
        elif isinstance(pull.protection, Unknown) and queue.branch_protection_injection_mode != "none":
            result = ci.Result("unknown", pull.protection.reason)
        else:
            tree = conditions.of_ci(queue, pull.protection)
            # The batch's own pull requests are read only for a condition that mixes checks with anything else.
            plans = () if all(map(ci.is_of_ci, leaves(tree))) else map(self.look, batch.pulls)
            subjects = [plan.queueing.facts for plan in plans if plan and plan.queueing] or [tested]
            results = (ci.result_of(tree, tested, facts) for facts in subjects)
            result = min(results, key=lambda each: _WORST_FIRST.index(each.verdict))
        if isinstance(cancelled := tested["check-cancelled"], Incomplete) and cancelled.why.until:
            self.timers.append(cancelled.why.until.timestamp())
        elif result.verdict == "unknown":
            self.timers.append(now.timestamp() + _UNKNOWN_SECONDS)
        return result

    def merged(self, effect: Merge) -> seen.Merged | None:
        """If it has happened."""
        numbers = tuple(head.number for head in effect.pulls)
        if effect.method == "fast-forward":
            tip = self.forge.branch_tip(self.base)
            if tip is None or (tip == effect.base != effect.commit):
                return None
            with self.forge.rewriting({f"branch-{self.base}": tip}) as rewriter:
                is_in = rewriter.contains(tip, effect.commit)
                return seen.Merged(numbers, effect.commit, rewriter.tree(effect.commit), effect.base) if is_in else None
        pull = self._pull(effect.draft if effect.method == "merge-batch" and effect.draft else numbers[0])
        if not (pull and pull.merged and (commit := pull.merge_commit_sha)):
            return None
        with self.forge.rewriting({f"branch-{self.base}": commit}) as rewriter:
            parents = rewriter.log("-1", commit)[0].parents
            # A rebase leaves several commits, so its last one's parent says nothing.
            onto = parents[0] if len(parents) > 1 or effect.method == "squash" else None
            return seen.Merged(numbers, commit, rewriter.tree(commit), onto)
