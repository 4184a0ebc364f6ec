"""The steps that move a pull request's head, by a rule and by a command."""

from pullwright.model.forge_errors import StaleHead
from pullwright.model.pull import CommentRef, PullFields, PullRef
from pullwright.trial.results import Failed
from pullwright.trial.steps.actions import marked
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace, known, require_action


def _expect_commits(workspace: Workspace, pull: PullRef, parents: list[int], problem: str) -> None:
    """Waits until the pull request is up to date, with commits that have these numbers of parents."""
    workspace.expect(
        pull,
        lambda now: known(now.behind) == 0 and [len(commit.parents) for commit in known(now.commits)] == parents,
        problem,
        PullFields.BEHIND | PullFields.COMMITS,
    )


def _update(workspace: Workspace) -> None:
    pull = workspace.open("update")
    workspace.fall_behind(pull, "other")
    workspace.act(pull, update={})
    _expect_commits(workspace, pull, [1, 2], "the base has not been merged into the pull request")


def _stale_update(workspace: Workspace) -> None:
    pull = workspace.open("stale-update")
    stale = workspace.fall_behind(pull, "other")
    head = workspace.add_commit(pull.head, {"later": "Pushed after the pull request was read\n"})
    workspace.expect(pull, lambda now: now.head_sha == head, "the pull request does not show the push")
    try:
        workspace.forge.update(stale)
    except StaleHead:
        return
    raise Failed("The forge updated the branch although its head was not the one that was named")


def _rebase(workspace: Workspace) -> None:
    pull = workspace.open("rebase")
    workspace.fall_behind(pull, "other")
    workspace.act(pull, rebase={})
    _expect_commits(workspace, pull, [1], "the pull request has not been rebased")


def _squash(workspace: Workspace) -> None:
    pull = workspace.open("squash", {"one": "One\n"}, {"two": "Two\n"})
    workspace.act(pull, squash={})
    _expect_commits(workspace, pull, [1], "the pull request has more than one commit")


def _command(workspace: Workspace) -> None:
    pull = workspace.open("command")
    workspace.fall_behind(pull, "other")
    # By default only writers may give it, and an App is not one.
    engine = workspace.engine({}, commands_restrictions={"update": {"conditions": ["sender = {{author}}"]}})
    comment = workspace.forge.post_comment(pull.number, "@pullwright update")
    require_action(workspace.run(engine, pull, [CommentRef(comment)]))
    answered = workspace.expect(pull, lambda now: marked(workspace, now, "answer"), "the command has no answer")
    if (answer := marked(workspace, answered, "answer")[0]).marker.get("refused"):
        raise Failed(f"The command was refused: {answer.text}")
    _expect_commits(workspace, pull, [1, 2], "the command has not updated the pull request")


STEPS = (
    TrialStep("update", "`update` merges the base into the branch", _update),
    TrialStep(
        "update-guard", "An update that names an old head is refused", _stale_update, ("update",), provokes_errors=True
    ),
    TrialStep("rebase", "`rebase` rebases the branch", _rebase),
    TrialStep("squash", "`squash` leaves one commit", _squash),
    TrialStep("command", "`@pullwright update` is carried out and answered", _command, needs=("update", "comment")),
)
