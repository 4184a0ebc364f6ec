"""The action table: one module for each action. Their options are in `config.actions`."""

from pullwright.model.pull import Need
from pullwright.rules.actions import assign, comment, rebase
from pullwright.rules.actions.base import Action

ACTIONS: dict[str, Action] = {
    "assign": assign.ACTION,
    "comment": comment.ACTION,
    # Labels are changed in `settling`, which needs all rules at once.
    "label": Action(needs=Need.HISTORY),
    "rebase": rebase.ACTION,
}
