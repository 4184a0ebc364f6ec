"""A refused field makes one fact unknown, and the Summary, `run` and `doctor` name what to change."""

import pytest

from pullwright.forge.github.app import PERMISSIONS
from tests.actions.test_housekeeping import WORKFLOW, deploying
from tests.engine.bot import call, repo_with, run, said, summary, writes_of
from tests.server.harness import as_app, with_token
from tests.support import pullwright, rule

SEEN = rule("seen", [], label={"add": ["seen"]})
UNREADABLE = [
    ("actions", [], "author=@acme/core", "GITHUB_TOKEN cannot have `members: read`"),
    ("classic", [], "author=@acme/core", "the scope `read:org`"),
    ("fine-grained", [], "author=@acme/core", "the permission `members: read`"),
    ("app", ["-members"], "author=@acme/core", "Give the App the permission `members: read`"),
    ("fine-grained", [], "check-success=lint", "no Checks permission"),
    ("fine-grained", [], "#check-failure=0", "no Checks permission"),
    ("actions", ["-statuses"], "check-success=ci", "Add `statuses: read` to the workflow's `permissions`"),
    ("actions", ["-deployments"], "deployment-success=staging", "Add `deployments: read` to the workflow's"),
]


def scene(github, *rules):
    repo = repo_with(github, SEEN, *rules)
    repo.add_team("core", ["alice"])
    pull = repo.open()
    pull.check("lint")
    pull.status("ci")
    pull.deployment("staging")
    return pull


def doctor(env, status):
    results = pullwright("doctor", "--format", "json", env=env | {"PULLWRIGHT_WEBHOOK_SECRET": ""}, status=status)
    return [f"{r['message']} {r['advice'] or ''}" for r in results.json["results"] if r["subject"] == "permissions"]


@pytest.mark.parametrize(("kind", "changes", "condition", "advice"), UNREADABLE)
def test_a_rule_that_can_never_be_decided_fails_and_the_others_act(github, kind, changes, condition, advice):
    github.sign_in(kind, *changes)
    pull = scene(github, rule("blind", [condition], merge={}, label={"add": ["never"]}))
    result = run(pull, status=1).json
    assert (pull.state(), pull.labels(), result["undecided"]) == ("open", {"seen"}, ["blind"])
    (failure,) = result["failed"]
    assert failure["rule"] == "blind" and advice in failure["error"]
    assert advice in summary(pull).replace("\\", "") and advice in call("run", pull, status=1).out
    assert writes_of(pull, status=1) == []
    assert any(advice in line for line in doctor(with_token(github, pull.repo), status=1))


def test_a_rule_that_is_false_in_any_case_is_no_failure(github):
    github.sign_in("actions")
    assert run(scene(github, rule("blind", ["author=@acme/core", "label=absent"], merge={}))).json["undecided"] == []


def test_a_visible_failure_counts_beside_hidden_check_runs(github):
    github.sign_in("fine-grained")
    pull = scene(github, rule("red", ["check-failure=ci"], label={"add": ["red"]}))
    pull.status("ci", "failure")
    run(pull)
    assert pull.labels() == {"seen", "red"}


def test_a_required_check_that_the_token_cannot_see_is_not_called_pending(github):
    github.sign_in("fine-grained")
    pull = scene(github, rule("merge it", [], merge={}), rule("busy", ["check-pending=lint"], label={"add": ["busy"]}))
    pull.repo.protect(checks=["lint"])
    failed = run(pull, status=1).json["failed"]
    assert (pull.state(), pull.labels(), len(failed)) == ("open", {"seen"}, 2)


def test_statuses_are_read_if_the_whole_rollup_is_refused(github):
    github.sign_in("fine-grained")
    pull = scene(github, rule("green", ["check-success=ci"], label={"add": ["green"]}))

    def refuse_the_rollup(body):
        body["data"]["repository"]["pullRequest"]["checks"]["nodes"][0]["commit"]["statusCheckRollup"] = None
        body["errors"] = [body["errors"][0] | {"path": body["errors"][0]["path"][:7]}]

    for writes in (3, 0):
        github.traffic.reset()
        github.traffic.rewrite("checks: commits", refuse_the_rollup)
        run(pull)
        assert (pull.labels(), len(github.traffic.writes)) == ({"seen", "green"}, writes)


SETTING = "Allow GitHub Actions to create and approve pull requests"
REFUSED_WRITES = [
    ("actions", [], {"copy": {"branches": ["stable"]}}, SETTING),
    ("actions", [], {"review": {"type": "APPROVE"}}, SETTING),
    ("actions", [], {"request_reviews": {"teams": ["core"]}}, "GITHUB_TOKEN cannot have `members: read`"),
    ("actions", ["contents:read"], {"edit": {"draft": True}}, "Add `contents: write` to the workflow's `permissions`"),
    ("actions", ["contents:read"], {"merge": {}}, "Add `contents: write` to the workflow's `permissions`"),
    ("fine-grained", ["contents:read"], {"merge": {}}, "Give the token the permission `contents: write`"),
]


@pytest.mark.parametrize(("kind", "changes", "actions", "advice"), REFUSED_WRITES)
def test_a_refused_write_names_the_permission_or_the_setting(github, kind, changes, actions, advice):
    github.sign_in(kind, *changes)
    repo = repo_with(github, rule("it", [], **actions))
    repo.add_team("core", ["carol"])
    repo.branch("stable")
    pull = repo.open()
    assert advice in run(pull, status=1).json["failed"][0]["error"]
    (comment,) = said(pull)
    assert advice in comment.replace("\\", "")


def test_a_dispatch_names_its_permission(github):
    github.sign_in("actions", "actions:read")
    pull = repo_with(github, deploying(), files=WORKFLOW).open()
    pull.add_label("deploy")
    assert "Add `actions: write`" in run(pull, status=1).json["failed"][0]["error"]


def test_with_the_setting_a_workflow_copies_and_approves(github):
    github.sign_in("actions")
    github.hub.quirks.add("actions may open pull requests")
    repo = repo_with(github, rule("it", [], copy={"branches": ["stable"]}, review={"type": "APPROVE"}))
    repo.branch("stable")
    run(pull := repo.open())
    assert (len(repo.pulls()), [review.state for review in pull.reviews()]) == (2, ["APPROVED"])


def test_a_token_that_may_not_read_pull_requests_is_told_so(github):
    github.sign_in("actions", "-pull_requests")
    assert "Add `pull-requests: read`" in call("run", repo_with(github, SEEN).open(), status=2).err


def test_doctor_compares_a_token_with_the_rule_file_before_any_pull_request(github):
    github.sign_in("classic")
    repo = repo_with(github, rule("core", ["author=@acme/core"], label={"add": ["core"]}))
    assert doctor(with_token(github, repo), status=1)[-1] == (
        "The token lacks `members: read`, which is needed for teams. Give the token the scope `read:org`."
    )
    github.sign_in("classic", "read:org")
    assert doctor(with_token(github, repo), status=0) == ["The token's account may write. "]


def test_doctor_compares_an_app_with_the_rule_file(github):
    repo_with(github, deploying())
    env = as_app(github)
    github.hooks.listen("https://rules.example.com/webhook", "", lambda delivery: 202)
    github.hub.app.permissions = PERMISSIONS | {"actions": "read"}
    assert "`actions: write`, which is needed for the `github_actions` action" in doctor(env, status=1)[-1]
