"""What each kind of event costs, with a busy project's rule file (ours, and vLLM's own)."""

import pytest

from tests.engine.bot import said
from tests.forges.github import bulk
from tests.forges.github.quota import Quota
from tests.server import busy
from tests.server.harness import as_app


@pytest.fixture
def rules(busy_project):
    return busy_project.rules


@pytest.fixture
def scene(github, rules, stepped):
    repo, _ = busy.vllm_repo(github, rules, 1)
    server = stepped(as_app(github))
    pull = repo.open({"docs/a.md": "A.\n"}, fork=True)
    return server.settle(), repo, pull


def test_an_irrelevant_event_costs_nothing(scene):
    server, repo, pull = scene
    for name, change in {
        "a check that no condition names": lambda: pull.check("buildkite/ci", "failure"),
        "such a status": lambda: pull.status("readthedocs"),
        "a comment": lambda: pull.comment("Looks good."),
        "a label that no rule knows": lambda: pull.add_label("good first issue"),
        "a named check on a commit of no pull request": lambda: repo.check(repo.branches()["main"], "pre-commit"),
        "a push to a branch that is no base": lambda: repo.commit({"a": "b"}, branch="elsewhere"),
    }.items():
        sent = len(repo.forge.hooks.attempts)
        assert server.cost(change) == [], name
        assert len(repo.forge.hooks.attempts) == sent + 1


def test_a_relevant_event_that_changes_nothing_costs_one_request(scene):
    server, _, pull = scene
    for change in (
        lambda: pull.check("pre-commit", "success"),
        lambda: pull.edit(body="Another description."),
        lambda: pull.review("outsider", "COMMENTED"),
    ):
        (request,) = server.cost(change)
        assert not request.is_write


def test_a_new_pull_request_costs_five_requests_at_most_and_our_echoes_nothing(scene):
    server, repo, _ = scene
    requests = server.cost(lambda: repo.open({"docs/cpu.md": "CPU.\n"}, title="[Bugfix] The CPU backend", fork=True))
    pull = repo.pulls()[-1]
    assert (pull.labels(), len(pull.assignees()), len(said(pull))) == ({"documentation", "cpu", "bug"}, 2, 1)
    assert sorted(r.path.rpartition("/")[2] for r in requests) == [
        "assignees",
        "check-runs",
        "comments",
        "graphql",
        "labels",
    ]
    assert len(server.cost(lambda: repo.open({"other.txt": "Other.\n"}))) == 2


def test_a_check_on_a_fork_is_found_by_its_commit(scene):
    server, _, pull = scene
    pull.push({"docs/b.md": "B.\n"})
    assert len(server.cost(lambda: pull.check("pre-commit", "failure"))) == 3
    assert "pre-commit" in said(pull)[-1]


def test_a_burst_for_one_pull_request_is_one_look(scene):
    server, _, pull = scene
    assert len(server.cost(lambda: [pull.edit(body=f"Draft {number}.") for number in range(20)])) == 1


def test_a_push_to_main_with_3000_open_pull_requests(github, rules, stepped):
    repo, first = busy.vllm_repo(github, rules, 0, [["setup.cfg"], ["ready.txt"], ["plain.txt"]])
    server = stepped(as_app(github))
    conflicting, ready = (bulk.driven(repo, pull) for pull in first[:2])
    repo.add_user("reviewer")
    ready.add_label("ready")
    ready.review("reviewer")
    server.settle()
    every = first + busy.multiply(server, repo, 2_997)

    def push():
        repo.commit({"setup.cfg": "Changed.\n"})
        for pull in every:
            pull.unknown_reads = 1  # as on GitHub, the first answer is that it is being worked out

    server.cost(push)
    server.advance(2)
    requests = github.traffic.requests
    of_the_conflict = [r for r in requests if r.is_write or "pullRequest(number: $number) { id" in r.graphql]
    assert len(of_the_conflict) == 4  # a look, the comment, the label and the Summary
    assert len(requests) - len(of_the_conflict) == 122  # the rule file, the tip, and twice 60 batches
    assert [pull.number for pull in every if pull.labels and pull.labels[-1].name == "needs-rebase"] == [1]
    assert "conflicts" in said(conflicting)[0]


def test_how_far_behind_matters_only_once_a_limit_is_crossed(github, rules, stepped):
    repo, _ = busy.vllm_repo(github, rules.replace("#commits-behind >= 40", "#commits-behind >= 3"), 2)
    repo.add_user("reviewer")
    pull = repo.open()
    pull.add_label("ready")
    pull.review("reviewer")
    server, head = stepped(as_app(github)), pull.head
    for number in (1, 2):
        assert len(server.cost(lambda number=number: repo.commit({f"{number}.txt": "New.\n"}))) == 3
    assert pull.head == head
    server.cost(lambda: repo.commit({"3.txt": "New.\n"}))
    assert repo.git("rev-parse", f"{pull.head}^") == repo.branches()["main"]


def test_a_busy_hour_stays_inside_the_limits(github, rules, stepped):
    """An hour at the rate of the busy day, with fewer pull requests open. `python -m bench.server day` has it all."""
    repo, _ = busy.vllm_repo(github, rules, 40)
    github.hub.checks_schemas = False
    server = stepped(as_app(github) | {"PULLWRIGHT_WRITES_PER_HOUR": "480"}).advance(3600)
    quota = github.hub.quota = Quota()
    assert busy.live(server, repo, hours=1) == {"opened": 4, "pushes": 42, "merges": 1, "checks": 2083}
    assert quota.refusals == 0
    assert quota.peaks["graphql"] < 500
    assert 46 <= quota.peaks["writes"] < 120
    for pull in repo.model.open_pulls():
        assert "Summary" in [run.name for run in repo.model.check_runs_of(pull.head_oid)]
