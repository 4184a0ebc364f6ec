"""The action table: one module for each action. Their options are in `config.actions`."""

from pullwright.language.attributes import Trigger
from pullwright.model.pull import PullFields
from pullwright.rules.actions import (
    assign,
    backport,
    close,
    comment,
    delete_head_branch,
    dismiss_reviews,
    edit,
    github_actions,
    merge,
    post_check,
    queue,
    rebase,
    request_reviews,
    review,
    squash,
    update,
)
from pullwright.rules.actions.base import Action

ACTIONS: dict[str, Action] = {
    "assign": assign.ACTION,
    "backport": backport.BACKPORT,
    "close": close.ACTION,
    "comment": comment.ACTION,
    "copy": backport.COPY,
    "delete_head_branch": delete_head_branch.ACTION,
    "dismiss_reviews": dismiss_reviews.ACTION,
    "edit": edit.ACTION,
    "github_actions": github_actions.ACTION,
    # Labels are changed in `settling`, which needs all rules at once.
    "label": Action(needs=PullFields.HISTORY, description="changes its labels", triggers=Trigger.LABEL),
    "merge": merge.ACTION,
    "post_check": post_check.ACTION,
    "queue": queue.ACTION,
    "rebase": rebase.ACTION,
    "request_reviews": request_reviews.ACTION,
    "review": review.ACTION,
    "squash": squash.ACTION,
    "update": update.ACTION,
}
