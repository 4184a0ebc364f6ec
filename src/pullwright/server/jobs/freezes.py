"""The job that has every open pull request evaluated when a freeze starts or ends."""

from pullwright.server.jobs import keys
from pullwright.server.jobs.context import JobContext
from pullwright.store import jobs, pulls, queues
from pullwright.store.jobs import Job, JobRequest, Priority
from pullwright.store.repositories import RepositoryRow


def follow_freezes(context: JobContext, repository: RepositoryRow, job: Job) -> float | None:
    name = repository.name
    now = context.clock()
    with context.database.write() as connection:
        numbers = [row.number for row in pulls.open_ones(connection, name)]
        jobs.enqueue(connection, (JobRequest(keys.pull(name, number), now, Priority.CATCH_UP) for number in numbers))
        freezes = queues.freezes_of(connection, name, now)
    return min((at for each in freezes for at in (each.starts_at, each.ends_at) if at and at > now), default=None)
