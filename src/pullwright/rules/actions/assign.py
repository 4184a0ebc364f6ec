"""The `assign` action, which adds and removes assignees.

`rules.labels.fixed_point` works out the changes, together with the labels. This module only reports a template that
fails.
"""

from collections.abc import Iterable

from pullwright.config.actions import AssignOptions
from pullwright.language.attributes import Trigger
from pullwright.model.effects import Effect
from pullwright.model.pull import PullFields
from pullwright.rules.actions.base import Action, ActionContext


def _plan(options: AssignOptions, context: ActionContext) -> Iterable[Effect]:
    for template in (*options.users, *options.add_users, *options.remove_users):
        context.text(template)
    return ()


ACTION = Action(_plan, needs=PullFields.HISTORY, description="changes its assignees", triggers=Trigger.ASSIGN)
