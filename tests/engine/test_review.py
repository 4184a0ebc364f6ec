"""The review of a pull request that changes the rules, or what they point at."""

from tests.engine.bot import RULES, assert_survives_crashes, command, repo_with, run, said, writes_of
from tests.forges.git import Renamed
from tests.support import rule, rule_file

DOCS = rule("docs", ["files~=^docs/"], label={"add": ["docs"]})
TREE = {
    "docs/a.md": "a\n",
    "net/dial.c": "int dial;\n" * 20,
    "benchmarks/speed.py": "1\n",
    "lib/benchmarks/io.py": "2\n",
}


def check_state(pull):
    if pull.repo.forge.kind == "gitea":
        return {name: status.state for name, status in pull.statuses().items()}.get("Configuration changed")
    return {check.name: check.conclusion for check in pull.check_runs()}.get("Configuration changed")


def performance(*paths):
    return rule("speed", [{"or": list(paths)}], label={"add": ["speed"]})


def repo_with_history(forge):
    repo = repo_with(forge, DOCS, files=TREE)
    repo.add_label("speed")
    for number in (7, 8):
        files = {"benchmarks/speed.py": f"{number}\n", "lib/benchmarks/io.py": f"{number}\n"}
        repo.commit(files, message=f"Time the benchmarks (#{number})")
    return repo


def test_a_new_rule_is_described_replayed_and_not_obeyed(forge):
    proposed = rule_file(
        DOCS, performance("files~=^benchmarks/", "files~=^gone/"), rule("all", [], label={"add": ["x"]})
    )
    pull = repo_with_history(forge).open({RULES: proposed}, fork=True)
    run(pull)
    (text,) = said(pull)
    assert "Adds `speed`, which adds the label `speed` when `files~=^benchmarks/` or `files~=^gone/`." in text
    assert "3 would gain `speed` (0 → 3), such as `#8` `Time the benchmarks`" in text
    assert "`- files~=^gone/`" in text
    assert "`files~=^lib/benchmarks/` for `speed`" in text
    assert (check_state(pull), pull.labels()) == ("success", set())
    assert writes_of(pull) == [] and forge.traffic.git_requests == []


def test_an_invalid_file_fails_the_check_and_the_comment_follows_the_pushes(forge):
    pull = repo_with_history(forge).open({RULES: rule_file(rule("docs", ["files~=^(a"]))})
    run(pull)
    assert check_state(pull) == "failure"
    assert "The new rule file has 1 error" in said(pull)[0] and f"`{RULES}:4:5`" in said(pull)[0]
    pull.push({RULES: rule_file({**DOCS, "name": "manual"})})
    run(pull)
    assert check_state(pull) == "success"
    assert ["Renames `docs` to `manual`." in text for text in said(pull)] == [True]
    pull.force_push({"other.txt": "other\n"})
    run(pull)
    assert (check_state(pull), ["leaves the rule file alone" in text for text in said(pull)]) == (None, [True])


def test_what_counts_is_the_file_after_the_merge(forge):
    filler = [rule(f"filler {number}", ["draft"]) for number in range(4)]
    repo = repo_with(forge, *filler)
    pull = repo.open({RULES: rule_file(*filler, DOCS)})
    repo.commit({RULES: rule_file(DOCS, *filler)})
    run(pull)
    assert check_state(pull) == "failure" and "`docs` is already used" in said(pull)[0]


def test_a_fix_to_a_changed_line_is_an_inline_suggestion_once(github):
    repo = repo_with(github, rule("old slip", ["files=net/"]), rule("quiet", ["#commented-reviews-by=0"]), files=TREE)
    before = repo.git("show", f"main:{RULES}")
    pull = repo.open({RULES: f"{before}\n- name: new\n  conditions:\n  - files=docs/*.md  # manual\n  actions: {{}}\n"})
    run(pull)
    pull.push({"more.txt": "more\n"})
    assert "quiet" in run(pull).json["matched"]
    (inline,) = pull.review_comments()
    assert (inline.path, inline.line) == (RULES, 12)
    assert inline.body.endswith("```suggestion\n  - files*=docs/*.md  # manual\n```")
    assert "files=net/" not in said(pull)[0]


def test_moving_a_file_out_from_under_a_rule(forge):
    repo = repo_with(forge, rule("net", ["files=net/dial.c"], label={"add": ["net"]}), files=TREE)
    pull = repo.open({"net/connect.c": Renamed("net/dial.c")})
    run(pull)
    (text,) = said(pull)
    assert "moves `net/dial.c` to `net/connect.c`" in text and "→ `files=net/connect.c`" in text
    assert check_state(pull) is None


def test_renaming_a_ci_job_out_from_under_a_rule(forge):
    workflow = "on: pull_request\njobs:\n  {}:\n    runs-on: ubuntu-latest\n    steps: [{{run: make}}]\n"
    path = ".github/workflows/ci.yml"
    repo = repo_with(
        forge, rule("green", ["check-success=unit"], label={"add": ["ok"]}), files={path: workflow.format("unit")}
    )
    pull = repo.open({path: workflow.format("unit-tests")})
    run(pull)
    assert "→ `check-success=unit-tests`" in said(pull)[0]


def test_an_ordinary_pull_request_gets_no_review_and_costs_no_clone(forge):
    repo = repo_with(forge, DOCS, files=TREE)
    pull = repo.open({"net/dial.c": None, "docs/b.md": "b\n"})
    forge.traffic.reset()
    run(pull)
    assert (said(pull), check_state(pull), forge.traffic.git_requests) == ([], None, [])
    command(pull, "@pullwright review")
    assert "leaves the rule file alone" in said(pull)[0]


def test_a_fork_cannot_have_another_repositorys_rules_described(forge):
    secret = repo_with(forge, rule("the secret project", ["draft"]))
    pull = repo_with(forge, DOCS).open({RULES: rule_file(DOCS, extends=secret.name)}, fork=True)
    run(pull)
    assert "secret project" not in said(pull)[0] and "not read for a pull request from a fork" in said(pull)[0]


def test_the_review_survives_crashes(github):
    def prepare():
        return repo_with(github, DOCS, files=TREE).open({RULES: rule_file(rule("docs", ["files=docs/*.md"]))})

    def observe(pull):
        return check_state(pull), len(said(pull)), len(pull.review_comments())

    assert assert_survives_crashes(github, prepare, observe) == ("success", 1, 1)
