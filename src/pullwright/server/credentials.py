"""How we sign in to the forge: from the environment, or else as set-up saved it."""

import json
import os
import tempfile
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import jwt

from pullwright.forge.address import GITHUB, Address, kind_by_site, origin_of, token_for
from pullwright.model.errors import PullwrightError
from pullwright.server.settings import repository_names, variable, web_address, whole_number

FILE_NAME = "credentials.json"
_FIELD_OF_KEY = {
    "site": "site",
    "token": "token",
    "repositories": "repositories",
    "app_id": "app_id",
    "private_key": "private_key",
    "webhook_secret": "webhook_secret",
    "client_id": "client_id",
    "client_secret": "client_secret",
}
"""The file's keys never change, whatever the fields are called."""


@dataclass(frozen=True)
class Credentials:
    site: str = GITHUB
    token: str | None = field(default=None, repr=False)
    repositories: tuple[str, ...] = ()
    """Those that a token serves without waiting for a delivery."""
    app_id: int | None = None
    private_key: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)

    @property
    def is_complete(self) -> bool:
        return bool(self.app_id or self.token)

    def app_token(self) -> str:
        """GitHub takes ten minutes at most, and its clock may be behind ours."""
        now = int(time.time())
        return jwt.encode(
            {"iss": str(self.app_id), "iat": now - 60, "exp": now + 480}, _parsed(str(self.private_key)), "RS256"
        )


@cache
def _parsed(private_key: str) -> Any:
    """Parsing checks the key, which takes far longer than signing."""
    return jwt.get_algorithm_by_name("RS256").prepare_key(private_key)


def load(directory: Path) -> Credentials:
    saved = _saved(directory / FILE_NAME)
    site = web_address("FORGE_URL") or saved.site
    # What was saved for one forge never goes to another.
    found = saved if origin_of(site) == origin_of(saved.site) else Credentials()
    found = replace(
        found,
        site=site,
        webhook_secret=variable("WEBHOOK_SECRET") or found.webhook_secret,
        repositories=repository_names(variable("REPOSITORIES") or "", "PULLWRIGHT_REPOSITORIES") or found.repositories,
    )
    app_id = whole_number("APP_ID", 1, 10**15)
    key_file = variable("APP_KEY_FILE")
    if bool(app_id) != bool(key_file):
        raise PullwrightError("An App needs both PULLWRIGHT_APP_ID and PULLWRIGHT_APP_KEY_FILE.")
    if key_file:
        key = Path(key_file).read_text("utf-8-sig", "replace")
        return _with_good_key(replace(found, token=None, app_id=app_id, private_key=key), key_file)
    token = token_for(Address(site, "", "", kind_by_site(site)))
    # A GITHUB_TOKEN that happens to be in the environment does not displace what set-up saved.
    if token and (variable("TOKEN") or not found.is_complete):
        return replace(found, token=token, app_id=None, private_key=None)
    return _with_good_key(found, str(directory / FILE_NAME)) if found.app_id else found


def _with_good_key(credentials: Credentials, where: str) -> Credentials:
    try:
        credentials.app_token()
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise PullwrightError(f"{where} does not hold an App's private key. Use the .pem file from GitHub.") from None
    return credentials


def _saved(path: Path) -> Credentials:
    if not path.exists():
        return Credentials()
    try:
        saved = Credentials(**{_FIELD_OF_KEY[key]: value for key, value in json.loads(path.read_bytes()).items()})
        return replace(saved, repositories=tuple(saved.repositories))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise PullwrightError(f"{path} is damaged. Restore it, or remove it and set the forge up again.") from None


def save(credentials: Credentials, directory: Path) -> None:
    """Whole or not at all, and readable only by its owner from the first byte."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=directory, delete=False) as draft:
        json.dump({key: getattr(credentials, name) for key, name in _FIELD_OF_KEY.items()}, draft, indent=2)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(directory / FILE_NAME)
