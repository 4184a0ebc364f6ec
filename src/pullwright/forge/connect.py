"""Builds the `Forge` for an address: finds out which kind of forge is there, and picks its token."""

from collections.abc import Callable
from dataclasses import replace

import httpx2

from pullwright.forge.address import Address, kind_by_site, token_for
from pullwright.forge.hosting import hosting_of
from pullwright.forge.http import MAX_WAIT_SECONDS, Http, do_nothing, new_client
from pullwright.forge.interface import Forge
from pullwright.forge.kinds import DEFAULT_KIND, KINDS, ForgeKind, load_module
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import ForgeDown


def connect(address: Address, named_by_user: bool = True) -> Forge:
    """Returns the forge at an address, signed in with a token from the environment. See `token_for`."""
    # A server that would get no token, whatever its kind, is not even probed.
    token = token_for(address, named_by_user)
    client = new_client(address.site)
    if token:
        address = replace(address, kind=address.kind or kind_of(address.site, client))
        token = token_for(address, named_by_user)
    if not token:
        and_site = "" if named_by_user else f", and PULLWRIGHT_FORGE_URL to {address.site}"
        raise PullwrightError(f"There is no token for {address.site}. Set PULLWRIGHT_TOKEN to one{and_site}.")
    return forge_at(address, api_of(address.site, address.kind, client, lambda: token))


def api_of(
    site: str,
    kind: ForgeKind | None,
    client: httpx2.Client,
    token: Callable[[], str],
    *,
    paced: bool = True,
    max_wait: float = MAX_WAIT_SECONDS,
    observe: Callable[[httpx2.Response, bool], None] = do_nothing,
    permit: Callable[[bool], None] = do_nothing,
    on_down: Callable[[], None] = do_nothing,
) -> Http:
    """Returns an `Http` for a site's API. The options are those of `Http`; `paced` applies only where it is needed."""
    hosting = hosting_of(kind or DEFAULT_KIND)
    return Http(
        client,
        hosting.api_root(site),
        token,
        paced=paced and hosting.limits_writes(site),
        max_wait=max_wait,
        observe=observe,
        permit=permit,
        on_down=on_down,
        advise=hosting.advice,
    )


def forge_at(address: Address, http: Http) -> Forge:
    """Returns the client for the address's kind of forge. It sends no request."""
    client_class: type[Forge] = load_module(address.kind or DEFAULT_KIND, "client").CLIENT
    return client_class(address, http)


def kind_of(site: str, client: httpx2.Client) -> ForgeKind:
    """Returns which kind of forge a site is. If the address does not show it, probes the server without a token."""
    if known := kind_by_site(site):
        return known
    for kind in KINDS:
        try:
            response = client.get(site + hosting_of(kind).probe_path)
        except httpx2.RequestError as error:
            raise ForgeDown(f"{site} is not working ({error}). Check the address, or try again later.") from None
        if response.status_code >= 500:
            raise ForgeDown(f"{site} is not working (it answered {response.status_code}). Try again later.")
        # A server that wants everyone signed in still refuses in JSON.
        if response.status_code in (200, 401, 403) and "json" in response.headers.get("content-type", ""):
            return kind
    raise PullwrightError(f"{site} is neither GitHub nor Gitea or Forgejo. Check the address.")
