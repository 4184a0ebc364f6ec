"""`edit`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Effect, SetDraft
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.evaluation import Evaluation


def _plan(options: actions.Edit, turn: Turn) -> Iterator[Effect]:
    if options.draft is None or turn.fact("closed") or options.draft == turn.fact("draft"):
        return
    afterwards = Evaluation(turn.facts.changed({"draft": options.draft}))
    undoing = (rule for rule in turn.ruleset.rules if "edit" in rule.actions and rule.actions["edit"].draft is not None)
    if any(r.actions["edit"].draft != options.draft and afterwards.truth(r.test) is not False for r in undoing):
        turn.remarks.append("🔁 Another rule would undo this at once, in a loop, so nothing is done.")
    else:
        yield SetDraft(options.draft, as_login=turn.login(options.bot_account))


ACTION = Action(_plan, changes=("draft",))
