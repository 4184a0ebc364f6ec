"""`merge_protections` and freezes, and what becomes of a queue without the server."""

import yaml

from pullwright.server.merge_queue import controls
from tests.engine.bot import command, run, summary, writes_of
from tests.server.merge_queue.scenes import ScriptedCi, check_of, ready, repo_with, rules, said
from tests.support import simulate

CHECK = "Mergify Merge Protections"
TITLE = {"name": "A tidy title", "if": ["base = main"], "success_conditions": ["title ~= ^fix:", "#check-failure = 0"]}
TESTED = {"name": "Tested", "if": ["files ~= ^src"], "success_conditions": ["check-success = ci"]}
MERGE = {"name": "merge", "conditions": ["label = ready"], "actions": {"merge": None}}


def test_the_check_and_the_comment_under_run(forge):
    pull = repo_with(forge, yaml.safe_dump({"merge_protections": [TITLE, TESTED]})).open({"src/a": "1"})
    run(pull)
    assert check_of(pull, CHECK) == ("failure", "0 of 2 protections met")
    assert "- [ ] `title ~= ^fix:`" in said(pull, "protections")[0]
    pull.edit(title="fix: it")
    run(pull)
    assert check_of(pull, CHECK) == ("pending", "1 of 2 protections met")
    pull.status("ci")
    run(pull)
    assert check_of(pull, CHECK)[0] == "success" and len(said(pull, "protections")) == 1
    assert writes_of(pull) == [] and pull.state() == "open"


def test_auto_merge_needs_a_protection_that_applies(forge):
    settings = {"auto_merge_conditions": True, "post_comment": False}
    repo = repo_with(forge, yaml.safe_dump({"merge_protections": [TESTED], "merge_protections_settings": settings}))
    repo.protect("main", checks=[CHECK])
    covered, other = repo.open({"src/a": "1"}), repo.open({"docs/a": "1"})
    run(covered)
    assert covered.state() == "open"
    for pull in (covered, other):
        pull.status("ci")
        pull.settle()
        run(pull)
    assert (covered.state(), other.state(), said(covered, "protections")) == ("merged", "open", [])


def test_a_protection_keeps_a_pull_request_out_of_the_queue(start):
    repo, server = start(rules(merge_protections=[TITLE]))
    repo.protect("main", checks=[CHECK])
    pull, ci = ready(repo, "one"), ScriptedCi(repo)
    ci.run_out(server)
    assert not ci.results
    pull.edit(title="fix: one")
    ci.run_out(server)
    assert pull.state() == "merged"


def test_a_freeze_holds_the_merge_action(start):
    repo, server = start(yaml.safe_dump({"pull_request_rules": [MERGE]}))
    freeze = controls.freeze(server.server, repo.full_name, "release", exclude=["label = hotfix"])
    held, urgent = ready(repo, "held"), ready(repo, "urgent")
    server.settle()
    urgent.add_label("hotfix")
    server.settle()
    assert (held.state(), urgent.state(), check_of(held, CHECK)) == ("open", "merged", ("pending", "Merges are frozen"))
    controls.unfreeze(server.server, repo.full_name, freeze.id)
    server.settle()
    assert held.state() == "merged"


def test_without_the_server_the_queue_says_so_and_does_nothing(github):
    repo = repo_with(github, rules())
    pull = ready(repo, "one")
    run(pull)
    command(pull, "@pullwright queue")
    assert "needs the server" in summary(pull) and "needs the server" in said(pull, "answer")[0]
    assert (pull.state(), pull.labels(), len(repo.pulls())) == ("open", {"ready"}, 1)


def test_simulate_lists_the_queue_that_would_take_it():
    queues = [{"name": "hot", "queue_conditions": ["label = hot"]}, {"name": "usual", "queue_conditions": ["-locked"]}]

    def listed(**facts):
        return [(each["action"], each["name"]) for each in simulate(rules(queue_rules=queues), facts).json["actions"]]

    assert listed(label=["ready"]) == [("queue", "usual")] and listed(label=["ready", "hot"]) == [("queue", "hot")]
    assert listed(label=["ready"], locked=True) == listed(label=["ready"], draft=True) == []
