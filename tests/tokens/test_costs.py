"""What a very large pull request and a push to the base cost. GITHUB_TOKEN has 1,000 points an hour."""

from functools import partial

import pytest

from tests.engine.bot import RULES, repo_with, run, said, summary
from tests.forges.github import model
from tests.server.harness import as_app
from tests.support import rule, rule_file

LAST_FILE = rule("last", ["files=z/2999", "#files=3000"], label={"add": ["last"]})
RED = rule("red", ["check-failure=job 299"], comment={"message": "Red."})
MERGE = rule("merge it", ["label=ready", "check-success=job 0", "files=z/2999"], merge={})


@pytest.fixture
def huge(github):
    """A pull request with 3,000 files, 500 comments and 300 checks."""
    github.hub.checks_schemas = False  # it would take most of the time
    pull = repo_with(github, LAST_FILE, RED, MERGE).open({f"z/{number:04}": "text\n" for number in range(3000)})
    state = pull.repo.model.pulls[pull.number]
    state.comments += [model.Comment(state, state.author, f"Comment {number}") for number in range(500)]
    for number in range(300):
        pull.check(f"job {number}", None)
    return pull


def test_a_further_check_event_on_the_server(huge, github, stepped):
    server = stepped(as_app(github))
    assert huge.labels() == {"last"}
    results = [("job 1", "success"), ("job 2", "success"), ("job 299", "failure"), ("job 3", "success")]
    costs = [len(server.cost(partial(huge.check, *result))) for result in results]
    # Two reads each. The failure adds a comment and a new Summary, and a list that has grown by a page adds a read.
    assert costs == [3, 2, 4, 3] and said(huge) == ["Red."]


def test_a_further_run_and_the_fresh_read_before_a_merge(huge, github):
    run(huge)
    run(huge)
    huge.check("job 0")
    github.traffic.reset()
    run(huge)
    assert len(github.traffic.requests) == 4 and "[X] `check-success=job 0`" in summary(huge)
    huge.add_label("ready")
    github.traffic.reset()
    run(huge)
    assert huge.state() == "merged" and sum(each.path.endswith("/files") for each in github.traffic.requests) >= 30


def test_the_files_are_read_again_after_a_push_or_damage_to_the_cache(github, tmp_path):
    repo = repo_with(github, rule("last", ["files=z/149"], label={"toggle": ["last"]}))
    pull = repo.open({f"z/{number}": "text\n" for number in range(150)})
    run(pull)
    for damage in (b"", b"[", b"3", b"[1, 2]", b"\xff"):
        for path in (tmp_path / ".data/pulls").iterdir():
            path.write_bytes(damage)
        run(pull)
        assert pull.labels() == {"last"}
    pull.push({"z/149": None, "z/other": "other\n"})
    run(pull)
    assert pull.labels() == set()


def test_pages_are_found_when_the_cached_cursors_are_out_of_date(github):
    pull = repo_with(github, rule("greet", ["label=go"], comment={"message": "Hello."})).open()
    state = pull.repo.model.pulls[pull.number]
    state.comments += [model.Comment(state, state.author, f"Comment {number}") for number in range(350)]
    pull.add_label("go")
    run(pull)
    for gone in (slice(95, 105), slice(0, 120), slice(100, 200)):
        del state.comments[gone]
        run(pull)
        assert said(pull) == ["Hello."]


def push_cost(server, repo, files, **payload):
    """The requests that follow a push to the default branch, whose delivery lists its commit as GitHub's does."""

    def with_commits(delivery):
        delivery.payload |= {"commits": [{"added": [], "modified": list(files), "removed": []}], **payload}
        return [delivery]

    repo.forge.hooks.meddle = with_commits
    return len(server.cost(lambda: repo.commit(files)))


def test_a_push_to_the_base_costs_nothing_if_no_rule_depends_on_the_base(github, stepped):
    repo = repo_with(github, rule("docs", ["files~=^docs/"], label={"add": ["docs"]}))
    pull = repo.open({"docs/a.md": "A.\n"})
    server = stepped(as_app(github))
    assert push_cost(server, repo, {"README.md": "two\n"}) == 0
    assert push_cost(server, repo, {"README.md": "three\n"}, forced=True) == 1
    assert push_cost(server, repo, {"README.md": "four\n"}, total_commits=6) == 1
    push_cost(server, repo, {RULES: rule_file(rule("all", [], label={"add": ["new"]}))})
    assert pull.labels() == {"docs", "new"}


def test_a_push_that_keeps_the_rule_file_still_reaches_rules_on_the_base(github, stepped):
    repo = repo_with(github, rule("conflict", ["conflict"], label={"add": ["conflict"]}))
    pull = repo.open({"README.md": "mine\n"})
    server = stepped(as_app(github))
    push_cost(server, repo, {"README.md": "theirs\n"})
    assert pull.labels() == {"conflict"}
