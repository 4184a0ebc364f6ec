"""Removes what a trial has made. Closed pull requests stay, since only an administrator could delete them."""

from collections.abc import Collection
from contextlib import suppress

from pullwright.model.forge_errors import ForgeError, Refused
from pullwright.model.text import some
from pullwright.trial.names import is_trial_branch, is_trial_label
from pullwright.trial.results import Failed
from pullwright.trial.safety import list_refs
from pullwright.trial.workspace import Workspace

ADVICE = "Run the trial again once that is put right: it removes what an earlier one left."


def clean_up(workspace: Workspace, left_over: Collection[str]) -> None:
    """Closes the pull requests and deletes the branches and labels of this trial, and those `left_over` by others."""
    forge = workspace.forge

    def is_ours(branch: str) -> bool:
        return branch in left_over or bool(is_trial_branch(branch) and f"{workspace.prefix}/" in branch)

    def our_branches() -> dict[str, str]:
        return {name: tip for name, tip in list_refs(forge, "heads").items() if is_ours(name)}

    if not (branches := our_branches()):
        return
    # Deleting its branch closes a pull request too, so a failure here stops nothing.
    with suppress(ForgeError):
        for pull in forge.open_pulls():
            if is_ours(pull.head) and not pull.from_fork:
                with suppress(Refused):
                    forge.close(pull.number)
    try:
        workspace.scratch.delete_labels(is_trial_label)
    finally:
        _delete_at_once(workspace, branches)
        # A repository can limit how many branches one push changes.
        for name, tip in our_branches().items():
            try:
                forge.clone.push(forge.address.full_name, name, None, tip)
            except Refused as refusal:
                raise Failed(f"{some(our_branches(), 2)} could not be deleted: {refusal}", ADVICE) from None


def _delete_at_once(workspace: Workspace, branches: dict[str, str]) -> None:
    leases = [f"--force-with-lease=refs/heads/{name}:{tip}" for name, tip in branches.items()]
    deletions = [f":refs/heads/{name}" for name in branches]
    workspace.traffic.before_request(is_write=True)
    workspace.forge.clone.git().attempt("push", "--no-verify", *leases, "origin", *deletions)
