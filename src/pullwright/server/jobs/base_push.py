"""The job that follows a push to a base branch: it finds the pull requests whose verdicts the push changes."""

from collections.abc import Sequence
from itertools import islice

from pullwright.forge.bulk import Mergeability, MergeabilityRequest
from pullwright.model.finding import InvalidFile
from pullwright.server.jobs import keys
from pullwright.server.jobs.base_sensitivity import sensitivity_from_json
from pullwright.server.jobs.context import JobContext
from pullwright.server.jobs.rule_file import current_rules
from pullwright.store import jobs, pulls, repositories
from pullwright.store.jobs import ANYTHING, Job, JobKind, JobRequest, Priority
from pullwright.store.repositories import RepositoryRow

_RETRY_SECONDS = (2.0, 300.0)


def compare_with_base(context: JobContext, repository: RepositoryRow, job: Job) -> float | None:
    """Asks for a job only for those pull requests for which the push changes a verdict."""
    rules = current_rules(context, repository)
    name = repository.name
    base = job.key.subject
    if rules is None or isinstance(rules.loaded, InvalidFile):
        return None
    forge = context.forges.engine(repository).forge
    with context.database.read() as connection:
        tip = repositories.tips(connection, name).get(base)
    if ANYTHING in job.causes or tip is None:
        before = tip
        tip = forge.branch_tip(base)
        if tip is None:
            return None
        if tip != before:
            _note_push(context, name, base, tip)
    with context.database.read() as connection:
        rows = pulls.to_compare(connection, name, base)
    sensitivities = {row.number: sensitivity_from_json(row.watch) for row in rows}
    asked = [
        MergeabilityRequest(row.number, row.head_sha, (w := sensitivities[row.number]).needs_conflict, w.needs_behind)
        for row in rows
    ]

    def settle(batch: Sequence[MergeabilityRequest], found_now: dict[int, Mergeability]) -> int:
        """Deals with one batch. Returns how many pull requests the forge is still working out."""
        done = [one.number for one in batch if not (one.conflict and found_now.get(one.number, _GONE).conflict is None)]
        changed = [n for n in done if n not in found_now or not sensitivities[n].is_same(found_now[n])]
        with context.database.write() as connection:
            pulls.compared(connection, name, done)
            jobs.enqueue(
                connection, (JobRequest(keys.pull(name, n), context.clock(), Priority.CATCH_UP) for n in changed)
            )
        return len(batch) - len(done)

    free = [one for one in asked if not one.conflict and not one.behind]
    settle(free, {one.number: Mergeability() for one in free})
    rest = iter([one for one in asked if one.conflict or one.behind])
    bulk = forge.bulk()
    computing = 0
    # Asking is what starts GitHub computing, so the first pass asks about all. Later ones stop while it is behind.
    while batch := list(islice(rest, bulk.batch)):
        left = settle(batch, bulk.mergeability(tip, batch))
        computing += left
        if ANYTHING not in job.causes and left * 2 > len(batch):
            break
    if not computing:
        return None
    waited = context.clock() - rows[0].base_moved_at
    return context.clock() + min(max(waited, _RETRY_SECONDS[0]), _RETRY_SECONDS[1])


_GONE = Mergeability(conflict=False)


def _note_push(context: JobContext, name: str, base: str, tip: str) -> None:
    now = context.clock()
    with context.database.write() as connection:
        repositories.set_tip(connection, name, base, tip)
        pulls.base_moved(connection, name, base, now)
        # A job that is under way may have read the old base, and has not yet stored what a push could change.
        jobs.enqueue(
            connection,
            (JobRequest(key, now, Priority.CATCH_UP) for key in jobs.started(connection, name, JobKind.PULL)),
        )
