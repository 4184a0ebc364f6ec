"""Brings one pull request in line with the rules: look, write, and look again until nothing is left to do."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from pullwright.engine.engine import Engine
from pullwright.engine.writer import Writer
from pullwright.forge.errors import ForgeDown, Overtaken, Refused
from pullwright.language.facts import Facts
from pullwright.model import effects
from pullwright.model.effects import Failure, Step
from pullwright.model.finding import InvalidFile
from pullwright.model.pull import CommentLink
from pullwright.model.wording import plain
from pullwright.rules.plan import Plan
from pullwright.rules.report import Report, failures_in
from pullwright.rules.situation import Situation
from pullwright.rules.summary import NAME, summarise, summarise_errors

MAX_LOOKS = 20
RETRY_SECONDS = (0.5, 1, 2, 4)
"""The pauses before further looks, while the forge is still working something out."""

# The plan has already taken these into account, so they call for no second look.
_FORESEEN = (effects.ChangeLabels, effects.ChangeAssignees, effects.React)


class Visit:
    """All that one event sets off on one pull request. It never sleeps: `due` tells when to call `run` again."""

    def __init__(
        self, engine: Engine, number: int, head_sha: str | None = None, comments: Sequence[CommentLink] = ()
    ) -> None:
        self.engine, self.number, self.head_sha, self.comments = engine, number, head_sha, tuple(comments)
        self.due: datetime | None = None
        self.is_pausing = False
        """It counts on being run again shortly, and has kept the Summary for then."""
        self.on_step: Callable[[Step, Plan, str | None], None] = lambda step, plan, failure: None
        self._report: Report | None = None
        self._failed: list[Failure] = []
        self._troubles: list[tuple[str, str, str]] = []
        self._done: set[tuple[str, str]] = set()
        self._doubts: Counter[tuple[str, str]] = Counter()
        self._pauses = iter(RETRY_SECONDS)
        self._forge_is_busy = False

    def run(self, patient: bool = True) -> Report:
        """Raises InvalidFile, after posting it as the Summary. Unless `patient`, no short pause is counted on."""
        try:
            plan, writer = self._converge()
        except InvalidFile as invalid:
            _, pull = self.engine.read(self.number, self.head_sha)
            situation = Situation(
                Facts({"updated-at": pull.updated_at}, self.engine.setup.clock()), pull, self.engine.me
            )
            Writer(situation, self.engine.account).post_summary(summarise_errors(invalid.findings), only_write=True)
            raise
        computing = self._forge_is_busy or any(unknown.computing for unknown in plan.waiting)
        pause = next(self._pauses, None) if computing and patient else None
        self.is_pausing = pause is not None
        if pause is not None:
            self.due = self.engine.setup.clock() + timedelta(seconds=pause)
        else:
            self.due = min((unknown.until for unknown in plan.waiting if unknown.until), default=None)
            self._publish(plan, writer)
        self._aside("notes", partial(writer.comments.note, plan.notes))
        assert self._report
        self._report.failures = failures_in(plan) + self._troubles
        if self._forge_is_busy and pause is None:
            self._report.failures.append((NAME, "wait", "the forge has not caught up with the last change."))
        return self._report

    def _converge(self) -> tuple[Plan, Writer]:
        confirming = None
        for _ in range(MAX_LOOKS):
            self._forge_is_busy = False
            plan = self.engine.look(self.number, self.head_sha, self.comments, tuple(self._failed), confirming)
            self.head_sha, writer = plan.situation.pull.head_sha, Writer(plan.situation, self.engine.account)
            # The verdicts that are reported are those on the pull request as we found it.
            if self._report is None or (self._report.plan.waiting and not self._report.steps):
                self._report = Report(plan, applied=True)
            again, merge = self._carry_out(plan, writer, is_confirmed=confirming is not None)
            confirming = plan if merge else None
            if merge:
                # Branch protection may ask for the Summary and the review, and nothing slow may follow the last read.
                self._publish(plan, writer)
            elif not again:
                return plan, writer
        self._troubles.append((NAME, "wait", f"the pull request was still changing after {MAX_LOOKS} looks."))
        return plan, writer

    def _carry_out(self, plan: Plan, writer: Writer, is_confirmed: bool) -> tuple[bool, bool]:
        """Whether to look again, and whether that look is to confirm a merge."""
        again = wrote = labels_failed = False
        for steps in self._batches(plan):
            effect = steps[0].effect
            if steps[0].needs_labels and labels_failed:
                continue
            if self._identity(steps[0], plan) in self._done:
                # The forge accepted it and does not show it yet.
                self._forge_is_busy |= not isinstance(effect, effects.React)
                if effect.ends_plan:
                    break
                continue
            if isinstance(effect, effects.Merge) and (wrote or not is_confirmed):
                return True, True
            if effect.ends_plan and not isinstance(effect, effects.Merge):
                # The next look may no longer see what these notes record.
                self._aside("notes", partial(writer.comments.note, plan.notes))
            succeeded, wrote = self._attempt(steps, plan, writer), True
            labels_failed |= not succeeded and isinstance(effect, effects.ChangeLabels | effects.ChangeAssignees)
            is_comment = type(effect) is effects.PostComment
            again |= not succeeded or plan.look_again or not (is_comment or isinstance(effect, _FORESEEN))
            if effect.ends_plan or (not succeeded and steps[0].action == "close"):
                break
        return again and not self._forge_is_busy, False

    @staticmethod
    def _batches(plan: Plan) -> list[list[Step]]:
        """All labels are written together. Every other step is on its own."""
        labels = [step for step in plan.steps if isinstance(step.effect, effects.ChangeLabels)]
        return [labels if step in labels else [step] for step in plan.steps if step not in labels[1:]]

    @staticmethod
    def _identity(step: Step, plan: Plan) -> tuple[str, str]:
        return step.key, plan.situation.pull.head_sha

    def _attempt(self, steps: list[Step], plan: Plan, writer: Writer) -> bool:
        identity = self._identity(steps[0], plan)
        try:
            if len(steps) > 1:
                writer.change_labels([step.effect for step in steps if isinstance(step.effect, effects.ChangeLabels)])
            else:
                writer.apply(steps[0].effect)
        except Overtaken:
            self._doubts[identity] += 1
            self._forge_is_busy = self._doubts[identity] > 1
        except ForgeDown as error:
            # It may have happened, so only another look can tell whether to try again.
            self._doubts[identity] += 1
            if self._doubts[identity] > 1 or isinstance(steps[0].effect, effects.Dispatch):
                self._fail(steps, plan, str(error), is_refusal=False)
        except Refused as refusal:
            if len(steps) > 1:
                # One bad label must not cost the other rules theirs.
                results = [self._attempt([step], plan, writer) for step in steps]
                return all(results)
            hint = "; check the token's permissions" if refusal.status == 403 and "token" not in str(refusal) else ""
            self._fail(steps, plan, f"{refusal}{hint}", is_refusal=True)
        else:
            assert self._report
            for step in steps:
                self._done.add(self._identity(step, plan))
                self._report.steps += [step] * (not isinstance(step.effect, effects.React) and not _is_report(step))
                self.on_step(step, plan, None)
            return True
        return False

    def _fail(self, steps: list[Step], plan: Plan, reason: str, is_refusal: bool) -> None:
        for step in steps:
            self._failed.append(Failure(step, plain(reason.rstrip(".")) + ".", is_refusal))
            self.on_step(step, plan, reason)
            if step.action == "command" and not isinstance(step.effect, effects.React):
                self._troubles.append((step.rule, "answer", self._failed[-1].reason))

    def _publish(self, plan: Plan, writer: Writer) -> None:
        from pullwright.engine.reviewing import post_review

        self._aside("review", partial(post_review, self.engine, plan, writer))
        self._aside("post", partial(writer.post_summary, summarise(plan), only_write=not self._done))

    def _aside(self, what: str, write: Callable[[], None]) -> None:
        """A write that no rule asked for. If it fails, that is reported and stops nothing."""
        try:
            write()
        except (Refused, ForgeDown) as error:
            self._troubles.append((NAME, what, plain(str(error).rstrip(".")) + "."))


def _is_report(step: Step) -> bool:
    return isinstance(step.effect, effects.PostComment) and step.effect.marker.get("kind") == "refusal"
