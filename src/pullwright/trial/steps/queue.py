"""The steps that make the merge queue's writes. The queue itself needs the server, and does not run in a trial."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pullwright.model.forge_errors import Refused
from pullwright.model.pull import PullRef
from pullwright.trial.names import file_named
from pullwright.trial.results import Failed, Limited
from pullwright.trial.steps.access import SHARED
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace, until


def _publish(workspace: Workspace, name: str, pulls: Sequence[PullRef]) -> PullRef:
    """Pushes a build with these pull requests on top of their base, and opens its draft."""
    base = pulls[0].base
    tip = workspace.tips[base]
    wanted = {"trial": tip, **{f"pull-{pull.number}": pull.head_sha for pull in pulls}}
    with workspace.forge.rewriting(wanted) as rewriter:
        for pull in pulls:
            tip = rewriter.merge(tip, pull.head_sha, f"Merge #{pull.number} into {base}")
    branch = workspace.branch(name, tip)
    draft = workspace.forge.open_pull(branch, base, f"Trial: {name}", "A build like the merge queue's.", draft=True)
    workspace.expect(draft, lambda now: now.draft and now.head_sha == tip, "the build's pull request is no draft")
    return draft


def _remove(workspace: Workspace, draft: PullRef) -> None:
    forge = workspace.forge
    # A draft whose commits have landed may count as merged already.
    with suppress(Refused):
        forge.close(draft.number)
    workspace.expect(draft, lambda now: now.closed, "the draft is still open")
    if tip := forge.branch_tip(draft.head):
        forge.clone.push(forge.address.full_name, draft.head, None, tip)
    until(lambda: forge.branch_tip(draft.head) is None, "the build's branch is still there")


def _build(workspace: Workspace) -> None:
    _remove(workspace, _publish(workspace, "build", [workspace.pulls[SHARED]]))


def _land(method: str, size: int, workspace: Workspace) -> None:
    forge = workspace.forge
    base = workspace.branch(f"queue-{method}-base")
    names = [f"queue-{method}-{index}" for index in range(1, size + 1)]
    pulls = [workspace.open(name, base=base) for name in names]
    draft = _publish(workspace, f"queue-{method}-build", pulls)
    planned = [workspace.plan_merge(pull) for pull in pulls]
    engine, merge, _ = planned[-1]
    forge.set_draft(workspace.read(draft), False)
    landing = replace(merge, method=method, title="Merge queue: merged a batch", body="")
    permits = [each.permit for _, each, _ in planned]
    engine.merger.land_build(landing, replace(workspace.read(draft), is_ready_to_merge=True), permits)
    until(lambda: set(map(file_named, names)) <= workspace.files_on(base), "the base lacks the batch's files")
    tip = str(forge.branch_tip(base))
    if method == "fast-forward" and tip != draft.head_sha:
        raise Failed("The base is at another commit than the build's")
    for pull in pulls:
        forge.mark_merged(pull.number, pull.head_sha, tip, or_close=True)
    ended = [workspace.expect(pull, lambda now: now.closed, "a landed pull request is still open") for pull in pulls]
    _remove(workspace, draft)
    if not all(pull.merged for pull in ended):
        raise Limited(
            "The build has landed, but its pull requests show as closed and not as merged",
            "Allow manual merges in the repository's settings, so that Pullwright can mark them as merged.",
        )


_NEEDS = ("queue-build", "merge")
STEPS = (
    TrialStep("queue-build", "A build's branch is pushed and deleted, its draft opened and closed", _build),
    TrialStep("queue-fast-forward", "A build lands by fast-forward", partial(_land, "fast-forward", 1), _NEEDS),
    TrialStep("queue-batch", "A batch of two lands with one merge commit", partial(_land, "merge", 2), _NEEDS),
)
