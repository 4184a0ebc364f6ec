"""A `queue` command is about the head and the base that its sender saw."""

import pytest

from tests.landing.scenes import holds
from tests.server.merge_queue.scenes import CI, ScriptedCi, drafts, files_at, rules, said
from tests.support import rule

WAITS_FOR_CI = rules({"queue_conditions": CI}, pull_request_rules=[])
CHANGES = {
    "push": (lambda pull: pull.push({"unseen": "1\n"}), "`eve` pushed to it"),
    "force push": (lambda pull: pull.force_push({"unseen": "1\n"}), "`eve` pushed to it"),
    "retarget": (lambda pull: pull.edit(base="main", by="eve"), "its base branch was changed"),
    "there and back": (
        lambda pull: [pull.edit(base=b, by="eve") for b in ("main", "sandbox")],
        "base branch was changed",
    ),
    "close": (lambda pull: [pull.close("eve"), pull.reopen("eve")], "was closed"),
}


def from_a_fork(forge, serve_on, text=WAITS_FOR_CI):
    repo, server = serve_on(forge, text)
    repo.branch("sandbox")
    pull = repo.open({"seen": "1\n"}, author="eve", fork=True, base="sandbox")
    return repo, server.settle(), pull


def pass_ci(pull, server):
    pull.settle()
    pull.status("ci")
    ScriptedCi(pull.repo).run_out(server)


@pytest.mark.parametrize("is_read_first", [True, False], ids=["after our answer", "before we read the command"])
@pytest.mark.parametrize("change", CHANGES)
def test_it_lapses_and_says_why(forge, serve_on, change, is_read_first):
    repo, server, pull = from_a_fork(forge, serve_on)
    pull.comment("@pullwright queue")
    if is_read_first:
        server.settle()
    CHANGES[change][0](pull)
    pass_ci(pull, server)
    assert pull.state() == "open" and len(repo.pulls()) == 1
    (comment,) = holds(pull)
    assert "has lapsed" in comment and CHANGES[change][1] in comment
    pull.comment("@pullwright queue")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"


def test_the_pusher_counts_and_not_the_name_on_the_commit(forge, serve_on):
    _, server, pull = from_a_fork(forge, serve_on)
    pull.comment("@pullwright queue")
    server.settle()
    forged = pull.head_repo.commit({"unseen": "1\n"}, "scratch", author="maintainer", start=pull.head)
    pull.head_repo.move(pull.branch, forged, "eve")
    pass_ci(pull, server)
    assert pull.state() == "open" and "`eve` pushed" in holds(pull)[0]


@pytest.mark.parametrize("push", ["push", "force_push"])
def test_a_writers_push_does_not_cover_a_strangers_before_it(forge, serve_on, push):
    _, server, pull = from_a_fork(forge, serve_on)
    pull.comment("@pullwright queue")
    server.settle()
    pull.push({"unseen": "1\n"})
    pull.settle()
    getattr(pull, push)({"tidy": "1\n"}, author="maintainer")
    pass_ci(pull, server)
    assert pull.state() == "open"


def test_a_writers_force_push_keeps_it(forge, serve_on):
    _, server, pull = from_a_fork(forge, serve_on)
    pull.comment("@pullwright queue")
    server.settle()
    pull.force_push({"tidy": "1\n"}, author="maintainer")
    pass_ci(pull, server)
    assert pull.state() == "merged"


def test_a_writers_push_and_our_own_update_keep_it(forge, serve_on):
    repo, server, pull = from_a_fork(forge, serve_on)
    pull.comment("@pullwright queue")
    server.settle()
    pull.push({"tidy": "1\n"}, author="maintainer")
    repo.commit({"meanwhile": "1\n"}, branch="sandbox")
    pull.settle()
    pull.comment("@pullwright update", by="eve")
    server.settle()
    assert "meanwhile" in files_at(pull.head_repo, pull.branch)
    pass_ci(pull, server)
    assert pull.state() == "merged" and not holds(pull)


@pytest.mark.parametrize(("fork", "state"), [(False, "merged"), (True, "open")])
def test_a_bot_keeps_it_only_where_it_may_write(github, serve_on, fork, state):
    repo, server = serve_on(github, WAITS_FOR_CI)
    pull = repo.open(fork=fork)
    pull.comment("@pullwright queue")
    server.advance(5)
    pull.push({"formatted": "1\n"}, author="pre-commit-ci[bot]")
    pass_ci(pull, server)
    assert pull.state() == state


@pytest.mark.parametrize(("pusher", "state"), [(None, "merged"), ("maintainer", "open")])
def test_a_pusher_whom_the_forge_does_not_tell_lapses_it(github, serve_on, pusher, state):
    _, server, pull = from_a_fork(github, serve_on)
    github.traffic.refuse(404, "/activity", times=None)
    pull.comment("@pullwright queue")
    server.settle()
    if pusher:
        pull.push({"tidy": "1\n"}, author=pusher)
    pass_ci(pull, server)
    assert pull.state() == state


def test_a_push_that_is_delivered_before_the_comment_that_came_first(github, serve_on):
    _, server, pull = from_a_fork(github, serve_on)
    late = []
    github.hooks.meddle = lambda delivery: late.append(delivery) or []
    pull.comment("@pullwright queue")
    server.advance(3)
    pull.push({"unseen": "1\n"})
    github.hooks.meddle = lambda delivery: [delivery]
    for delivery in reversed(late):
        github.hooks.send(delivery)
    pass_ci(pull, server)
    assert pull.state() == "open" and "`eve` pushed" in holds(pull)[0]


def test_a_retarget_takes_it_out_of_the_queue_and_into_no_other(forge, serve_on):
    repo, server, pull = from_a_fork(forge, serve_on, rules(pull_request_rules=[]))
    pull.comment("@pullwright queue")
    server.settle()
    assert len(drafts(repo)) == 1
    pull.edit(base="main", by="eve")
    ScriptedCi(repo).run_out(server.settle())
    assert pull.state() == "open" and not drafts(repo) and "base branch was changed" in said(pull)[-1]


def test_deleting_the_comment_takes_it_back(github, serve_on):
    _, server, pull = from_a_fork(github, serve_on)
    comment = pull.comment("@pullwright queue")
    server.settle()
    pull.delete_comment(comment)
    pass_ci(pull, server)
    assert pull.state() == "open"


def test_a_rule_that_gave_it_stands_for_each_head_that_it_matches(github, serve_on):
    giving = rule("queue it", ["label=ready"], comment={"message": "@mergifyio queue"})
    _, server, pull = from_a_fork(github, serve_on, rules({"queue_conditions": CI}, pull_request_rules=[giving]))
    pull.add_label("ready")
    server.advance(5)
    pull.push({"more": "1\n"})
    pass_ci(pull, server)
    assert pull.state() == "merged"


@pytest.mark.parametrize("text", ["Never mind", "@pullwright dequeue"])
def test_changing_its_comment_lapses_it(forge, serve_on, text):
    _, server, pull = from_a_fork(forge, serve_on)
    comment = pull.comment("@pullwright queue")
    server.settle()
    pull.edit_comment(comment, text)
    pass_ci(pull, server)
    assert pull.state() == "open" and "its comment was changed" in holds(pull)[0]


def test_its_sender_is_checked_again_when_it_lets_the_pull_request_in(github, serve_on):
    repo, server, pull = from_a_fork(github, serve_on)
    repo.add_user("bob")
    pull.comment("@pullwright queue", by="bob")
    server.settle()
    repo.add_user("bob", "read")
    pass_ci(pull, server)
    assert pull.state() == "open" and "`bob` may no longer give it" in holds(pull)[0]


def queued_by_a_comment(*conditions, **actions):
    giving = rule("queue it", ["label=ready", *conditions], comment={"message": "@pullwright queue"}, **actions)
    return rules({"merge_conditions": []}, pull_request_rules=[giving])


@pytest.mark.parametrize("actions", [{}, {"label": {"remove": ["ready"]}}], ids=["matching", "no longer matching"])
def test_the_checks_of_the_rule_that_gave_it_count_on_the_build(github, serve_on, actions):
    repo, server = serve_on(github, queued_by_a_comment(*CI, **actions))
    pulls = [repo.open({name: "1\n"}) for name in ("left", "right")]
    for pull in pulls:
        pull.status("ci")
        pull.add_label("ready")
        server.settle()
    assert len(drafts(repo)) == 2
    ScriptedCi(repo).run_out(server)
    assert [pull.state() for pull in pulls] == ["merged", "open"]


def test_a_rule_that_gave_it_on_no_failure_waits_for_ci_to_start(github, serve_on):
    repo, server = serve_on(github, queued_by_a_comment("#check-failure=0", "#check-pending=0"))
    pull = repo.open()
    pull.status("ci", "failure")
    pull.add_label("ready")
    server.settle()
    pull.push({"fix": "1\n"})
    assert server.settle() and pull.state() == "open" and not drafts(repo)
    pass_ci(pull, server)
    assert pull.state() == "merged"
