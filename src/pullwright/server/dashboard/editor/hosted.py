"""A rule file on a forge, for `serve`. History comes from the cached clone, and all else in the visitor's own name."""

import hmac
import subprocess
import tempfile
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import TTLCache, cachedmethod

from pullwright.authoring.lint import Known
from pullwright.authoring.repository import Repository
from pullwright.config.document import decode
from pullwright.config.rulefile import load
from pullwright.engine.engine import Engine, Rules, Setup
from pullwright.engine.rulefiles import extended_source
from pullwright.forge.address import Address
from pullwright.forge.base import Forge, Overview
from pullwright.forge.clone import Clone
from pullwright.forge.connect import forge_at
from pullwright.forge.errors import Overtaken, Refused
from pullwright.forge.git import Git
from pullwright.forge.rewriting import Rewriter
from pullwright.language.facts import RULE_FILES
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import Source
from pullwright.model.pull import Need, Pull
from pullwright.model.questions import Question
from pullwright.rules.planning import needs
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.situation import Identity, Lookups, Situation
from pullwright.server.dashboard.access import Visitor
from pullwright.server.dashboard.editor.study import Study
from pullwright.server.dashboard.editor.workspace import ChangedElsewhere, Choice, Opened, Saved, Workspace
from pullwright.server.dashboard.oauth import api_with
from pullwright.server.dashboard.rights import Place, Rights
from pullwright.server.dashboard.sessions import Member
from pullwright.server.server import Server
from pullwright.store import browsing

MAX_STUDIES = 4
"""Repositories whose history the server's editor keeps in memory."""
_STUDY_SECONDS = 600
"""A busy branch moves every few minutes, and reading its history again takes seconds."""
_TRIAL_SECONDS = 60
_TITLE = "Change the pull request rules"


@dataclass(frozen=True)
class _CloneGit(Git):
    """A study outlives an App's token, and git needs one whenever it fetches a missing file."""

    clone: Clone = field(kw_only=True)

    def start(self, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
        return self.clone.git().start(*arguments, **options)


@dataclass
class _Shelf:
    lock: Lock = field(default_factory=Lock)
    study: Study | None = None
    overview: Overview | None = None
    made_at: float = 0


class Studies:
    """One for each repository, shared by its visitors. So it holds only what any reader of it may see."""

    def __init__(self, server: Server, rights: Rights) -> None:
        self.server, self.rights = server, rights
        self._trials: TTLCache[Hashable, _Trial] = TTLCache(32, _TRIAL_SECONDS, server.clock)
        self._lock = Lock()
        self._shelf = lru_cache(MAX_STUDIES)(lambda name: _Shelf())

    def workspace(self, place: Place, visitor: Visitor) -> Workspace:
        return _Hosted(self, place, visitor)

    @cachedmethod(lambda self: self._trials, lambda self, asker, begin: asker, lambda self: self._lock)
    def trial(self, asker: Hashable, begin: Callable[[], "_Trial"]) -> "_Trial":
        return begin()

    def study(self, place: Place, overview: Overview | None = None) -> Study:
        """With `overview`, one that is out of date is replaced."""
        shelf, now = self._shelf(place.name), self.server.clock()
        with shelf.lock:
            if shelf.study and shelf.overview:
                is_old = now > shelf.made_at + _STUDY_SECONDS
                if overview is None or (overview.rule_file == shelf.overview.rule_file and not is_old):
                    return shelf.study
            forge = self.server.link.forge(place.name, place.repository.installation)
            overview = overview or forge.overview()
            shelf.study, shelf.overview, shelf.made_at = _study(forge, overview, place), overview, now
            return shelf.study


def _study(forge: Forge, overview: Overview, place: Place) -> Study:
    if not overview.default_sha:
        raise PullwrightError("This repository has no commits yet. Push one first.")
    clone, in_use = forge.clone, place.repository.extends
    clone.fetch({f"branch-{overview.default_branch}": overview.default_sha})
    read = lru_cache(1)(lambda name: extended_source(forge, name))

    def extended(name: str) -> Source:
        # Our token can read repositories that the person who typed this name cannot.
        if f"{forge.address.owner}/{name}".lower() != in_use:
            raise PullwrightError("This editor follows only the `extends` that is in use. Try `pullwright edit`.")
        return read(name)

    try:
        labels = frozenset(forge.label_names())
    except Refused:
        labels = None
    repository = Repository(_CloneGit(clone.git().directory, clone=clone), overview.default_sha)
    name, data = overview.rule_file or (RULE_FILES[0], None)
    return Study(repository, name, data, lambda source: load(source, extended), Known(labels=labels))


class _Trial(Engine):
    """Looks at one pull request with rules that change at each keystroke, and reads each fact once."""

    def __init__(self, forge: Forge, me: Identity, setup: Setup) -> None:
        super().__init__(forge, setup)
        self._overview, self._me = forge.overview(), me
        self._pull: Pull | None = None
        self._parts, self._known = Need.NOTHING, Lookups()

    @property
    def me(self) -> Identity:
        return self._me

    def situation(self, number: int, ruleset: Ruleset) -> Situation:
        self._rules = Rules(self._overview, ruleset)
        return self.look(number).situation

    def read(
        self, number: int, head_sha: str | None, more: Need = Need.NOTHING, final: bool = False
    ) -> tuple[Rules, Pull]:
        rules = self.rules()
        wanted = self._parts | more | needs(rules.ruleset)
        if self._pull is None or wanted != self._parts:
            self._pull, self._parts = self.forge.read_pull(number, wanted), wanted
        return rules, self._pull

    def _answer(self, questions: Iterable[Question[Any]], lookups: Lookups, rules: Rules, pull: Pull) -> None:
        super()._answer([it for it in questions if it not in self._known.answers], self._known, rules, pull)
        lookups.answers.update(self._known.answers)


class _Hosted(Workspace):
    """For one request."""

    def __init__(self, studies: Studies, place: Place, visitor: Visitor) -> None:
        self._studies, self._server, self._place, self._visitor = studies, studies.server, place, visitor
        self.name = place.name
        if not place.may_write:
            self.no_evaluation = "This needs write access to the repository. `pullwright edit` shows it on a clone."

    @cached_property
    def study(self) -> Study:  # type: ignore[override]
        return self._studies.study(self._place)

    def _forge(self) -> Forge:
        link = self._server.link
        if not isinstance(self._visitor, Member):
            return link.forge(self.name, self._place.repository.installation)
        address = Address(link.site, "", "", link.kind).of(self.name)
        return forge_at(address, api_with(self._server, self._visitor.token))

    def open(self) -> Opened:
        overview = self._forge().overview()
        self.study = self._studies.study(self._place, overview)
        return _opened(overview)

    def saving(self, visitor: Visitor) -> str | None:
        return "Propose" if self._place.may_write and not self._server.settings.shadow else None

    def save(self, text: str, version: str, visitor: Visitor) -> Saved:
        """Pushed and opened by the person. As ours, they could approve it themselves, or a rule might merge it."""
        if not self._studies.rights.may_write(visitor, self.name, afresh=True):
            raise PullwrightError("You may no longer change this repository. Download the file instead.")
        forge = self._forge()
        overview = forge.overview()
        now, base = _opened(overview), overview.default_branch
        if text == now.source.text:
            raise PullwrightError(f"This is what `{base}` already has, so there is nothing to propose.")
        if now.version != version:
            raise ChangedElsewhere(now)
        new = replace(now.source, text=text)
        decode(new.name, new.encode())  # its line ends or its encoding may take it over the limit
        # Pressing twice gives one pull request, and nobody else can know the name beforehand.
        branch = "pullwright/rules-" + hmac.new(visitor.session.encode(), new.encode(), "sha256").hexdigest()[:16]
        try:
            forge.clone.fetch({f"branch-{base}": overview.default_sha})
            with suppress(Overtaken):
                forge.clone.push(forge.address.full_name, branch, _commit(forge, overview.default_sha, new), None)
            opened = next((it for it in forge.pulls_from(branch, base) if it.is_open), None)
            opened = opened or forge.open_pull(branch, base, _TITLE, "Written in Pullwright's editor.")
        except Refused as refusal:
            raise PullwrightError(f"The forge refused the proposal: {refusal}. Download the file instead.") from None
        link = f"{forge.address.url}/{'pulls' if forge.address.kind == 'gitea' else 'pull'}/{opened.number}"
        return Saved(f"Proposed as #{opened.number}.", now.version, link)

    def pulls(self, query: str, most: int) -> list[Choice]:
        """Open ones first."""
        with self._server.database.read() as connection:
            rows = browsing.search_pulls(connection, self.name, query.replace("\0", ""), most=most)
        choices = [Choice(f"#{row.number}", row.title, row.author) for row in rows]
        past = [it for it in super().pulls(query, most) if it.key not in {choice.key for choice in choices}]
        is_named = past and past[0].key.removeprefix("#") == query.removeprefix("#")
        return ([*past, *choices] if is_named else [*choices, *past])[:most]

    def situation(self, key: str, ruleset: Ruleset) -> Situation:
        with self._server.database.read() as connection:
            rows = browsing.search_pulls(connection, self.name, key, most=1)
        if not rows or key != f"#{rows[0].number}":
            return super().situation(key, ruleset)
        settings, login = self._server.settings, self._place.repository.login or ""
        me = Identity(login, frozenset(settings.bot_tokens), forerunner=settings.shadow_login)
        trial = self._studies.trial((self._visitor.session, self.name, key), lambda: _Trial(self._forge(), me, Setup()))
        return trial.situation(rows[0].number, ruleset)


def _opened(overview: Overview) -> Opened:
    if overview.rule_file is None:
        return Opened(Source(RULE_FILES[0], ""), "absent")
    return Opened(decode(*overview.rule_file), sha256(overview.rule_file.data).hexdigest())


def _commit(forge: Forge, parent: str, source: Source) -> str:
    git = forge.clone.git()
    blob = git("hash-object", "-w", "--stdin", stdin=source.encode())
    with tempfile.TemporaryDirectory() as directory:
        index = {"GIT_INDEX_FILE": str(Path(directory, "index"))}
        git("read-tree", parent, env=index)
        git("update-index", "--add", "--cacheinfo", "100644", blob, source.name, env=index)
        # The clone has no blobs, and would otherwise fetch every one.
        tree = git("write-tree", "--missing-ok", env=index)
    return Rewriter(git, forge.committer).commit(tree, [parent], _TITLE)
