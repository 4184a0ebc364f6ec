"""From an address to a forge."""

from collections.abc import Callable
from dataclasses import replace

import httpx2

from pullwright.forge.address import GITHUB, Address, ForgeKind, is_hosted_by_github, token_for
from pullwright.forge.http import Http, new_client
from pullwright.forge.interface import Forge
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import ForgeDown


def connect(address: Address, named_by_user: bool = True) -> Forge:
    """With the token from the environment. See `token_for`."""
    # Only GITEA_TOKEN depends on the kind, and a server that would get no token is not even asked for it.
    token = token_for(replace(address, kind=address.kind or "gitea"), named_by_user)
    client = new_client(address.site)
    if token:
        address = replace(address, kind=address.kind or kind_of(address.site, client))
        token = token_for(address, named_by_user)
    if not token:
        and_site = "" if named_by_user else f", and PULLWRIGHT_FORGE_URL to {address.site}"
        raise PullwrightError(f"There is no token for {address.site}. Set PULLWRIGHT_TOKEN to one{and_site}.")
    return forge_at(address, api_of(address.site, address.kind, client, lambda: token))


def api_of(site: str, kind: ForgeKind | None, client: httpx2.Client, token: Callable[[], str]) -> Http:
    if kind == "gitea":
        return Http(client, f"{site}/api/v1", token)
    if is_hosted_by_github(site):
        return Http(client, "https://api.github.com" if site == GITHUB else site.replace("//", "//api."), token, True)
    return Http(client, f"{site}/api/v3", token)


def forge_at(address: Address, http: Http) -> Forge:
    if address.kind == "gitea":
        from pullwright.forge.gitea.client import Gitea

        return Gitea(address, http)
    from pullwright.forge.github.client import GitHub

    return GitHub(address, http)


def kind_of(site: str, client: httpx2.Client) -> ForgeKind:
    """Asks the server, without a token."""
    if is_hosted_by_github(site):
        return "github"
    probes: dict[ForgeKind, str] = {"gitea": "/api/v1/version", "github": "/api/v3/meta"}
    for kind, path in probes.items():
        try:
            response = client.get(site + path)
        except httpx2.RequestError as error:
            raise ForgeDown(f"{site} is not working ({error}). Check the address, or try again later.") from None
        if response.status_code >= 500:
            raise ForgeDown(f"{site} is not working (it answered {response.status_code}). Try again later.")
        # A server that wants everyone signed in still refuses in JSON.
        if response.status_code in (200, 401, 403) and "json" in response.headers.get("content-type", ""):
            return kind
    raise PullwrightError(f"{site} is neither GitHub nor Gitea or Forgejo. Check the address.")
