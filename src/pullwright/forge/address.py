"""Parses the addresses of repositories and pull requests, and decides which token may be sent to them."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from pullwright.forge.kinds import DEFAULT_KIND, DEFAULT_SITE, PULL_SEGMENTS, TOKEN_VARIABLES, ForgeKind
from pullwright.model.errors import PullwrightError

GITHUB = DEFAULT_SITE
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_PULL = re.compile(rf"(.*)/({_NAME})/({_NAME})/({'|'.join(PULL_SEGMENTS.values())})/([0-9]{{1,9}})(?:/.*)?", re.ASCII)
_REPOSITORY = re.compile(rf"(.*)/({_NAME})/({_NAME}?)(?:\.git)?/?", re.ASCII)


@dataclass(frozen=True)
class Address:
    """The location of a repository on a forge, and optionally of one of its pull requests."""

    site: str
    """The forge's web address, with the path under which it is served."""
    owner: str
    name: str
    kind: ForgeKind | None = None
    """The kind of forge. None if the address does not show it and the server has not been probed yet."""
    number: int | None = None

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.site}/{self.full_name}"

    def pull_url(self, number: int) -> str:
        """Returns the web address of one of the repository's pull requests."""
        return f"{self.url}/{PULL_SEGMENTS[self.kind or DEFAULT_KIND]}/{number}"

    def of(self, full_name: str) -> "Address":
        """Returns the address of another repository on the same forge."""
        if not is_repository_name(full_name):
            raise PullwrightError(f"`{full_name}` is not a repository's name.")
        owner, _, name = full_name.partition("/")
        return replace(self, owner=owner, name=name, number=None)


def is_repository_name(full_name: str) -> bool:
    return re.fullmatch(f"{_NAME}/{_NAME}", full_name, re.ASCII) is not None


def origin_of(url: str) -> str:
    """Returns a URL's scheme, host and port in a canonical spelling, or an empty string if it is no web address."""
    try:
        parts = urlsplit(url.strip() if "//" in url else f"https://{url.strip()}")
        host = parts.hostname
        port = parts.port
    except ValueError:
        return ""
    if parts.scheme not in ("http", "https") or not host or not re.fullmatch(r"[\w.:-]+", host):
        return ""
    if ":" in host:
        host = f"[{host}]"
    elif host == "www.github.com":
        host = "github.com"
    default_port = 443 if parts.scheme == "https" else 80
    return f"{parts.scheme}://{host}" + ("" if port in (None, default_port) else f":{port}")


def is_hosted_by_github(site: str) -> bool:
    """Whether GitHub itself runs the site: github.com, or a data residency site under ghe.com."""
    return site == GITHUB or site.endswith(".ghe.com")


def kind_by_site(site: str) -> ForgeKind | None:
    """Returns the kind of forge if the site's address alone shows it."""
    return DEFAULT_KIND if is_hosted_by_github(site) else None


def _kind_by_segment(segment: str) -> ForgeKind | None:
    """Returns the kind of forge if it is the only one with this word before a pull request's number."""
    kinds = [kind for kind, own in PULL_SEGMENTS.items() if own == segment]
    return kinds[0] if len(kinds) == 1 else None


def parse_address(url: str) -> Address:
    """Parses the web address of a pull request or a repository. Any password in it is dropped."""
    origin = origin_of(url)
    path = urlsplit(url.strip() if "//" in url else f"//{url.strip()}").path if origin else ""
    if match := _PULL.fullmatch(path):
        kind = kind_by_site(origin) or _kind_by_segment(match[4])
        return Address(origin + match[1], match[2], match[3], kind, int(match[5]))
    match = _REPOSITORY.fullmatch(re.sub(r"(?<=\w)(/[\w.-]+/[\w.-]+)/pulls/?$", r"\1", f"x{path}")[1:])
    if match and not (match[1] and (is_hosted_by_github(origin) or match[2] == "issues")):
        return Address(origin + match[1], match[2], match[3], kind_by_site(origin))
    raise PullwrightError(
        "That is not the address of a pull request or a repository."
        " Write it as https://github.com/OWNER/REPO/pull/1, or …/pulls/1 for Gitea and Forgejo."
    )


def parse_remote(remote: str) -> Address:
    """Parses the URL of a git remote, which may use SSH."""
    if match := re.fullmatch(r"(?:ssh://)?(?:[^@/]+@)?([^:/]+)(?::\d+/|[:/])(?!/)(.+)", remote):
        declared = os.environ.get("PULLWRIGHT_FORGE_URL", "").rstrip("/")
        site = declared if urlsplit(origin_of(declared)).hostname == match[1] else f"https://{match[1]}"
        remote = f"{site}/{match[2]}"
    return parse_address(remote)


def token_for(address: Address, named_by_user: bool = True) -> str | None:
    """Returns the token from the environment that belongs to the address's host, if there is one.

    `named_by_user` is false for an address that was found in a clone's settings, which may be a stranger's server.
    While `address.kind` is None, a token for any kind of forge counts.
    """
    here = origin_of(address.site)
    variables = os.environ

    def first_set(*names: str) -> str | None:
        return next((origin_of(variables[name]) for name in names if variables.get(name)), None)

    trusted = named_by_user or urlsplit(here).hostname in LOOPBACK
    own = variables.get("PULLWRIGHT_TOKEN", "")
    own_home = first_set("GITHUB_SERVER_URL") or (GITHUB if re.match(r"gh[pousr]_|github_pat_", own) else None)
    named_site = here if trusted else None
    homes = {"PULLWRIGHT_TOKEN": first_set("PULLWRIGHT_FORGE_URL") or (here if trusted else own_home)}
    for variable in TOKEN_VARIABLES:
        if address.kind is None or variable.only_for in (None, address.kind):
            homes[variable.name] = first_set(*variable.site_variables) or variable.default_site or named_site
    for name, home in homes.items():
        if (token := variables.get(name, "").strip()) and home == here:
            return checked_token(name, token)
    return None


def has_token() -> bool:
    """Whether the environment holds a token for any forge."""
    names = ("PULLWRIGHT_TOKEN", *(variable.name for variable in TOKEN_VARIABLES))
    return any(os.environ.get(name) for name in names)


def checked_token(name: str, token: str) -> str:
    """Returns the token, or raises an error that mentions `name` if it has a character that no token has."""
    if not re.fullmatch(r"[!-~]+", token):
        raise PullwrightError(f"{name} holds a space or a character that no token has. Copy the token again.")
    return token


def bot_tokens() -> dict[str, str]:
    """Returns the tokens for `bot_account`, by login in lower case."""
    entries = re.split(r"[\s,]+", os.environ.get("PULLWRIGHT_BOT_TOKENS", ""))
    pairs = [entry.partition("=") for entry in entries if entry]
    if not all(login and token for login, _, token in pairs):
        raise PullwrightError("PULLWRIGHT_BOT_TOKENS must look like `login=token,other-login=token`.")
    return {login.casefold(): checked_token("PULLWRIGHT_BOT_TOKENS", token) for login, _, token in pairs}
