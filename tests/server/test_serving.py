"""`pullwright serve` as a process, from the forge's own webhook to the action, on both forges."""

from tests.engine.bot import repo_with, said
from tests.server.harness import as_app, with_token
from tests.support import rule

RULES = (
    rule("docs", ["files~=^docs/"], label={"add": ["docs"]}, comment={"message": "Thanks, @{{author}}."}),
    rule("conflict", ["conflict"], label={"toggle": ["conflict"]}),
    rule("merge", ["label=ready", "check-success=ci"], merge={}),
)


def test_the_life_of_a_pull_request(forge, serve):
    repo = repo_with(forge, *RULES)
    node = serve(as_app(forge) if forge.kind == "github" else with_token(forge)).listen_to(repo)
    pull = repo.open({"docs/a.md": "A.\n", "README.md": "two\n"}, fork=True)
    node.wait_for(lambda: pull.labels() == {"docs"})
    repo.commit({"README.md": "three\n"})
    node.wait_for(lambda: pull.labels() == {"docs", "conflict"})
    pull.merge_base_in({"README.md": "four\n"})
    node.wait_for(lambda: pull.labels() == {"docs"})
    pull.comment("@pullwright help")
    node.wait_for(lambda: len(said(pull)) == 2)
    pull.add_label("ready")
    node.settle(forge)
    pull.status("ci")
    node.wait_for(lambda: pull.state() == "merged")
    node.settle(forge)
    assert [text[:15] for text in said(pull)].count("Thanks, @alice.") == 1
    assert node.stop() == 0


def test_on_gitea_echoes_and_irrelevant_events_cost_nothing(gitea, serve):
    repo = repo_with(gitea, rule("seen", ["label!=skip"], label={"add": ["a", "b"]}, assign={"add_users": ["alice"]}))
    node = serve(with_token(gitea, repo)).listen_to(repo)
    node.settle()
    gitea.traffic.reset()
    pull = repo.open()
    node.wait_for(lambda: "Summary" in pull.statuses())
    pull.status("ci")
    pull.comment("Looks good.")

    def delivered():
        return sum(count for name, count in node.metrics().items() if name.startswith("deliveries_total"))

    # The push, the opening, our labels, assignee, comment and status, and the two above.
    node.wait_for(lambda: delivered() >= 8)
    node.settle()
    assert len([r for r in gitea.traffic.requests if r.path.endswith(f"/pulls/{pull.number}")]) == 1
