"""Runs a trial: checks that the repository is a scratch one, tries each step, and cleans up."""

import fcntl
import platform
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

from pullwright.forge.interface import Forge, NoRepository
from pullwright.forge.scratch import scratch_class
from pullwright.git.clone import data_directory, lock
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import BadToken, ForgeError, OutOfReach, RateLimited
from pullwright.rules.markers import fingerprint
from pullwright.trial import cleanup
from pullwright.trial.results import Failed, Outcome, Request, StepEnded, StepResult, TrialReport
from pullwright.trial.safety import NotScratch, examine
from pullwright.trial.steps import STEPS
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.traffic import Traffic
from pullwright.trial.workspace import NotYet, Workspace

_REPORT_IT = "If no setting explains it, run the trial with `--report FILE` and attach that file to a bug report."


def run_trial(forge: Forge, bot_tokens: Mapping[str, str], on_progress: Callable[[str], None]) -> TrialReport:
    """Runs a trial in the forge's repository. Raises NotScratch, before any write, if it may not run there."""
    with ExitStack() as stack:
        path = data_directory() / "locks" / f"trial-{fingerprint(forge.address.url.casefold())}"
        try:
            stack.enter_context(lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise PullwrightError(f"Another trial is running in {forge.address.full_name}. Wait for its end.") from None
        return _Trial(forge, bot_tokens, on_progress).run()


class _Trial:
    """One trial while it runs."""

    def __init__(self, forge: Forge, bot_tokens: Mapping[str, str], on_progress: Callable[[str], None]) -> None:
        self.forge = forge
        self.traffic = Traffic(forge, bot_tokens.values())
        self.workspace = Workspace(forge, scratch_class(forge.address)(forge), self.traffic, bot_tokens)
        self.on_progress = on_progress
        self.report = TrialReport(
            {
                "repository": forge.address.url,
                "pullwright": version("pullwright"),
                "python": platform.python_version(),
                "system": platform.system(),
            }
        )
        self.left_over: frozenset[str] = frozenset()
        self.stopped_by: str | None = None
        """The step after whose failure no request is worth sending."""
        self.failed_behind: dict[str, str] = {}
        """For each step that has failed or was skipped for a failure, the step that failed."""
        self.worked_around: set[str] = set()

    def run(self) -> TrialReport:
        first = TrialStep("scratch", "The repository is a scratch one, and can be read", self._examine)
        total = len(STEPS) + 2
        self.on_progress(f"[1/{total}] Checking that {self.forge.address.full_name} is a scratch repository")
        if self._attempt(first, passing_on=(NotScratch, NoRepository, BadToken)) == "failed":
            return self.report
        try:
            for count, step in enumerate(STEPS, 2):
                if not self._skips(step):
                    self.on_progress(f"[{count}/{total}] {step.title}")
                    self._attempt(step)
        except KeyboardInterrupt:
            self.report.is_interrupted = True
        finally:
            self.on_progress(f"[{total}/{total}] Cleaning up")
            title = "The trial's pull requests are closed, and its branches and label deleted"
            self._attempt(TrialStep("clean-up", title, self._clean_up, advice=cleanup.ADVICE))
        return self.report

    def _examine(self, workspace: Workspace) -> None:
        about = self.report.about
        with suppress(ForgeError):
            about["forge"] = workspace.scratch.version()
        workspace.start, self.left_over = examine(self.forge, workspace.scratch)
        about["git"] = self.forge.clone.git()("version").removeprefix("git version ")
        about["account"] = self.forge.overview().login
        about["token"] = workspace.scratch.token_kind()

    def _clean_up(self, workspace: Workspace) -> None:
        cleanup.clean_up(workspace, self.left_over)

    def _skips(self, step: TrialStep) -> bool:
        """Records the step as skipped if one that it needs has not worked, and returns whether it did."""
        failed = self.stopped_by or next(filter(None, map(self.failed_behind.get, step.needs)), None)
        if failed:
            self.failed_behind[step.name] = failed
            cause = f"The step `{failed}` has failed."
            self.report.steps.append(StepResult(step.name, step.title, "skipped", cause, blocked_by=failed))
        return bool(failed)

    def _attempt(self, step: TrialStep, passing_on: tuple[type[Exception], ...] = ()) -> Outcome:
        """Runs a step and records its result. The errors in `passing_on` end the trial instead."""
        ending: StepEnded | None = None
        try:
            step.run(self.workspace)
        except passing_on as error:
            raise PullwrightError(self.traffic.redacted(str(error))) from None
        except KeyboardInterrupt:
            requests = self.traffic.take()
            self.report.steps.append(StepResult(step.name, step.title, "skipped", "It was interrupted.", "", requests))
            raise
        except StepEnded as ended:
            ending = ended
        except (BadToken, RateLimited, OutOfReach) as error:
            self.stopped_by = step.name
            ending = Failed(str(error), "Run the trial again once that has passed.")
        except (PullwrightError, NotYet) as error:
            ending = Failed(str(error))
        except Exception as error:  # noqa: BLE001 - a reply that we did not foresee is what a trial is there to find
            place = traceback.extract_tb(error.__traceback__)[-1]
            ending = Failed(f"Pullwright met {error!r} in {Path(place.filename).name}, line {place.lineno}", _REPORT_IT)
        result = self._result(step, ending, self.traffic.take())
        if result.outcome == "failed":
            self.failed_behind[step.name] = step.name
        self.report.steps.append(result)
        return result.outcome

    def _result(self, step: TrialStep, ending: StepEnded | None, requests: list[Request]) -> StepResult:
        # A 404 is how we learn that a branch or a rule file is not there.
        errors = [request for request in requests if request.messages and request.status != 404]
        if ending is None:
            return StepResult(step.name, step.title, "held", self._workaround(step, errors), requests=requests)
        cause = _sentence(self.traffic.redacted(ending.cause))
        change = ending.change
        if ending.outcome == "failed":
            if errors and (said := errors[-1].messages[-1].rstrip(".")).casefold() not in cause.casefold():
                cause += f' The forge said: "{said}".'
            # The error for a 403 already names the permission or the setting.
            if not change and all(request.status != 403 for request in errors):
                change = step.advice or _REPORT_IT
        return StepResult(step.name, step.title, ending.outcome, cause, self.traffic.redacted(change), requests)

    def _workaround(self, step: TrialStep, errors: list[Request]) -> str:
        """Returns a sentence on the first error that a step got past, unless an earlier step has shown it."""
        messages = [] if step.provokes_errors else [text for request in errors for text in request.messages]
        new = [text for text in messages if text not in self.worked_around]
        self.worked_around.update(messages)
        return f'Pullwright worked around this answer: "{new[0].rstrip(".")}".' if new else ""


def _sentence(text: str) -> str:
    """Returns the text with a full stop, and with a capital unless it starts with a host or another name."""
    is_word = text.partition(" ")[0].isalpha()
    return (text[:1].upper() + text[1:] if is_word else text).rstrip(".") + "."
