"""What lands has passed the checks that the rule file or the branch asks for, and has not slipped in before them."""

import pytest

from tests.engine.bot import call, repo_with, run, summary
from tests.landing.scenes import history, holds, merging, queue_of
from tests.server.merge_queue.scenes import CI, ScriptedCi, drafts, files_at, ready, rules, said
from tests.support import rule

NO_FAILURE = ["#check-failure=0", "#check-pending=0"]
TESTED = {"name": "tested", "if": ["base=main"], "success_conditions": CI}
ONLY_FOR_ENTRY = {
    "rule": rules({"merge_conditions": []}, conditions=["label=ready", *CI]),
    "queue_conditions": rules({"queue_conditions": CI, "merge_conditions": ["label!=hold"]}),
    "merge_protections": rules({"merge_conditions": []}, merge_protections=[TESTED]),
}


def passing(repo, name, *checks):
    pull = repo.open({name: "1\n"})
    for check in checks or ["ci"]:
        pull.status(check)
    pull.add_label("ready")
    return pull


@pytest.mark.parametrize("where", ONLY_FOR_ENTRY)
def test_the_checks_that_let_it_in_count_on_a_build_where_nothing_else_names_any(forge, serve_on, where):
    repo, server = serve_on(forge, ONLY_FOR_ENTRY[where])
    left, right = [(passing(repo, name), server.settle())[0] for name in ("left", "right")]
    assert files_at(repo, "main") == set()
    ScriptedCi(repo).run_out(server)
    assert history(server, repo) == [(left.number, "PR_MERGED"), (right.number, "CHECKS_FAILED")]


@pytest.mark.parametrize("by", ["merge_conditions", "the branch"])
def test_a_check_for_entry_alone_does_not_count_where_others_are_named(github, serve_on, by):
    text = rules({} if by == "merge_conditions" else {"merge_conditions": []}, conditions=["check-success=cla"])
    repo, server = serve_on(github, text)
    repo.protect("main", checks=["ci"] if by == "the branch" else [])
    pull = passing(repo, "one", "cla", "ci")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"


def test_one_that_never_starts_on_the_build_is_named_with_the_setting_to_change(github, serve_on):
    repo, server = serve_on(github, rules({"merge_conditions": []}, conditions=["check-success=cla"]))
    pull = passing(repo, "one", "cla")
    server.settle().advance(15 * 60 + 1)
    (comment,) = holds(pull)
    assert "has waited for cla since" in comment and "`merge_conditions`" in comment


def test_a_pass_that_asked_for_less_is_not_used_again(github, serve_on):
    """Both pull requests give one tree. The first was queued by a command, so its build needed no check."""
    text = rules({"merge_conditions": ["label!=hold"]}, conditions=["label=ready", *CI])
    repo, server = serve_on(github, text)
    first = repo.open({"broken": "1\n"})
    first.add_label("hold")
    first.comment("@pullwright queue")
    server.settle()
    first.close()
    second = passing(repo, "broken")
    ScriptedCi(repo).run_out(server.settle())
    assert history(server, repo)[-1] == (second.number, "CHECKS_FAILED")


def test_a_later_pass_vouches_only_for_what_it_tested(github, serve_on):
    queues = [{"name": "full", "queue_conditions": ["label=full"], "merge_conditions": ["check-success=e2e"]}]
    queues.append({"name": "light", "merge_conditions": CI})
    repo, server = serve_on(github, rules(queue_rules=queues, merge_queue={"skip_intermediate_results": True}))
    first = repo.open({"a": "1\n"})
    for label in ("full", "ready"):
        first.add_label(label)
    server.settle()
    ready(repo, "b")
    ScriptedCi(repo).run_out(server)
    assert files_at(repo, "main") == set()
    drafts(repo)[0].status("e2e")
    assert server.settle() and files_at(repo, "main") == {"a", "b"}


@pytest.mark.parametrize("action", ["merge", "queue"])
def test_with_no_check_asked_for_it_merges_at_once_and_says_so(github, serve_on, action):
    repo, server = serve_on(github, merging("label=ready") if action == "merge" else rules({"merge_conditions": []}))
    pull = ready(repo, "one")
    server.settle()
    assert pull.state() == "merged"
    assert "Nothing is tested" in summary(pull) if action == "merge" else "Nothing was tested" in said(pull)[-1]


@pytest.mark.parametrize("push", ["push", "force_push"])
def test_no_failure_is_unknown_until_the_previous_heads_checks_have_appeared(forge, serve_on, push):
    repo, server = serve_on(forge, merging("label=ready", *NO_FAILURE))
    pull = repo.open()
    pull.status("ci", "failure")
    pull.add_label("ready")
    server.settle()
    for number in range(2):
        getattr(pull, push)({"fix": f"{number}\n"})
        pull.settle()
        server.settle()
    assert pull.state() == "open" and "it waits for `ci` to start, until" in summary(pull)
    pull.status("ci", "pending")
    assert server.advance(600) and pull.state() == "open"
    pull.status("ci")
    assert server.settle() and pull.state() == "merged"


def test_a_first_head_expects_what_every_recent_one_had_for_five_minutes(forge, serve_on):
    repo, server = serve_on(forge, merging("label=ready", *NO_FAILURE))
    for checks in (["ci", "docs"], ["ci", "web"]):
        other = repo.open()
        for name in checks:
            other.status(name)
    pull = ready(repo, "one")
    server.settle().advance(200)
    assert pull.state() == "open" and "`ci` to start" in summary(pull) and "docs" not in summary(pull)
    server.advance(101)
    assert pull.state() == "merged" and "`ci` did not start within 5 minutes" in summary(pull)
    assert "did not start" in summary(server.advance(700).advance(90_000) and pull)


def test_a_draft_that_becomes_ready_starts_the_five_minutes_anew(github, serve_on):
    repo, server = serve_on(github, merging(*NO_FAILURE, "title=mine"))
    repo.open().status("ci")
    pull = repo.open(title="mine", draft=True)
    server.settle().advance(3600)
    pull.edit(draft=False)
    assert server.advance(200) and pull.state() == "open"


def test_a_repository_without_ci_merges_at_once(forge):
    repo = repo_with(forge, rule("merge", NO_FAILURE, merge={}))
    for pull in (repo.open(), repo.open()):
        pull.settle()
        run(pull)
        assert pull.state() == "merged"


def test_a_missing_check_that_no_condition_is_about_holds_nothing(github):
    pull = repo_with(github, rule("merge", [*CI, "-check-failure=e2e"], merge={})).open()
    pull.status("lint")
    pull.push({"more": "1\n"})
    pull.status("ci")
    run(pull)
    assert pull.state() == "merged"


def test_no_failure_is_unknown_on_a_new_draft(forge, serve_on):
    repo, server = serve_on(forge, rules({"merge_conditions": NO_FAILURE}))
    broken = passing(repo, "broken")
    server.settle().advance(200)
    assert broken.state() == "open" and "waits for ci" in queue_of(server, repo).pulls[0].why
    ScriptedCi(repo).run_out(server)
    assert history(server, repo) == [(broken.number, "CHECKS_FAILED")]


def test_a_check_that_no_draft_gets_delays_only_the_first(github, serve_on):
    repo, server = serve_on(github, rules({"merge_conditions": NO_FAILURE}))
    first, ci = passing(repo, "a", "ci", "cla"), ScriptedCi(repo)
    ci.run_out(server)
    server.advance(301)
    assert first.state() == "merged" and "`cla` did not start" in said(first)[-1]
    second = passing(repo, "b", "ci", "cla")
    assert server.settle() and second.state() == "open"
    ci.run_out(server)
    assert second.state() == "merged"


@pytest.mark.parametrize("earlier", ["ran nothing", "ran another check", "met an outage"])
def test_an_earlier_build_without_the_check_does_not_excuse_it(github, serve_on, earlier):
    repo, server = serve_on(github, rules({"merge_conditions": NO_FAILURE}))
    check = {"ran nothing": None, "ran another check": "docs", "met an outage": "ci"}[earlier]
    first = passing(repo, "first", check) if check else ready(repo, "first")
    if server.settle() and earlier == "ran another check":
        drafts(repo)[0].status("docs")
    assert server.advance(301) and first.state() == "merged"
    second = passing(repo, "broken")
    drafts(server.settle() and repo)[0].status("docs")
    assert server.advance(200) and second.state() == "open"


def test_our_own_required_check_is_not_pending_on_the_build(github, serve_on):
    repo, server = serve_on(github, rules({"merge_conditions": NO_FAILURE}))
    repo.protect("main", checks=["Mergify Merge Protections"])
    pull = passing(repo, "one")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "merged"


def test_a_check_that_is_skipped_only_on_the_draft_is_no_pass(forge, serve_on):
    repo, server = serve_on(forge, rules({"merge_conditions": []}))
    repo.protect("main", checks=["ci"])

    def skip(pull):
        pull.check("ci", "skipped") if forge.kind == "github" else pull.status("ci", "skipped")

    pull = passing(repo, "one")
    skip(server.settle() and drafts(repo)[0])
    server.settle()
    assert history(server, repo) == [(pull.number, "CHECKS_FAILED")]
    assert "`if: !github.event.pull_request.draft`" in said(pull)[-1]
    docs = ready(repo, "docs")
    skip(docs)
    skip(server.settle() and drafts(repo)[0])
    assert server.settle() and docs.state() == "merged"


def test_giteas_warning_is_a_failure(gitea):
    pull = repo_with(gitea, rule("merge", ["check-success-or-neutral=ci"], merge={})).open()
    pull.status("ci", "warning")
    pull.settle()
    run(pull)
    assert pull.state() == "open"


def test_a_failure_that_the_rollup_leaves_out_holds_the_merge(github):
    pull = repo_with(github, rule("merge", [*CI, "-check-failure=e2e"], merge={})).open()
    pull.check("e2e", "failure", event="workflow_dispatch")
    pull.check("e2e", "success", event="workflow_dispatch", workflow="Another")
    run(pull)
    assert not any("/check-runs?" in request.target for request in github.traffic.requests)
    pull.check("ci")
    run(pull)
    assert pull.state() == "open" and "does not show `e2e`" in summary(pull)
    assert call("simulate", pull, "--format", "json").json["actions"] == []
    pull.check("e2e", "success", event="workflow_dispatch")
    run(pull)
    assert pull.state() == "merged"


@pytest.mark.parametrize("where", ["pull request", "draft"])
def test_such_a_failure_holds_the_queue_too(github, serve_on, where):
    conditions = [*CI, "-check-failure=e2e"]
    repo, server = serve_on(github, rules({"merge_conditions": conditions}, conditions=conditions))
    pull = passing(repo, "one")
    server.settle()
    (pull if where == "pull request" else drafts(repo)[0]).check("e2e", "failure", event="workflow_dispatch")
    ScriptedCi(repo).run_out(server)
    assert pull.state() == "open" and len(history(server, repo)) == 1 and len(repo.pulls()) == 2


def test_a_null_beside_an_error_without_a_path_is_unknown(github):
    pull = repo_with(github, rule("merge", ["-check-failure=ci"], merge={})).open()
    pull.check("ci", "failure")

    def without_rollup(body):
        body["data"]["repository"]["pullRequest"]["checks"]["nodes"][0]["commit"]["statusCheckRollup"] = None
        body["errors"] = [{"message": "Something went wrong while executing your query."}]

    github.traffic.rewrite("mergeStateStatus", without_rollup)
    result = run(pull, "--wait", "0")
    assert pull.state() == "open" and result.json["undecided"] == ["merge"]


def test_a_check_that_only_the_draft_skipped_is_named(github, serve_on):
    repo, server = serve_on(github, rules({"merge_conditions": []}))
    repo.protect("main", checks=["ci", "title"])
    pull = ready(repo, "one")
    pull.status("ci")
    pull.status("title")
    server.settle()
    (draft,) = drafts(repo)
    draft.check("title", "skipped")
    draft.status("ci")
    server.settle()
    assert pull.state() == "merged" and "title ran on the pull request, and was skipped on the draft" in said(pull)[-1]
