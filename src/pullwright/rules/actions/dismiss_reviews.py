"""`dismiss_reviews`. A review is stale if it is of another commit than the head, so no event has to be caught."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.facts import MERGIFY_LOGIN, certain_part
from pullwright.model.effects import DismissReview, Effect
from pullwright.model.pull import Need, Review
from pullwright.model.questions import IsSameChange
from pullwright.rules.actions.base import Action, Turn, known
from pullwright.rules.observing import latest_reviews
from pullwright.rules.situation import Situation


def _plan(options: actions.DismissReviews, turn: Turn) -> Iterator[Effect]:
    if turn.fact("closed"):
        return
    default = "The pull request has been modified." if options.when == "synchronize" else "Dismissed by a rule."
    for review in latest_reviews(known(turn.pull.reviews)):
        whose = {"approved": options.approved, "changes-requested": options.changes_requested}.get(review.state, False)
        if whose == "from_requested_reviewers":
            whose = turn.fact("review-requested")
        is_meant = whose if isinstance(whose, bool) else review.login.casefold() in map(str.casefold, whose)
        if is_meant and (options.when == "always" or _is_stale(review, turn)):
            message = turn.markdown(options.message).strip() if options.message else ""
            yield DismissReview(review.login, message or default, review.id, as_login=turn.login(options.bot_account))


def _is_stale(review: Review, turn: Turn) -> bool:
    if review.commit == turn.pull.head_sha:
        return False
    return review.commit is None or not is_our_update_of(review.commit, turn.situation)


def is_our_update_of(commit: str, situation: Situation) -> bool:
    """Whether the head is that commit, brought up to date by us. Raises Undecided."""
    pull = situation.pull
    known(pull.commit_count)
    head = next((each for each in certain_part(pull.commits) if each.sha == pull.head_sha), None)
    names = [head.committer, head.gh_committer_login, head.gh_author_login] if head else []
    # Anyone can put our name on a commit, so git has to confirm that the change is the same.
    by_us = any(name and (situation.me.owns(name) or name == MERGIFY_LOGIN) for name in names)
    return by_us and known(situation.ask(IsSameChange(commit, pull.head_sha)))


ACTION = Action(
    _plan,
    needs=Need.REVIEWS | Need.REVIEW_REQUESTS | Need.COMMITS,
    changes=("approved-reviews-by", "dismissed-reviews-by", "github-review-decision"),
)
