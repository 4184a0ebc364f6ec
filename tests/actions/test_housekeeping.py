"""`close`, `edit`, `delete_head_branch`, `post_check` and `github_actions`."""

import pytest

from tests.actions.scenes import as_account
from tests.engine.bot import RULES, repo_with, run, said, summary, writes_of
from tests.support import rule, rule_file

TIDY = rule("tidy", [], delete_head_branch={})
WORKFLOW = {".github/workflows/deploy.yml": "on: workflow_dispatch\n"}


def test_close_once_for_each_time_the_rule_comes_to_match(forge):
    pull = repo_with(forge, rule("close", ["label=spam"], close={"message": "Sorry, {{ author }}."})).open()
    pull.add_label("spam")
    run(pull)
    assert (pull.state(), said(pull)) == ("closed", ["Sorry, alice."])
    pull.reopen()
    run(pull)
    assert pull.state() == "open" and "It was reopened" in summary(pull)
    for change in (pull.remove_label, pull.add_label):
        change("spam")
        run(pull)
    assert (pull.state(), len(said(pull))) == ("closed", 2)


def test_nothing_is_closed_without_its_message(github):
    pull = repo_with(github, rule("close", [], close={})).open()
    github.traffic.refuse(403, "POST .*/comments", times=None)
    run(pull, status=1)
    assert pull.state() == "open"


def test_edit(forge):
    to_draft = rule("draft", ["label=wip"], edit={"draft": True})
    pull = repo_with(forge, to_draft, rule("ready", ["-label=wip"], edit={"draft": False})).open(title="Fix")
    pull.add_label("wip")
    run(pull)
    assert pull.details().draft
    pull.remove_label("wip")
    run(pull)
    assert (pull.details().draft, pull.details().title) == (False, "Fix")
    assert writes_of(pull) == []


def test_edits_that_undo_each_other_do_nothing(github):
    rules = rule("draft", ["-draft"], edit={"draft": True}), rule("ready", ["draft"], edit={"draft": False})
    pull = repo_with(github, *rules).open()
    run(pull)
    assert not pull.details().draft and "in a loop" in summary(pull)


def test_a_comment_as_a_bot_account(forge):
    repo = repo_with(forge, rule("hello", [], comment={"message": "Hello", "bot_account": "Robot"}))
    pull = repo.open()
    run(pull, status=1)
    assert said(pull) == []
    for _ in range(2):
        run(pull, env=as_account(repo, "robot"))
    assert [comment.author for comment in pull.comments() if comment.body.endswith("\nHello")] == ["robot"]


def test_delete_the_head_branch_once_closed(forge):
    repo = repo_with(forge, TIDY)
    merged, closed, still_open = repo.open(), repo.open(head="feature/ü#1"), repo.open()
    merged.merge("squash")
    closed.close()
    for pull in (merged, closed, still_open):
        run(pull)
    assert set(repo.branches()) == {"main", still_open.branch}
    assert writes_of(merged) == writes_of(closed) == []


def test_branches_that_are_kept(forge):
    repo = repo_with(forge, TIDY)
    repo.commit({"old.txt": "old\n"}, branch="old")
    repo.commit({"new.txt": "new\n"})
    pushed_to, built_on, of_fork = repo.open(), repo.open(), repo.open(fork=True, head="old")
    repo.open(base=built_on.branch)
    pulls = [pushed_to, built_on, of_fork, repo.open({}, head="main", base="old")]
    for pull in pulls:
        pull.close()
    pushed_to.push({"more.txt": "more\n"})
    before = repo.branches()
    for pull in pulls:
        run(pull)
    assert repo.branches() == before and "old" in of_fork.head_repo.branches()
    assert "The branch is kept, because of #4" in summary(built_on)


def test_force_deletes_a_branch_that_others_build_on(github):
    repo = repo_with(github, rule("tidy", [], delete_head_branch={"force": True}))
    pull = repo.open()
    repo.open(base=pull.branch)
    pull.close()
    run(pull)
    assert pull.branch not in repo.branches()


def test_a_protected_branch_is_reported_once(forge):
    repo = repo_with(forge, TIDY)
    pull = repo.open()
    repo.protect(pull.branch, approvals=1)
    pull.close()
    run(pull, status=1)
    assert pull.branch in repo.branches() and "protected" in said(pull)[0].lower()
    assert writes_of(pull, status=1) == []


def posted(pull, name):
    """The conclusion and the title."""
    name = f"Rule: {name} (post_check)"
    if pull.repo.forge.kind == "github":
        return next(((run.conclusion, run.title) for run in pull.check_runs() if run.name == name), None)
    status = pull.statuses().get(name)
    if status and status.description.startswith("Neutral: "):
        return "neutral", status.description.removeprefix("Neutral: ")
    return status and (status.state, status.description)


def test_post_check(forge):
    options = {
        "success_conditions": ["title~=^feat"],
        "neutral_conditions": ["title~=^chore"],
        "title": "{{ check_status }} for {{ author }}",
    }
    pull = repo_with(forge, rule("title", ["-label=skip"], post_check=options)).open()
    for title, state in (("Oops", "failure"), ("chore: x", "neutral"), ("feat: x", "success")):
        pull.edit(title=title)
        run(pull)
        assert posted(pull, "title") == (state, f"{state} for alice")
        assert writes_of(pull) == []
    pull.add_label("skip")
    run(pull)
    assert posted(pull, "title") == ("neutral", "The rule no longer applies")


def test_post_check_by_the_rules_own_conditions(github):
    rules = rule("signed", ["body~=Signed"], post_check={}), rule("elsewhere", ["base=other"], post_check={})
    pull = repo_with(github, *rules).open()
    run(pull)
    assert (posted(pull, "signed"), posted(pull, "elsewhere")) == (("failure", "'signed' failed"), None)
    assert pull.check_runs()[0].summary == "- [ ] `body~=Signed`"


def test_a_posted_check_holds_a_merge_in_the_same_run(forge):
    rules = rule("merge", ["#check-failure=0"], merge={}), rule("signed", ["body~=Signed"], post_check={})
    pull = repo_with(forge, *rules).open()
    run(pull)
    assert pull.state() == "open"
    pull.edit(body="Signed")
    run(pull)
    assert pull.state() == "merged"


def deploying(name="deploy", **dispatch):
    dispatch = {"workflow": "deploy.yml", "inputs": {"who": "{{ author }}", "count": 2}, **dispatch}
    return rule(name, ["label=deploy"], github_actions={"workflow": {"dispatch": [dispatch]}})


def test_dispatch_once_for_each_time_the_rule_comes_to_match(github):
    repo = repo_with(github, deploying(), deploying("again"), files=WORKFLOW)
    pull = repo.open()
    pull.add_label("deploy")
    run(pull)
    pull.push({"more.txt": "more\n"})
    repo.commit({RULES: rule_file(deploying("renamed"))})
    run(pull)
    assert repo.dispatches() == [("deploy.yml", "main", {"who": "alice", "count": "2"})]
    for change in (pull.remove_label, pull.add_label):
        change("deploy")
        run(pull)
    assert len(repo.dispatches()) == 2


@pytest.mark.parametrize("after", [False, True])
def test_a_dispatch_without_a_reply_is_not_repeated(github, after):
    pull = repo_with(github, deploying(ref="main"), files=WORKFLOW).open()
    pull.add_label("deploy")
    github.traffic.drop("dispatches", after=after)
    run(pull, status=1)
    run(pull, status=1)
    assert len(pull.repo.dispatches()) == after


def test_a_workflow_that_does_not_exist_is_reported_once(forge):
    pull = repo_with(forge, deploying()).open()
    pull.add_label("deploy")
    run(pull, status=1)
    run(pull, status=1)
    (report,) = said(pull)
    assert report.startswith("❌ `github_actions` failed: ") and "deploy.yml" in report
    assert sum("dispatches" in write.path for write in forge.traffic.writes) == 1
