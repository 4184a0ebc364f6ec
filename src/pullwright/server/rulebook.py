"""Keeps each repository's row in step with its rule file, so that every node knows which events matter."""

from typing import TYPE_CHECKING, Any

from pullwright.engine.engine import Rules
from pullwright.forge.base import NotFound
from pullwright.language.attributes import Change
from pullwright.model.finding import InvalidFile
from pullwright.server import keys
from pullwright.server.interest import Interest
from pullwright.server.logs import log
from pullwright.store import repositories, wakes
from pullwright.store.repositories import Repository
from pullwright.store.wakes import Job, Priority, Wake

if TYPE_CHECKING:
    from pullwright.server.server import Server


def current_rules(server: "Server", repository: Repository, afresh: bool = False) -> Rules | None:
    """None where there is no rule file. Unless `afresh`, it costs a request only when another node knows better."""
    if repository.rules == "missing" and not afresh:
        return None
    engine = server.link.engine(repository)
    try:
        rules = engine.refreshed() if afresh else engine.rules()
        if not afresh and repository.digest not in (None, rules.digest):
            rules = engine.rules(stale=rules)
    except NotFound as missing:
        server.link.drop_engine(repository)
        _record(server, repository, rules="missing", problem=str(missing), digest=None, extends=None, interest=None)
        return None
    if (name := engine.forge.address.full_name.lower()) != repository.name:
        _follow_rename(server, repository, name)
        return None
    publish(server, repository, rules)
    return rules


def publish(server: "Server", repository: Repository, rules: Rules) -> None:
    overview, loaded = rules.overview, rules.loaded
    known = {"digest": rules.digest, "login": overview.login, "default_branch": overview.default_branch}
    if all(getattr(repository, name) == value for name, value in known.items()):
        return
    if isinstance(loaded, InvalidFile):
        problem = f"{loaded.errors[0].place}: {loaded.errors[0].message}"
        _record(server, repository, **known, rules="broken", problem=problem, interest=Interest().as_json())
        return
    extends = loaded.settings.extends and f"{repository.name.partition('/')[0]}/{loaded.settings.extends}".lower()
    interest = Interest.of(loaded).as_json()
    _record(server, repository, **known, rules="valid", problem=None, extends=extends, interest=interest)


def _record(server: "Server", repository: Repository, **values: Any) -> None:
    if all(getattr(repository, name) == value for name, value in values.items()):
        return
    with server.database.write() as connection:
        repositories.change(connection, repository.name, **values)
        # The first reading is a sweep's own, or has one waiting.
        if repository.rules is not None and values["rules"] == "valid":
            wakes.wake(connection, [Wake(keys.sweep(repository.name), server.clock(), Priority.CATCH_UP)])
    log(f"The rule file is {values['rules']}.", repository=repository.name, problem=values["problem"])


def _follow_rename(server: "Server", repository: Repository, name: str) -> None:
    """The forge answers to both names, and two keys for one pull request would let two jobs write to it."""
    server.link.drop_engine(repository)
    with server.database.write() as connection:
        repositories.change(connection, repository.name, is_active=False)
        if repositories.find(connection, name) is None:
            source = "delivery" if repository.source == "listed" else repository.source
            repositories.add(connection, name, source, repository.installation, repository.first_seen)
            wakes.wake(connection, [Wake(keys.sweep(name), server.clock(), Priority.CATCH_UP)])
    log("The repository has been renamed.", repository=repository.name, to=name)


def reread(server: "Server", repository: Repository, job: Job) -> None:
    """After a push to the default branch, or to that of the repository whose rule file this one extends."""
    rules = current_rules(server, repository, afresh=True)
    if rules and not isinstance(rules.loaded, InvalidFile) and Change.BASE_PUSH in Interest.of(rules.loaded).changes:
        server.wake(Wake(keys.base(repository.name, rules.overview.default_branch), server.clock(), Priority.CATCH_UP))
