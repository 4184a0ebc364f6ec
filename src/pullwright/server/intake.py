"""From deliveries to stored wake-ups. Nothing here asks the forge."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from pullwright.engine.reviewing import CHECK as REVIEW_CHECK
from pullwright.forge.deliveries import Delivery
from pullwright.language.attributes import Change
from pullwright.model.pull import Comment, CommentLink
from pullwright.model.verdict import Unknown
from pullwright.rules.calls import parse_command
from pullwright.rules.commands.replies import answers_in
from pullwright.rules.memory import split_marker
from pullwright.rules.plan import Plan
from pullwright.server import keys
from pullwright.server.echoes import Expected
from pullwright.server.interest import Interest
from pullwright.server.queueing import viewing
from pullwright.store import pulls, repositories, tables, wakes
from pullwright.store.database import put
from pullwright.store.repositories import Repository
from pullwright.store.wakes import ANYTHING, Priority, Wake

if TYPE_CHECKING:
    from pullwright.server.server import Server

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
        wakes.wake(connection, {w for w in every if not _is_echo(w)})
        wakes.wake(connection, filter(_is_echo, every))
    if len(deliveries) >= _FLOOD:
        server.flooded_at = time.monotonic()
    if any(found):
        server.nudge()
    return list(map(bool, found))


def _is_echo(wake: Wake) -> bool:
    """Each of these accounts for one write, so two that are alike both count."""
    return wake.key.kind == "pull" and wake.cause != ANYTHING and not wake.cause.startswith(keys.BY_PERSON)


def undelivered_commands(repository: Repository, plan: Plan, stored: Iterable[CommentLink]) -> list[Comment]:
    """Those among a pull request's comments that no delivery has told of, and that have no answer."""
    memory = plan.situation.memory
    if isinstance(memory, Unknown):
        return []
    known = {link.id for link in (*stored, *answers_in(memory))}
    unseen = (comment for comment in memory.others if comment.id not in known)
    return [comment for comment in unseen if _is_new_command(repository, comment.body, comment.created_at.timestamp())]


def _is_new_command(repository: Repository, body: str, made_at: float) -> bool:
    # A forge's times are whole seconds.
    return made_at >= math.floor(repository.first_seen) and parse_command(body) is not None


class _Intake:
    def __init__(self, server: "Server", connection: sa.Connection, names: set[str]) -> None:
        self.server, self.connection, self.now = server, connection, server.clock()
        self.served = repositories.active(connection, names)
        self.heads: dict[tuple[str, int], str] = {}
        self._interests: dict[str, Interest] = {}

    def store_heads(self) -> None:
        heads = [{"repository": name, "number": n, "told_sha": sha} for (name, n), sha in sorted(self.heads.items())]
        put(self.connection, tables.pulls, *heads)
        self.heads = {}

    def wakes_for(self, delivery: Delivery) -> Iterator[Wake]:
        is_app = bool(self.server.credentials.app_id)
        if is_app and delivery.changes_installations:
            yield Wake(keys.INSTALLATIONS, self.now)
        if delivery.former_name:
            yield Wake(keys.rules(delivery.former_name), self.now)
        if delivery.changes_access:
            yield from self._after_access_changed(delivery)
        if delivery.repository is None or (is_app and (delivery.installation is None or delivery.hint.is_idle)):
            return
        repository = self.served.get(delivery.repository)
        if repository is None or (is_app and repository.installation != delivery.installation):
            repository = self._add(delivery, is_app)
            yield Wake(keys.sweep(repository.name), self.now, Priority.CATCH_UP)
        yield from viewing.wakes_for(self.server, self.connection, repository, delivery)
        if delivery.hint.is_idle:
            return
        if delivery.hint.base is not None:
            yield from self._after_push(repository, delivery, delivery.hint.base)
        elif repository.rules != "missing":
            yield from self._of_pulls(repository, delivery)

    def _add(self, delivery: Delivery, is_app: bool) -> Repository:
        name, made = str(delivery.repository), delivery.commented_at.timestamp() if delivery.commented_at else self.now
        since = made if self.now - _IN_TRANSIT_SECONDS < made < self.now else self.now
        installation = delivery.installation if is_app else None
        source: repositories.Source = "installation" if is_app else "delivery"
        self.served[name] = repositories.add(self.connection, name, source, installation, since)
        return self.served[name]

    def _interest(self, repository: Repository) -> Interest | None:
        """None until the rule file has been read."""
        if repository.interest and repository.name not in self._interests:
            self._interests[repository.name] = Interest.from_json(repository.interest)
        return self._interests.get(repository.name)

    def _after_access_changed(self, delivery: Delivery) -> Iterator[Wake]:
        for repository in repositories.active(self.connection).values():
            is_same_owner = delivery.repository is None and repository.installation == delivery.installation
            interest = self._interest(repository)
            if (is_same_owner or repository.name == delivery.repository) and interest and interest.access:
                for row in pulls.open_ones(self.connection, repository.name):
                    yield Wake(keys.pull(repository.name, row.number), self.now, Priority.BACKLOG)

    def _after_push(self, repository: Repository, delivery: Delivery, branch: str) -> Iterator[Wake]:
        name, interest = repository.name, self._interest(repository)
        if delivery.pushed_default or branch == repository.default_branch:
            for each in (name, *repositories.extending(self.connection, name)):
                yield Wake(keys.rules(each), self.now)
        elif interest and Change.BASE_PUSH in interest.changes and pulls.is_base(self.connection, name, branch):
            yield Wake(keys.base(name, branch), self.now, Priority.CATCH_UP)

    def _of_pulls(self, repository: Repository, delivery: Delivery) -> Iterator[Wake]:
        name, hint, interest = repository.name, delivery.hint, self._interest(repository)
        is_own = delivery.sender is not None and delivery.sender == repository.login
        matters = interest is None or interest.covers(delivery)
        matters |= (
            self.server.settings.shadow and bool(hint.numbers) and delivery.sender == self.server.settings.shadow_login
        )
        if hint.comment and split_marker(hint.comment.body or "")[0]:
            # The marker shows that we wrote it. Edited by another, it may no longer say what we remember.
            matters = not is_own and (matters or delivery.removes_comment)
        elif hint.comment and self._is_command(repository, delivery, hint.comment):
            self.store_heads()  # the command is stored with the head that we know of
            pulls.add_command(self.connection, name, hint.numbers[0], hint.comment)
            matters = True
        # The look that posted a check has seen to all that follows from it, unless it is the review's.
        if is_own and delivery.check and not delivery.check.is_of_ci and delivery.check.name != REVIEW_CHECK:
            return
        if not matters or (is_own and delivery.echo and self._is_echo(name, hint.numbers[0], delivery.echo)):
            return
        if hint.numbers and hint.head_sha:
            self.heads[name, hint.numbers[0]] = hint.head_sha
        numbers = hint.numbers or (pulls.with_head(self.connection, name, hint.head_sha) if hint.head_sha else ())
        # An echo can arrive before the write that caused it is recorded. Then it is for the job to say.
        is_personal = delivery.sender and hint.numbers and not is_own
        cause = (
            delivery.echo if is_own and delivery.echo else keys.by(str(delivery.sender)) if is_personal else ANYTHING
        )
        yield from (Wake(keys.pull(name, number), self.now, Priority.EVENT, cause) for number in numbers)

    def _is_echo(self, name: str, number: int, echo: str) -> bool:
        row = pulls.find(self.connection, name, number)
        expected = Expected(row.written if row else None, self.now)
        if is_expected := expected.take([echo]):
            pulls.save(self.connection, name, number, written=expected.stored)
        return is_expected

    def _is_command(self, repository: Repository, delivery: Delivery, comment: CommentLink) -> bool:
        if self.server.settings.shadow or delivery.commented_at is None:
            return False
        return _is_new_command(repository, comment.body or "", delivery.commented_at.timestamp())
