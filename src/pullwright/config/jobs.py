"""Reads the list of CI jobs that `queue simulate --jobs` takes."""

import json
import re
from dataclasses import replace

from pydantic import Field

from pullwright.config.fields import Options
from pullwright.config.validation import validate
from pullwright.config.yaml.tree import Items, parse
from pullwright.model.finding import Finding, InvalidFile, Source
from pullwright.model.text import in_code

MAX_JOBS = 200
"""Jobs in the file that `queue simulate --jobs` reads."""
_ESCAPED_PAIR = re.compile(r"(?<!\\)\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


class JobOptions(Options):
    """One job of a CI run."""

    name: str = Field(min_length=1, max_length=1000)
    minutes: float = Field(gt=0, le=7 * 24 * 60, allow_inf_nan=False)
    flake_rate: float = Field(0, ge=0, le=0.5, allow_inf_nan=False)


def read_jobs(source: Source) -> list[JobOptions]:
    """Returns the jobs in a JSON or YAML file, or raises InvalidFile with every mistake."""
    findings: list[Finding] = []
    # JSON writes an emoji as two escapes, which YAML refuses.
    text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), source.text)
    document = parse(replace(source, text=text), findings)
    if not isinstance(document, Items) or not 1 <= len(document) <= MAX_JOBS:
        example = '[{"name": "unit", "minutes": 15, "flake_rate": 0.01}]'
        message = f"This must be a list of 1 to {MAX_JOBS} jobs, such as `{example}`."
        raise InvalidFile([Finding("bad-value", "error", source.place_at(0), message)])
    jobs: dict[str, JobOptions] = {}
    for item, place in document.placed():
        if (job := validate(JobOptions, item, place, findings)) and jobs.setdefault(job.name, job) is not job:
            findings.append(Finding("duplicate-name", "error", place, f"Two jobs are called {in_code(job.name)}."))
    if findings:
        raise InvalidFile(findings)
    return list(jobs.values())
