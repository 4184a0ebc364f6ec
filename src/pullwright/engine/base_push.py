"""Finds the pull requests on which a push to their base gives a rule something to do, without reading each."""

import random
import time
from collections.abc import Iterable
from dataclasses import replace

from pullwright.forge.bulk import BulkReader, MergeabilityRequest
from pullwright.forge.finder import Finder
from pullwright.forge.interface import Forge
from pullwright.model.outline import Outline
from pullwright.rules.screening import Screening

MAX_PULLS_PER_PUSH = 50
"""How many pull requests one push has evaluated. The others are left to the next push, or to the schedule."""
_PAUSES = (0, 2, 8, 30)
"""The seconds before each comparison. GitHub starts to look for conflicts when it is first asked."""


def affected(
    forge: Forge, finder: Finder, screening: Screening, base: str, tip: str, wait: int
) -> tuple[list[tuple[int, str | None]], int]:
    """Returns the pull requests to evaluate, with their heads, and how many more may need it."""
    listed = finder.outlines(base, screening.needs_conflict, screening.needs_body)
    pulls = {pull.number: pull for pull in listed if screening.after_base_push(pull)}
    bulk = forge.bulk()
    for pause in _PAUSES:
        requests = _requests(screening, pulls.values())
        if not requests or pause > wait:
            break
        time.sleep(pause)
        wait -= pause
        _compare(bulk, finder, tip, requests, pulls)
        pulls = {number: pull for number, pull in pulls.items() if screening.after_base_push(pull)}
    # Nothing records which were left last time, so chance gives each its turn. Those that are certain come first.
    shuffled = random.sample(list(pulls.values()), len(pulls))
    shuffled.sort(key=lambda pull: bool(_requests(screening, [pull])))
    chosen = shuffled[:MAX_PULLS_PER_PUSH]
    return sorted((pull.number, pull.head_sha) for pull in chosen), len(pulls) - len(chosen)


def _requests(screening: Screening, pulls: Iterable[Outline]) -> list[MergeabilityRequest]:
    """Returns a request for each pull request of which the rules need more than its outline says."""
    requests = (
        MergeabilityRequest(
            pull.number,
            pull.head_sha,
            conflict=screening.needs_conflict and pull.conflict is None,
            behind=screening.needs_behind and pull.behind is None,
        )
        for pull in pulls
    )
    return [request for request in requests if request.conflict or request.behind]


def _compare(
    bulk: BulkReader, finder: Finder, tip: str, requests: list[MergeabilityRequest], pulls: dict[int, Outline]
) -> None:
    """Fills in the outlines. It stops early where the forge is still working out most of a batch."""
    for start in range(0, len(requests), bulk.batch):
        if finder.is_short_of_quota():
            return
        batch = requests[start : start + bulk.batch]
        found = bulk.mergeability(tip, batch)
        for number, answer in found.items():
            known = {name: value for name, value in answer._asdict().items() if value is not None}
            pulls[number] = replace(pulls[number], **known)
        computing = [each for each in batch if each.conflict and each.number in found]
        if sum(found[each.number].conflict is None for each in computing) * 2 > len(batch):
            return
