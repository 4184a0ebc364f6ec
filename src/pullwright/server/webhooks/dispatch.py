"""From deliveries to stored wake-ups. Nothing here asks the forge."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from pullwright.engine.config_review import CHECK as REVIEW_CHECK
from pullwright.forge.deliveries import Delivery
from pullwright.language.attributes import Trigger
from pullwright.model.pull import Comment, CommentRef
from pullwright.model.verdict import Unknown
from pullwright.rules.commands.parser import parse_command
from pullwright.rules.commands.replies import answers_in
from pullwright.rules.markers import split_marker
from pullwright.rules.plan import Plan
from pullwright.server.jobs import keys
from pullwright.server.merge_queue import pull_state
from pullwright.server.webhooks.event_filter import EventFilter
from pullwright.server.webhooks.own_events import ExpectedEvents
from pullwright.store import jobs, pulls, repositories, tables
from pullwright.store.database import put
from pullwright.store.jobs import ANYTHING, JobRequest, Priority
from pullwright.store.repositories import RepositoryRow

if TYPE_CHECKING:
    from pullwright.server.app import Server

_FLOOD = 16
"""So many deliveries have to wait for one commit only in a flood."""
_IN_TRANSIT_SECONDS = 60
"""How old the comment may be whose delivery shows us a repository for the first time."""


def accept(server: "Server", deliveries: Sequence[Delivery]) -> list[bool]:
    """Stores them in one transaction. Says of each whether it gave us work."""
    with server.database.write() as connection:
        intake = _Intake(server, connection, {d.repository for d in deliveries if d.repository})
        found = [list(intake.wakes_for(delivery)) for delivery in deliveries]
        intake.store_heads()
        every = [wake for some in found for wake in some]
        jobs.enqueue(connection, {w for w in every if not _is_own_event(w)})
        jobs.enqueue(connection, filter(_is_own_event, every))
    if len(deliveries) >= _FLOOD:
        server.flooded_at = time.monotonic()
    if any(found):
        server.nudge()
    return list(map(bool, found))


def _is_own_event(wake: JobRequest) -> bool:
    """Each of these accounts for one write, so two that are alike both count."""
    return wake.key.kind == "pull" and wake.cause != ANYTHING and not wake.cause.startswith(keys.BY_PERSON)


def undelivered_commands(repository: RepositoryRow, plan: Plan, stored: Iterable[CommentRef]) -> list[Comment]:
    """Those among a pull request's comments that no delivery has told of, and that have no answer."""
    markers = plan.inputs.markers
    if isinstance(markers, Unknown):
        return []
    known = {link.id for link in (*stored, *answers_in(markers))}
    unseen = (comment for comment in markers.others if comment.id not in known)
    return [comment for comment in unseen if _is_new_command(repository, comment.body, comment.created_at.timestamp())]


def _is_new_command(repository: RepositoryRow, body: str, made_at: float) -> bool:
    # A forge's times are whole seconds.
    return made_at >= math.floor(repository.first_seen) and parse_command(body) is not None


class _Intake:
    def __init__(self, server: "Server", connection: sa.Connection, names: set[str]) -> None:
        self.server = server
        self.connection = connection
        self.now = server.clock()
        self.served = repositories.active(connection, names)
        self.heads: dict[tuple[str, int], str] = {}
        self._event_filters: dict[str, EventFilter] = {}

    def store_heads(self) -> None:
        heads = [{"repository": name, "number": n, "told_sha": sha} for (name, n), sha in sorted(self.heads.items())]
        put(self.connection, tables.pulls, *heads)
        self.heads = {}

    def wakes_for(self, delivery: Delivery) -> Iterator[JobRequest]:
        is_app = bool(self.server.credentials.app_id)
        if is_app and delivery.changes_installations:
            yield JobRequest(keys.INSTALLATIONS, self.now)
        if delivery.former_name:
            yield JobRequest(keys.rules(delivery.former_name), self.now)
        if delivery.changes_access:
            yield from self._after_access_changed(delivery)
        if delivery.repository is None or (is_app and (delivery.installation is None or delivery.target.is_idle)):
            return
        repository = self.served.get(delivery.repository)
        if repository is None or (is_app and repository.installation != delivery.installation):
            repository = self._add(delivery, is_app)
            yield JobRequest(keys.sweep(repository.name), self.now, Priority.CATCH_UP)
        yield from pull_state.jobs_for(self.server, self.connection, repository, delivery)
        if delivery.target.is_idle:
            return
        if delivery.target.base is not None:
            yield from self._after_push(repository, delivery, delivery.target.base)
        elif repository.rules != "missing":
            yield from self._of_pulls(repository, delivery)

    def _add(self, delivery: Delivery, is_app: bool) -> RepositoryRow:
        name = str(delivery.repository)
        made = delivery.commented_at.timestamp() if delivery.commented_at else self.now
        since = made if self.now - _IN_TRANSIT_SECONDS < made < self.now else self.now
        installation = delivery.installation if is_app else None
        source: repositories.Source = "installation" if is_app else "delivery"
        self.served[name] = repositories.add(self.connection, name, source, installation, since)
        return self.served[name]

    def _event_filter(self, repository: RepositoryRow) -> EventFilter | None:
        """None until the rule file has been read."""
        if repository.interest and repository.name not in self._event_filters:
            self._event_filters[repository.name] = EventFilter.from_json(repository.interest)
        return self._event_filters.get(repository.name)

    def _after_access_changed(self, delivery: Delivery) -> Iterator[JobRequest]:
        for repository in repositories.active(self.connection).values():
            is_same_owner = delivery.repository is None and repository.installation == delivery.installation
            event_filter = self._event_filter(repository)
            if (is_same_owner or repository.name == delivery.repository) and event_filter and event_filter.access:
                for row in pulls.open_ones(self.connection, repository.name):
                    yield JobRequest(keys.pull(repository.name, row.number), self.now, Priority.BACKLOG)

    def _after_push(self, repository: RepositoryRow, delivery: Delivery, branch: str) -> Iterator[JobRequest]:
        name = repository.name
        event_filter = self._event_filter(repository)
        if delivery.pushed_default or branch == repository.default_branch:
            for each in (name, *repositories.extending(self.connection, name)):
                yield JobRequest(keys.rules(each), self.now)
        elif (
            event_filter and Trigger.BASE_PUSH in event_filter.changes and pulls.is_base(self.connection, name, branch)
        ):
            yield JobRequest(keys.base(name, branch), self.now, Priority.CATCH_UP)

    def _of_pulls(self, repository: RepositoryRow, delivery: Delivery) -> Iterator[JobRequest]:
        name = repository.name
        target = delivery.target
        event_filter = self._event_filter(repository)
        is_own = delivery.sender is not None and delivery.sender == repository.login
        matters = event_filter is None or event_filter.covers(delivery)
        matters |= (
            self.server.settings.shadow
            and bool(target.numbers)
            and delivery.sender == self.server.settings.shadow_login
        )
        if target.comment and split_marker(target.comment.body or "")[0]:
            # The marker shows that we wrote it. Edited by another, it may no longer say what we remember.
            matters = not is_own and (matters or delivery.removes_comment)
        elif target.comment and self._is_command(repository, delivery, target.comment):
            self.store_heads()  # the command is stored with the head that we know of
            pulls.add_command(self.connection, name, target.numbers[0], target.comment)
            matters = True
        # The look that posted a check has seen to all that follows from it, unless it is the review's.
        if is_own and delivery.check and not delivery.check.is_of_ci and delivery.check.name != REVIEW_CHECK:
            return
        if not matters or (
            is_own and delivery.event_id and self._is_own_event(name, target.numbers[0], delivery.event_id)
        ):
            return
        if target.numbers and target.head_sha:
            self.heads[name, target.numbers[0]] = target.head_sha
        numbers = target.numbers or (pulls.with_head(self.connection, name, target.head_sha) if target.head_sha else ())
        # An echo can arrive before the write that caused it is recorded. Then it is for the job to say.
        is_personal = delivery.sender and target.numbers and not is_own
        cause = (
            delivery.event_id
            if is_own and delivery.event_id
            else keys.by(str(delivery.sender))
            if is_personal
            else ANYTHING
        )
        yield from (JobRequest(keys.pull(name, number), self.now, Priority.EVENT, cause) for number in numbers)

    def _is_own_event(self, name: str, number: int, event_id: str) -> bool:
        row = pulls.find(self.connection, name, number)
        expected = ExpectedEvents(row.written if row else None, self.now)
        if is_expected := expected.take([event_id]):
            pulls.save(self.connection, name, number, written=expected.stored)
        return is_expected

    def _is_command(self, repository: RepositoryRow, delivery: Delivery, comment: CommentRef) -> bool:
        if self.server.settings.shadow or delivery.commented_at is None:
            return False
        return _is_new_command(repository, comment.body or "", delivery.commented_at.timestamp())
