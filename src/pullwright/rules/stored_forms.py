"""Fixed text encodings of the values whose fingerprints are stored in markers.

Markers outlive a release, so these texts never change, whatever the classes and fields behind them are called.
tests/stored has the first release's values.
"""

import json

from pullwright.model import effects
from pullwright.model.protection import Protection
from pullwright.model.pull import Review
from pullwright.model.verdict import Unknown
from pullwright.rules.commands.parser import ParsedCommand

_FORMS: dict[type, str] = {
    effects.Rebase: "Rebase(as_login={0.as_login!r}, autosquash={0.autosquash!r})",
    effects.Update: "Update(as_login={0.as_login!r})",
    effects.Squash: "Squash(as_login={0.as_login!r}, message={0.message!r})",
    effects.Merge: "Merge(as_login={0.as_login!r}, method={0.method!r}, title={0.title!r}, body={0.body!r})",
    effects.Close: "Close(as_login={0.as_login!r})",
    effects.Copy: (
        "Copy(as_login={0.as_login!r}, branch={0.branch!r}, head={0.head!r}, labels={0.labels!r},"
        " assignees={0.assignees!r}, conflict_label={0.conflict_label!r}, conflict_style={0.conflict_style!r},"
        " onto={0.onto!r})"
    ),
    effects.FinishCopy: (
        "FinishCopy(as_login={0.as_login!r}, number={0.number!r}, labels={0.labels!r}, assignees={0.assignees!r},"
        " body={0.body!r})"
    ),
    effects.PostReview: "Review(as_login={0.as_login!r}, type={0.type!r}, message={0.message!r})",
    effects.RequestReviews: "RequestReviews(as_login={0.as_login!r}, users={0.users!r}, teams={0.teams!r})",
    effects.DismissReview: (
        "DismissReview(as_login={0.as_login!r}, reviewer={0.reviewer!r}, message={0.message!r}, id={0.id!r})"
    ),
    effects.SetDraft: "SetDraft(as_login={0.as_login!r}, draft={0.draft!r})",
    effects.DeleteBranch: "DeleteBranch(as_login={0.as_login!r}, branch={0.branch!r})",
    effects.Dispatch: (
        "Dispatch(as_login={0.as_login!r}, workflow={0.workflow!r}, ref={0.ref!r}, inputs={0.inputs!r},"
        " note={0.note!r})"
    ),
    Review: (
        "Review(id={0.id!r}, login={0.login!r}, state={0.state!r}, by_writer={0.by_writer!r}, commit={0.commit!r},"
        " body={0.body!r})"
    ),
    Protection: (
        "Protection(checks={0.checks!r}, checks_are_globs={0.checks_are_globs!r}, up_to_date={0.up_to_date!r},"
        " approvals={0.approvals!r}, code_owners={0.code_owners!r}, resolved_threads={0.resolved_threads!r},"
        " linear_history={0.linear_history!r})"
    ),
    Unknown: "Unknown(reason={0.reason!r}, computing={0.computing!r}, until={0.until!r})",
    ParsedCommand: "Call(name={0.name!r}, arguments={0.arguments!r})",
}
_SUBJECTS: dict[type, str] = {
    effects.Rebase: "rebase the head branch",
    effects.Update: "merge the base branch into the head branch",
    effects.Squash: "squash the commits into one",
    effects.Merge: "merge ({0.method})",
    effects.Close: "close the pull request",
    effects.Copy: "open a pull request with these commits on {0.branch}",
    effects.FinishCopy: "label and assign #{0.number}",
    effects.DismissReview: "dismiss the review of {0.reviewer}",
    effects.DeleteBranch: "delete the branch {0.branch}",
    effects.Dispatch: "start the workflow {0.workflow} on {0.ref}",
}


def stored_form(value: object) -> str:
    """Returns the text that stands for a value. An effect that is not listed here uses its public JSON."""
    if type(value) in _FORMS:
        return _FORMS[type(value)].format(value)
    if isinstance(value, effects.Effect):
        return json.dumps(value.as_json(), sort_keys=True)
    if isinstance(value, tuple) and value and isinstance(value[0], Review):
        items = ", ".join(map(stored_form, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    return str(value)


def stored_subject(effect: effects.Effect) -> str:
    """Returns the text that stands for what an effect is about. Refusals with one subject share one comment."""
    match effect:
        case effects.PostReview(verdict):
            return {"APPROVE": "approve", "REQUEST_CHANGES": "request changes"}.get(verdict, "review with a comment")
        case effects.SetDraft(draft):
            return "turn it into a draft" if draft else "mark it as ready for review"
        case effects.RequestReviews(users, teams):
            *others, last = [*users, *(f"@{team}" for team in teams)]
            return f"ask {', '.join(others)} and {last} for a review" if others else f"ask {last} for a review"
    return _SUBJECTS[type(effect)].format(effect) if type(effect) in _SUBJECTS else stored_form(effect)
