"""The driver does the same on both forges."""

import os
import subprocess

import pytest

from tests.forges.driver import Refused
from tests.forges.git import Renamed
from tests.forges.records import Status


def test_a_pull_request_from_opening_to_merge(forge):
    repo = forge.repo({"old.txt": "kept\n" * 9, "gone.txt": "x\n"})
    pull = repo.open({"new name.txt": Renamed("old.txt"), "gone.txt": None}, title="Tidy", body="Why")
    assert pull.url.startswith(f"{forge.url}/{repo.full_name}/pull")
    pull.add_label("area/docs")
    pull.add_label("hold", by="bob")
    pull.remove_label("hold")
    pull.assign("bob")
    pull.assign("carol")
    pull.unassign("bob")
    comment = pull.comment("First", by="outsider")
    pull.edit_comment(comment, "Second")
    pull.status("ci", "pending")
    pull.status("ci", "success", description="Fine")
    pull.edit(title="Tidy up", milestone="1.0", draft=True)
    assert pull.details().draft
    pull.edit(draft=False)
    assert (pull.labels(), repo.labels(), pull.assignees()) == ({"area/docs"}, {"area/docs", "hold"}, {"carol"})
    assert [(each.author, each.body) for each in pull.comments()] == [("outsider", "Second")]
    assert (pull.statuses(), pull.reactions(comment)) == ({"ci": Status("success", "Fine", "")}, [])
    assert pull.data()["milestone"]["title"] == "1.0"
    pull.lock()
    pull.close()
    assert pull.state() == "closed"
    pull.reopen()
    assert pull.merge("squash") == repo.branches()["main"]
    assert (pull.state(), pull.details().title, pull.details().merged_by) == ("merged", "Tidy up", "maintainer")
    assert repo.git("ls-tree", "--name-only", "main") == "new name.txt"
    assert [each.number for each in repo.pulls()] == [pull.number]
    assert forge.traffic.requests == forge.traffic.git_requests == []


@pytest.mark.parametrize("fork", [False, True])
def test_the_head_follows_pushes(forge, fork):
    repo = forge.repo({"a": "1\n"})
    pull = repo.open({"a": "2\n"}, fork=fork)
    ref = f"refs/pull/{pull.number}/head"
    assert pull.push({"b": "1\n"}) == pull.head == repo.git("rev-parse", ref)
    base = repo.commit({"a": "3\n"})
    with pytest.raises(Refused):
        pull.merge()
    pull.merge_base_in({"a": "4\n"})
    assert (repo.git("rev-parse", f"{ref}^2"), repo.git("show", f"{ref}:a")) == (base, "4")
    pull.force_push({"c": "1\n"}, message="Again")
    assert repo.git("log", "--format=%s %an", f"main..{ref}") == "Again alice"
    pull.merge("rebase")
    assert repo.git("log", "--format=%s", f"{base}..main") == "Again"


def test_reviews_and_protection(forge):
    repo = forge.repo()
    repo.add_team("core", ["carol"])
    extra = {"conversations": True} if forge.kind == "github" else {}
    repo.protect("main", checks=["ci"], approvals=1, **extra)
    pull = repo.open({"a": "1\n"})
    pull.request_review("bob", teams=["core"])
    assert pull.requested_reviewers() == {"bob", "@core"}
    pull.dismiss(pull.review("bob"))
    pull.review("outsider")
    thread = pull.review_thread("Why?", resolved=True)
    pull.status("ci")
    assert pull.requested_reviewers() == {"@core"}
    assert [(each.author, each.state) for each in pull.reviews()] == [
        ("bob", "DISMISSED"),
        ("outsider", "APPROVED"),
        ("maintainer", "COMMENTED"),
    ]
    assert (thread.path, thread.line, thread.body) == ("a", 1, "Why?")
    if forge.kind == "gitea":
        assert pull.review_comment_rows()[0]["resolver"]["login"] == "maintainer"
    with pytest.raises(Refused, match="405"):
        pull.merge(by="bob")
    pull.review("carol")
    repo.allow_merges(squash=False)
    with pytest.raises(Refused, match="405"):
        pull.merge("squash", by="bob")
    pull.merge(by="bob")
    assert repo.git("rev-parse", "main^2") == pull.head


def test_event_payloads(forge):
    repo = forge.repo()
    pull = repo.open(fork=True)
    pull.comment("Hello", by="bob")
    pull.review_thread("Here")
    pull.status("ci")
    assert pull.event("pull_request")["pull_request"]["head"]["sha"] == pull.event("status")["sha"] == pull.head
    event = pull.event("issue_comment")
    assert (event["issue"]["number"], event["comment"]["body"], event["sender"]["login"]) == (1, "Hello", "bob")
    assert pull.event("pull_request_review_comment")["comment"]["body"] == "Here"
    assert pull.event("pull_request_review")["review"]["user"]["login"] == "maintainer"
    assert pull.event("workflow_run")["workflow_run"]["pull_requests"] == []
    assert repo.event("push")["after"] == repo.branches()["main"]
    assert repo.event("schedule")["repository"]["full_name"] == repo.full_name


def test_git_over_http(forge, tmp_path):
    def git(*args):
        helper = 'credential.helper=!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f'
        env = {"PATH": os.environ["PATH"], "TOKEN": forge.token, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", "-c", helper, *args], cwd=tmp_path, env=env, capture_output=True).returncode == 0

    repo = forge.repo()
    repo.protect("main", approvals=1)
    invited, closed = repo.open(fork=True), repo.open(fork=True, author="bob", maintainer_edit=False)
    assert git("clone", "--bare", "--filter=blob:none", repo.clone_url, ".")
    assert git("fetch", "origin", invited.head, f"refs/pull/{closed.number}/head")
    assert forge.traffic.git_requests and not forge.traffic.writes
    oid = closed.head
    assert git("push", "origin", f"{oid}:refs/heads/copy")
    assert (repo.branches()["copy"], len(forge.traffic.writes), forge.traffic.requests) == (oid, 1, [])
    assert not git("push", "origin", f"{oid}:refs/heads/main")
    assert not git("push", "--force", closed.head_repo.clone_url, f"{invited.head}:refs/heads/{closed.branch}")
    assert git("push", "--force", invited.head_repo.clone_url, f"{oid}:refs/heads/{invited.branch}")
    invited.settle()
    assert repo.git("rev-parse", f"refs/pull/{invited.number}/head") == oid
    repo.delete_branch("copy")
    assert "copy" not in repo.branches()
