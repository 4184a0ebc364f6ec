"""What the account and its token may do, against what the rule file does."""

from pullwright.engine.engine import Engine, EngineOptions
from pullwright.rules.permissions import permissions_needed
from tests.engine.bot import repo_with, run, said, summary
from tests.gitea.scenes import client_for
from tests.support import rule

MERGE = rule("merge", [], merge={})
DISMISS = rule("dismiss", [], dismiss_reviews={"when": "always"})
TEAM = rule("team", ["author=@core"], label={"add": ["core"]})
DOCUMENTED_SCOPES = ("read:user", "read:organization", "write:issue", "write:repository")


def shortfalls(repo, scopes=None):
    token = scopes and repo.forge.server.token_with(repo.forge.bot_login, scopes)
    client = client_for(repo, token)
    repo.forge.traffic.reset()
    found = client.shortfalls(permissions_needed(Engine(client, EngineOptions()).rules().ruleset))
    assert not repo.forge.traffic.writes
    return found


def test_dismissing_needs_an_admin(gitea):
    repo = repo_with(gitea, DISMISS, MERGE)
    (found,) = shortfalls(repo)
    assert found.is_fatal and "not an admin" in found.problem and "`dismiss_reviews`" in found.problem
    repo.add_user(gitea.bot_login, "admin")
    assert shortfalls(repo) == []


def test_a_refused_dismissal_says_once_what_has_to_change(gitea):
    pull = repo_with(gitea, DISMISS).open()
    for login in ("bob", "carol"):
        pull.review(pull.repo.writer(login))
    for _ in range(2):
        run(pull, status=1)
        assert len(said(pull)) == 1 and "admin" not in summary(pull)
    (comment,) = said(pull)
    assert "pullwright-bot, is not one. An admin can change that under Settings, Collaborators." in comment


def test_teams_need_membership(gitea):
    repo = repo_with(gitea, TEAM)
    (found,) = shortfalls(repo)
    assert "not a member" in found.problem
    repo.add_team("core", [gitea.bot_login])
    assert shortfalls(repo, DOCUMENTED_SCOPES) == []


def test_what_is_switched_off_or_not_granted(gitea):
    dispatch = {"workflow": {"dispatch": [{"workflow": "ci.yml"}]}}
    repo = repo_with(gitea, MERGE, rule("start", ["deployment-success=live"], github_actions=dispatch))
    repo.add_user(gitea.bot_login, "read")
    write, actions, deployments = (found.problem for found in shortfalls(repo))
    assert "may not write" in write and "Actions are switched off" in actions and "no deployments" in deployments


def test_a_merge_allowlist_and_what_a_writer_cannot_read(gitea):
    repo = repo_with(gitea, MERGE)
    repo.set_protection(enable_merge_whitelist=True, merge_whitelist_usernames=["maintainer"])
    allowlist, unreadable = shortfalls(repo)
    assert allowlist.is_fatal and "Merge Allowlist" in allowlist.advice
    assert not unreadable.is_fatal and "up-to-date" in unreadable.problem


def test_each_missing_scope_is_named(gitea):
    repo = repo_with(gitea, MERGE, TEAM)
    repo.add_team("core", [gitea.bot_login])
    found = shortfalls(repo, ("read:user", "read:issue", "read:repository"))
    assert [each.problem.split("`")[1] for each in found] == ["write:repository", "write:issue", "read:organization"]
    assert shortfalls(repo, ("all",)) == []
