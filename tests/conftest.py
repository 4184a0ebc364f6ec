import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import SHARED, Checkout

pytest_plugins = ["tests.forges.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's tokens, caches or checkout."""
    for name in list(os.environ):
        if name.startswith(("PULLWRIGHT_", "GITHUB_", "GITEA_", "FORGEJO_", "GH_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PULLWRIGHT_DATA_DIR", str(tmp_path / ".data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checkout(tmp_path):
    """An empty git repository in the current directory."""
    return Checkout(tmp_path)


@pytest.fixture(scope="session")
def shared():
    """Other projects' rule files and history, which are not ours to commit."""
    if not SHARED.is_dir():
        pytest.skip(f"the shared material is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def vllm(shared, tmp_path_factory):
    """vLLM's history as a git repository. Do not change it."""
    path = tmp_path_factory.mktemp("vllm") / "vllm"
    subprocess.run([sys.executable, shared / "vllm/make-repo", path], check=True)
    return path
