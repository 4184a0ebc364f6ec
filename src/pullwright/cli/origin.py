"""Connects to the forge that a checkout was cloned from."""

from pullwright.forge.address import parse_remote
from pullwright.forge.connect import connect
from pullwright.forge.interface import Forge
from pullwright.git.repository import LocalRepository
from pullwright.model.errors import PullwrightError


def connect_to_origin(repository: LocalRepository | None) -> Forge:
    """Returns the forge at the repository's remote. Raises PullwrightError if there is no remote."""
    remote = repository.remote_url if repository else None
    if remote is None:
        raise PullwrightError("This is not a clone, so there is no forge to ask.")
    return connect(parse_remote(remote), named_by_user=False)
