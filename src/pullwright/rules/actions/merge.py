"""`merge`: all that must hold first, as conditions that the Summary shows, and the commit message."""

import re
from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, decided_requirement, requirement
from pullwright.model.effects import Effect, Merge
from pullwright.model.pull import Need, Protection
from pullwright.model.questions import MergeMethods
from pullwright.model.verdict import Unknown, Verdict
from pullwright.rules.actions.base import Action, ActionFailed, Turn, known
from pullwright.rules.merge_requirements import built_in_protections, required_checks, required_reviews
from pullwright.rules.situation import Situation


def _requires(options: actions.Merge, situation: Situation) -> Iterator[Node]:
    yield from (requirement("merge", text) for text in ("-closed", "-draft", "-conflict"))
    protection = situation.pull.protection
    if isinstance(protection, Unknown):
        yield decided_requirement("merge", "base", "the branch's protection is met", Verdict(protection))
    else:
        yield from required_checks("merge", protection)
        yield from required_reviews("merge", protection, situation)
    if options.method == "fast-forward" or (isinstance(protection, Protection) and protection.up_to_date):
        yield requirement("merge", "#commits-behind = 0")
    yield from built_in_protections("merge", situation)


def _plan(options: actions.Merge, turn: Turn) -> Iterator[Effect]:
    yield merge_effect(options, options.method, turn)


def merge_effect(options: actions.Merging, method: str | None, turn: Turn) -> Merge:
    if method is None:
        linear = known(turn.pull.protection).linear_history
        method = next((name for name in turn.ask(MergeMethods()) if name != "merge" or not linear), None)
    if method is None:
        raise ActionFailed("the repository allows no merge method. Enable one, or set `method: fast-forward`.")
    title, body = _message(options, turn) if method in ("merge", "squash") else (None, None)
    assert turn.permit, "only `rules.landing` allows a merge"
    return Merge(method, title, body, permit=turn.permit, as_login=turn.login(options.merge_bot_account))


def _message(options: actions.Merging, turn: Turn) -> tuple[str | None, str | None]:
    if options.commit_message_template:
        title, _, body = turn.text(options.commit_message_template).strip().partition("\n")
        return title.strip() or None, body.strip()
    form = options.commit_message_format
    if form is None:
        return None, None
    title_line = f"{turn.fact('title')} (#{turn.fact('number')})" if form.title == "pr-title" else None
    if form.body == "inherit":
        return title_line, None
    trailers = "\n".join(line for kind in form.trailers for line in _trailers(kind, turn))
    return title_line, "\n\n".join(filter(None, [turn.fact("body").strip() * (form.body == "pr-body"), trailers]))


def _trailers(kind: str, turn: Turn) -> list[str]:
    if kind == "co-authored-by":
        return [f"Co-authored-by: {person} <{person.email}>" for person in turn.fact("co-authors") if person.email]
    host = re.sub(r"^\w+://|[:/].*", "", turn.pull.url) or "github.com"
    logins = turn.fact("approved-reviews-by") if kind == "approved-by" else [turn.situation.me.login or "pullwright"]
    return [f"{kind.capitalize()}: {login} <{login}@users.noreply.{host}>" for login in logins]


NEEDS = Need.CONFLICT | Need.BEHIND | Need.FILES | Need.CHECKS | Need.PROTECTION | Need.CODE_OWNERS | Need.COMMITS
NEEDS |= Need.REVIEWS | Need.REVIEW_DECISION | Need.THREADS | Need.SAME_HEAD
ACTION = Action(_plan, requires=_requires, needs=NEEDS)
