"""`backport` and `copy`."""

import pytest

from tests.actions.scenes import LINES, as_account, changed, copies, files, subjects, two_commits, with_release
from tests.engine.bot import command, run, said, summary, writes_of
from tests.support import rule

RELEASE = "release/1.0"


def backport(**options):
    return rule("backport", ["base=main"], backport={"branches": [RELEASE], **options})


def picked(copy):
    return subjects(copy.repo, f"{copy.details().base}..{copy.branch}")


def merged(repo, files=None, **options):
    pull = repo.open(files, **options)
    pull.merge()
    return pull


def conflicting(forge, *rules):
    repo = with_release(forge, *rules)
    repo.commit({"code.txt": changed(LINES, 1, "old")}, branch=RELEASE)
    return merged(repo, {"code.txt": changed(LINES, 1, "new")})


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_after_each_way_of_merging(forge, method):
    repo = with_release(forge, backport())
    pull = two_commits(repo, body="Why", fork=method == "squash")
    run(pull)
    assert copies(pull) == []
    repo.commit({"before.txt": "1\n"})
    pull.merge(method)
    repo.commit({"after.txt": "1\n"})
    run(pull)
    (copy,) = copies(pull)
    assert picked(copy) == (["Add letters (#1)"] if method == "squash" else ["Add a", "Add b"])
    assert files(repo, copy.branch) == {"VERSION", "code.txt", "a.txt", "b.txt"}
    details = copy.details()
    assert (copy.branch, details.title, details.base) == (
        f"mergify/bp/{RELEASE}/pr-1",
        "Add letters (backport #1)",
        RELEASE,
    )
    assert details.body.startswith("Why<hr>This is an automatic backport of pull request #1")
    author, *_, cited = repo.git("log", "-1", "--format=%an %b", copy.branch).strip(")\n").split()
    assert author == "alice" and repo.storage.contains(repo.branches()["main"], cited)
    assert f"#2 is the backport to `{RELEASE}`" in summary(pull)
    assert writes_of(pull) == []


@pytest.mark.parametrize("base_moved", [False, True])
def test_after_a_fast_forward(forge, base_moved):
    repo = with_release(forge, backport(), rule("merge", ["base=main"], merge={"method": "fast-forward"}))
    repo.commit({"before.txt": "1\n"})
    pull = two_commits(repo)
    if base_moved:
        repo.commit({"meanwhile.txt": "1\n"})
        pull.merge_base_in()
    pull.settle()
    run(pull)
    (copy,) = copies(pull)
    assert picked(copy) == ["Add a", "Add b"]
    assert files(repo, copy.branch) == {"VERSION", "code.txt", "a.txt", "b.txt"}


def test_what_was_changed_in_a_merge_commit_is_not_lost(forge):
    repo = with_release(forge, backport())
    pull = two_commits(repo)
    repo.commit({"meanwhile.txt": "1\n"})
    pull.merge_base_in({"slipped-in.txt": "work\n"})
    pull.merge()
    run(pull)
    assert files(repo, copies(pull)[0].branch) == {"VERSION", "code.txt", "a.txt", "b.txt", "slipped-in.txt"}


def test_a_change_follows_a_file_that_has_another_name_there(forge):
    repo = with_release(forge, backport())
    repo.commit({"code.txt": None, "old name.txt": LINES}, branch=RELEASE)
    pull = merged(repo, {"code.txt": changed(LINES, 5, "new"), "image.png": b"\0\xff"})
    run(pull)
    (copy,) = copies(pull)
    assert files(repo, copy.branch) == {"VERSION", "old name.txt", "image.png"}
    assert "\nnew\n" in repo.git("show", f"{copy.branch}:old name.txt")


def test_copy_does_not_wait_for_the_merge(forge):
    repo = with_release(forge, rule("copy", ["base=main"], copy={"branches": [RELEASE]}))
    pull = two_commits(repo, fork=True)
    repo.commit({"meanwhile.txt": "1\n"})
    pull.merge_base_in()
    run(pull)
    (copy,) = copies(pull)
    assert (copy.branch, copy.details().title) == (f"mergify/copy/{RELEASE}/pr-1", "Add letters (copy #1)")
    assert files(repo, copy.branch) == {"VERSION", "code.txt", "a.txt", "b.txt"}


def test_title_body_labels_assignees_and_account(forge):
    options = {
        "title": "[{{ destination_branch }}] {{ title }}",
        "body": "{{ body }}\n{{ cherry_picked_commits }}",
        "labels": ["backport"],
        "assignees": ["{{ author }}", "outsider"],
        "bot_account": "robot",
    }
    repo = with_release(forge, backport(**options))
    pull = merged(repo, title="Fix", body="@mergifyio rebase")
    run(pull, env=as_account(repo, "robot"))
    (copy,) = copies(pull)
    details = copy.details()
    assert (details.title, details.author) == (f"[{RELEASE}] Fix", "robot")
    assert details.body == f"@\u200bmergifyio rebase\n(cherry picked from commit {pull.head})"
    assert (copy.labels(), copy.assignees()) == ({"backport"}, {"alice"})


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_a_conflict_is_committed_and_labelled(forge, style):
    pull = conflicting(forge, backport(merge_conflict_style=style, label_conflicts="needs-hands"))
    run(pull)
    (copy,) = copies(pull)
    text = pull.repo.git("show", f"{copy.branch}:code.txt")
    assert text.startswith("<<<<<<< ") and "\nold\n" in text and "\nnew\n" in text
    assert ("|||||||" in text) == (style == "diff3")
    assert copy.labels() == {"needs-hands"} and "- `code.txt`" in copy.details().body


def test_or_is_a_failure_that_is_reported_once(forge):
    pull = conflicting(forge, backport(ignore_conflicts=False))
    run(pull, status=1)
    (report,) = said(pull)
    assert f"the commits conflict with {RELEASE} in code.txt" in report
    assert not any(name.startswith("mergify/") for name in pull.repo.branches())
    assert writes_of(pull, status=1) == []
    pull.repo.commit({"code.txt": LINES}, branch=RELEASE)
    run(pull)
    assert len(copies(pull)) == 1


@pytest.mark.parametrize(("branch", "reason"), [(RELEASE, "conflict"), ("absent", "there is no branch `absent`")])
def test_a_failure_is_reported_though_the_rule_removes_its_own_label(github, branch, reason):
    options = {"branches": [branch], "ignore_conflicts": False}
    pull = conflicting(github, rule("it", ["label=bp"], backport=options, label={"remove": ["bp"]}))
    pull.add_label("bp")
    run(pull, status=1)
    (report,) = said(pull)
    assert pull.labels() == set() and reason in report
    assert writes_of(pull) == []


def test_a_lost_request_is_retried_before_that_label_goes(github):
    repo = with_release(github, rule("it", ["label=bp"], backport={"branches": [RELEASE]}, label={"remove": ["bp"]}))
    pull = merged(repo)
    pull.add_label("bp")
    github.traffic.drop("POST .*/pulls$")
    run(pull)
    assert (pull.labels(), len(copies(pull))) == (set(), 1)


def test_by_regex(forge):
    repo = with_release(forge, backport(branches=[], regexes=[r"release/\d", "ma"]))
    repo.branch("release/2.0")
    repo.branch("pre-release/3.0")
    pull = merged(repo)
    run(pull)
    assert sorted(copy.details().base for copy in copies(pull)) == [RELEASE, "release/2.0"]


def test_from_labels(forge):
    repo = with_release(forge, backport(branches=[], from_labels="^port-(.+)$", report_mode=["comment"]), branch="2.1")
    repo.branch("2.2")
    pull = merged(repo)
    for label in ("port-2.1", "port-2.2", "port-2.3", "port-../../x", "support-2.1"):
        pull.add_label(label)
    run(pull, status=1)
    assert sorted(copy.details().base for copy in copies(pull)) == ["2.1", "2.2"]
    (report,) = said(pull)
    assert "is the backport to `2.2`" in report and "there is no branch `2.3`; did you mean `2." in report
    assert "`../../x` is not a branch name" in report
    assert writes_of(pull, status=1) == []


def test_one_pull_request_however_it_ended(forge):
    pull = merged(with_release(forge, backport()))
    forge.traffic.drop("POST .*/pulls$", after=True)
    run(pull)
    (copy,) = copies(pull)
    copy.close()
    pull.repo.delete_branch(copy.branch)
    command(pull, "@pullwright refresh")
    assert len(pull.repo.pulls()) == 2 and copy.branch not in pull.repo.branches()


def test_two_rules_and_a_command_make_one(github):
    pull = merged(with_release(github, backport(), {**backport(labels=["x"]), "name": "again"}))
    command(pull, f"@pullwright backport {RELEASE}")
    assert sum(write.is_git for write in github.traffic.writes) == 1
    assert len(copies(pull)) == 1 and said(pull)[0].endswith(f"✅ #2 is the backport to `{RELEASE}`.")


def test_a_forks_branch_of_the_same_name_is_not_the_backport(forge):
    repo = with_release(forge, backport())
    pull = merged(repo)
    decoy = repo.open(base=RELEASE, head=f"mergify/bp/{RELEASE}/pr-1", author="mallory", fork=True)
    run(pull)
    assert [copy.author for copy in copies(pull)] == [decoy.author, forge.bot_login]


def test_a_backport_that_was_given_another_base_is_not_overwritten(github):
    repo = with_release(github, backport())
    repo.branch("other", RELEASE)
    pull = merged(repo)
    run(pull)
    (copy,) = copies(pull)
    copy.edit(base="other")
    head = copy.push({"more.txt": "work\n"}, author=github.bot_login)
    run(pull, status=1)
    assert [each.head for each in copies(pull)] == [head]


def test_a_branch_that_was_made_after_the_merge_gets_none(github):
    repo = with_release(github, backport(branches=["later"]))
    pull = merged(repo, {"code.txt": changed(LINES, 1, "new")})
    repo.commit({"code.txt": changed(LINES, 1, "newer")}, branch="later")
    run(pull, status=1)
    assert copies(pull) == [] and "later already has all of these changes" in said(pull)[0]


AUTOMERGE = rule("merge backports", ["author=mergify[bot]", "label!=conflicts"], merge={})


def test_mergify_bot_is_the_author_of_our_backports(forge):
    pull = merged(with_release(forge, backport(), AUTOMERGE), {"fix.txt": "1\n"})
    run(pull)
    (copy,) = copies(pull)
    copy.settle()
    run(copy)
    assert "fix.txt" in files(pull.repo, RELEASE)


def test_under_a_shared_account_it_is_the_author_of_nothing_else(forge):
    repo = with_release(forge, AUTOMERGE)
    login = "github-actions[bot]" if forge.kind == "github" else "operator"
    repo.add_user(login)
    lookalike = {"base": RELEASE, "head": f"mergify/bp/{RELEASE}/pr-9"}
    pulls = [repo.open(author=login), repo.open(author="mallory", **lookalike)]
    pulls += [repo.open(author=login, fork=True, **lookalike)] if forge.kind == "gitea" else []
    for pull in pulls:
        assert run(pull, env={"PULLWRIGHT_TOKEN": forge.token_of(login)}).json["matched"] == []


def test_a_conflicted_backport_is_not_merged_before_it_has_its_label(forge):
    pull = conflicting(forge, backport(), AUTOMERGE)
    forge.traffic.refuse(403, "POST .*/2/labels", times=None)
    run(pull, status=1)
    forge.traffic.reset()
    (copy,) = copies(pull)
    copy.settle()
    run(copy)
    assert copy.state() == "open" and "- [ ] `the copy has been given its labels`" in summary(copy)
    command(pull, "@pullwright refresh")
    assert copy.labels() == {"conflicts"} and "<!--" not in copy.details().body
