"""`github_actions`: at most once for each time the rule comes to match."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Dispatch, Effect
from pullwright.model.questions import DefaultBranch
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.memory import fingerprint


def _identity(dispatch: actions.Dispatch) -> str:
    """Not the rule's name, so that renaming the rule starts nothing."""
    return fingerprint(dispatch.workflow, dispatch.ref, sorted((key, t.source) for key, t in dispatch.inputs.items()))


def _current_note(dispatch: actions.Dispatch, turn: Turn) -> str:
    prefix = f"sent:{_identity(dispatch)}:"
    return prefix + str(sum(note.startswith(f"over:{prefix}") for note in turn.memory.notes))


def _plan(options: actions.GithubActions, turn: Turn) -> Iterator[Effect]:
    for dispatch in options.workflow.dispatch:
        if (note := _current_note(dispatch, turn)) not in turn.memory.notes:
            inputs = {name: turn.text(template) for name, template in dispatch.inputs.items()}
            yield Dispatch(dispatch.workflow, dispatch.ref or turn.ask(DefaultBranch()), inputs, note)


def _notes(options: actions.GithubActions, turn: Turn) -> Iterator[str]:
    rules = [rule for rule in turn.ruleset.rules if turn.evaluation.truth(rule.test) is not False]
    others = [rule.actions["github_actions"] for rule in rules if "github_actions" in rule.actions]
    still_wanted = {_identity(dispatch) for other in others for dispatch in other.workflow.dispatch}
    for dispatch in options.workflow.dispatch:
        if (note := _current_note(dispatch, turn)) in turn.memory.notes and _identity(dispatch) not in still_wanted:
            yield f"over:{note}"


ACTION = Action(_plan, notes=_notes)
