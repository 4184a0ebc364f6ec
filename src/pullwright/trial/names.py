"""The names of all that a trial makes. A later trial knows what was left behind by them, so they never change."""

import re
import secrets

_ID = "[0-9a-f]{8}"
_BRANCH = rf"pullwright-trial/{_ID}/[a-z0-9-]+"

is_trial_branch = re.compile(rf"{_BRANCH}|mergify/(bp|copy)/{_BRANCH}/pr-\d+").fullmatch
is_trial_file = re.compile(r"pullwright-trial-[a-z0-9-]+\.txt").fullmatch
is_trial_label = re.compile(rf"pullwright-trial/{_ID} é").fullmatch


def new_prefix() -> str:
    """Returns the start of the names of one trial's branches and label."""
    return f"pullwright-trial/{secrets.token_hex(4)}"


def file_named(name: str) -> str:
    return f"pullwright-trial-{name}.txt"


def label_of(prefix: str) -> str:
    """Returns a trial's label. It has a slash, a space and an accent, which have to be escaped in a URL."""
    return f"{prefix} é"
