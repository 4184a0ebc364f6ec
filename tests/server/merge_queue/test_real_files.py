"""Other projects' rule files that have a queue, each through the life of a pull request that tries to be merged."""

import csv
import re

import pytest

from pullwright.config.rulefile import load
from pullwright.config.yaml.tree import decode
from pullwright.language.conditions import Group, leaves
from pullwright.rules.ruleset import Rule, Ruleset
from pullwright.server.merge_queue import controls
from pullwright.store import action_log
from tests.actions.test_real_files import CASES, has_queue, wanted
from tests.engine.bot import RULES
from tests.server.harness import with_token
from tests.support import NO_SHARED


def files_with_a_queue():
    if not CASES.is_dir():
        return [pytest.param("", marks=pytest.mark.skip(NO_SHARED))]
    rows = csv.DictReader(CASES.with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
    return [row["file"] for row in rows if row["expect"] == "runs" and has_queue(CASES / row["file"])]


def as_rules(*trees):
    return [Rule("", tree or Group("and", ()), {}, None) for tree in trees]


@pytest.mark.parametrize("name", files_with_a_queue())
def test_opened_passing_approved_queued_merged(github, stepped, name):
    data = (CASES / name).read_bytes()
    ruleset = Ruleset(load(decode(name, data), lambda other: decode(other, b"{}"), acting=True))
    if ruleset.settings.extends:
        github.repo({RULES: "{}"}, name=ruleset.settings.extends)
    rule = [rule for rule in ruleset.acting_rules if "queue" in rule.actions][:1]
    queue = ruleset.queues.get((rule and rule[0].actions["queue"].name) or "") or next(iter(ruleset.queues.values()))
    leading = [*rule, *as_rules(queue.queue_conditions, queue.merge_conditions, *ruleset.protections)]
    repo = github.repo({RULES: data}, default_branch=next(iter(wanted(leading, "base")), "main"))
    accounts = (queue.draft_bot_account, queue.update_bot_account, queue.merge_bot_account)
    logins = {repo.writer(each.source) for each in accounts if each and re.fullmatch(r"[\w-]+", each.source)}
    tokens = ",".join(f"{login}={github.token_of(login)}" for login in logins)
    server = stepped(with_token(github, repo) | {"PULLWRIGHT_BOT_TOKENS": tokens})
    pull = repo.open(author=next(iter(wanted(leading, "author")), "alice"), title="fix: a change", body="Why it is.")
    checks = set(wanted(leading, "check-success") + wanted(leading, "check-success-or-neutral") or ["ci"]) - {"Summary"}
    tested = set()

    def run_ci():
        server.advance(700).advance(queue.batch_max_wait_time.total_seconds())
        while new := {each.head for each in repo.pulls("open")} - tested:
            for commit in new:
                tested.add(commit)
                for check in checks:
                    repo.status(commit, check)
            server.advance(700)

    for login in ("bob", "carol", *wanted(leading, "approved-reviews-by")):
        repo.add_user(login)
        if login != pull.author and login[0] != "@":
            pull.review(login)
    patterns = [
        leaf.comparison for rule in leading for leaf in leaves(rule.conditions) if leaf.text.startswith("label")
    ]
    for label in (*wanted(leading, "label"), *(c.operand.split("|")[0] for c in patterns if c.operator == "~=")):
        pull.add_label(label)
    repo.commit({"meanwhile": "1"})
    run_ci()
    if pull.state() == "open":
        pull.comment("@mergifyio queue")
        run_ci()
    reasons = [(left.reason, left.detail) for left in controls.history(server.server, repo.full_name)]
    assert pull.state() == "merged", (reasons, [comment.body for comment in pull.comments()])
    assert reasons[:1] == [("PR_MERGED", "")] or any("merge" in rule.actions for rule in ruleset.rules)
    # The people, teams, branches and workflows that a file names are not on this forge.
    absent = ("no token for", "there is no branch", "cannot be assigned", "collaborators", "own base branch")
    errors = [entry.error for entry in server.read(action_log.search, repo.full_name.lower()) if entry.error]
    assert [error for error in errors if not any(cause in error for cause in absent)] == []
