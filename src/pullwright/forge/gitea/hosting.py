"""Where Gitea and Forgejo serve their API."""

from pullwright.forge.hosting import Hosting


class GiteaHosting(Hosting):
    """The addresses of a Gitea or Forgejo server."""

    probe_path = "/api/v1/version"

    def api_root(self, site: str) -> str:
        return f"{site}/api/v1"


HOSTING = GiteaHosting()
