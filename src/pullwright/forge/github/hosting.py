"""Where GitHub serves its API: on a host of its own, or under `/api/v3` on Enterprise Server."""

from collections.abc import Mapping

from pullwright.forge.address import is_hosted_by_github
from pullwright.forge.github.access import advice_on_refusal, kind_of_token
from pullwright.forge.hosting import Hosting


class GitHubHosting(Hosting):
    """The addresses of github.com, of data residency (`*.ghe.com`) and of Enterprise Server."""

    probe_path = "/api/v3/meta"

    def api_root(self, site: str) -> str:
        return site.replace("//", "//api.") if is_hosted_by_github(site) else f"{site}/api/v3"

    def limits_writes(self, site: str) -> bool:
        return is_hosted_by_github(site)

    def advice(self, message: str, headers: Mapping[str, str], token: str) -> str | None:
        return advice_on_refusal(kind_of_token(token), message, headers)


HOSTING = GitHubHosting()
