"""Where a branch requires signed commits, GitHub signs those of an App and of GITHUB_TOKEN."""

import json

import pytest

from pullwright.forge.github import signing
from tests.actions.scenes import LINES, behind, branch_subjects, changed, copies, files, subjects, with_release
from tests.engine.bot import assert_survives_crashes, command, repo_with, run, said, writes_of
from tests.forges.git import Person
from tests.forges.loopback import Reply
from tests.signing.scenes import BACKPORT, RELEASE, signing_requests, to_backport, verified
from tests.support import rule

ALICE = "Co-authored-by: alice <alice@example.com>"


def trailers(repo, revision):
    return repo.git("log", "-1", "--format=%(trailers:only)", revision).strip().splitlines()


@pytest.mark.parametrize(("kind", "ruleset"), [("app", False), ("app", True), ("actions", False), ("actions", True)])
def test_a_backport_is_signed_and_credits_its_author(github, kind, ruleset):
    github.sign_in(kind)
    github.hub.quirks.add("actions may open pull requests")
    pull = to_backport(github, ruleset=ruleset)
    run(pull)
    (copy,) = copies(pull)
    repo = pull.repo
    assert verified(repo, f"{RELEASE}..{copy.branch}") == [True, True]
    assert subjects(repo, f"{RELEASE}..{copy.branch}") == ["Add a", "Add b"]
    assert files(repo, copy.branch) == {"VERSION", "code.txt", "a.txt", "b.txt"}
    assert trailers(repo, copy.branch) == [ALICE]
    assert repo.git("for-each-ref", "refs/pullwright") == ""
    assert writes_of(pull) == []
    copy.merge()
    assert copy.state() == "merged"


def test_signing_costs_one_request_a_commit_and_none_where_it_is_not_required(github):
    def cost(pull):
        github.traffic.reset()
        run(pull)
        return len(github.traffic.requests), len(signing_requests(github))

    protected = to_backport(github)
    protected.repo.protect(RELEASE, approvals=1)
    assert [cost(to_backport(github)), cost(protected)] == [(9, 0), (9, 0)]
    assert cost(to_backport(github, ruleset=True)) == (11, 2)
    assert protected.repo.git("log", "-1", "--format=%an", copies(protected)[0].branch) == "alice"


def test_a_server_without_rulesets_is_asked_for_classic_protection(github):
    github.hub.quirks.add("no rulesets")
    pull = to_backport(github, ruleset=False)
    run(pull)
    assert verified(pull.repo, f"{RELEASE}..{copies(pull)[0].branch}") == [True, True]


def test_modes_links_and_binary_files_are_kept(github):
    repo = with_release(github, BACKPORT)
    repo.protect(RELEASE, signed=True)
    pull = repo.open({"image": b"\0\xff"})
    blob = repo.git("rev-parse", f"{pull.head}:image")
    entries = f"{repo.git('ls-tree', pull.head)}\n100755 blob {blob}\trun\n"
    entries += f"120000 blob {repo.git('rev-parse', 'main:README.md')}\tlink\n160000 commit {pull.head}\tmodule\n"
    tree = repo.storage.text("mktree", stdin=entries.encode())
    repo.move(pull.branch, repo.storage.commit([pull.head], "Add the rest", Person.of("alice"), tree=tree), "alice")
    pull.merge()
    run(pull)
    (copy,) = copies(pull)
    assert repo.git("diff", "--name-only", "main", copy.branch) == "VERSION"
    assert verified(repo, f"{RELEASE}..{copy.branch}") == [True, True]


def test_a_signed_backport_with_a_conflict_is_still_not_merged(github):
    repo = with_release(github, BACKPORT, rule("merge", [f"base={RELEASE}"], merge={}))
    repo.commit({"code.txt": None}, branch=RELEASE)
    repo.protect(RELEASE, signed=True)
    pull = repo.open({"code.txt": changed(LINES, 1, "new")})
    pull.merge()
    run(pull)
    (copy,) = copies(pull)
    run(copy)
    assert (copy.state(), verified(repo, f"{RELEASE}..{copy.branch}")) == ("open", [True])
    assert "a cherry-pick left a conflict in `code.txt`" in said(copy)[0]


def test_a_crash_at_any_write_ends_in_one_signed_backport(github):
    def observe(pull):
        return [verified(pull.repo, f"{RELEASE}..{copy.branch}") for copy in copies(pull)]

    assert assert_survives_crashes(github, lambda: to_backport(github, ruleset=True), observe) == [[True, True]]


@pytest.mark.parametrize("kind", ["classic", "fine-grained"])
def test_a_personal_token_opens_no_backport_that_cannot_merge(github, kind):
    github.sign_in(kind)
    pull = to_backport(github, ruleset=False)
    run(pull, status=1)
    assert (copies(pull), set(pull.repo.branches())) == ([], {"main", RELEASE, pull.branch})
    (comment,) = said(pull)
    assert "release/1.0 requires signed commits, and GitHub does not sign those of a personal token" in comment
    assert "sets PULLWRIGHT_SIGNING_KEY_FILE and PULLWRIGHT_COMMITTER, or runs Pullwright as a GitHub App" in comment


def answer_with(github, change):
    """Changes GitHub's replies to the requests that create a commit."""

    def act(request, proceed):
        reply = proceed()
        is_commit = request.method == "POST" and request.path.endswith("/git/commits")
        return Reply.of(reply.status, json.loads(reply.body) | change) if is_commit else reply

    github.traffic.watch(act)


def test_a_server_that_does_not_sign_is_noticed(github):
    pull = to_backport(github, ruleset=True)
    answer_with(github, {"verification": {"verified": False, "reason": "unsigned"}})
    run(pull, status=1)
    assert (copies(pull), pull.repo.git("for-each-ref", "refs/pullwright")) == ([], "")
    assert "GitHub did not sign Pullwright's (unsigned). The operator sets PULLWRIGHT_SIGNING_KEY_FILE" in said(pull)[0]


def test_a_signed_commit_with_another_tree_is_not_pushed(github):
    repo = with_release(github, BACKPORT)
    repo.protect(RELEASE, signed=True)
    pull = repo.open()
    pull.merge()
    other = repo.storage.commit([repo.branches()[RELEASE]], "Other", Person.of("eve"), files={"other": "1\n"})
    answer_with(github, {"sha": other})
    run(pull, status=1)
    assert set(repo.branches()) == {"main", RELEASE, pull.branch}
    assert "has other files or parents" in said(pull)[0]


def test_too_many_commits_name_the_key(github, monkeypatch):
    monkeypatch.setattr(signing, "MAX_SIGNED_COMMITS", 1)
    pull = to_backport(github, ruleset=True)
    run(pull, status=1)
    assert signing_requests(github) == []
    assert "at most 1 at once, not 2. For more, the operator sets PULLWRIGHT_SIGNING_KEY_FILE" in said(pull)[0]


@pytest.mark.parametrize("fork", [False, True])
def test_a_squash_is_signed(github, fork):
    pull = behind(github, rule("squash", [], squash={"commit_message": "title+body"}), fork=fork, body="Fixes: #9")
    pull.repo.protect(signed=True)
    tree = pull.repo.git("rev-parse", f"{pull.head}^{{tree}}")
    run(pull)
    assert verified(pull.repo, f"main..{pull.head}") == [True]
    assert pull.repo.git("rev-parse", f"{pull.head}^{{tree}}") == tree
    assert trailers(pull.repo, pull.head) == ["Fixes: #9", ALICE]


def test_a_push_while_github_signs_is_not_overwritten(github):
    pull = behind(github)
    pull.repo.protect(signed=True)
    github.traffic.before("POST .*/git/commits", lambda: pull.push({"late.txt": "1\n"}))
    command(pull, "@pullwright squash", status=None)
    assert signing_requests(github) and "late.txt" in files(pull.repo, pull.head)


@pytest.mark.parametrize("ruleset", [False, True])
def test_a_rebase_does_not_strip_signatures(github, ruleset):
    pull = behind(github, rule("rebase", [], rebase={}))
    pull.repo.protect(signed=True, ruleset=ruleset)
    pull.sign()
    run(pull)
    assert branch_subjects(pull) == ["Start", "Move on", "Add a", "Add b"]
    assert verified(pull.repo, f"main..{pull.head}") == [True, True]


@pytest.mark.parametrize("action", ["rebase", "squash"])
def test_a_personal_token_leaves_signed_commits_alone(github, action):
    github.sign_in("classic")
    pull = behind(github, rule(action, [], **{action: {}}))
    pull.repo.protect(signed=True)
    pull.sign()
    head = pull.head
    run(pull, status=1)
    assert pull.head == head and "PULLWRIGHT_SIGNING_KEY_FILE" in said(pull)[0]


def test_a_rule_for_the_pushed_branch_alone_is_met_at_the_second_try(github):
    pull = to_backport(github)
    pull.repo.protect("mergify/*", signed=True, ruleset=True)
    run(pull)
    assert verified(pull.repo, f"{RELEASE}..{copies(pull)[0].branch}") == [True, True]


def test_the_stand_in_signs_only_for_a_bot_that_names_nobody(github):
    repo = repo_with(github)
    fields = {"message": "One", "tree": repo.git("rev-parse", "main^{tree}")}
    author = {"author": {"name": "alice", "email": "alice@example.com"}}
    asked = [(fields, github.bot_login), (fields | author, github.bot_login), (fields, "maintainer")]
    replies = [repo.api("POST", "/git/commits", body, by) for body, by in asked]
    assert [reply["verification"]["reason"] for reply in replies] == ["valid", "unsigned", "unsigned"]
