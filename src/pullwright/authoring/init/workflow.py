"""Finds a repository's labeler file, and the options that its workflow runs it with."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pullwright.authoring.init.labeler import Setup
from pullwright.authoring.repository import Repository
from pullwright.config.document import Table, Text, decode, parse
from pullwright.config.rulefile import tables_under
from pullwright.model.finding import InvalidFile, Source

_FILES = (".github/labeler.yml", ".github/labeler.yaml")
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")


def find_labeler(repository: Repository) -> tuple[Source | None, Setup]:
    options = next(_labeler_steps(repository), {})
    named = options.get("configuration-path", "").removeprefix("./")
    found = repository.read_first((named, *_FILES) if named in repository.paths else _FILES)
    dot = {"true": True, "false": False}.get(options.get("dot", "").lower())
    return decode(*found) if found else None, Setup(dot, options.get("sync-labels", "").lower() == "true")


def _labeler_steps(repository: Repository) -> Iterator[dict[str, str]]:
    for path in filter(_WORKFLOW.fullmatch, repository.paths):
        # A workflow that is not YAML does not run, so it runs no labeler.
        with suppress(InvalidFile):
            workflow = parse(decode(path, repository.read(path) or b""), [])
            jobs = workflow.get("jobs") if isinstance(workflow, Table) else None
            for job in jobs.values() if isinstance(jobs, Table) else ():
                for step in tables_under(job, "steps") if isinstance(job, Table) else ():
                    if str(step.get("uses")).startswith("actions/labeler@"):
                        given = options.items() if isinstance(options := step.get("with"), Table) else ()
                        yield {key: str(value) for key, value in given if isinstance(value, Text)}
