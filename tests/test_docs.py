"""What the manual and the examples show has to work."""

import re

import pytest
import yaml

from pullwright.config.schema import Settings
from tests.support import ROOT, findings, pullwright

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.yml")) if not path.name.endswith(".test.yml")]


def rule_examples():
    """Whole files, lists of rules and lists of conditions. `# before` marks one that shows a removed spelling."""
    for page in PAGES:
        for match in re.finditer(r"(?ms)^( *)```yaml\n(.*?)^ *```", page.read_text()):
            text = re.sub(f"(?m)^{match[1]}", "", match[2])
            data = yaml.safe_load(text)
            if isinstance(data, list) and not any(
                "uses" in item or "repo" in item for item in data if isinstance(item, dict)
            ):
                is_rules = isinstance(data[0], dict) and "name" in data[0]
                data = {"pull_request_rules": data if is_rules else [{"name": "a", "conditions": data, "actions": {}}]}
                text = yaml.safe_dump(data)
            if (
                isinstance(data, dict)
                and data.keys() & Settings.model_fields
                and not match[2].lower().startswith("# before")
            ):
                yield pytest.param(text, id=f"{page.name}:{match.string.count(chr(10), 0, match.start()) + 1}")


@pytest.mark.parametrize("text", list(rule_examples()))
def test_a_rule_example_in_the_docs_loads(text):
    assert [finding for finding in findings(text) if finding["severity"] == "error"] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text()) if heading else []
        assert not heading or heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_clean_and_acts_on_a_fitting_pull_request(path):
    assert pullwright("check", "--config", path, "--format", "json").json == {"findings": []}
    facts = ROOT / "examples/pull-request.json"
    result = pullwright("simulate", "--config", path, "--facts", facts, "--format", "json", status=0).json
    assert result["matched"]


def test_the_example_tests_pass():
    assert "3 tests" in pullwright("test", "--config", ROOT / "examples/labels-by-path.yml", status=0).out
