"""No wait is silent or endless, nothing loops, and nothing that was asked for is lost."""

import http.client
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pullwright.git import clone
from pullwright.server.merge_queue import controls
from tests.actions.scenes import LINES, behind, changed
from tests.engine.bot import assert_survives_crashes, command, repo_with, run, summary, writes_of
from tests.forges.git import Renamed
from tests.forges.github.hooks import Delivery
from tests.landing.scenes import history, holds, landing_by, merging, queue_of
from tests.server.harness import SECRET, with_token
from tests.server.merge_queue.scenes import CI, ScriptedCi, check_of, drafts, queue_branches, ready, rules, said
from tests.support import rule, rule_file

HOUR, DAY = 3600, 86_400
SHARED = {
    "Mergify Merge Protections": {"merge_protections": [{"name": "p", "if": [], "success_conditions": ["base=main"]}]},
    "Rule: p (post_check)": {"pull_request_rules": [rule("p", [], post_check={"success_conditions": ["base=main"]})]},
}


@pytest.mark.parametrize("order", [("main", "release"), ("release", "main")])
@pytest.mark.parametrize("name", SHARED)
def test_two_pull_requests_on_one_commit_share_the_worse_result(forge, serve_on, name, order):
    text = rule_file(
        *SHARED[name].get("pull_request_rules", ()), merge_protections=SHARED[name].get("merge_protections", [])
    )
    repo, server = serve_on(forge, text)
    repo.branch("release")
    repo.commit({"fix": "1\n"}, branch="fix")
    pulls = {base: repo.open({}, head="fix", base=base) for base in order}
    forge.traffic.reset()
    server.settle().advance(700).advance(DAY)
    posts = [write.json for write in forge.traffic.writes if name in (write.json or {}).values()]
    assert [post.get("state") or post["conclusion"] for post in posts] == ["failure"]
    assert check_of(pulls["main"], name)[1].startswith(f"#{pulls['release'].number}: ")
    pulls["release"].close()
    server.settle().settle()
    assert check_of(pulls["main"], name)[0] == "success"


def test_each_of_them_has_a_summary_of_its_own(github, serve_on):
    repo, server = serve_on(github, merging("label=ready", "base=release", "#check-success=0"))
    repo.branch("release")
    first = repo.open()
    second = repo.open({}, head=first.branch, base="release")
    server.settle()
    texts = {run.name: run.summary for run in first.check_runs()}
    assert "[ ] `base=release`" in texts["Summary"] and "[X] `base=release`" in texts[f"Summary of #{second.number}"]
    second.add_label("ready")
    assert server.settle() and second.state() == "merged"
    assert [run.summary for run in first.check_runs() if run.name == "Summary"] == [texts["Summary"]]


def test_one_person_gets_ten_answers_and_holds_up_no_merge(github, serve_on):
    repo, server = serve_on(github, merging("label=ready"), PULLWRIGHT_WRITES_PER_HOUR="480")
    flooded = repo.open()
    server.settle()
    github.traffic.reset()
    for number in range(250):
        flooded.comment("@pullwright help" if number % 2 else "@pullwright queue", by="eve")
    flooded.comment("@pullwright summary")
    pull = ready(repo, "one")
    server.settle()
    assert pull.state() == "merged" and len(github.traffic.writes) < 30 and len(github.traffic.requests) < 120
    answers = said(flooded, "answer")
    assert len(answers) == 11 and "you get no more" in answers[9] and "It changes" in answers[10]


def test_one_person_on_many_pull_requests_leaves_a_share_to_the_rest(github, serve_on):
    repo, server = serve_on(github, merging("label=ready"), PULLWRIGHT_WRITES_PER_HOUR="100")
    targets = [repo.open() for _ in range(8)]
    server.settle().advance(HOUR + 1)
    github.traffic.reset()
    for _ in range(10):
        for target in targets:
            target.comment("@pullwright help", by="eve")
            server.advance(2)
    assert 55 <= len(github.traffic.writes) <= 65
    targets[0].add_label("ready")
    assert server.settle() and targets[0].state() == "merged"


def test_a_check_that_never_reports_is_named_and_a_first_run_times_out(forge, serve_on):
    repo, server = serve_on(forge, rules())
    pull = ready(repo, "one")
    server.settle().advance(14 * 60)
    assert not holds(pull) and "waits for ci" in queue_of(server, repo).pulls[0].why
    if forge.kind == "github":
        assert "Its test is decided by `ci`. It began at 20" in pull.check_runs()[-1].summary
    server.advance(61)
    (comment,) = holds(pull)
    assert re.search(r"has waited for ci since [\d: -]+ UTC", comment) and "It times out at" in comment
    server.advance(6 * HOUR)
    assert history(server, repo) == [(pull.number, "CHECKS_TIMEOUT")] and "it waited for ci" in said(pull)[-1]


def test_a_running_check_is_reported_only_where_no_timeout_would_end_it(github, serve_on):
    repo, server = serve_on(github, rules({"checks_timeout": None}))
    pull = ready(repo, "one")
    server.settle()
    drafts(repo)[0].status("ci", "pending")
    assert server.settle().advance(5 * HOUR) and not holds(pull)
    assert server.advance(HOUR + 1) and "no `checks_timeout`" in holds(pull)[0]


@pytest.mark.parametrize("hold", ["pause", "freeze", "dependency", "condition"])
def test_a_hold_in_the_queue_is_shown_and_reported_after_a_day(github, serve_on, hold):
    repo, server = serve_on(github, rules({"merge_conditions": [*CI, "title != held"]}))
    other = repo.open()
    pull = ready(
        repo, "held" if hold == "condition" else "one", body=f"Depends-On: #{other.number}" * (hold == "dependency")
    )
    server.settle()
    if hold in ("pause", "freeze"):
        getattr(controls, hold)(server.server, repo.full_name, "a release")
    ScriptedCi(repo).run_out(server)
    what = {"dependency": "#1", "condition": "title != held"}.get(hold, "a release")
    assert what in check_of(pull)[1] and server.advance(DAY - 60) and not holds(pull)
    server.advance(120).advance(3 * DAY)
    (comment,) = holds(pull)
    assert what in comment and "since 20" in comment


def test_a_fact_that_stays_unknown_is_reported_after_a_quarter_of_an_hour(github, serve_on):
    repo, server = serve_on(github, merging("label=ready"))
    repo.hold_mergeability()
    pull = ready(repo, "one")
    for _ in range(6):
        server.advance(10)
    assert "still working it out" in summary(pull) and "It has waited since" in summary(pull) and not holds(pull)
    assert server.advance(15 * 60) and "conflict is unknown" in holds(pull)[0]
    repo.release_mergeability()
    assert server.advance(15 * 60) and pull.state() == "merged"


@pytest.mark.parametrize("action", ["merge", "queue"])
def test_a_merge_that_gitea_puts_off_for_good_is_reported_with_its_cause(gitea, serve_on, action):
    repo, server = serve_on(gitea, landing_by(action, "label=ready"), {"old.txt": LINES})
    pull = repo.open({"old.txt": changed(LINES, 3, "mine")})
    repo.commit({"new.txt": Renamed("old.txt")})
    pull.add_label("ready")
    ScriptedCi(repo).run_out(server)
    assert action == "queue" or "keeps putting the merge off" in summary(pull)
    server.advance(45).advance(45)
    (comment,) = holds(pull)
    assert "has renamed `old.txt`" in comment and "the `update` command" in comment
    pull.comment("@pullwright update") if action == "merge" else pull.merge_base_in()
    server.settle()
    pull.settle()
    ScriptedCi(repo).run_out(server.advance(60))
    assert pull.state() == "merged"


def test_commits_that_are_in_the_base_already_are_reported(gitea, serve_on):
    repo, server = serve_on(gitea, merging("label=ready"))
    pull = repo.open()
    repo.move("main", pull.head, "maintainer")
    repo.commit({"later": "1\n"})
    pull.add_label("ready")
    server.settle().advance(30)
    assert "its commits are in `main` already" in holds(pull)[0] and "✅" not in summary(pull)


DEPLOY = rule("deploy", ["label=deploy"], github_actions={"workflow": {"dispatch": [{"workflow": "deploy.yml"}]}})


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_dispatch_without_a_reply_is_reported_and_sent_by_refresh(github, was_sent):
    repo = repo_with(github, DEPLOY, files={".github/workflows/deploy.yml": "on: workflow_dispatch\n"})
    pull = repo.open()
    pull.add_label("deploy")
    github.traffic.drop("/dispatches", after=True) if was_sent else github.traffic.refuse(502, "/dispatches")
    run(pull, status=1)
    (comment,) = said(pull, "refusal")
    assert "not known whether" in comment and "`@pullwright refresh`" in comment and "not known" in summary(pull)
    assert writes_of(pull, status=1) == [] and len(repo.dispatches()) == was_sent
    for _ in range(2):
        command(pull, "@pullwright refresh")
    assert len(repo.dispatches()) == was_sent + 1 and "failed" not in summary(pull)


def test_a_fast_clock_ends_no_wait_early(github, serve_on):
    idle = rule("close", ["updated-at<7 days ago"], close={})
    repo, server = serve_on(github, rule_file(idle, rule("merge", ["label=ready", "#check-failure=0"], merge={})))
    pull = repo.open()
    pull.status("ci", "failure")
    pull.add_label("ready")
    server.settle()
    server.skew = 366 * DAY
    pull.push({"fix": "1\n"})
    assert server.settle().advance(200) and pull.state() == "open"
    assert server.advance(101) and pull.state() == "merged"


@pytest.mark.parametrize("forge_agrees", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("jump", [3 * HOUR, 366 * DAY])
def test_it_carries_on_after_a_fast_clock_is_corrected(github, serve_on, jump, restarts, forge_agrees):
    repo, server = serve_on(github, rules({"checks_timeout": None}))
    server.skew, github.date_lead = jump, jump * forge_agrees
    pull, frozen = ready(repo, "one"), ready(repo, "frozen")
    controls.freeze(server.server, repo.full_name, "a release", conditions=["title = frozen"])
    controls.unfreeze(server.server, repo.full_name, controls.freeze(server.server, repo.full_name, "a mistake").id)
    server.settle().advance(700)
    server.skew = github.date_lead = 0
    if restarts:
        server.restart()
    asked = repo.open()
    asked.comment("@pullwright queue")
    ScriptedCi(repo).run_out(server)
    assert [each.state() for each in (pull, asked, frozen)] == ["merged", "merged", "open"]


def test_the_queue_waits_while_the_repository_cannot_be_seen(forge, serve_on):
    repo, server = serve_on(forge, rules())
    pull = ready(repo, "one")
    server.settle()
    (draft,) = drafts(repo)
    forge.traffic.refuse(404, lambda request: not request.graphql and "/app/" not in request.path, times=None)
    gone = {"data": {"repository": None}, "errors": [{"type": "NOT_FOUND", "path": ["repository"], "message": "No"}]}
    forge.traffic.refuse(200, "graphql", times=None, body=gone)
    draft.status("ci")
    for _ in range(11 if forge.kind == "github" else 2):
        server.advance(60 if forge.kind == "github" else 330, failing=None)
    forge.traffic.reset()
    server.advance(31, failing=None)
    assert history(server, repo) == [(pull.number, "PR_MERGED")] and len(repo.pulls()) == 2


def clone_of(repo):
    (path,) = Path(os.environ["PULLWRIGHT_DATA_DIR"]).glob(f"git/*/{repo.full_name.lower()}.git")
    return path


DAMAGE = {
    "no HEAD or config": lambda path: [(path / name).unlink() for name in ("HEAD", "config")],
    "an empty HEAD": lambda path: (path / "HEAD").write_text(""),
    "an empty config": lambda path: (path / "config").write_text(""),
    "no objects": lambda path: shutil.rmtree(path / "objects"),
    "cut packs": lambda path: [
        (pack.chmod(0o600), pack.write_bytes(b"PACK")) for pack in path.glob("objects/pack/*.pack")
    ],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_git_cache_is_made_anew(github, serve_on, damage):
    repo, server = serve_on(github, rules())
    ready(repo, "first")
    ScriptedCi(repo).run_out(server)
    DAMAGE[damage](clone_of(repo))
    pull = ready(repo, "second")
    ScriptedCi(repo).run_out(server.settle(failing=None).advance(5))
    assert pull.state() == "merged"


def test_the_git_cache_lets_go_of_closed_pull_requests(github, serve_on):
    repo, server = serve_on(github, rules())
    heads = []
    for number in range(30):
        pull = ready(repo, f"file{number}")
        heads.append(pull.head)
        server.settle()
        pull.close()
    server.settle()
    git = clone.Git(clone_of(repo), {"GIT_DIR": str(clone_of(repo))})
    assert "pull-" not in git("for-each-ref")
    assert len(set(heads) & set(git("cat-file", "--batch-all-objects", "--batch-check").split())) <= 5


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_repository_that_is_archived_during_a_merge_is_cleaned_up_afterwards(forge, serve_on, moment):
    repo, server = serve_on(forge, rules())
    pull = ready(repo, "one")
    server.settle()
    drafts(repo)[0].status("ci")
    forge.traffic.before("/merge$" if moment == "before" else "PATCH .*/pulls/", repo.archive)
    server.settle(failing=None).advance(700, failing=None)
    repo.archive(False)
    server.advance(31, failing=None).advance(31)
    assert (pull.state(), said(pull), pull.labels()) == ("merged", ["**Merged by the queue**"], {"ready"})
    assert not queue_branches(repo) and not drafts(repo)


@pytest.mark.parametrize(("header", "closes"), [("X-Gitea-Event", True), ("X-GitHub-Event", False)])
def test_no_delivery_meets_the_end_of_an_idle_connection(github, serve, header, closes):
    """Gitea keeps connections for ever, so it is told to close them. For a proxy they outlast a pause."""
    node = serve(with_token(github))
    headers, body = Delivery("ping", {}).signed(SECRET)
    connection = http.client.HTTPConnection("127.0.0.1", node.port)
    for pause in (6, 0):
        connection.request("POST", "/webhook", body, headers | {header: "ping"})
        reply = connection.getresponse()
        assert (reply.status, reply.will_close) == (202, closes) and reply.read()
        threading.Event().wait(0 if closes else pause)
    connection.close()


GREET = rule("greet", [], comment={"message": "Hello"})


def test_two_runs_on_one_machine_take_turns(github):
    pull = repo_with(github, GREET).open()
    github.traffic.delay(0.5, "POST .*/comments")
    line, env = [sys.executable, "-m", "pullwright", "run", pull.url], os.environ | {"PULLWRIGHT_TOKEN": github.token}
    runs = [subprocess.Popen(line, env=env, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in runs] == [0, 0]
    assert len([write for write in github.traffic.writes if write.path.endswith("/comments")]) == 1


def test_a_comment_that_two_machines_both_posted_is_deleted_by_the_next_look(forge):
    pull = repo_with(forge, GREET).open()
    run(pull)
    for comment in pull.comments():
        pull.comment(comment.body, by=forge.bot_login)
    before = len(pull.comments())
    run(pull)
    assert said(pull, "comment") == ["Hello"] and len(pull.comments()) * 2 == before and writes_of(pull) == []


@pytest.mark.parametrize(
    ("condition", "action"), [("-closed", "merge"), ("-closed", "close"), ("#commits-behind>0", "rebase")]
)
def test_a_rule_that_ends_its_own_match_still_takes_its_label_off_after_a_crash(forge, condition, action):
    def prepare():
        pull = behind(forge, rule("it", ["label=go", condition], label={"remove": ["go"]}, **{action: {}}))
        pull.add_label("go")
        return pull

    assert assert_survives_crashes(forge, prepare, lambda pull: (pull.state(), pull.labels()))[1] == set()


def test_a_failed_check_is_named_while_its_alternative_is_awaited(github, serve_on):
    either = {"or": ["check-success=ci", "check-success=other"]}
    repo, server = serve_on(github, rules({"merge_conditions": [either]}))
    pull = ready(repo, "broken")
    ScriptedCi(repo).run_out(server)
    server.advance(1000)
    assert "for other (ci failed)" in holds(pull)[0]


def test_the_summary_says_that_it_was_dequeued(github, serve_on):
    repo, server = serve_on(github, rules())
    pull = repo.open()
    pull.comment("@pullwright dequeue")
    server.settle()
    pull.add_label("ready")
    server.settle()
    assert not drafts(repo) and "Someone has taken it out of the queue" in summary(pull)


def test_two_closed_pull_requests_on_one_commit_leave_the_queues_check_alone(github, serve_on):
    repo, server = serve_on(github, rules())
    repo.branch("release")
    first = ready(repo, "one")
    second = repo.open({}, head=first.branch, base="release")
    second.add_label("ready")
    server.settle()
    second.close()
    ScriptedCi(repo).run_out(server)
    assert first.state() == "merged"
    server.advance(700)
    github.traffic.reset()
    for pull in (second, first):
        pull.edit(title="Another title")
        server.advance(700)
    assert not [write for write in github.traffic.writes if "check-runs" in write.path]


def test_two_queued_pull_requests_on_one_commit_come_to_rest(forge, serve_on):
    filling = rule("queue it", ["label=ready", "updated-at>30 days ago"], queue=None)
    repo, server = serve_on(forge, rules(pull_request_rules=[filling]))
    repo.branch("release")
    first = ready(repo, "one")
    second = repo.open({}, head=first.branch, base="release")
    second.add_label("ready")
    server.settle()
    assert len(drafts(repo)) == 2 and check_of(second)[1].startswith(f"#{first.number}: In the merge queue")
    ScriptedCi(repo).run_out(server)
    assert (first.state(), second.state()) == ("merged", "merged")


def test_two_closed_pull_requests_on_one_commit_come_to_rest(github, serve_on):
    posting = rule("p", ["updated-at>30 days ago"], post_check={"success_conditions": ["base=main"]})
    repo, server = serve_on(github, rule_file(posting))
    repo.branch("release")
    first = repo.open()
    second = repo.open({}, head=first.branch, base="release")
    server.settle()
    first.close()
    second.close()
    github.traffic.reset()
    server.settle()
    assert len(github.traffic.writes) <= 4
