"""The main jobs under an App, GITHUB_TOKEN, a classic token without `read:org` and a fine-grained token."""

import pytest

from tests.engine.bot import RULES, repo_with, run, said, summary, writes_of
from tests.server.harness import with_token
from tests.server.merge_queue.scenes import ScriptedCi, ready, rules
from tests.support import rule


def with_team_request(repo, *arguments, **options):
    """A pull request as CODEOWNERS and Actions leave it: a team is asked for a review, and a job has run."""
    repo.add_team("core", ["carol"])
    pull = repo.open(*arguments, **options)
    pull.request_review(teams=["core"])
    pull.check("lint")
    return pull


def test_a_busy_projects_rules_label_assign_and_comment(github, kind, busy_project):
    repo = github.repo({RULES: busy_project.rules})
    for login in busy_project.cpu_owners:
        repo.add_user(login)
    pull = with_team_request(repo, {"docs/cpu.md": "CPU.\n"}, title="[Bugfix] The CPU backend", fork=True)
    # The file has a rule on the check `pre-commit`, which may be among the runs that this token cannot see.
    status = 1 if kind == "fine-grained" else 0
    result = run(pull, status=status).json
    assert (pull.labels(), pull.assignees()) == ({"documentation", "cpu", "bug"}, set(busy_project.cpu_owners))
    assert said(pull) == [busy_project.preview_comment.format(number=pull.number)]
    assert all("no Checks permission" in failure["error"] for failure in result.get("failed", ()))
    assert writes_of(pull, status=status) == []


def test_a_rule_merges_on_an_approval_and_a_status(github, kind):
    conditions = ["check-success=ci", "#approved-reviews-by>=1", "-review-requested=dora"]
    repo = repo_with(github, rule("merge it", conditions, merge={"method": "squash"}, label={"add": ["landed"]}))
    pull = with_team_request(repo)
    pull.status("ci", "pending")
    pull.review(repo.writer("bob"))
    run(pull)
    assert pull.state() == "open" and writes_of(pull) == []
    pull.status("ci")
    run(pull)
    assert (pull.state(), pull.labels()) == ("merged", {"landed"})


@pytest.mark.parametrize("kind", ["app", "classic", "fine-grained"], indirect=True)
def test_the_queue_merges(github, kind, stepped):
    repo = github.repo({RULES: rules(), "README.md": "Start\n"})
    repo.add_team("core", ["carol"])
    server = stepped(with_token(github, repo))
    pull = ready(repo, "one")
    pull.request_review(teams=["core"])
    pull.check("lint")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"


def test_a_requested_team_is_known_by_name(github, kind):
    asked = rule("asked", ["review-requested=@acme/core", "#review-requested=2"], label={"add": ["asked"]})
    other = rule("other", ["review-requested=@acme/docs"], label={"add": ["other"]})
    pull = with_team_request(repo_with(github, asked, other))
    pull.request_review("bob")
    assert (run(pull).json["undecided"], pull.labels()) == ([], {"asked"})


def test_people_are_asked_for_a_review_once_beside_a_team(github, kind):
    repo = repo_with(github, rule("ask", [], request_reviews={"users": ["bob"]}))
    repo.add_user("bob")
    pull = with_team_request(repo)
    run(pull)
    assert pull.requested_reviewers() == {"bob", "@core"}
    repo.api("DELETE", f"/pulls/{pull.number}/requested_reviewers", {"reviewers": ["bob"]})
    run(pull)
    assert pull.requested_reviewers() == {"@core"}


def test_a_team_that_the_token_cannot_read_is_asked_once(github):
    github.sign_in("classic")
    repo = repo_with(github, rule("ask", [], request_reviews={"teams": ["core"]}))
    repo.add_team("core", ["carol"])
    pull = repo.open()
    run(pull)
    assert pull.requested_reviewers() == {"@core"}
    pull.review("carol")
    run(pull)
    assert pull.requested_reviewers() == set()


def test_labelling_asks_for_nothing_about_teams(github, kind):
    pull = with_team_request(repo_with(github, rule("all", [], label={"add": ["seen"]})))
    github.traffic.reset()
    run(pull)
    reads = [request for request in github.traffic.requests if not request.is_write]
    assert pull.labels() == {"seen"} and len(reads) == 2 and "Team" not in repr(reads)
    assert "undecided" not in summary(pull)


def test_the_least_that_a_labelling_workflow_can_have(github):
    github.sign_in("actions", "contents:read", "-actions", "-deployments", "-issues", "-statuses")
    pull = with_team_request(repo_with(github, rule("all", [], label={"add": ["seen"]})))
    pull.status("elsewhere")
    run(pull)
    assert pull.labels() == {"seen"} and writes_of(pull) == []
