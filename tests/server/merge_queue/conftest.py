import pytest

from tests.server.conftest import postgresql, serve, stepped  # noqa: F401
from tests.server.harness import as_app, with_token
from tests.server.merge_queue.scenes import repo_with


@pytest.fixture
def start(github, stepped):  # noqa: F811
    """start(rule file) gives a repository on the stand-in, and a stepped server for it."""

    def started(text, app=True, **options):
        repo = repo_with(github, text)
        return repo, stepped(as_app(github) if app else with_token(github, repo), **options)

    return started
