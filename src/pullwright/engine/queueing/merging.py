"""The queue's merge: a last reading of all that it rests on, and then the write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pullwright.engine.queueing.reading import Later, Reader
from pullwright.forge.errors import Refused
from pullwright.model import effects
from pullwright.model.pull import Need, PostedCheck, Pull
from pullwright.model.questions import DefaultBranch, MergeMethods
from pullwright.model.wording import listed
from pullwright.queue import observations as seen
from pullwright.queue.effects import Merge
from pullwright.queue.machine import step
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import State
from pullwright.queue.wishes import facts_in
from pullwright.rules.checks import posted
from pullwright.rules.plan import Plan
from pullwright.rules.queueing.telling import is_required
from pullwright.rules.queueing.view import PROTECTIONS_CHECK, QUEUE_CHECK
from pullwright.rules.summary import NAME

_OWN_CHECKS = (NAME, QUEUE_CHECK, PROTECTIONS_CHECK)


@dataclass
class Merger:
    reader: Reader
    standing: Callable[[], Sequence[seen.Fact]]
    """The settings and the pause, as they are now."""
    has_open_command: Callable[[Plan], bool]
    look_at: Callable[[int], None]
    """Has the rules run on a pull request."""

    def merge(self, effect: Merge, state: State) -> list[seen.Fact]:
        reader = self.reader
        tip = reader.tip(state, stopped_merge=True)
        if not isinstance(tip, seen.Base) or tip.commit != effect.base:
            return self.landed(effect) or [tip]
        proof = next(batch for batch in state.batches if batch.attempt and batch.attempt.id == effect.proof)
        facts = [] if effect.landing else reader.attempt(proof)
        heads = effect.pulls if effect.landing else (*effect.following, *effect.pulls)
        plans = {head.number: plan for head in heads if (plan := self._last_look(*head))}
        if deleted := [seen.Closed(number) for number, _ in heads if number not in plans]:
            return [*deleted]
        if merged := [n for n, plan in plans.items() if plan.situation.pull.merged]:
            return self.landed(effect) or [seen.Outdated(effect.attempt), *(seen.Closed(n, True) for n in merged)]
        facts += [fact for plan in plans.values() for fact in self._facts_in(plan, state, effect)]
        facts += self.standing()
        if step(state, seen.Observation(state.now, facts))[1][:1] != [effect]:
            return facts
        for plan in plans.values():
            self._await_rules(plan)
        plan = plans[effect.pulls[-1].number]
        if plan.situation.pull.base_sha != effect.base:
            raise Later("the base branch is moving")
        if not self._write(effect, plan):
            return [seen.Outdated(effect.attempt)]
        if not (answer := self.landed(effect)):
            raise Later("the forge does not show the merge")
        return answer

    def landed(self, effect: Merge) -> list[seen.Fact]:
        """Empty unless the merge has happened."""
        merged = self.reader.merged(effect)
        if merged and effect.draft and lands_branch(effect.method):
            for number, commit in effect.pulls:
                self.reader.forge.mark_merged(number, commit, merged.commit)
        return [merged] if merged else []

    def _last_look(self, number: int, head: str) -> Plan | None:
        """If anything had to be looked up, the pull request is read once more after it."""
        plan = self.reader.look(number, head, final=True)
        asked = plan.situation.lookups.answers if plan and plan.situation.lookups else ()
        if all(isinstance(question, DefaultBranch | MergeMethods) for question in asked):
            return plan
        return self.reader.engine.look(number, head, confirming=plan)

    def _facts_in(self, plan: Plan, state: State, effect: Merge) -> list[seen.Fact]:
        pull = plan.situation.pull
        if pull.base != self.reader.base or plan.queueing is None:
            return [seen.Withdrawn(pull.number, "its base branch was changed", "BASE_BRANCH_CHANGED")]
        wish = plan.queueing.wish
        is_computing = any(unknown.computing for unknown in plan.queueing.waiting)
        facts = facts_in(wish, state)
        if (is_computing and wish.kind == "wanted") or (not facts and (is_computing or effect.landing)):
            raise Later(wish.detail or "the forge is still working something out")
        if not facts:
            self.look_at(pull.number)
        return facts or [replace(state.entries[pull.number].pull, blocked=wish.detail)]

    def _await_rules(self, plan: Plan) -> None:
        """Only a look writes to a pull request, so what has to come before the merge is left to one."""
        pull = plan.situation.pull
        if self.has_open_command(plan) or any(each.effect.ends_plan for each in plan.steps):
            why = "a command or a rule has yet to run on it"
        elif missing := _missing_checks(pull):
            why = f"branch protection requires {listed(missing)}"
        else:
            return
        self.look_at(pull.number)
        raise Later(why)

    def _write(self, effect: Merge, plan: Plan) -> bool:
        """False if the tested commit cannot be fast-forwarded to."""
        how, pull = _how(plan), plan.situation.pull
        if effect.method == "fast-forward":
            wanted = {f"branch-{self.reader.base}": effect.base, f"queue-{self.reader.base}": effect.commit}
            with self.reader.forge.rewriting(wanted) as rewriter:
                if not rewriter.contains(effect.commit, effect.base):
                    return False
        if effect.draft and lands_branch(effect.method):
            pull = self._ready_draft(effect.draft, effect.commit)
            how = replace(how, title=f"Merge queue: merged {', '.join(f'#{n}' for n, _ in effect.pulls)}", body="")
        self.reader.engine.account(how.as_login).merge(pull, how.method, how.title, how.body)
        return True

    def _ready_draft(self, number: int, commit: str) -> Pull:
        """Our own checks passed on its pull requests, and the forge wants them on what lands."""
        forge = self.reader.forge
        draft = replace(forge.read_pull(number, Need.CHECKS | Need.PROTECTION, commit), head_sha=commit)
        for name in _missing_checks(draft):
            check = PostedCheck(name, "success", "Passed on each pull request of this batch")
            if not forge.post_check(commit, check, check.title, None):
                forge.post_status(commit, check, None)
        if draft.draft:
            forge.set_draft(draft, False)
        return draft


def _missing_checks(pull: Pull) -> list[str]:
    required = ((name, posted(pull, name)) for name in _OWN_CHECKS if is_required(pull, name))
    return [name for name, check in required if check is None or check.state not in ("success", "neutral")]


def _how(plan: Plan) -> effects.Merge:
    acted = plan.queueing.merge if plan.queueing else None
    if acted and acted.failures:
        raise Refused(acted.failures[0].replace("`", "").replace("\\", ""))
    if not (acted and acted.steps and isinstance(how := acted.steps[0].effect, effects.Merge)):
        raise Later("the commit message or the merge method cannot be told")
    return how
