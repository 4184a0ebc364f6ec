"""The step that gets a commit signed, as for a branch that requires that."""

from pullwright.git.committer import COMMITTER_VARIABLE, KEY_VARIABLE
from pullwright.model.forge_errors import Refused
from pullwright.trial.results import Failed, Limited, Skipped
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace

_SET_A_KEY = f"Set {KEY_VARIABLE} and {COMMITTER_VARIABLE} if a branch requires signed commits."
_ADD_THE_KEY = f"Add the key, as a verified signing key, to the account that has the address in {COMMITTER_VARIABLE}."


def _signing(workspace: Workspace) -> None:
    forge = workspace.forge
    has_key = forge.committer.key_file is not None
    if not (has_key or (forge.signs_for_apps and forge.login.endswith("[bot]"))):
        raise Skipped("The forge signs nothing for this token, and there is no key", _SET_A_KEY)
    assert workspace.start
    commit = workspace.commit(workspace.start, {"signed": "Signed\n"})
    if not has_key:
        try:
            with forge.clone.in_use():
                commit = forge.signed(commit, [workspace.start], "The branch")
        except Refused as refusal:
            cause = f"A backport to a branch that requires signed commits would be refused like this: {refusal}"
            raise Limited(cause) from None
    workspace.branch("signed", commit)
    if why := workspace.scratch.why_unverified(commit):
        raise Failed(f"The forge does not verify the commit's signature ({why})", _ADD_THE_KEY if has_key else "")


STEPS = (TrialStep("signing", "A commit is signed, and the forge verifies it", _signing, needs=("push",)),)
