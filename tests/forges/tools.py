"""Where scripts/fetch-test-tools puts things, and what happens when they are not there."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
GITEA = Path(shutil.which("gitea") or TOOLS / "gitea/bin/gitea")
_INITDB = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
INITDB = Path(next(filter(None, _INITDB), TOOLS / "postgresql/bin/initdb")).resolve()
ACTIONLINT = Path(shutil.which("actionlint") or TOOLS / "actionlint/bin/actionlint")
GRAPHQL_SCHEMA = TOOLS / "github/schema.graphql"
OPENAPI = TOOLS / "github/api.github.com.json"


def require(*paths):
    for path in paths:
        if not path.exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{path.name} is missing: run scripts/fetch-test-tools")
