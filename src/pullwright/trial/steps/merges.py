"""The steps that merge, and those that follow a merge."""

from dataclasses import replace
from functools import partial

from pullwright.model.forge_errors import PutOff, StaleHead
from pullwright.model.pull import PullFields, PullRef
from pullwright.trial.names import file_named
from pullwright.trial.results import Failed, Limited
from pullwright.trial.steps.access import SHARED
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace, known, require_action, until

_MERGED = "merge"
"""The name of the pull request that the step `merge` leaves merged."""


def _merge_new_pull(workspace: Workspace, name: str, **options: str) -> PullRef:
    pull = workspace.open(name)
    workspace.act(pull, merge=options)
    workspace.expect(pull, lambda now: now.merged, "the pull request does not show as merged")
    until(lambda: file_named(name) in workspace.files_on(pull.base), "the base lacks the merged file")
    return pull


def _merge(workspace: Workspace) -> None:
    if not workspace.forge.overview().merge_methods:
        raise Failed("The repository allows no merge method", "Allow one in the repository's settings.")
    _merge_new_pull(workspace, _MERGED)


def _merge_by(method: str, workspace: Workspace) -> None:
    is_fast_forward = method == "fast-forward"
    forge = workspace.forge
    if not (workspace.scratch.allows_fast_forward if is_fast_forward else method in forge.overview().merge_methods):
        raise Limited(
            f"The merge method `{method}` is switched off in the repository",
            f"Allow it in the repository's settings if a rule says `method: {method}`.",
        )
    pull = _merge_new_pull(workspace, f"by-{method}", method=method)
    tip = str(forge.branch_tip(pull.base))
    with forge.rewriting({"trial": tip}) as rewriter:
        (landed,) = rewriter.log("-1", tip)
    is_right = tip == pull.head_sha if is_fast_forward else len(landed.parents) == (2 if method == "merge" else 1)
    if not is_right:
        raise Failed(f"The forge merged the pull request by another method than `{method}`")


def _head_guard(workspace: Workspace) -> None:
    pull = workspace.open("head-guard")
    engine, merge, stale = workspace.plan_merge(pull)
    head = workspace.add_commit(pull.head, {"later": "Pushed after the merge was decided\n"})
    workspace.expect(
        pull,
        lambda now: now.head_sha == head and not known(now.conflict) and now.is_ready_to_merge,
        "the pull request does not show as mergeable after the push",
        PullFields.CONFLICT,
    )

    def is_answered() -> bool:
        try:
            engine.merger.merge(merge, replace(stale, is_ready_to_merge=True))
        except StaleHead as refusal:
            return not isinstance(refusal, PutOff)
        return True

    until(is_answered, "the forge still puts off the merge")
    if workspace.forge.is_merged(pull.number) or workspace.forge.branch_tip(pull.base) != stale.base_sha:
        raise Failed(
            "The forge ignored the head that the merge named, and merged a commit that was pushed later",
            "Do not use `merge` or `queue` here: untested code could land. Check any proxy that rewrites requests.",
        )


def _copy(action: str, source: str, path: str, workspace: Workspace) -> None:
    pull = workspace.pulls[source]
    # The trial last pushed to the base before any merge, so the target lacks the change.
    target = workspace.branch(f"{action}-target", workspace.tips[pull.base])
    require_action(workspace.run(workspace.engine({action: {"branches": [target]}}), pull))
    (copy, *_) = until(lambda: workspace.forge.open_pulls(target), "no pull request is open into the target branch")
    if file_named(path) not in workspace.files_on(copy.head):
        raise Failed(f"The {action} lacks the pull request's change")


def _delete_head(workspace: Workspace) -> None:
    pull = workspace.pulls[_MERGED]
    if workspace.forge.branch_tip(pull.head) is None:
        raise Limited("The repository deletes a merged pull request's branch by itself")
    workspace.act(pull, delete_head_branch={})
    until(lambda: workspace.forge.branch_tip(pull.head) is None, "the branch is still there")


_NEEDS = ("protection",)
STEPS = (
    TrialStep("merge", "`merge` merges by the repository's own method", _merge, _NEEDS),
    *(
        TrialStep(f"merge-{method}", f"`merge` with `method: {method}`", partial(_merge_by, method), _NEEDS)
        for method in ("merge", "squash", "rebase", "fast-forward")
    ),
    TrialStep("head-guard", "A merge that names an old head is refused", _head_guard, ("merge",), provokes_errors=True),
    TrialStep("copy", "`copy` opens a pull request on another branch", partial(_copy, "copy", SHARED, "new")),
    TrialStep(
        "backport",
        "`backport` does so for a merged pull request",
        partial(_copy, "backport", _MERGED, _MERGED),
        needs=("merge",),
    ),
    TrialStep("delete_head_branch", "`delete_head_branch` deletes a merged branch", _delete_head, needs=("merge",)),
)
