"""What Gitea does in its own way: each merge method, and updates in place."""

from tests.server.harness import with_token
from tests.server.merge_queue.scenes import (
    CI,
    ScriptedCi,
    drafts,
    files_at,
    queue_branches,
    ready,
    repo_with,
    rules,
    said,
)

METHODS = ("squash", "rebase", "fast-forward", "merge-batch")


def test_each_merge_method_lands_the_tested_tree(gitea, serve):
    batches = {"batch_size": 2, "batch_max_wait_time": "1 hour"}
    repos = {method: repo_with(gitea, rules({"merge_method": method, **batches})) for method in METHODS}
    repos["merge-batch"].api("PATCH", "", {"has_pull_requests": True, "allow_manual_merge": True})
    pulls = {method: [ready(repo, name) for name in "ab"] for method, repo in repos.items()}
    node, cis = serve(with_token(gitea, *repos.values())), {method: ScriptedCi(repos[method]) for method in METHODS}
    for repo in repos.values():
        node.listen_to(repo)

    def is_done():
        for ci in cis.values():
            ci.run()
        return all(files_at(r, "main") == {"a", "b"} and not queue_branches(r) for r in repos.values())

    node.wait_for(is_done, "the batches to land", seconds=200, pause=0.25)  # each round starts git several times
    node.settle(seconds=100)
    for method, repo in repos.items():
        (tested,) = cis[method].results
        assert repo.git("rev-parse", "main^{tree}") == repo.git("rev-parse", f"{tested}^{{tree}}") and not drafts(repo)
        assert [said(pull) for pull in pulls[method]] == [["**Merged by the queue**"]] * 2
        assert {pull.state() for pull in pulls[method]} == {"closed" if method == "fast-forward" else "merged"}


def test_in_place(gitea, serve):
    repo = repo_with(gitea, rules({"queue_conditions": CI}, merge_queue={"max_parallel_checks": 1}))
    pull = ready(repo, "one")
    pull.status("ci")
    before = pull.head
    repo.commit({"meanwhile": "1"})
    node = serve(with_token(gitea, repo)).listen_to(repo)
    node.wait_for(lambda: pull.head != before and "being tested" in "".join(said(pull)), seconds=100)
    assert pull.state() == "open" and files_at(repo, pull.head) == {"one", "meanwhile"}
    pull.status("ci")
    node.wait_for(lambda: pull.state() == "merged", seconds=100)
    assert len(repo.pulls()) == 1
