"""`check`: its formats, `--fix`, and which repository it goes by."""

import codecs
from pathlib import Path

import pytest

from pullwright.authoring.lint import context
from tests.support import findings, pullwright, rule, rule_file, write

LABEL = {"label": {"add": ["x"]}}


def fixed(text):
    path = write("rules.yml", text)
    pullwright("check", "--config", path, "--fix", status=0)
    return path.read_text()


def test_warnings_fail_only_with_strict():
    path = write("rules.yml", rule_file(rule("it", ["files=web/"], **LABEL)))
    out = pullwright("check", "--config", path, status=0).out
    assert "rules.yml:4:5: warning:" in out
    assert "fix: files~=^web/" in out
    pullwright("check", "--config", path, "--strict", status=1)


def test_annotations_cannot_be_broken_out_of():
    path = write("a,b:c.yml", rule_file(rule("it", ["title=~50%\n::error::x"], **LABEL)))
    [line] = pullwright("check", "--config", path, "--format", "github").out.splitlines()
    assert line.startswith("::warning file=a%2Cb%3Ac.yml,line=4,")
    assert "50%25" in line


def test_sarif_paths_start_at_the_root(checkout, monkeypatch):
    checkout.commit("Start", {"ci/my rules.yml": rule_file(rule("it", ["files=gone"], **LABEL))})
    monkeypatch.chdir("ci")
    [run] = pullwright("check", "--config", "my rules.yml", "--format", "sarif").json["runs"]
    [result] = run["results"]
    assert (result["ruleId"], result["level"]) == (run["tool"]["driver"]["rules"][0]["id"], "warning")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "ci/my%20rules.yml"},
        "region": {"startLine": 4, "startColumn": 5, "endLine": 4, "endColumn": 15},
    }


def test_a_file_outside_the_repository_is_checked_alone(checkout, tmp_path_factory):
    checkout.commit("Start", {"a": ""})
    path = write(tmp_path_factory.mktemp("other") / "rules.yml", rule_file(rule("it", ["files=gone"], **LABEL)))
    alone = pullwright("check", "--config", path, "--strict", status=0)
    assert "--repo ." in alone.err
    pullwright("check", "--config", path, "--strict", "--repo", ".", status=1)


def test_an_extended_file_is_left_to_its_own_repository():
    base = write("base.yml", rule_file(rule("theirs", ["files=web/"], **LABEL)))
    assert findings("extends: base", "--extends", base) == []


@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_fix_keeps_everything_else(mark, encoding):
    text = "# é\r\npull_request_rules:\r\n- name: it\r\n  conditions:\r\n  - {}  # why\r\n  actions: {{}}\r\n"
    target = write("real/rules.yml", mark + text.format("approved-reviews-by>=2").encode(encoding))
    target.chmod(0o640)
    Path("link.yml").symlink_to(target)
    result = pullwright("check", "--config", "link.yml", "--fix", "--format", "json", status=0)
    assert result.json == {"findings": []}
    assert target.read_bytes() == mark + text.format('"#approved-reviews-by>=2"').encode(encoding)
    assert Path("link.yml").is_symlink()
    assert (target.stat().st_mode & 0o777, list(target.parent.iterdir())) == (0o640, [target])


def test_fix_follows_files_and_reports_what_is_left(checkout):
    text = rule_file(rule("it", [{"or": ["files~=^old/", "files=never"]}], **LABEL))
    checkout.commit("Start", {".mergify.yml": text, "old/a": "text"})
    checkout.commit("Move", {"old/a": None, "new/a": "text"})
    result = pullwright("check", "--fix", "--format", "json", status=0)
    assert Path(".mergify.yml").read_text() == text.replace("^old/", "^new/")
    assert [each["condition"] for each in result.json["findings"]] == ["files=never"]


def test_fix_upgrades_first():
    text = fixed(rule_file(rule("it", ["author!=renovate"], queue={}), queue_rules=[{"name": "q", "conditions": []}]))
    assert "merge_conditions" in text
    assert "renovate[bot]" in text


@pytest.mark.parametrize(
    ("condition", "is_fixed"),
    [
        ("author!=renovate", True),
        ("label!=[hold,wip]", True),
        ("approved-reviews-by>=2", True),
        ("head~=^(a)|(b)$", True),
        ("author=renovate", False),
        ({"not": "author!=renovate"}, False),
        ("files=docs/", False),
        ("approved-reviews-by>=0", False),
        ("-files~=^(!?site/)", False),
    ],
)
def test_fix_never_opens_a_merge_wider(condition, is_fixed):
    text = rule_file(rule("it", [condition], merge={}))
    assert (fixed(text) != text) == is_fixed


def test_fix_sees_a_merge_behind_labels_and_anchors():
    first, second = rule("a", ["files=docs/"], **LABEL), rule("b", ["label=x"], label={"add": ["ship"]})
    behind_labels = rule_file(first, second, rule("c", ["label~=^sh"], merge={}))
    behind_anchor = rule_file(first, rule("c", first["conditions"], merge={}))
    assert "*id001" in behind_anchor
    assert (fixed(behind_labels), fixed(behind_anchor)) == (behind_labels, behind_anchor)
    assert "files~=^docs/" in fixed(rule_file(first, second))


def test_fix_refuses_a_revision(checkout):
    checkout.commit("Start", {".mergify.yml": rule_file(rule("it", ["author!=renovate"], **LABEL))})
    assert "--rev" in pullwright("check", "--fix", "--rev", "HEAD", status=2).err
    assert checkout.git("status", "--porcelain") == ""


def test_fix_leaves_a_broken_file_alone():
    path = write("rules.yml", "pull_request_rules: [")
    pullwright("check", "--config", path, "--fix", status=1)
    assert path.read_text() == "pull_request_rules: ["


def test_running_out_of_time_is_said(monkeypatch):
    monkeypatch.setattr(context, "SECONDS_FOR_A_FAMILY", -1)
    assert [each["code"] for each in findings(rule_file(rule("it", ["files=web/"])))] == ["incomplete"]


def test_fix_repairs_both_sides_of_a_choice_or_neither():
    text = rule_file(rule("it", [{"or": [{"and": ["files=docs/", "check-success=docs"]}, "-files=docs/"]}], merge={}))
    assert fixed(text) == text


def test_a_token_adds_what_the_forge_knows(forge, checkout):
    repo = forge.repo()
    repo.add_label("ok-for-ship")
    checkout.commit("Start", {".mergify.yml": rule_file(rule("it", ["label=ok-to-ship", "author=nobody-at-all"]))})
    checkout.git("remote", "add", "origin", repo.clone_url)
    env = {"PULLWRIGHT_TOKEN": forge.token, "PULLWRIGHT_FORGE_URL": forge.url}
    found = pullwright("check", "--format", "json", env=env, status=0).json["findings"]
    assert [(each["code"], each["fix"]) for each in found] == [
        ("unknown-label", "label=ok-for-ship"),
        ("unknown-user", None),
    ]
    assert pullwright("check", "--format", "json", "--offline", env=env).json["findings"] == []
