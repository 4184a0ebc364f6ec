import re
import shutil
import subprocess
import sys

import pytest

from pullwright.config.actions import Actions
from pullwright.language.attributes import ALIASES, ATTRIBUTES
from pullwright.language.conditions import parse_comparison
from pullwright.rules.actions import ACTIONS
from tests.support import ROOT

PAGES = ROOT / "docs/reference"


def write_reference(*options):
    return subprocess.run([sys.executable, ROOT / "scripts/write-reference", *options], capture_output=True, text=True)


def test_the_pages_are_current():
    done = write_reference("--check")
    assert done.returncode == 0, done.stderr


def test_a_stale_page_is_named(tmp_path):
    pages = shutil.copytree(PAGES, tmp_path / "pages")
    (pages / "operators.md").write_text("# Operators\n")
    done = write_reference("--check", "--into", pages)
    assert done.returncode == 1
    assert "operators.md" in done.stderr


def test_every_attribute_is_listed():
    page = (PAGES / "attributes.md").read_text(encoding="utf-8")
    assert [name for name in [*ATTRIBUTES, *ALIASES] if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("name", [name.rstrip("_") for name in Actions.model_fields])
def test_an_action_says_whether_it_runs(name):
    section = (PAGES / "actions.md").read_text(encoding="utf-8").split(f"## `{name}`\n")[1].split("\n## ")[0]
    assert ("does not run" in section) == (name not in ACTIONS)


def test_the_example_values_are_valid():
    values = (PAGES / "operators.md").read_text(encoding="utf-8").split("## Values")[1]
    examples = re.findall(r"^\| [^|]+ \| `(.+?)` \|", values, re.MULTILINE)
    assert len(examples) > 5
    assert all(parse_comparison(example).operator for example in examples)
