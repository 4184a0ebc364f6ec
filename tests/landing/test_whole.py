"""A backport or a copy lands only once every conflict that we left in it is resolved."""

import pytest

from tests.actions.scenes import LINES, changed, copies
from tests.engine.bot import command, repo_with, run, summary
from tests.landing.scenes import holds, landing_by
from tests.server.merge_queue.scenes import ScriptedCi, check_of, drafts
from tests.support import rule

MERGE = rule("merge it", ["base=stable", "label=ready"], merge={})
BACKPORT = rule("backport", ["base=main"], backport={"branches": ["stable"]})
CONFLICTS = {
    "text": ({"file": LINES}, {"file": changed(LINES, 3, "stable")}, {"file": changed(LINES, 3, "main")}),
    "binary": ({"file": b"\0start"}, {"file": b"\0stable"}, {"file": b"\0main"}),
    "deleted on the branch": ({"file": LINES}, {"file": None}, {"file": changed(LINES, 3, "main")}),
    "deleted by the change": ({"file": LINES}, {"file": changed(LINES, 3, "stable")}, {"file": None}),
}


def conflicting_backport(forge, kind):
    start, on_branch, change = CONFLICTS[kind]
    repo = repo_with(forge, MERGE, BACKPORT, files=start)
    repo.commit(on_branch, branch="stable")
    pull = repo.open({**change, "other": "1\n"})
    pull.merge()
    run(pull)
    (backport,) = copies(pull)
    backport.add_label("ready")
    backport.remove_label("conflicts")
    backport.settle()
    return backport


@pytest.mark.parametrize("kind", CONFLICTS)
def test_it_is_held_whatever_its_labels_until_the_path_is_put_right(forge, kind):
    backport = conflicting_backport(forge, kind)
    assert ("was left out" in backport.details().body) == (kind != "text") and "`file`" in backport.details().body
    backport.push({"unrelated": "1\n"}, author="bob")
    backport.settle()
    (held,) = run(backport).json["held"]
    assert (backport.state(), held["promise"], held["reason"]) == ("open", "whole", "unresolved-conflict")
    assert "`file`" in summary(backport) and len(holds(backport)) == 1
    backport.push({"file": "resolved\n"}, author="bob")
    backport.settle()
    run(backport)
    assert backport.state() == "merged"


@pytest.mark.parametrize("kind", ["text", "binary"])
@pytest.mark.parametrize("given", ["squash first-commit", "squash title+body", "rebase", "update"])
def test_our_own_rewriting_does_not_hide_it(github, kind, given):
    backport = conflicting_backport(github, kind)
    backport.push({"unrelated": "1\n"}, author="bob")
    head = backport.head
    backport.repo.commit({"meanwhile": "1\n"}, branch="stable")
    command(backport, f"@pullwright {given}")
    assert backport.head != head and backport.state() == "open"
    backport.push({"file": "resolved\n"}, author="bob")
    command(backport, "@pullwright squash")
    assert backport.state() == "merged"


def test_markers_are_found_after_a_person_has_rewritten_the_commits(github):
    backport = conflicting_backport(github, "text")
    backport.force_push({"file": backport.repo.git("show", f"{backport.head}:file")}, author="bob")
    run(backport)
    assert backport.state() == "open"


def test_the_same_commits_are_held_under_another_branch(github):
    backport = conflicting_backport(github, "binary")
    backport.repo.branch("mine", backport.head)
    mine = backport.repo.open({}, head="mine", base="stable")
    mine.add_label("ready")
    run(mine)
    assert mine.state() == "open"


def test_a_file_that_only_tells_of_conflicts_is_backported(github):
    repo = repo_with(github, MERGE, BACKPORT)
    repo.branch("stable")
    pull = repo.open({"guide.md": "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n"})
    pull.merge()
    run(pull)
    (backport,) = copies(pull)
    backport.add_label("ready")
    run(backport)
    assert backport.state() == "merged"


def test_it_stays_out_of_the_queue(forge, serve_on):
    repo, server = serve_on(forge, landing_by("queue", "base=stable"), {"file": LINES})
    repo.commit({"file": changed(LINES, 3, "stable")}, branch="stable")
    pull = repo.open({"file": changed(LINES, 3, "main")})
    pull.comment("@pullwright backport stable")
    pull.merge()
    server.settle().settle()
    (backport,) = copies(pull)
    assert not drafts(repo) and "left a conflict in `file`" in check_of(backport)[1] and len(holds(backport)) == 1
    backport.push({"file": "resolved\n"}, author="bob")
    ScriptedCi(repo).run_out(server)
    assert backport.state() == "merged"
