"""The link to the forge: one budget for each installation, and one engine for each repository."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property, partial

import httpx2

from pullwright.engine.engine import Engine, Queues, Setup
from pullwright.engine.landing import MergeLog, MergesOfThisRun
from pullwright.forge.address import Address, ForgeKind, is_hosted_by_github
from pullwright.forge.base import Forge
from pullwright.forge.connect import api_of, forge_at, kind_of
from pullwright.forge.gitea.forge import Gitea
from pullwright.forge.gitea.sweeps import GiteaSweeper
from pullwright.forge.github.app import App
from pullwright.forge.github.forge import GitHub
from pullwright.forge.github.sweeps import GitHubSweeper
from pullwright.forge.http import Http, new_client
from pullwright.forge.sweeps import Sweeper
from pullwright.model.errors import PullwrightError
from pullwright.model.pull import Need
from pullwright.rules.plan import Plan
from pullwright.rules.situation import Identity
from pullwright.server.budget import WRITES_PER_HOUR, Budget
from pullwright.server.clock import Clock
from pullwright.server.credentials import Credentials
from pullwright.server.metrics import Metrics
from pullwright.server.running import Fenced, running
from pullwright.server.settings import Settings
from pullwright.store.repositories import Repository


class Link:
    """Requests go only to `credentials.site`, whatever address a delivery names."""

    def __init__(self, credentials: Credentials, settings: Settings, clock: Clock, metrics: Metrics) -> None:
        self.credentials, self.site = credentials, credentials.site
        self._settings, self._clock, self._metrics = settings, clock, metrics
        self.client = new_client(self.site)
        self.app = App(self._api(credentials.app_token)) if credentials.app_id else None
        self.queues_of: Callable[[str], Queues | None] = lambda repository: None
        self.merges_of: Callable[[str], MergeLog] = lambda repository: MergesOfThisRun()
        self.nodes = 1
        self.budgets: dict[int | None, Budget] = {}
        self._engines: dict[tuple[str, int | None], Engine] = {}

    @cached_property
    def kind(self) -> ForgeKind:
        """Asked at its first use, so that the server starts while the forge is down."""
        return "github" if self.credentials.app_id else kind_of(self.site, self.client)

    def budget(self, installation: int | None) -> Budget:
        if installation not in self.budgets:
            given, usual = self._settings.writes_per_hour, WRITES_PER_HOUR * is_hosted_by_github(self.site)
            self.budgets.setdefault(installation, Budget(self._clock, usual if given is None else given))
        return self.budgets[installation]

    def share_out(self, installations: Mapping[str, int | None]) -> None:
        """Tells each budget among how many repositories and nodes it is shared."""
        for installation, count in Counter(installations.values()).items():
            budget = self.budget(installation)
            budget.repositories, budget.nodes = count, self.nodes

    def _api(self, token: Callable[[], str]) -> Http:
        http = api_of(self.site, self.kind, self.client, token)
        # No job sleeps on a limit: the budget holds work back instead.
        http.patience, http.paced = 0, False
        return http

    def http(self, installation: int | None) -> Http:
        http = self._api(
            partial(self.app.token, installation or 0) if self.app else lambda: str(self.credentials.token)
        )
        http.observe, http.permit, http.on_down = partial(self._observe, installation), self._permit, _note_outage
        return http

    def _observe(self, installation: int | None, response: httpx2.Response, is_write: bool) -> None:
        self._clock.compare_with(response.headers.get("date", ""))
        self.budget(installation).spend(running().repository, response.headers, is_write, running().users)
        self._metrics.requests.labels("write" if is_write else "read", f"{response.status_code // 100}xx").inc()
        if response.status_code < 500 and response.status_code != 401:
            self.budget(installation).note_answer()
        if response.status_code == 401 and self.app and installation:
            self.app.forget_token(installation)

    def _permit(self, is_write: bool) -> None:
        assert not (is_write and self._settings.shadow), "shadow mode writes nothing"
        if is_write and not running().holds_job():
            raise Fenced

    def forge(self, name: str, installation: int | None) -> Forge:
        return forge_at(Address(self.site, "", "", self.kind).of(name), self.http(installation))

    def engine(self, repository: Repository) -> Engine:
        key = repository.name, repository.installation
        if (engine := self._engines.get(key)) is None:
            setup = Setup(
                bot_tokens=self._settings.bot_tokens,
                clock=lambda: datetime.fromtimestamp(self._clock(), UTC),
                also_read=Need.HISTORY if self._settings.shadow else Need.NOTHING,
                identity=Identity(forerunner=self._settings.shadow_login),
                on_plan=_note_plan,
                dashboard=self._settings.public_url and f"{self._settings.public_url}/repos/{repository.name}",
                queues=self.queues_of(repository.name),
                merges=self.merges_of(repository.name),
            )
            engine = self._engines.setdefault(key, Engine(self.forge(*key), setup))
        return engine

    def is_down(self, repository: Repository) -> bool:
        """Asks something that does not depend on any pull request."""
        try:
            self.forge(repository.name, repository.installation).who_am_i()
        except PullwrightError:
            return True
        return False

    def drop_engine(self, repository: Repository) -> None:
        self._engines.pop((repository.name, repository.installation), None)


def sweeper_of(forge: Forge) -> Sweeper:
    if isinstance(forge, Gitea):
        return GiteaSweeper(forge)
    assert isinstance(forge, GitHub)
    return GitHubSweeper(forge)


def _note_outage() -> None:
    running().met_outage = True


def _note_plan(plan: Plan) -> None:
    running().plan = plan
