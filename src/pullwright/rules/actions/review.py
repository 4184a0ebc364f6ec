"""`review`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Effect, Review
from pullwright.model.pull import Need
from pullwright.rules.actions.base import Action, ActionFailed, Turn, known

_STATES = {"APPROVE": "approved", "REQUEST_CHANGES": "changes-requested", "COMMENT": "commented"}


def _plan(options: actions.Review, turn: Turn) -> Iterator[Effect]:
    as_login = turn.login(options.bot_account)
    login = (as_login or turn.situation.me.login).casefold()
    message = turn.markdown(options.message).strip() if options.message else ""
    if not message and options.type != "APPROVE":
        message = "Reviewed automatically by Pullwright."
    ours = [review for review in known(turn.pull.reviews) if review.login.casefold() == login]
    if options.type == "COMMENT":
        if not any(review.state == "commented" and review.body.strip() == message for review in ours):
            yield Review(options.type, message, as_login=as_login)
        return
    last = next((review for review in reversed(ours) if review.state != "commented"), None)
    # Whoever dismissed our verdict on this commit overruled it.
    overruled = last is not None and last.state == "dismissed" and last.commit == turn.pull.head_sha
    if turn.fact("closed") or overruled or (last and last.state == _STATES[options.type]):
        return
    if options.type == "APPROVE" and _another_rule_objects(as_login, turn):
        turn.remarks.append("It is not approved, because another rule may request changes.")
    elif login and login == turn.fact("author").casefold():
        raise ActionFailed("an account cannot review its own pull request. Set `bot_account` to another one.")
    else:
        yield Review(options.type, message, as_login=as_login)


def _another_rule_objects(as_login: str | None, turn: Turn) -> bool:
    """One account has one verdict, so two rules would overwrite each other's for ever."""
    return any(
        review.type == "REQUEST_CHANGES"
        and turn.evaluation.truth(rule.test) is not False
        and turn.login(review.bot_account) == as_login
        for rule in turn.ruleset.rules
        if (review := rule.actions.get("review"))
    )


ACTION = Action(_plan, needs=Need.REVIEWS, changes=("changes-requested-reviews-by", "github-review-decision"))
