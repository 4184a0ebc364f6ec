"""One repository's rules, and a look at one of its pull requests."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Protocol

from pullwright.config.document import decode
from pullwright.config.rulefile import load
from pullwright.engine.answers import answer
from pullwright.engine.rulefiles import extended_source, no_rule_file
from pullwright.forge.base import Forge, Overview
from pullwright.forge.errors import BadToken, ForgeDown, ForgeError, Overtaken, RateLimited, Refused
from pullwright.model.effects import Failure, Step
from pullwright.model.finding import InvalidFile, Source
from pullwright.model.pull import CommentLink, Need, Pull
from pullwright.model.questions import Question, RuleReview
from pullwright.rules.memory import fingerprint
from pullwright.rules.observing import facts_of
from pullwright.rules.plan import Plan, make_plan, needs
from pullwright.rules.queueing.view import QueueView, Request
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.situation import Identity, Lookups, Situation

_READ_ATTEMPTS = 5


class Queues(Protocol):
    """The server's merge queues, as a look needs them."""

    def view(self, pull: Pull, read_at: float) -> QueueView: ...

    def ask(self, number: int, request: Request) -> bool:
        """Stores a command. False if that changes nothing."""


@dataclass(frozen=True)
class Setup:
    source: Callable[[], Source] | None = None
    """A rule file to use in place of the repository's own."""
    extended: Callable[[], Source] | None = None
    acting: bool = True
    bot_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    identity: Identity = field(default_factory=Identity)
    """The CI job that we run in, or the bot that we follow. Our own logins are filled in."""
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    also_read: Need = Need.NOTHING
    on_plan: Callable[[Plan], None] = lambda plan: None
    """Sees the result of every look."""
    dashboard: str | None = None
    """The repository's address in the dashboard, to which each Summary links."""
    queues: Queues | None = None


@dataclass(frozen=True)
class Rules:
    """The rule file at one moment."""

    overview: Overview
    loaded: Ruleset | InvalidFile
    digest: str = ""
    """Of the rule file and the one that it extends."""

    @property
    def ruleset(self) -> Ruleset:
        if isinstance(self.loaded, InvalidFile):
            raise self.loaded
        return self.loaded


class Engine:
    """Threads may share one."""

    def __init__(self, forge: Forge, setup: Setup) -> None:
        self.forge, self.setup = forge, setup
        self._rules: Rules | None = None
        self._accounts: dict[str, Forge] = {}
        self._loading = threading.Lock()
        self.unsent: dict[int, Step] = {}
        """By pull request: a dispatch that was noted and then met a rate limit. No plan asks for it again."""

    @property
    def me(self) -> Identity:
        return replace(self.setup.identity, login=self.forge.login, bot_accounts=frozenset(self.setup.bot_tokens))

    def account(self, login: str | None) -> Forge:
        """The forge as ourselves, or as a `bot_account`."""
        if login is None or login == self.forge.login:
            return self.forge
        if (key := login.casefold()) not in self._accounts:
            try:
                other = self.forge.acting_as(login, self.setup.bot_tokens[key])
            except BadToken:
                raise Refused(f"the forge refused the token that is set for {login}", 403) from None
            other.http.permit, other.http.on_down = self.forge.http.permit, self.forge.http.on_down
            self._accounts[key] = other
        return self._accounts[key]

    def find_extended(self, name: str) -> Source:
        return self.setup.extended() if self.setup.extended else extended_source(self.forge, name)

    def rules(self, number: int | None = None, stale: Rules | None = None) -> Rules:
        """Read once, and again when they are found `stale`."""
        with self._loading:
            if self._rules is None or self._rules is stale:
                overview = self.forge.overview(number)
                self._rules = self._load(overview, self._rules)
            return self._rules

    def refreshed(self) -> Rules:
        """As they are on the forge now."""
        return self.rules(stale=self._rules)

    def _load(self, overview: Overview, before: Rules | None) -> Rules:
        same = before if before and before.overview.rule_file == overview.rule_file else None
        if same and isinstance(same.loaded, Ruleset) and same.loaded.settings.extends is None:
            return Rules(overview, same.loaded, same.digest)
        texts: list[object] = [overview.rule_file]

        outages: list[ForgeError] = []

        def find_extended(name: str) -> Source:
            try:
                source = self.find_extended(name)
            except (ForgeDown, RateLimited, BadToken) as outage:
                outages.append(outage)
                raise
            texts.append(source.text)
            return source

        loaded: Ruleset | InvalidFile
        try:
            if self.setup.source:
                source = self.setup.source()
            elif overview.rule_file:
                source = decode(*overview.rule_file)
            else:
                raise no_rule_file(self.forge)
            loaded = Ruleset(load(source, find_extended, self.setup.acting))
        except InvalidFile as invalid:
            # The loader takes any failure to read `extends` for a mistake in the file, and that would be kept.
            if outages:
                raise outages[0] from None
            loaded = invalid
        return Rules(overview, loaded, fingerprint(*texts))

    def read(
        self, number: int, head_sha: str | None, more: Need = Need.NOTHING, final: bool = False
    ) -> tuple[Rules, Pull]:
        """A pull request, with all that its repository's current rules need."""
        rules = self.rules(number)
        for _ in range(_READ_ATTEMPTS):
            wanted = more | (needs(rules.loaded) if isinstance(rules.loaded, Ruleset) else Need.NOTHING)
            try:
                pull = self.forge.read_pull(number, wanted, head_sha or rules.overview.head_sha, final)
            except Overtaken:
                continue
            if pull.rules_version == rules.overview.rules_version:
                return rules, pull
            earlier, rules = rules, self.rules(stale=rules)
            if rules.loaded is earlier.loaded and not final:
                return rules, pull
        raise ForgeDown(f"Pull request #{number} keeps changing while it is read. Try again in a moment.")

    def look(
        self,
        number: int,
        head_sha: str | None = None,
        comments: tuple[CommentLink, ...] = (),
        failed: tuple[Failure, ...] = (),
        confirming: Plan | None = None,
        final: bool = False,
    ) -> Plan:
        """Reads and plans, and writes nothing. Raises InvalidFile for a broken rule file.

        When `confirming` an earlier plan, its lookups are made first, so that the pull request is the freshest read.
        """
        lookups = Lookups()
        if confirming and confirming.situation.lookups:
            self._answer(confirming.situation.lookups.answers, lookups, self.rules(), confirming.situation.pull)
        # A pull request that changes the rule file is reviewed, whatever the rules need.
        more = self.setup.also_read | (Need.FILES if self.setup.acting else Need.NOTHING)
        final, began = final or confirming is not None, self.setup.clock().timestamp()
        rules, pull = self.read(number, head_sha, more, final)
        while True:
            ruleset, me = rules.ruleset, self.me
            queues = self.setup.queues
            queue = queues.view(pull, began) if queues else QueueView("absent" if self.setup.acting else "preview")
            facts = facts_of(pull, ruleset, me, self.setup.clock(), lookups, queue)
            plan = make_plan(ruleset, Situation(facts, pull, me, lookups, failed, comments, queue))
            if lookups.unread:
                more, lookups.unread = more | lookups.unread, Need.NOTHING
                rules, pull = self.read(number, pull.head_sha, more, final)
            elif lookups.unanswered:
                self._answer(list(lookups.unanswered), lookups, rules, pull)
            elif not (queues and plan.commands.requests and queues.ask(number, plan.commands.requests[-1])):
                self.setup.on_plan(plan)
                return plan
            lookups.unanswered.clear()

    def _answer(self, questions: Iterable[Question[Any]], lookups: Lookups, rules: Rules, pull: Pull) -> None:
        for question in questions:
            if isinstance(question, RuleReview):
                from pullwright.engine.reviewing import review_text

                lookups.answers[question] = review_text(self, rules.ruleset, pull)
            else:
                lookups.answers[question] = answer(question, self.forge, rules.overview, pull, self.find_extended)
