"""Checks that were superseded, cancelled, named alike, or are our own."""

from datetime import UTC, datetime, timedelta

from tests.engine.attributes import verdicts
from tests.engine.bot import repo_with, run, said
from tests.support import rule

COMPLAIN = rule("complain", ["check-failure=style"], comment={"message": "Style failed"})
MERGE = rule("merge", ["#check-failure=0", "#check-pending=0", "check-success=ci"], merge=None)


def ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def test_a_cancelled_run_that_was_run_again_is_no_failure(github):
    pull = repo_with(github, COMPLAIN).open()
    pull.check("style", "cancelled", completed_at=ago(600))
    pull.check("style", None)
    assert verdicts(pull, "check-failure=style", "check-pending=style") == [False, True]
    pull.check("style", "success")
    run(pull)
    assert said(pull) == []


def test_a_skipped_run_does_not_replace_a_cancelled_one(github):
    pull = github.repo().open()
    pull.check("style", "cancelled", completed_at=ago(600))
    pull.check("style", "skipped")
    assert verdicts(pull, "check-failure=style", "check-cancelled=style", "check-skipped=style") == [True, True, False]


def test_a_cancelled_run_is_unknown_for_two_minutes(github):
    pull = github.repo().open()
    pull.check("style", "cancelled", completed_at=datetime(2027, 1, 1, 12, tzinfo=UTC))
    conditions = ("check-failure=style", "#check-failure=0", "check-failure=other", "check-success=style")
    assert verdicts(pull, *conditions, options=("--now", "2027-01-01T12:01:59")) == ["unknown", "unknown", False, False]
    assert verdicts(pull, *conditions, options=("--now", "2027-01-01T12:02")) == [True, False, False, False]


def test_run_waits_out_the_two_minutes(github):
    pull = repo_with(github, COMPLAIN).open()
    pull.check("style", "cancelled", completed_at=ago(0))
    assert run(pull, "--wait", "0").json["undecided"] == ["complain"]
    assert said(pull) == []
    pull.check("style", "cancelled", completed_at=ago(117))
    run(pull)
    assert said(pull) == ["Style failed"]


def test_a_rerun_that_starts_while_run_waits_prevents_the_comment(github, monkeypatch):
    pull = repo_with(github, COMPLAIN).open()
    pull.check("style", "cancelled", completed_at=ago(0))
    monkeypatch.setattr("time.sleep", lambda seconds: seconds > 60 and pull.check("style", None))
    assert run(pull).json["undecided"] == []
    assert said(pull) == []


def test_one_pass_does_not_hide_another_check_of_the_same_name(github):
    pull = github.repo().open()
    for name, other in {"a": {"workflow": "Docs"}, "b": {"event": "push"}, "c": {"app": "other"}}.items():
        pull.check(name, "failure", **other)
        pull.check(name, "success")
    pull.check("d", None, workflow="Docs")
    pull.check("d", "success")
    pull.status("e", "failure")
    pull.check("e", "success")
    conditions = ("#check-success=0", "#check-failure=4", "check-success=@github-actions/c", "check-failure=@other/c")
    assert verdicts(pull, *conditions) == [True] * 4


def test_our_own_failed_check_counts_only_where_it_is_named(forge):
    pull = repo_with(forge, MERGE).open()
    pull.status("ci")
    pull.status("Rule: merge (merge)", "failure")
    pull.status("Summary", "pending")
    assert verdicts(pull, "check-failure=Rule: merge (merge)", "check-failure~=.", "#check=1") == [True, False, True]
    pull.settle()
    run(pull)
    assert pull.state() == "merged"


def test_a_check_that_the_user_defined_counts_like_any_other(forge):
    pull = forge.repo().open()
    pull.status("Rule: title (post_check)", "failure", by=forge.bot_login)
    assert verdicts(pull, "#check-failure=1") == [True]


def test_the_job_that_we_run_in_is_not_waited_for(forge):
    pull = forge.repo().open()
    if forge.kind == "github":
        name = "rules"
        pull.check(name, None, workflow="Bot")
    else:
        name = "Bot / rules (pull_request)"
        pull.status(name, "pending")
    job = {"GITHUB_JOB": "rules", "GITHUB_WORKFLOW": "Bot", "GITHUB_RUN_ID": "1"}
    assert verdicts(pull, "#check-pending=0", f"check-pending={name}", env=job) == [True, True]
    assert verdicts(pull, "#check-pending=0") == [False]


def test_a_job_of_our_name_in_another_workflow_is_waited_for(github):
    pull = github.repo().open()
    pull.check("rules", None, workflow="CI")
    assert verdicts(pull, "#check-pending=1", env={"GITHUB_JOB": "rules", "GITHUB_WORKFLOW": "Bot"}) == [True]


def test_a_failure_on_a_later_page_is_seen(forge):
    pull = forge.repo().open()
    head, count = pull.head, 101 if forge.kind == "github" else 51
    for number in range(count + 1):
        pull.repo.status(head, f"job {number}", "failure" if number in (0, count) else "success")
    assert verdicts(pull, "#check-failure=2", f"#check-success={count - 1}") == [True, True]
