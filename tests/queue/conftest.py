import pytest

from tests.queue.scenes import repo_with
from tests.server.conftest import postgresql, serve, stepped  # noqa: F401
from tests.server.harness import with_token


@pytest.fixture
def start(github, stepped):  # noqa: F811
    """start(rule file) gives a repository on the stand-in, and a stepped server for it."""

    def started(text, **options):
        repo = repo_with(github, text)
        return repo, stepped(with_token(github, repo), **options)

    return started
