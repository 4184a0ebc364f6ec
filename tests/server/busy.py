"""A repository like vLLM's on the stand-in, and a busy stretch of its life on a simulated clock."""

import random
from collections import defaultdict

import sqlalchemy as sa

from pullwright.store import tables
from tests.engine import projects
from tests.engine.bot import RULES
from tests.forges.github import bulk, lifecycle
from tests.forges.github.model import Clock

DAY = {"opened": 100, "pushes": 1_000, "merges": 30, "checks": 50_000}
CHECKS = ["pre-commit", "dco", *(f"buildkite/ci/step-{number}" for number in range(21))]
AREAS = ["vllm/v1/core", "vllm/entrypoints", "docs", "vllm/model_executor/layers", "tests/kernels", "csrc"]


def paths_of(number):
    """A file is shared by about three of 3,000 pull requests, so each merge makes a few conflicts."""
    return [f"{AREAS[number % len(AREAS)]}/file_{number % 1002}.py"]


def vllm_repo(github, rules, count, path_lists=None):
    repo = github.repo({RULES: rules})
    for login in (*projects.OURS.cpu_owners, *projects.VLLM.cpu_owners):
        repo.add_user(login)
    return repo, bulk.open_many(repo, path_lists or list(map(paths_of, range(count))), announce=False)


def multiply(stepped, repo, count):
    """Opens pull requests like the last, and stores for each what the look at that one stored.

    The server is left as a first sweep over all of them would leave it, without the minutes that this takes.
    """
    model = repo.model.pulls[len(repo.model.pulls)]
    pulls = bulk.open_many(repo, [[f"other/{number}.txt"] for number in range(count)], announce=False)
    with stepped.server.database.write() as connection:
        row = connection.execute(sa.select(tables.pulls).where(tables.pulls.c.number == model.number)).one()
        copies = [dict(row._mapping) | {"number": pull.number, "head_sha": pull.head_oid} for pull in pulls]
        connection.execute(tables.pulls.insert(), copies)
    return pulls


def live(stepped, repo, hours, seed=1, each_hour=lambda hour: None):
    """A day's events at their rate, with 70% of them in the first third. Gives how many of each there were."""
    chance, minutes, hub = random.Random(seed), round(hours * 60), repo.forge.hub
    weights = [4.67 if minute < minutes / 3 else 1 for minute in range(minutes)]
    counts = {kind: max(1, round(count * hours / 24)) for kind, count in DAY.items()}
    agenda = defaultdict(list)
    for kind, count in counts.items():
        for minute in chance.choices(range(minutes), weights, k=count):
            agenda[minute].append(kind)
    running, start = [], Clock.at

    def start_ci(pull):
        running.extend((pull, name, result) for result in (None, "success") for name in CHECKS)

    for minute in range(minutes):
        for kind in agenda[minute]:
            if kind == "checks":
                if not running:
                    start_ci(chance.choice(repo.model.open_pulls()))  # a rerun
                pull, name, result = running.pop(0)
                repo.check(pull.head_oid, name, "failure" if result and chance.random() < 0.05 else result)
                continue
            if kind == "opened":
                start_ci(*bulk.open_many(repo, [paths_of(chance.randrange(3000))]))
            elif kind == "pushes":
                bulk.push(repo, [pull := chance.choice(repo.model.open_pulls())])
                start_ci(pull)
            else:
                _merge(repo, chance, hub)
            stepped.settle()
        stepped.settle()
        # GitHub takes some seconds to work out mergeability after a push to the base.
        for moment in (3, 10, 30, 60):
            Clock.at = start + minute * 60 + moment
            stepped.settle()
        if minute % 60 == 59:
            each_hour(minute // 60 + 1)
    return counts


def _merge(repo, chance, hub):
    with hub.lock:
        pulls = repo.model.open_pulls()
        for pull in pulls:
            pull.unknown_reads = 0
        chosen = next(pull for pull in chance.sample(pulls, len(pulls)) if lifecycle.mergeable(pull))
        lifecycle.merge(chosen, hub.user("maintainer"), "squash")
        for pull in pulls:
            pull.unknown_reads = int(pull is not chosen)
        hub.hooks.notice(hub.user("maintainer"), repo.model, checks=())
