"""A push that the token may not make names the permission to add."""

import pytest

from tests.actions.scenes import copies, with_release
from tests.engine.bot import repo_with, run, said
from tests.server.conftest import stepped  # noqa: F401
from tests.server.harness import with_token
from tests.server.merge_queue import scenes as queue
from tests.support import rule

CI = ".github/workflows/ci.yml"
WORKFLOW = "name: CI\n" + "".join(f"# {number}\n" for number in range(10))
BACKPORT = rule("backport", ["base=main"], backport={"branches": ["release/1.0"]})
FOR_APPS = "Give the App the permission workflows: write. GITHUB_TOKEN can never have it"
FOR_PEOPLE = "Give the token the scope workflow or, if it is fine-grained, the permission workflows: write"


def changing_a_workflow(github):
    """A merged pull request whose backport makes a version of a workflow that no branch has."""
    github.hub.quirks.add("actions may open pull requests")
    repo = repo_with(github, BACKPORT, files={CI: WORKFLOW})
    repo.commit({CI: WORKFLOW.replace("CI", "Release")}, branch="release/1.0")
    pull = repo.open({CI: WORKFLOW + "on: push\n"})
    pull.merge()
    return pull


@pytest.mark.parametrize(
    ("credential", "advice"),
    [
        (["actions"], FOR_APPS),
        (["app", "-workflows"], FOR_APPS),
        (["classic"], FOR_PEOPLE),
        (["fine-grained"], FOR_PEOPLE),
    ],
    ids=["actions", "app", "classic", "fine-grained"],
)
def test_a_backport_of_a_workflow(github, credential, advice):
    github.sign_in(*credential)
    pull = changing_a_workflow(github)
    run(pull, status=1)
    (comment,) = said(pull)
    assert copies(pull) == [] and f"the commits change {CI}" in comment and advice in comment


@pytest.mark.parametrize("credential", [["app"], ["classic", "workflow"], ["fine-grained", "workflows:write"]])
def test_the_advice_works(github, credential):
    github.sign_in(*credential)
    pull = changing_a_workflow(github)
    run(pull)
    assert len(copies(pull)) == 1


def test_a_workflow_that_another_branch_has_needs_no_permission(github):
    github.sign_in("classic")
    pull = with_release(github, BACKPORT).open({CI: WORKFLOW})
    pull.merge()
    run(pull)
    assert len(copies(pull)) == 1


def test_a_queue_build_with_a_workflow_from_a_fork(github, stepped):  # noqa: F811
    github.sign_in("classic", "read:org")
    repo = queue.repo_with(github, queue.rules())
    server = stepped(with_token(github, repo))
    pull = repo.open({CI: WORKFLOW}, fork=True)
    pull.add_label("ready")
    server.settle()
    assert queue.drafts(repo) == [] and FOR_PEOPLE in queue.said(pull)[-1]


def test_a_token_that_may_only_read_contents(github):
    github.sign_in("actions", "contents:read")
    pull = repo_with(github, rule("squash", [], squash={})).open()
    pull.push({"more.txt": "1\n"})
    run(pull, status=1)
    assert f"may not push to {pull.repo.full_name}. It needs the permission contents: write" in said(pull)[0]
