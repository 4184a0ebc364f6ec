"""What people can see of the merge queues and do to them. The API and the dashboard both call these.

None of them asks the forge or checks who is calling. Each raises `Rejected` with a message for that person.
Times are seconds since the epoch, and all text is plain and may quote users.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pullwright.language.conditions import ConditionError, parse_comparison
from pullwright.model.errors import PullwrightError
from pullwright.model.text import shorten
from pullwright.queue import serialization
from pullwright.queue import status as view
from pullwright.server.app import Server
from pullwright.server.jobs import keys
from pullwright.server.logs import log
from pullwright.store import jobs, pulls, queues, repositories
from pullwright.store.jobs import JobKey, JobRequest
from pullwright.store.queues import FreezeRow, QueueHistoryRow

MAX_REASON = 500
"""Characters in the reason for a pause or a freeze."""
MAX_FREEZES = 100
"""Freezes of one repository that are active or still to come, and conditions in each."""
MAX_SCOPES = 5_000
"""Scopes sent in for one pull request."""
MAX_HISTORY = 10_000
"""Entries of a queue's history in one answer."""


class Rejected(PullwrightError):
    """A request to steer a queue cannot be carried out. The message says why."""


class Missing(Rejected):
    """There is no such repository, pull request or freeze."""


@dataclass(frozen=True)
class QueueOverview:
    """A repository's merge queues, with its pause and its freezes."""

    repository: str
    paused: str | None
    """The reason for the pause, or None if the queues are not paused."""
    freezes: list[FreezeRow]
    """The freezes that are active or still to come."""
    branches: dict[str, view.Status]
    """The queue of each base branch that has had one."""


def status(server: Server, repository: str) -> QueueOverview:
    now = server.clock()
    with server.database.read() as connection:
        name = _served(connection, repository)
        states = queues.states(connection, name)
        paused = queues.pause_of(connection, name)
        freezes = queues.freezes_of(connection, name, now)
    return QueueOverview(
        name, paused, freezes, {base: view.status(serialization.load(t), now) for base, t in states.items()}
    )


def history(
    server: Server, repository: str, base: str | None = None, since: float = 0, most: int = MAX_HISTORY
) -> list[QueueHistoryRow]:
    """Returns the queue entries that have ended, newest first."""
    with server.database.read() as connection:
        return queues.history(connection, _served(connection, repository), base, since, min(most, MAX_HISTORY))


def pause(server: Server, repository: str, reason: str) -> None:
    """Stops every queue of the repository from testing and merging. Pull requests may still enter."""
    _set_pause(server, repository, _reason(reason))


def resume(server: Server, repository: str) -> None:
    """Ends the pause, and the hold that follows a lost database."""
    _set_pause(server, repository, None)
    with server.database.write() as connection:
        if queues.end_hold_for_lost_state(connection, name := _served(connection, repository), server.clock()):
            _enqueue(server, connection, keys.freezes(name))


def freeze(
    server: Server,
    repository: str,
    reason: str,
    starts_at: float | None = None,
    ends_at: float | None = None,
    conditions: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> FreezeRow:
    """Holds merges, while tests go on. By default from now, until it is lifted, and for every pull request."""
    now = server.clock()
    wanted = FreezeRow(0, _reason(reason), starts_at or now, ends_at, _conditions(conditions), _conditions(exclude))
    if ends_at is not None and ends_at <= max(now, wanted.starts_at):
        raise Rejected("A freeze must end after it starts, and in the future.")
    with server.database.write() as connection:
        name = _served(connection, repository)
        if len(queues.freezes_of(connection, name, now)) >= MAX_FREEZES:
            raise Rejected(f"{name} has {MAX_FREEZES} freezes already. Lift one first.")
        added = queues.add_freeze(connection, name, wanted, now)
        _enqueue(server, connection, keys.freezes(name))
    log("A freeze was set.", repository=name, freeze=added.id, reason=added.reason)
    return added


def unfreeze(server: Server, repository: str, freeze_id: int) -> None:
    now = server.clock()
    with server.database.write() as connection:
        name = _served(connection, repository)
        if all(other.id != freeze_id for other in queues.freezes_of(connection, name, now)):
            raise Missing(f"{name} has no freeze {freeze_id} that is active or still to come.")
        queues.end_freeze(connection, name, freeze_id, now)
        _enqueue(server, connection, keys.freezes(name))
    log("A freeze was lifted.", repository=name, freeze=freeze_id)


def dequeue(server: Server, repository: str, number: int) -> None:
    """Takes a pull request out of its queue, as the `dequeue` command does. Only `queue` brings it back."""
    with server.database.write() as connection:
        name = _served(connection, repository)
        if not any(number in serialization.load(text).entries for text in queues.states(connection, name).values()):
            raise Missing(f"#{number} is not in a merge queue of {name}.")
        queues.ask(connection, name, number, server.clock(), command="dequeue", queue=None)
        _enqueue(server, connection, keys.pull(name, number))
    log("A pull request was dequeued.", repository=name, number=number)


def set_scopes(
    server: Server,
    repository: str,
    number: int,
    scopes: Sequence[str],
    all_scopes: bool = False,
    head: str | None = None,
) -> str:
    """Stores the scopes that CI sent in for one head commit, and returns that commit.

    The default is the latest head that we know.
    """
    if len(scopes) > MAX_SCOPES:
        raise Rejected(f"A pull request can have {MAX_SCOPES:,} scopes at most.")
    for scope in (scope for scope in scopes if not (0 < len(scope) <= 250 and scope.isprintable())):
        raise Rejected(f"`{shorten(scope)}` is not a scope. Give a name of 1 to 250 printable characters.")
    if head is not None and not re.fullmatch("[0-9a-f]{40,64}", head):
        raise Rejected(f"`{shorten(head)}` is not a commit's full id.")
    with server.database.write() as connection:
        name = _served(connection, repository)
        row = pulls.find(connection, name, number)
        if not (head := head or (row and (row.told_sha or row.head_sha))):
            raise Missing(f"The server has not seen #{number} of {name} yet. Give its head commit.")
        sent = {"head": head, "scopes": sorted(set(scopes)), "all": all_scopes}
        queues.save_pull(connection, name, number, scopes=sent)
        _enqueue(server, connection, keys.pull(name, number))
    return str(head)


def _set_pause(server: Server, repository: str, reason: str | None) -> None:
    with server.database.write() as connection:
        name = _served(connection, repository)
        queues.set_pause(connection, name, reason)
        _enqueue(server, connection, *(keys.queue(name, base) for base in queues.states(connection, name)))
    log(f"The merge queue was {'paused' if reason else 'resumed'}.", repository=name, reason=reason)


def _enqueue(server: Server, connection: sa.Connection, *wanted: JobKey) -> None:
    """Asks for these jobs. The worker finds the requests at its next poll."""
    jobs.enqueue(connection, (JobRequest(key, server.clock()) for key in wanted))


def _served(connection: sa.Connection, repository: str) -> str:
    if not repository.isprintable() or repositories.find(connection, repository.lower()) is None:
        raise Missing(f"This server does not serve {shorten(repository)}.")
    return repository.lower()


def _reason(text: str) -> str:
    if not 0 < len(reason := " ".join(text.split())) <= MAX_REASON:
        raise Rejected(f"Give a reason of 1 to {MAX_REASON} characters. Authors see it on their pull requests.")
    return reason


def _conditions(texts: Sequence[str]) -> list[str]:
    if len(texts) > MAX_FREEZES:
        raise Rejected(f"A freeze can have {MAX_FREEZES} conditions at most.")
    for text in texts:
        try:
            attribute = parse_comparison(text.strip()).attribute
        except ConditionError as error:
            raise Rejected(f"`{shorten(text)}` is not a condition. {error}") from None
        if attribute.only_in:
            raise Rejected(f"`{attribute.name}` cannot be used in a freeze.")
    return [text.strip() for text in texts]
