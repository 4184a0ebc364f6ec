import re
from html.parser import HTMLParser

import pytest

from tests.support import pullwright, rule, rule_file, write

HOSTILE = "<script>x</script>\"'><img/src=//x>"


class Page(HTMLParser):
    """Its tags, its attributes, and the text under each heading."""

    def __init__(self, rules, *options):
        super().__init__()
        self.tags, self.attributes, self.section, self.text = set(), [], "top", {"top": ""}
        file = write("rules.yml", rule_file(*rules))
        self.html = pullwright("replay", "--config", file, "--format", "html", *options, status=0).out
        self.feed(self.html)
        self.text = {section: " ".join(text.split()) for section, text in self.text.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "h2":
            self.section = dict(attributes)["id"]

    def handle_data(self, data):
        self.text[self.section] = f"{self.text.get(self.section, '')} {data}"


def labelling(label, *conditions):
    return rule(label, list(conditions), label={"add": [label]})


@pytest.fixture
def history(checkout):
    checkout.commit("Start", {"src/core/a.py": "1", "src/web/a.js": "1", "docs/a.md": "1", "tools/x/a.sh": "1"})
    for number in range(4):
        checkout.commits += 24
        checkout.commit("Core", {"src/core/a.py": str(number + 2), "docs/a.md": str(number + 2)})
    checkout.commit("Tool", {"tools/x/a.sh": "2"})
    return checkout


def test_each_section(history):
    core = labelling(
        "core", "-draft", {"or": ["files~=^src/core/", "files=src/core/a.py", "files~=^gone/", "title=Tool"]}
    )
    page = Page([core, labelling("docs", "files~=^docs/"), labelling("waiting", "conflict", "title=Core")])
    assert "docs 5 83.3% 2025-06-19" in page.text["labels"]
    assert "title=Tool 1 1 2025-06-19" in page.text["rules"]
    assert "-draft not in git history" in page.text["rules"]
    idle = re.findall(r"(\S+) in \w+ , line \d+ (never holds|covered)", page.text["idle"])
    assert idle == [
        ("files~=^gone/", "never holds"),
        ("files~=^src/core/", "covered"),
        ("files=src/core/a.py", "covered"),
    ]
    assert "docs and core 5 : 100.0% of the first, 83.3% of the second" in page.text["overlap"]
    assert re.findall(r"(\S+/) 1 file", page.text["uncovered"]) == ["tools/", "src/web/"]
    assert "changes" not in page.text


def test_the_chart_has_a_bar_for_each_day_with_a_match(history):
    charts = [value for name, value in Page([labelling("tools", "files~=^tools/")]).attributes if name == "d"]
    assert charts[:2] == ["M0 0v-20M1 0v-20M2 0v-20M3 0v-20M4 0v-40", "M0 0v-40M4 0v-40"]


def test_an_excluded_directory_is_not_covered_but_an_only_directory_is(history):
    page = Page([labelling("a", "-files~=^tools/", {"not": {"or": ["files~=^src/"]}}, "-files~=^(?!docs/)")])
    assert sorted(re.findall(r"(\S+/) \d file", page.text["uncovered"])) == ["src/", "tools/"]


def test_users_text_stays_text_and_nothing_is_loaded(history):
    history.commit(HOSTILE, {f"{HOSTILE.replace('/', '')}/a": "1"})
    rules = [labelling(HOSTILE, "title~=<script>.*"), labelling("b", {"or": [f"title~={HOSTILE}z", "title=Core"]})]
    rules.append(labelling("c", "title=a") | {"disabled": {"reason": HOSTILE}})
    page = Page(rules, "--against", write("<i>.yml", rule_file()))
    assert all(HOSTILE in page.text[section] for section in ("changes", "labels", "rules", "idle"))
    assert "<script>x" in page.text["uncovered"]
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    assert not re.search(r"url\(|@import", page.html)


def test_the_page_is_bounded_for_thousands_of_rules(history):
    rules = [labelling(f"label-{n}", {"or": [f"files~=^part{n}/", "files~=^src/", "title=Tool"]}) for n in range(2100)]
    page = Page(rules, "--against", write("none.yml", rule_file()))
    assert len(page.html.encode()) < 1_000_000
    assert "label-1999 6 And 100 more rules." in page.text["rules"]
    assert "And 2,060 more labels." in page.text["changes"]
