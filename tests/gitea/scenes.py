"""What the tests on Gitea alone share."""

from pullwright.forge.address import Address
from pullwright.forge.connect import api_of, forge_at
from pullwright.forge.http import new_client


def client_for(repo, token=None):
    """The product's client for a repository, after its first read."""
    site = repo.forge.url
    http = api_of(site, "gitea", new_client(site), lambda: token or repo.forge.token)
    client = forge_at(Address(site=site, owner=repo.owner, name=repo.name, kind="gitea"), http)
    client.overview()
    return client
