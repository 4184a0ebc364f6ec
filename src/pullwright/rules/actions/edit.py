"""The `edit` action, which turns a pull request into a draft or marks it as ready for review."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.attributes import Trigger
from pullwright.model.effects import Effect, SetDraft
from pullwright.rules.actions.base import Action, ActionContext
from pullwright.rules.evaluation import Evaluation


def _plan(options: actions.EditOptions, context: ActionContext) -> Iterator[Effect]:
    if options.draft is None or context.fact("closed") or options.draft == context.fact("draft"):
        return
    afterwards = Evaluation(context.facts.changed({"draft": options.draft}))
    undoing = (
        rule for rule in context.ruleset.rules if "edit" in rule.actions and rule.actions["edit"].draft is not None
    )
    if any(r.actions["edit"].draft != options.draft and afterwards.truth(r.test) is not False for r in undoing):
        context.remarks.append("🔁 Another rule would undo this at once, in a loop, so nothing is done.")
    else:
        yield SetDraft(options.draft, as_login=context.login(options.bot_account))


ACTION = Action(
    _plan,
    changes=("draft",),
    description="changes its draft state",
    permissions=("contents:write",),
    triggers=Trigger.EDIT,
)
