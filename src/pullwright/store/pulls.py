"""What we know of each pull request, and the commands that were given on it."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from pullwright.model.pull import CommentRef
from pullwright.store import tables
from pullwright.store.database import add_missing, put

_c = tables.pulls.c
_OF_A_PULL = (tables.verdicts, tables.matches, tables.commands, tables.shadow, tables.pulls)


def of_pull(table: sa.Table, repository: object, number: object) -> sa.ColumnElement[bool]:
    return (table.c.repository == repository) & (table.c.number == number)


_ONE: tuple[object, object] = sa.bindparam("of"), sa.bindparam("which")
_FIND = sa.select(tables.pulls).where(of_pull(tables.pulls, *_ONE))
_FORGET_TOLD = tables.pulls.update().where(of_pull(tables.pulls, *_ONE), _c.told_sha == sa.bindparam("sha"))
_FORGET_TOLD = _FORGET_TOLD.values(told_sha=None)
_COMMANDS = sa.select(tables.commands).where(of_pull(tables.commands, *_ONE)).order_by(tables.commands.c.comment)


def find(connection: sa.Connection, repository: str, number: int) -> sa.Row[Any] | None:
    return connection.execute(_FIND, {"of": repository, "which": number}).first()


def save(connection: sa.Connection, repository: str, number: int, **values: Any) -> None:
    put(connection, tables.pulls, {"repository": repository, "number": number, **values})


def forget_told(connection: sa.Connection, repository: str, number: int, sha: str) -> None:
    """Unless a newer delivery has told of another head."""
    connection.execute(_FORGET_TOLD, {"of": repository, "which": number, "sha": sha})


def forget(connection: sa.Connection, repository: str, number: int) -> None:
    for table in _OF_A_PULL:
        connection.execute(table.delete().where(of_pull(table, repository, number)))


_WITH_HEAD = sa.union(
    *(
        sa.select(_c.number).where(_c.repository == sa.bindparam("repository"), column == sa.bindparam("sha"))
        for column in (_c.head_sha, _c.told_sha)
    )
)


def with_head(connection: sa.Connection, repository: str, sha: str) -> list[int]:
    return list(connection.scalars(_WITH_HEAD, {"repository": repository, "sha": sha}))


def open_with_head(connection: sa.Connection, repository: str, sha: str) -> list[int]:
    query = sa.select(_c.number).where(_c.repository == repository, _c.head_sha == sha, _c.is_open == sa.true())
    return list(connection.scalars(query))


def forget_rules(connection: sa.Connection, repository: str) -> None:
    """Each of its open pull requests gets a look at the next sweep."""
    connection.execute(tables.pulls.update().where(_c.repository == repository).values(digest=None))


def open_ones(connection: sa.Connection, repository: str) -> Sequence[Any]:
    """Newest first."""
    query = sa.select(tables.pulls).where(_c.repository == repository, _c.is_open == sa.true())
    return connection.execute(query.order_by(_c.number.desc())).all()


def marks_of_closed(connection: sa.Connection, repository: str, numbers: Collection[int]) -> dict[int, str | None]:
    query = sa.select(_c.number, _c.mark).where(_c.repository == repository, _c.number.in_(numbers))
    return dict(connection.execute(query.where(_c.is_open == sa.false())).all())


def _open_on(repository: str, base: str) -> sa.ColumnElement[bool]:
    return (_c.repository == repository) & (_c.is_open == sa.true()) & (_c.base == base)


def is_base(connection: sa.Connection, repository: str, branch: str) -> bool:
    return connection.scalar(sa.select(_c.number).where(_open_on(repository, branch)).limit(1)) is not None


def open_into(connection: sa.Connection, repository: str, base: str) -> list[int]:
    return list(connection.scalars(sa.select(_c.number).where(_open_on(repository, base))))


def base_moved(connection: sa.Connection, repository: str, base: str, now: float) -> None:
    """Those still waiting from an earlier push keep their place."""
    where = _open_on(repository, base) & _c.base_moved_at.is_(None)
    connection.execute(tables.pulls.update().where(where).values(base_moved_at=now))


def to_compare(connection: sa.Connection, repository: str, base: str) -> Sequence[Any]:
    query = sa.select(_c.number, _c.head_sha, _c.watch, _c.base_moved_at)
    query = query.where(_open_on(repository, base), _c.base_moved_at.is_not(None))
    return connection.execute(query.order_by(_c.base_moved_at, _c.number.desc())).all()


def compared(connection: sa.Connection, repository: str, numbers: Iterable[int]) -> None:
    if rows := [{"which": number} for number in sorted(numbers)]:
        where = (_c.repository == repository) & (_c.number == sa.bindparam("which"))
        connection.execute(tables.pulls.update().where(where).values(base_moved_at=None), rows)


def prune(connection: sa.Connection, before: float) -> None:
    """Forgets closed pull requests, and those of repositories that we no longer serve."""
    served = sa.select(tables.repositories.c.name).where(tables.repositories.c.is_active)
    is_over = ((_c.is_open == sa.false()) & _c.timer.is_(None)) | _c.repository.not_in(served)
    old = sa.select(_c.repository, _c.number).where(is_over, sa.func.coalesce(_c.looked_at, 0) < before)
    for table in _OF_A_PULL:
        connection.execute(table.delete().where(sa.tuple_(table.c.repository, table.c.number).in_(old)))


# Verdicts


def save_verdicts(connection: sa.Connection, repository: str, number: int, rules: list[Any], now: float) -> None:
    """`rules` is as `server.jobs.stored_verdicts.explained` gives it."""
    key = {"repository": repository, "number": number}
    put(connection, tables.verdicts, key | {"explained": zlib.compress(json.dumps(rules).encode(), 1)})
    add_missing(connection, tables.matches, *(key | {"rule": r["rule"], "at": now} for r in rules if r["matched"]))


def verdicts(connection: sa.Connection, repository: str, number: int) -> list[Any] | None:
    query = sa.select(tables.verdicts.c.explained).where(of_pull(tables.verdicts, repository, number))
    found = connection.scalar(query)
    return None if found is None else list(json.loads(zlib.decompress(found)))


def match_counts(connection: sa.Connection, repository: str, since: float = 0) -> dict[str, tuple[int, float]]:
    """For each rule that has matched: on how many pull requests, and when it last came to match a new one."""
    c = tables.matches.c
    query = sa.select(c.rule, sa.func.count(), sa.func.max(c.at)).where(c.repository == repository, c.at >= since)
    return {rule: (count, last) for rule, count, last in connection.execute(query.group_by(c.rule))}


# Commands


def add_command(connection: sa.Connection, repository: str, number: int, link: CommentRef) -> None:
    """One that is done is looked at again, since it may have been edited. Its answer keeps it from running twice."""
    key = {"repository": repository, "number": number, "comment": link.id, "in_review": link.in_review}
    row = find(connection, repository, number)
    add_missing(connection, tables.commands, key | {"is_done": False, "head": row and (row.told_sha or row.head_sha)})
    put(connection, tables.commands, key | {"sender": link.sender, "body": link.body, "is_done": False})


def add_found_command(connection: sa.Connection, repository: str, number: int, comment: int, head: str | None) -> None:
    """From the comments themselves. `head` is that of the last look, which did not yet see the comment."""
    row = {"repository": repository, "number": number, "comment": comment, "in_review": False, "is_done": False}
    add_missing(connection, tables.commands, row | {"head": head})


def head_before(connection: sa.Connection, repository: str, number: int, link: CommentRef) -> str | None:
    """The head that we knew of before we knew of this command."""
    c = tables.commands.c
    query = sa.select(c.head).where(of_pull(tables.commands, repository, number))
    head: str | None = connection.scalar(query.where(c.comment == link.id, c.in_review == link.in_review))
    return head


def commands(connection: sa.Connection, repository: str, number: int) -> dict[CommentRef, bool]:
    """Each with whether it is done, oldest first."""
    rows = connection.execute(_COMMANDS, {"of": repository, "which": number})
    return {CommentRef(row.comment, row.in_review, row.sender, row.body): row.is_done for row in rows}


def finish_command(connection: sa.Connection, repository: str, number: int, link: CommentRef) -> None:
    """Unless it has been edited since it was read."""
    table = tables.commands
    same = (table.c.comment == link.id) & (table.c.in_review == link.in_review) & (table.c.body == link.body)
    connection.execute(table.update().where(of_pull(table, repository, number), same).values(is_done=True))
