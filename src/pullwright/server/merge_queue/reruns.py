"""Asks CI to run one failed check of a build again: by the comment that a retry rule gives, or through the forge."""

from pullwright.language.templates.filters import TemplateFailed
from pullwright.language.templates.template import Template
from pullwright.model.forge_errors import PutOff, Refused
from pullwright.model.verdict import Unknown
from pullwright.queue import observations as seen
from pullwright.queue.effects import Rerun
from pullwright.rules.checks import current_runs
from pullwright.rules.escape import quoted
from pullwright.rules.markers import fingerprint, with_marker
from pullwright.rules.plan import Plan
from pullwright.rules.queue.retries import is_workflow_running, rule_for
from pullwright.server.merge_queue.reader import QueueReader, RetryLater


def rerun(effect: Rerun, reader: QueueReader) -> list[seen.Observation]:
    name = effect.check.name
    plan = reader.plan(effect.pull, effect.commit)
    rule = rule_for(reader.engine.rules().ruleset.settings, name)
    if plan is None or rule is None or plan.inputs.pull.head_sha != effect.commit:
        return [seen.RerunPutOff(effect.build_id, name)]  # The next reading of the build shows what has changed.
    checks = plan.inputs.pull.checks
    if isinstance(checks, Unknown):
        raise RetryLater(checks.reason)
    runs = current_runs(checks)
    failed = next((run for run in runs if (run.name, run.identity) == (name, effect.check.run)), None)
    try:
        # If a newer run has taken its place, a person or an earlier job has asked already.
        if failed and rule.comment:
            _comment(effect, rule.comment, plan, reader)
        elif failed:
            if is_workflow_running(failed, runs):
                return [seen.RerunPutOff(effect.build_id, name)]
            with reader.checking_refusals():
                reader.forge.rerun(failed)
    except PutOff:
        return [seen.RerunPutOff(effect.build_id, name)]
    except (Refused, TemplateFailed) as refusal:
        return [seen.RerunRefused(effect.build_id, name, str(refusal))]
    return [seen.RerunAsked(effect.build_id, name)]


def _comment(effect: Rerun, template: Template, plan: Plan, reader: QueueReader) -> None:
    """Posts the rule's comment, unless it is there for this very run."""
    markers = plan.inputs.markers
    if isinstance(markers, Unknown):
        raise RetryLater(markers.reason)
    key = fingerprint(effect.commit, effect.check.name, effect.check.run)
    if any(comment.marker.get("of") == key for comment in markers.of_kind("retry")):
        return
    # A pull request can name its own checks, and a line break would let a name give another command.
    check = quoted("check", " ".join(effect.check.name.split()))
    text = template.render(plan.given.facts, {"check": check}, quoted)
    if isinstance(text, Unknown):
        raise Refused(text.reason)
    with reader.checking_refusals():
        reader.forge.post_comment(effect.pull, with_marker({"kind": "retry", "of": key}, text))
