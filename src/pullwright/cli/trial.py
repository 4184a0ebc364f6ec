"""`pullwright doctor --trial`: finds the forge and the credentials, runs the trial, and prints its table."""

import json
import os
import signal
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from pullwright.cli.output.terminal import show, show_json, styled
from pullwright.cli.serve import needing_the_extra
from pullwright.forge.address import (
    GITHUB,
    Address,
    bot_tokens,
    is_repository_name,
    origin_of,
    parse_address,
    token_for,
)
from pullwright.forge.connect import api_of, connect, forge_at, kind_of
from pullwright.forge.http import new_client
from pullwright.forge.interface import Forge
from pullwright.forge.scratch import scratch_class
from pullwright.git.clone import data_directory
from pullwright.model.errors import PullwrightError
from pullwright.model.text import some
from pullwright.trial.results import TrialReport
from pullwright.trial.runner import run_trial

_COLOURS = {"held": "green", "limited": "yellow", "failed": "red", "skipped": None}
_WIDTH = 110
_INTERRUPTED = 130


def run(repository: str, report_file: Path | None, output: str) -> int:
    """Runs a trial, prints its results, and returns the exit status."""
    if report_file and not os.access(report_file if report_file.exists() else report_file.parent, os.W_OK):
        raise PullwrightError(f"The report cannot be written to {report_file}. Choose another place.")
    others = bot_tokens()
    forge = _connect(repository)
    # A CI job that is cancelled cleans up as after Ctrl-C.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = run_trial(forge, others, lambda text: show([styled(text, dim=True)], err=True))
    finally:
        signal.signal(signal.SIGTERM, earlier)
    if output == "json":
        show_json(report.as_json())
    else:
        show(_table(report))
    if report_file:
        report_file.write_text(json.dumps(report.as_json(), indent=2, ensure_ascii=False) + "\n", "utf-8")
        show([styled(f"The report is in {report_file}. It holds no secret.")], err=True)
    return _INTERRUPTED if report.is_interrupted else int(not report.has_passed)


def _address(repository: str) -> Address:
    if is_repository_name(repository):
        site = os.environ.get("PULLWRIGHT_FORGE_URL", "").strip().rstrip("/") or GITHUB
        if not origin_of(site):
            raise PullwrightError(f"PULLWRIGHT_FORGE_URL is not a web address. Write it as in {GITHUB}.")
        return parse_address(f"{site}/{repository}")
    if "://" in repository and (address := parse_address(repository)).number is None:
        return address
    raise PullwrightError("--trial takes a scratch repository, as OWNER/NAME or as its URL.")


def _connect(repository: str) -> Forge:
    """Signs in as the App that the environment names, or with a token as `run` does, or as the server would."""
    address = _address(repository)
    names_app = os.environ.get("PULLWRIGHT_APP_ID") or os.environ.get("PULLWRIGHT_APP_KEY_FILE")
    if not names_app and (token_for(address) or not find_spec("jwt")):
        return connect(address)
    with needing_the_extra():
        from pullwright.server import credentials

    saved = credentials.load(data_directory())
    if not saved.is_complete:
        return connect(address)
    if origin_of(saved.site) != origin_of(address.site):
        raise PullwrightError(
            f"The server's credentials are for {saved.site}, and not for {address.site}."
            " Set PULLWRIGHT_FORGE_URL to the forge that you mean, or PULLWRIGHT_TOKEN to a token for it."
        )
    client = new_client(address.site)
    address = replace(address, kind=address.kind or kind_of(address.site, client))
    token = scratch_class(address).token_of_app(address, client, saved.app_token) if saved.app_id else None
    return forge_at(address, api_of(address.site, address.kind, client, token or (lambda: str(saved.token))))


def _table(report: TrialReport) -> Iterator[str]:
    about = report.about
    yield ""
    yield styled(f"Trial of {about['repository']}", bold=True)
    if "token" in about:
        yield styled(f"{about.get('forge', 'The forge')}, as {about['account']}, with {about['token']}")
    yield ""
    width = max(len(step.name) for step in report.steps)
    margin = " " * (width + 11)
    yield styled(f"Result   {'Step':<{width}}  What should be true", bold=True)
    for step in report.steps:
        if step.blocked_by:
            continue
        yield f"{styled(f'{step.outcome:<7}', _COLOURS[step.outcome])}  {step.name:<{width}}  {step.title}"
        texts = [f"{step.cause} {step.change}"] if step.outcome == "skipped" else [step.cause, step.change]
        if blocked := [other.name for other in report.steps if other.blocked_by == step.name]:
            texts.append(f"Skipped because of this: {some(blocked)}.")
        for text in texts:
            lines = textwrap.wrap(text, _WIDTH - len(margin), break_long_words=False, break_on_hyphens=False)
            yield from (f"{margin}  {styled(line, dim=step.outcome != 'failed')}" for line in lines)
    yield ""
    ending = "was interrupted" if report.is_interrupted else "has passed" if report.has_passed else "has failed"
    yield f"{report.tally} The trial {ending}."
