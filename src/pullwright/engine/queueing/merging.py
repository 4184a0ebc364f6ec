"""The queue's merge: a last reading of all that it rests on, and then the write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pullwright.engine.queueing.reading import Later, Reader
from pullwright.forge.errors import PutOff, Refused
from pullwright.model import effects
from pullwright.model.landing import Permit, Reason, Refusal
from pullwright.model.pull import Need, PostedCheck, Pull
from pullwright.model.wording import listed
from pullwright.queue import observations as seen
from pullwright.queue.effects import Merge
from pullwright.queue.machine import step
from pullwright.queue.settings import lands_branch
from pullwright.queue.state import State
from pullwright.queue.wishes import facts_in, retargeted
from pullwright.rules.checks import posted
from pullwright.rules.landing import may_land
from pullwright.rules.plan import Plan
from pullwright.rules.queueing import ci
from pullwright.rules.queueing.telling import is_required
from pullwright.rules.queueing.view import PROTECTIONS_CHECK, QUEUE_CHECK
from pullwright.rules.queueing.wishing import how_to_merge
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
        build = reader.build(proof, state)
        heads = effect.pulls if effect.landing else (*effect.following, *effect.pulls)
        plans = {head.number: plan for head in heads if (plan := self._last_look(*head))}
        if deleted := [seen.Closed(number) for number, _ in heads if number not in plans]:
            return [*deleted]
        if merged := [n for n, plan in plans.items() if plan.situation.pull.merged]:
            return self.landed(effect) or [seen.Outdated(effect.attempt), *(seen.Closed(n, True) for n in merged)]
        # The machine hears of all that was read, and must still ask for this very merge.
        facts, build = reader.facts_of(proof, build, state, plans)
        facts += [fact for plan in plans.values() for fact in self._facts_in(plan, state)]
        facts += self.standing()
        if build is None or step(state, seen.Observation(state.now, facts))[1][:1] != [effect]:
            return facts
        numbers = [head.number for head in effect.pulls]
        if effect.proof != effect.attempt or (proof.attempt and proof.attempt.passed_in):
            build = reader.judge(build, effect.queue, numbers, state, plans)[1]
        decisions = [_decide(plans[number], build) for number in numbers]
        if refusal := next((decision for decision in decisions if isinstance(decision, Refusal)), None):
            if refusal.reason is Reason.BUILD_NOT_PASSED:
                return [seen.Unproven(effect.proof)]
            raise Later(refusal.text)
        permits = [decision for decision in decisions if isinstance(decision, Permit)]
        for plan in plans.values():
            self._await_rules(plan)
        if any(permit.base_sha != effect.base for permit in permits):
            raise Later("the base branch is moving")
        if not self._write(effect, plans[numbers[-1]], permits):
            return [seen.Outdated(effect.attempt)]
        if not (answer := self.landed(effect)):
            raise Later("the forge does not show the merge")
        return [*(fact for fact in facts if isinstance(fact, seen.Checked)), *answer]

    def landed(self, effect: Merge) -> list[seen.Fact]:
        """Empty unless the merge has happened."""
        merged = self.reader.merged(effect)
        if merged and effect.draft and lands_branch(effect.method):
            for number, commit in effect.pulls:
                self.reader.forge.mark_merged(number, commit, merged.commit, or_close=True)
        return [merged] if merged else []

    def _last_look(self, number: int, head: str) -> Plan | None:
        """If anything had to be looked up, the pull request is read once more after it."""
        plan = self.reader.look(number, head, final=True)
        if plan and plan.situation.lookups and plan.situation.lookups.came_after_read:
            return self.reader.engine.look(number, head, confirming=plan)
        return plan

    def _facts_in(self, plan: Plan, state: State) -> list[seen.Fact]:
        pull = plan.situation.pull
        if pull.base != self.reader.base or plan.queueing is None:
            return [retargeted(pull.number)]
        wish = plan.queueing.wish
        will_pass = any(unknown.computing or unknown.until for unknown in plan.queueing.waiting)
        facts = facts_in(wish, state)
        if will_pass and (wish.kind == "wanted" or not facts) and wish.refusal != Reason.CHECKS_EXPECTED.code:
            raise Later(wish.detail or "the forge is still working something out")
        if not facts:
            self.look_at(pull.number)
        return facts or [replace(state.entries[pull.number].pull, blocked=wish.detail, refusal=wish.refusal)]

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

    def _write(self, effect: Merge, plan: Plan, permits: Sequence[Permit]) -> bool:
        """False if the tested commit cannot be fast-forwarded to."""
        how, pull, lander = _how(plan, effect.queue, permits[-1]), plan.situation.pull, self.reader.engine.lander
        if effect.method == "fast-forward":
            wanted = {f"branch-{self.reader.base}": effect.base, f"queue-{self.reader.base}": effect.commit}
            with self.reader.forge.rewriting(wanted) as rewriter:
                if not rewriter.contains(effect.commit, effect.base):
                    return False
        if effect.draft and lands_branch(effect.method):
            title = f"Merge queue: merged {', '.join(f'#{n}' for n, _ in effect.pulls)}"
            draft = self._ready_draft(effect.draft, effect.commit)
            lander.land_build(replace(how, title=title, body=""), draft, permits)
            return True
        try:
            lander.merge(how, pull)
        except PutOff as put_off:
            raise PutOff(f"{put_off}. {self.reader.forge.why_put_off(pull) or ''}".rstrip(". ")) from None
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
        # Gitea calls no draft mergeable, so what it said before says nothing.
        return replace(draft, is_ready_to_merge=True)


def _missing_checks(pull: Pull) -> list[str]:
    required = ((name, posted(pull, name)) for name in _OWN_CHECKS if is_required(pull, name))
    return [name for name, check in required if check is None or check.state not in ("success", "neutral")]


def _decide(plan: Plan, build: ci.Build) -> Permit | Refusal:
    queueing = plan.queueing
    if queueing is None or queueing.proposal is None:
        return Refusal(Reason.NOT_ASKED, "no rule or command asks for it any more")
    return may_land(replace(queueing.proposal, build=build))


def _how(plan: Plan, queue: str, permit: Permit) -> effects.Merge:
    assert plan.queueing and plan.queueing.proposal
    proposal = plan.queueing.proposal
    acted = how_to_merge(proposal, proposal.ruleset.queues[queue], permit)
    if acted.failures:
        raise Refused(acted.failures[0].replace("`", "").replace("\\", ""))
    if not (acted.steps and isinstance(how := acted.steps[0].effect, effects.Merge)):
        raise Later("the commit message or the merge method cannot be told")
    return how
