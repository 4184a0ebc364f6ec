"""`update`, `rebase` and `squash`."""

import pytest

from tests.actions.scenes import LINES, as_account, behind, branch_subjects, changed, files, two_commits, unmet
from tests.engine.bot import repo_with, run, said, summary, writes_of
from tests.support import rule

MOVES = ["update", "rebase", "squash"]


def only(action, **options):
    return rule(action, [], **{action: options})


def head_of(pull, layout):
    return pull.head_repo.git("log", "-1", f"--format={layout}", pull.branch).strip()


@pytest.mark.parametrize("fork", [False, True])
def test_update(forge, fork):
    pull = behind(forge, only("update"), fork=fork)
    before = pull.head
    run(pull)
    assert head_of(pull, "%P").split() == [before, pull.repo.branches()["main"]]
    assert files(pull.head_repo, pull.branch) == {"a.txt", "b.txt", "base.txt"}
    assert writes_of(pull) == []


@pytest.mark.parametrize("fork", [False, True])
def test_rebase(forge, fork):
    pull = behind(forge, only("rebase"), fork=fork)
    run(pull)
    assert branch_subjects(pull) == ["Start", "Move on", "Add a", "Add b"]
    assert head_of(pull, "%an %cn") == f"alice {forge.bot_login}"
    assert writes_of(pull) == []


def test_rebase_straightens_a_branch_that_is_up_to_date(forge):
    pull = behind(forge, only("rebase"))
    pull.merge_base_in()
    run(pull)
    assert branch_subjects(pull) == ["Start", "Move on", "Add a", "Add b"]


def test_rebase_never_drops_what_was_changed_in_a_merge_commit(forge):
    pull = behind(forge, only("rebase"))
    head = pull.merge_base_in({"slipped-in.txt": "work\n"})
    pull.repo.commit({"later.txt": "later\n"})
    run(pull, status=1)
    assert pull.head == head and "would lose changes that were made in a merge commit" in said(pull)[0]


def test_autosquash(forge):
    pull = two_commits(repo_with(forge, only("rebase", autosquash=True)))
    pull.push({"a.txt": "better\n"}, message="fixup! Add a")
    pull.push({"b.txt": "better\n"}, message="squash! Add b\n\nAnd more.")
    run(pull)
    assert branch_subjects(pull) == ["Start", "Add a", "Add b"]
    assert pull.repo.git("show", f"{pull.branch}~1:a.txt") == "better"
    assert head_of(pull, "%B") == "Add b\n\nAnd more."
    assert writes_of(pull) == []


def test_a_fixup_that_names_no_commit_sets_off_no_endless_rebase(github):
    pull = two_commits(repo_with(github, only("rebase", autosquash=True)))
    head = pull.push({"a.txt": "better\n"}, message="fixup! Something else")
    run(pull, status=1)
    assert pull.head == head and "names no earlier commit" in said(pull)[0]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("all-commits", "Add letters (#1)\n\n* Add a\n\n* Add b"),
        ("first-commit", "Add a"),
        ("title+body", "Add letters (#1)\n\nWhy"),
    ],
)
def test_squash(forge, kind, message):
    pull = behind(forge, only("squash", commit_message=kind), body="Why", fork=kind == "first-commit")
    run(pull)
    assert (head_of(pull, "%B"), head_of(pull, "%an"), len(branch_subjects(pull))) == (message, "alice", 2)
    assert files(pull.head_repo, pull.branch) == {"a.txt", "b.txt"}
    assert writes_of(pull) == []


def test_squash_keeps_the_base_that_was_merged_in_out_of_the_commit(forge):
    pull = behind(forge, only("squash"))
    pull.merge_base_in()
    run(pull)
    assert branch_subjects(pull) == ["Start", "Move on", "Add letters (#1)"]
    assert pull.repo.git("diff", "--name-only", "main", pull.branch).split() == ["a.txt", "b.txt"]


def test_all_three_in_one_file_come_to_rest(forge):
    pull = behind(forge, *map(only, MOVES))
    run(pull)
    assert branch_subjects(pull) == ["Start", "Move on", "Add letters (#1)"]
    assert writes_of(pull) == []


def test_as_a_bot_account(forge):
    pull = behind(forge, only("rebase", bot_account="robot"))
    run(pull, env=as_account(pull.repo, "robot"))
    assert head_of(pull, "%cn") == "robot"


def test_a_conflict_is_an_unmet_requirement(forge):
    repo = repo_with(forge, only("update"))
    pull = repo.open({"README.md": "mine\n"})
    head = pull.head
    repo.commit({"README.md": "theirs\n"})
    run(pull)
    assert (pull.head, unmet(pull)) == (head, ["`-conflict` [📌 update requirement]"])


def test_a_conflict_in_one_commit_only_is_reported_once(forge):
    repo = repo_with(forge, only("rebase"), files={"code.txt": LINES})
    pull = repo.open({"code.txt": changed(LINES, 1, "mine")})
    head = pull.push({"code.txt": LINES, "a.txt": "a\n"})
    repo.commit({"code.txt": changed(LINES, 1, "theirs")})
    run(pull, status=1)
    (report,) = said(pull)
    assert pull.head == head and "conflict" in report
    assert writes_of(pull, status=1) == []


def test_a_protected_head_is_reported_once(forge):
    pull = behind(forge, only("squash"))
    pull.repo.protect(pull.branch, approvals=1)
    head = pull.head
    run(pull, status=1)
    (report,) = said(pull)
    assert pull.head == head and "protected" in report.lower()
    assert writes_of(pull, status=1) == []


def test_a_fork_that_allows_no_edits(forge):
    pull = behind(forge, *map(only, MOVES), fork=True, maintainer_edit=False)
    head = pull.head
    assert len(run(pull, status=1).json["failed"]) == 3
    assert pull.head == head and "has not allowed edits from maintainers" in summary(pull)
    assert writes_of(pull, status=1) == []


def test_a_fork_that_is_deleted_meanwhile(github):
    pull = behind(github, only("squash"), fork=True)
    github.traffic.before("git-receive-pack", pull.delete_fork)
    run(pull)
    assert (pull.state(), said(pull)) == ("closed", [])


def test_an_app_cannot_bring_workflows_into_a_fork(github):
    pull = behind(github, only("update"), fork=True)
    pull.repo.commit({".github/workflows/ci.yml": "on: push\n"})
    run(pull, status=1)
    assert "`workflows` permission" in said(pull)[0].replace("\\", "")


def test_the_default_branch_is_never_rewritten(forge):
    repo = repo_with(forge, only("rebase"), only("squash"))
    repo.commit({"old.txt": "old\n"}, branch="old")
    repo.commit({"a.txt": "a\n"})
    tip = repo.commit({"b.txt": "b\n"})
    run(repo.open({}, base="old", head="main"), status=1)
    assert repo.branches()["main"] == tip


def test_a_label_asks_for_one_rebase(forge):
    asked = rule("rebase", ["label=rebase", "#commits-behind>0"], rebase={}, label={"remove": ["rebase"]})
    pull = behind(forge, asked)
    pull.add_label("rebase")
    run(pull)
    assert (pull.labels(), branch_subjects(pull)[1]) == (set(), "Move on")


def test_github_updates_and_rebases_without_a_clone(github):
    for action in ("update", "rebase"):
        pull = behind(github, only(action))
        github.traffic.reset()
        run(pull)
        assert (len(github.traffic.requests), github.traffic.git_requests) == (6, [])
