"""The first release runs for real, and this one takes over its data directory and its pull requests."""

import subprocess
from pathlib import Path

import pytest

from tests.landing.scenes import holds
from tests.server.harness import as_app, with_token
from tests.server.merge_queue.scenes import ScriptedCi, drafts, files_at, ready, repo_with, rules, said
from tests.support import rule

FIRST_RELEASE = "4530d25"
API_TOKEN = "a-token-for-the-api"
RULES = rules(
    {"queue_conditions": ["label != wait"]},
    pull_request_rules=[
        rule("queue it", ["label = ready", "base = main"], queue=None),
        rule("merge backports", ["label = ready", "base = stable"], merge={}),
        rule("greet", ["base = main"], comment={"message": "Thanks."}),
    ],
)


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The settings with which a process runs that release."""
    folder, checkout = tmp_path_factory.mktemp("release"), Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "src"], cwd=checkout, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not reach back to {FIRST_RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder / "src")}


@pytest.mark.parametrize(
    ("forge", "database"), [("github", "sqlite"), ("github", "postgresql"), ("gitea", "sqlite")], indirect=True
)
def test_what_the_first_release_left_is_carried_on(forge, database, serve, first_release):
    repo = repo_with(forge, RULES)
    repo.commit({"README.md": "Stable\n"}, "stable")
    repo.add_label("wait")
    settings = as_app(forge) if forge.kind == "github" else with_token(forge, repo)
    node = serve(settings | database | first_release | {"PULLWRIGHT_API_TOKEN": API_TOKEN}).listen_to(repo)

    def api(method, path, body=None):
        url = f"{node.url}/api/repos/{repo.full_name}{path}"
        reply = node.client.request(method, url, json=body, headers={"Authorization": f"Bearer {API_TOKEN}"})
        return reply.raise_for_status().json() if reply.content else reply.raise_for_status()

    def obeyed(pull, command):
        pull.comment(f"@pullwright {command}")
        node.wait_for(lambda: said(pull, "answer"), f"the answer to {command}")
        return pull

    def backports():
        return [pull for pull in repo.pulls() if pull.branch.startswith("mergify/bp/")]

    node.settle(forge)
    clashing = repo.open({"README.md": "Changed\n"})
    clashing.settle()
    clashing.merge()
    obeyed(clashing, "backport stable")
    (conflicted,) = backports()
    freeze = api("POST", "/freezes", {"reason": "a release", "conditions": ["title = frozen"]})
    running = obeyed(ready(repo, "running"), "backport stable")
    (draft,) = node.wait_for(lambda: drafts(repo), "the first draft")
    dequeued, frozen = ready(repo, "dequeued"), ready(repo, "frozen")
    node.wait_for(lambda: said(dequeued) and said(frozen), "both to be queued")
    obeyed(dequeued, "dequeue")
    asked, pushed_to = (repo.open({name: "1\n"}, author="eve", fork=True) for name in ("asked", "pushed"))
    for pull in (asked, pushed_to):
        pull.add_label("wait")
        obeyed(pull, "queue")
    node.settle(forge)
    assert "warnings" not in api("GET", "/queue")["branches"]["main"], "this is not the first release"
    node.stop()

    pushed_to.push({"unseen": "1\n"})
    del node.env["PYTHONPATH"]
    node.start().settle(forge)
    assert draft.state() == "open" and [each["id"] for each in api("GET", "/queue")["freezes"]] == [freeze["id"]]
    draft.status("ci")
    node.wait_for(lambda: running.state() == "merged", "the test that was running to count")
    node.wait_for(lambda: len(backports()) == 2, "the backport that was waiting")

    ci = ScriptedCi(repo)
    conflicted.remove_label("conflicts")
    conflicted.add_label("ready")
    for pull in (asked, pushed_to):
        pull.remove_label("wait")
    node.wait_for(lambda: not ci.run() and asked.state() == "merged" and holds(conflicted), "the waiting command")
    node.settle(forge)
    assert files_at(repo, "main") == {"running", "asked"} and conflicted.state() == "open"
    assert "`eve` pushed" in holds(pushed_to)[0] and "not resolved" in holds(conflicted)[0]

    api("DELETE", f"/freezes/{freeze['id']}")
    node.wait_for(lambda: not ci.run() and frozen.state() == "merged", "the end of the freeze")
    node.settle(forge)
    assert dequeued.state() == "open" and not drafts(repo)
    for pull in (running, dequeued, frozen, asked):
        assert (said(pull, "comment"), len(said(pull)), holds(pull)) == (["Thanks."], 1, [])
