"""Replies that lack a part, or come late, whatever the token."""

from tests.engine.bot import repo_with, run, said, writes_of
from tests.forges.github import bulk
from tests.server.harness import as_app
from tests.support import rule

SEEN = rule("seen", [], label={"add": ["seen"]})


def test_a_check_is_found_by_an_app_that_graphql_does_not_show(github):
    github.hub.quirks.add("hidden apps")
    ours = rule("ours", ["check-success=@private-ci/test"], label={"add": ["ours"]})
    theirs = rule("theirs", ["check-success=@other-ci/test"], label={"add": ["theirs"]})
    pull = repo_with(github, ours, theirs).open()
    pull.check("test", app="private-ci")
    run(pull)
    assert pull.labels() == {"ours"}


def test_one_hidden_apps_pass_does_not_hide_anothers_failure(github):
    github.hub.quirks.add("hidden apps")
    pull = repo_with(github, rule("merge it", ["check-success=test"], merge={})).open()
    pull.check("test", "failure", app="private-ci")
    pull.check("test", app="other-ci")
    github.traffic.reset()
    run(pull)
    assert pull.state() == "open" and not any("/check-runs?" in repr(each) for each in github.traffic.requests)


def test_a_fork_that_the_token_may_not_see(github):
    github.hub.quirks.add("hidden forks")
    forked = rule("forked", ["from-fork"], label={"add": ["fork"]})
    named = rule("named", ["head-repo-full-name!=alice/repo1"], label={"add": ["stranger"]})
    repo = repo_with(github, forked, named, rule("fresh", [], update={}))
    pull = repo.open(fork=True)
    repo.commit({"other": "other\n"})
    failed = run(pull, status=1).json["failed"]
    assert pull.labels() == {"fork"} and [each["rule"] for each in failed] == ["named", "fresh"]
    assert all("may not see the fork" in each["error"] for each in failed)


def test_a_sweep_asks_for_less_when_a_listing_times_out(github, stepped):
    repo = repo_with(github, SEEN, rule("merge it", ["check-success=ci"], merge={}))
    pulls = bulk.open_many(repo, [[f"{number}.txt"] for number in range(30)])
    github.hub.quirks.add("slow listings")
    server = stepped(as_app(github))
    assert all(pull.labels for pull in pulls)
    server.advance(700)
    requests = server.cost(lambda: server.advance(700))
    sizes = [(each.json["variables"]["first"], each.status) for each in requests if "OPEN" in repr(each.json)]
    assert sizes == [(100, 502), (20, 200), (20, 200)]


def list_the_previous_head(previous):
    """As GitHub does for a moment after a force push. policy-bot's `loadCommits` guards against the same."""

    def change(body):
        data = body["data"]["repository"]["pullRequest"]
        for name in ("checks", "commits"):
            if name in data:
                data[name]["nodes"][-1]["commit"]["oid"] = previous

    return change


def test_checks_are_read_from_the_head_when_the_last_listed_commit_is_another(github):
    pull = repo_with(github, rule("green", ["check-success=ci"], comment={"message": "Green."})).open()
    previous = pull.head
    pull.force_push({"other": "other\n"})
    pull.status("ci")
    github.traffic.rewrite("checks: commits", list_the_previous_head(previous))
    run(pull)
    assert said(pull) == ["Green."] and writes_of(pull) == []


def test_nothing_merges_on_the_commits_of_an_earlier_head(github):
    pull = repo_with(github, rule("merge it", ["commits[*].commit_message~=^Fine"], merge={})).open(message="Fine")
    previous = pull.head
    pull.force_push({"other": "other\n"}, message="Fine, it would seem")
    github.traffic.rewrite("checks: commits", list_the_previous_head(previous))
    assert run(pull, "--wait", "0").json["undecided"] == ["merge it"] and pull.state() == "open"
