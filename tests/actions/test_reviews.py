"""`review`, `request_reviews` and `dismiss_reviews`."""

from collections import Counter

import pytest

from tests.actions.scenes import as_account, behind, may_dismiss
from tests.engine.bot import repo_with, run, said, summary, writes_of
from tests.support import pullwright, rule, rule_file, write

STALE = rule("stale", [], dismiss_reviews={})


def verdicts(pull):
    return [(review.author, review.state) for review in pull.reviews()]


def with_writers(repo, *logins):
    for login in logins:
        repo.add_user(login)
    return repo


@pytest.mark.parametrize(
    ("kind", "state"), [("APPROVE", "APPROVED"), ("REQUEST_CHANGES", "CHANGES_REQUESTED"), ("COMMENT", "COMMENTED")]
)
def test_review_once(forge, kind, state):
    pull = repo_with(forge, rule("review", [], review={"type": kind, "message": "Hello {{ author }}"})).open()
    run(pull)
    (review,) = pull.reviews()
    assert (review.author, review.state, review.body, review.commit) == (
        forge.bot_login,
        state,
        "Hello alice",
        pull.head,
    )
    assert writes_of(pull) == []


def test_our_approval_counts_for_a_merge_in_the_same_run(forge):
    repo = repo_with(forge, rule("merge", ["#approved-reviews-by>=1"], merge={}), rule("approve", [], review={}))
    repo.protect(approvals=1)
    pull = repo.open()
    run(pull)
    assert pull.state() == "merged"


def test_two_rules_approve_once(github):
    pull = repo_with(github, *(rule(name, [], review={"message": name}) for name in "ab")).open()
    run(pull)
    assert len(pull.reviews()) == 1


def test_a_request_for_changes_wins_over_an_approval(forge):
    pull = repo_with(forge, rule("yes", [], review={}), rule("no", [], review={"type": "REQUEST_CHANGES"})).open()
    run(pull)
    assert verdicts(pull) == [(forge.bot_login, "CHANGES_REQUESTED")]


def test_an_approval_that_a_person_dismissed_returns_only_after_a_push(forge):
    pull = repo_with(forge, rule("approve", [], review={})).open()
    run(pull)
    pull.dismiss(pull.reviews()[0])
    run(pull)
    assert [review.state for review in pull.reviews()] == ["DISMISSED"]
    pull.push({"more.txt": "more\n"})
    run(pull)
    assert [review.state for review in pull.reviews()] == ["DISMISSED", "APPROVED"]


def test_our_own_pull_request_needs_another_account(forge):
    repo = repo_with(forge, rule("self", [], review={}), rule("other", [], review={"bot_account": "robot"}))
    pull = repo.open(author=forge.bot_login)
    run(pull, env=as_account(repo, "robot"), status=1)
    assert verdicts(pull) == [("robot", "APPROVED")] and "cannot review its own" in summary(pull)


def test_request_users_and_teams_but_never_the_author(forge):
    options = {"users": ["alice", "@bob"], "teams": ["@core"], "users_from_teams": ["docs"]}
    repo = with_writers(repo_with(forge, rule("ask", [], request_reviews=options)), "bob")
    repo.add_team("core", ["carol"])
    repo.add_team("docs", ["dan", "alice", *([forge.bot_login] if forge.kind == "gitea" else [])])
    pull = repo.open()
    run(pull)
    assert pull.requested_reviewers() - {forge.bot_login} == {"bob", "@core", "dan"}
    pull.review("bob")
    run(pull)
    assert "bob" not in pull.requested_reviewers()
    assert writes_of(pull) == []


def test_a_withdrawn_request_is_not_repeated(forge):
    pull = with_writers(repo_with(forge, rule("ask", [], request_reviews={"users": ["bob"]})), "bob").open()
    run(pull)
    pull.repo.api("DELETE", f"/pulls/{pull.number}/requested_reviewers", {"reviewers": ["bob"]})
    run(pull)
    assert pull.requested_reviewers() == set()


def test_one_who_cannot_be_asked_spoils_it_for_nobody(forge):
    pull = with_writers(repo_with(forge, rule("ask", [], request_reviews={"users": ["nobody9", "bob"]})), "bob").open()
    run(pull, status=1)
    assert pull.requested_reviewers() == {"bob"} and len(said(pull)) == 1 and "nobody9" in said(pull)[0]
    assert writes_of(pull, status=1) == []


def test_a_random_choice_stays_the_same(forge):
    logins = ["bob", "carol", "dan"]
    ask = rule("ask", [], request_reviews={"users": logins, "random_count": 1})
    pull = with_writers(repo_with(forge, ask), *logins).open()
    run(pull)
    (chosen,) = pull.requested_reviewers()
    pull.review(chosen)
    pull.push({"more.txt": "more\n"})
    run(pull)
    assert pull.requested_reviewers() == set()


def test_a_random_choice_follows_the_weights():
    rules = rule_file(rule("ask", [], request_reviews={"users": {"bob": 3, "carol": 1}, "random_count": 1}))
    facts = write("facts.jsonl", "".join(f'{{"number": {number}}}\n' for number in range(1, 801)))
    results = pullwright("simulate", "--config", write("rules.yml", rules), "--facts", facts, "--format", "json").lines
    chosen = Counter(login for result in results for login in result["actions"][0]["users"])
    assert chosen.total() == 800 and 550 < chosen["bob"] < 650


def reviewed(repo):
    pull = with_writers(may_dismiss(repo), "bob", "carol", "dan").open()
    pull.review("bob")
    pull.review("carol", "CHANGES_REQUESTED")
    pull.review("dan")
    return pull


def dismissed(pull):
    return {login for login, state in verdicts(pull) if state == "DISMISSED"}


@pytest.mark.parametrize(
    ("options", "whose"),
    [({}, {"bob", "carol", "dan"}), ({"approved": ["Bob"], "changes_requested": False}, {"bob"})],
    ids=["all", "some"],
)
def test_dismiss_after_a_push(forge, options, whose):
    pull = reviewed(repo_with(forge, rule("stale", [], dismiss_reviews=options)))
    run(pull)
    assert dismissed(pull) == set()
    pull.push({"more.txt": "more\n"})
    run(pull)
    assert dismissed(pull) == whose
    pull.review("bob")
    run(pull)
    assert verdicts(pull)[-1] == ("bob", "APPROVED")


def test_dismiss_those_who_are_asked_again(github):
    options = {"when": "always", "approved": "from_requested_reviewers", "changes_requested": False}
    again = [rule(name, [], dismiss_reviews={**options, "message": name + " {{ number }}"}) for name in "ab"]
    pull = reviewed(repo_with(github, *again))
    pull.request_review("dan")
    (dismissal,) = [write for write in writes_of(pull) if "dismissals" in write.path]
    assert (dismissed(pull), dismissal.json["message"]) == ({"dan"}, "a 1")


@pytest.mark.parametrize("action", ["update", "rebase", "squash"])
def test_our_own_change_of_the_head_dismisses_nothing(forge, action):
    pull = behind(forge, STALE, rule("move", [], **{action: {}}))
    with_writers(may_dismiss(pull.repo), "bob")
    before = pull.review("bob").commit
    run(pull)
    pull.settle()
    run(pull)
    assert pull.head != before and verdicts(pull) == [("bob", "APPROVED")]


def test_a_push_under_our_name_does(forge):
    pull = reviewed(repo_with(forge, STALE))
    pull.push({"more.txt": "more\n"}, author=forge.bot_login)
    run(pull)
    assert len(dismissed(pull)) == 3


def test_our_update_does_not_hide_a_push_before_it(forge):
    pull = behind(forge, rule("move", [], update={}), rule("stale", ["#commits-behind=0"], dismiss_reviews={}))
    with_writers(may_dismiss(pull.repo), "bob")
    pull.review("bob")
    pull.push({"unreviewed.txt": "new\n"})
    run(pull)
    assert dismissed(pull) == {"bob"}


def test_a_review_of_a_commit_that_is_gone_is_dismissed(github):
    pull = reviewed(repo_with(github, STALE))
    pull.force_push({"other.txt": "other\n"}, author=github.bot_login)
    pull.repo.git("prune", "--expire=now")
    run(pull)
    assert len(dismissed(pull)) == 3


def test_gitea_lets_only_an_admin_dismiss(gitea):
    pull = with_writers(repo_with(gitea, rule("stale", [], dismiss_reviews={"when": "always"})), "bob").open()
    pull.review("bob")
    run(pull, status=1)
    assert "admin" in said(pull)[0] and dismissed(pull) == set()
