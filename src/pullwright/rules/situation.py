"""Everything that a plan is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from pullwright.language.facts import MERGIFY_LOGIN, Facts
from pullwright.model.pull import Protection, Pull
from pullwright.model.questions import Answer, Question
from pullwright.model.verdict import Unknown
from pullwright.rules.memory import Memory

ACTIONS_LOGIN = "github-actions[bot]"
FORERUNNERS = (MERGIFY_LOGIN, ACTIONS_LOGIN)
"""Accounts that may have run these rules before us. What they said and added is not said or added again."""

_NO_FORGE = Pull(comments=(), history=(), reviews=(), requested_reviewers=(), protection=Protection(), code_owners="")


@dataclass(frozen=True)
class Identity:
    login: str = ""
    bot_accounts: frozenset[str] = frozenset()
    """The other logins, in lower case, that the operator has given us a token for."""
    job: str | None = None
    """The name of the CI job that we run in."""
    run_id: str | None = None

    @property
    def is_app(self) -> bool:
        """An App of our own, as opposed to an account that other tools share."""
        return self.login.endswith("[bot]") and self.login != ACTIONS_LOGIN

    def owns(self, login: str) -> bool:
        return login == self.login or login.casefold() in self.bot_accounts


@dataclass(frozen=True)
class Situation:
    facts: Facts
    pull: Pull = _NO_FORGE
    me: Identity = field(default_factory=Identity)
    answers: dict[Question[Any], Any] = field(default_factory=dict)
    unanswered: dict[Question[Any], None] = field(default_factory=dict)
    """Collects what the plan asked in vain, for the engine to look up before it plans again."""

    @property
    def is_offline(self) -> bool:
        return self.pull is _NO_FORGE

    @cached_property
    def memory(self) -> Memory | Unknown:
        comments = self.pull.comments
        if isinstance(comments, Unknown):
            return comments
        return Memory(comments, filter(self.me.owns, {comment.login for comment in comments}))

    def ask(self, question: Question[Answer]) -> Answer | Unknown:
        if question in self.answers:
            return cast("Answer | Unknown", self.answers[question])
        if self.is_offline:
            return cast("Answer | Unknown", question.offline)
        self.unanswered[question] = None
        return Unknown("it was not read from the forge")
