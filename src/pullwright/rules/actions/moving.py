"""What `rebase`, `update` and `squash` have in common."""

from pullwright.model.questions import DefaultBranch
from pullwright.rules.actions.base import ActionFailed, Turn


def check_head_can_move(turn: Turn, rewrites: bool) -> None:
    pull = turn.pull
    if pull.head_repository is None or not pull.head_exists:
        raise ActionFailed("the head branch, or the fork that held it, has been deleted.")
    if pull.from_fork and not pull.maintainer_can_edit:
        raise ActionFailed("the branch is in a fork, and its author has not allowed edits from maintainers.")
    if rewrites and not pull.from_fork and pull.head == turn.ask(DefaultBranch()):
        raise ActionFailed("the head is the repository's default branch, whose history is never rewritten.")
