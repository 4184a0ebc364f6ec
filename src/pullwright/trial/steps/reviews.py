"""The steps that try reviews. Nobody may approve their own pull request, so most need a second account."""

from pullwright.model.pull import PullFields
from pullwright.trial.steps.access import SHARED
from pullwright.trial.steps.base import TrialStep
from pullwright.trial.workspace import Workspace, known

_SECOND_ACCOUNT = "Check the token in PULLWRIGHT_BOT_TOKENS, and give its account write access to the repository."


def _expect_review(workspace: Workspace, login: str, state: str) -> None:
    workspace.expect(
        workspace.pulls[SHARED],
        lambda now: (login.casefold(), state) in [(each.login.casefold(), each.state) for each in known(now.reviews)],
        f"no review by {login} shows as {state}",
        PullFields.REVIEWS,
    )


def _comment(workspace: Workspace) -> None:
    workspace.act(workspace.pulls[SHARED], review={"type": "COMMENT", "message": "A review from a rule."})
    _expect_review(workspace, workspace.forge.login, "commented")


def _request(workspace: Workspace) -> None:
    pull = workspace.pulls[SHARED]
    login = workspace.second_account()
    workspace.act(pull, request_reviews={"users": [login]})
    workspace.expect(
        pull,
        lambda now: login in map(str.casefold, known(now.requested_reviewers)),
        f"{login} does not show as asked for a review",
        PullFields.REVIEW_REQUESTS,
    )


def _approve(workspace: Workspace) -> None:
    login = workspace.second_account()
    workspace.act(workspace.pulls[SHARED], review={"type": "APPROVE", "bot_account": login})
    _expect_review(workspace, login, "approved")


def _dismiss(workspace: Workspace) -> None:
    login = workspace.second_account()
    workspace.act(workspace.pulls[SHARED], dismiss_reviews={"when": "always"})
    _expect_review(workspace, login, "dismissed")


STEPS = (
    TrialStep("review", "`review` submits a review with a comment", _comment),
    TrialStep("request_reviews", "`request_reviews` asks for a review", _request, advice=_SECOND_ACCOUNT),
    TrialStep("approve", "`review` approves, as a `bot_account`", _approve, advice=_SECOND_ACCOUNT),
    TrialStep("dismiss_reviews", "`dismiss_reviews` dismisses an approval", _dismiss, needs=("approve",)),
)
