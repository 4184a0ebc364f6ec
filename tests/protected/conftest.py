import pytest

from tests.forges.github import credentials
from tests.landing.conftest import serve_on  # noqa: F401
from tests.server.conftest import postgresql, serve, stepped  # noqa: F401
from tests.server.harness import as_app, with_token
from tests.server.merge_queue.scenes import repo_with


@pytest.fixture
def start(github, stepped):  # noqa: F811
    """start(rule file, credential) gives a repository on the stand-in, and a stepped server for it.

    The credential is one of the stand-in's kinds, or "older app" for an App without `administration: read`.
    """

    def started(text, credential="app"):
        if credential in credentials.KINDS and credential != "app":
            github.sign_in(credential, *(["read:org"] if credential == "classic" else []))
            repo = repo_with(github, text)
            return repo, stepped(with_token(github, repo))
        repo = repo_with(github, text)
        settings = as_app(github)
        github.hub.app.permissions["administration"] = "read"
        if credential == "older app":
            del github.hub.app.permissions["administration"]
        return repo, stepped(settings)

    return started
