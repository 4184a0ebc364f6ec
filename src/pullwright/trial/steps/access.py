"""The first steps: what the token may do, a push, and the pull request that most other steps use."""

from pullwright.model.forge_errors import Refused, StaleHead
from pullwright.rules.permissions import permissions_needed
from pullwright.trial.results import Failed, Limited, Skipped
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace, known

SHARED = "first"
"""The name of the pull request that the step `open` leaves for the others."""
_TEXT = "".join(f"Line {number}\n" for number in range(10))


def _permissions(workspace: Workspace) -> None:
    ruleset = workspace.engine({"label": {"add": ["trial"]}, "merge": {}, "dismiss_reviews": {}}).rules().ruleset
    # The steps that use a permission decide whether its lack is a failure.
    if shortfalls := workspace.forge.shortfalls(permissions_needed(ruleset)):
        problems = " ".join(f"{each.problem.rstrip('.')}." for each in shortfalls)
        raise Limited(problems, " ".join(dict.fromkeys(each.advice for each in shortfalls)))


def _teams(workspace: Workspace) -> None:
    if not workspace.scratch.may_have_teams():
        raise Skipped("Only an organisation has teams")
    try:
        for slug in workspace.forge.team_names()[:1]:
            known(workspace.forge.team(slug))
    except (Refused, Failed) as refusal:
        advice = "Only rules that name a team need this. For them, use a token that may read the organisation."
        raise Limited(f"Teams cannot be read: {refusal}", advice) from None


def _writer(workspace: Workspace) -> None:
    login = workspace.forge.login
    # An App is nobody's collaborator.
    if login.endswith("[bot]"):
        login = workspace.second_account()
    if (permission := known(workspace.forge.permission(login))) not in ("write", "maintain", "admin"):
        raise Failed(f"The permission of {login} is `{permission}`", f"Give {login} write access to the repository.")


def _push(workspace: Workspace) -> None:
    workspace.start = workspace.start or workspace.add_readme()
    workspace.branch(f"{SHARED}-base", None, {"old": _TEXT, "edited": "Before\n"})


def _lease(workspace: Workspace) -> None:
    forge = workspace.forge
    branch = workspace.branch("lease", None, {"lease": "First\n"})
    tip = workspace.tips[branch]
    commit = workspace.commit(tip, {"lease": "Second\n"})
    try:
        forge.clone.push(forge.address.full_name, branch, commit, workspace.start)
    except StaleHead:
        if forge.branch_tip(branch) == tip:
            return
    raise Failed("A push that expected another commit has moved the branch")


def _open(workspace: Workspace) -> None:
    renaming = {"old": None, "new": _TEXT}
    pull = workspace.open(SHARED, renaming, {"edited": "After\n"}, base=f"{workspace.prefix}/{SHARED}-base")
    expected = (workspace.tips[pull.head], workspace.forge.login, False)
    workspace.expect(
        pull,
        lambda now: (now.head_sha, now.author, now.from_fork) == expected,
        "the pull request has another head or author than it was opened with",
    )


def _fork(workspace: Workspace) -> None:
    raise Skipped("It needs a second account's fork, and a trial writes only in the scratch repository")


STEPS = (
    TrialStep("permissions", "The forge reports no missing permission", _permissions, needs=(), provokes_errors=True),
    TrialStep("teams", "The organisation's teams can be read", _teams, needs=()),
    TrialStep("writers", "A writer's permission is reported, as commands need", _writer, needs=()),
    TrialStep("push", "A branch can be pushed", _push, needs=()),
    TrialStep("lease", "A push with a stale lease is refused", _lease, needs=("push",)),
    TrialStep("open", "A pull request can be opened", _open, needs=("push",)),
    TrialStep("fork", "A fork's pull request can be read and updated", _fork, needs=()),
)
