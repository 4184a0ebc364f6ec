import contextlib
import itertools

import pytest

from tests.forges import tools
from tests.server.harness import Node, Stepped
from tests.server.postgresql import PostgreSQL


@pytest.fixture(scope="session")
def postgresql():
    tools.require(tools.INITDB)
    with contextlib.closing(tools.started(PostgreSQL)) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The settings for an empty database of each kind."""
    return {} if request.param == "sqlite" else request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def serve(tmp_path):
    """serve(env, *options) starts `pullwright serve`."""
    nodes, numbers = [], itertools.count(1)

    def start(env, *options):
        nodes.append(Node(tmp_path / f"node{next(numbers)}", env, *options))
        return nodes[-1].start()

    yield start
    for node in nodes:
        node.close()
        assert "Traceback" not in node.output


@pytest.fixture
def stepped(github, monkeypatch):
    """stepped(env) gives a server in this process that has done its first sweep."""
    with contextlib.ExitStack() as stack:

        def start(env, shadow=False, failing=0):
            for name, value in env.items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(contextlib.closing(Stepped(github, shadow))).settle(failing)

        yield start
