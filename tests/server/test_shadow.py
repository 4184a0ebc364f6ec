"""`serve --shadow` beside Mergify."""

from pullwright.store import action_log, pulls
from tests.engine.bot import repo_with, said
from tests.server.harness import as_app, with_token
from tests.support import pullwright, rule

MERGIFY = "mergify[bot]"
RULES = (
    rule("docs", ["files~=^docs/"], label={"add": ["docs"]}, comment={"message": "Thanks, @{{author}}."}),
    rule("merge", ["label=ready"], merge={}),
)


def report():
    found = pullwright("shadow", "--format", "json", status=0).json
    return (
        found["agreed"],
        found["pending"],
        [(row["number"], row["side"], row["what"]) for row in found["differences"]],
    )


def test_it_writes_nothing_and_reports_the_differences(github, stepped, database):
    repo = repo_with(github, *RULES)
    server = stepped(as_app(github) | database, shadow=True)
    assert "Nothing has been recorded" in pullwright("shadow", status=0).out
    agreed, missed, overtaken, merged = (repo.open({f"docs/{n}.md": "A.\n"} if n < 3 else None) for n in range(4))
    merged.add_label("ready")
    server.settle()
    assert report() == (0, 7, [])
    assert len(server.read(action_log.search, repo.full_name, rule="docs")) == 6

    quick = repo.open({"docs/quick.md": "A.\n"})  # Mergify is there before us
    for pull in (agreed, quick):
        pull.add_label("docs", by=MERGIFY)
        pull.comment("Thanks, @alice.", by=MERGIFY)
    missed.add_label("docs", by=MERGIFY)
    missed.add_label("surprise", by=MERGIFY)
    overtaken.force_push({"code.py": "pass\n"})
    merged.merge(by=MERGIFY)
    server.settle().advance(601)
    assert report() == (6, 0, [(2, "theirs", "add label surprise"), (2, "ours", "comment: Thanks, @alice.")])
    assert "only Pullwright would: comment: Thanks, @alice.  (rule: docs)" in pullwright("shadow", status=0).out
    assert [request for request in github.traffic.writes if "access_tokens" not in request.path] == []


def test_after_the_switch_the_rules_act_and_the_commands_of_before_do_not_run(github, stepped):
    repo = repo_with(github, *RULES)
    settings = with_token(github, repo)
    watching = stepped(settings, shadow=True)
    pull = repo.open({"docs/a.md": "A.\n"})
    pull.comment("@Mergifyio help")
    watching.settle().advance(5)
    assert github.traffic.writes == []
    stepped(settings)
    assert (pull.labels(), said(pull)) == ({"docs"}, ["Thanks, @alice."])


def test_a_bot_of_another_name_is_agreed_with_and_not_repeated(github, stepped):
    repo = repo_with(github, *RULES)
    settings = with_token(github, repo) | {"PULLWRIGHT_SHADOW_LOGIN": "old-bot"}
    watching, pull = stepped(settings, shadow=True), repo.open({"docs/a.md": "A.\n"})
    watching.settle()
    pull.add_label("docs", by="old-bot")
    pull.comment("Thanks, @alice.", by="old-bot")
    watching.settle().advance(601)
    assert report() == (2, 0, [])
    stepped(settings)
    assert said(pull) == []


def test_rules_that_hand_over_by_a_label_are_both_shown_as_matching(github, stepped):
    rules = rule("first", ["label!=seen"], label={"add": ["seen"]}), rule("then", ["label=seen"], close={})
    repo = repo_with(github, *rules)
    server, pull = stepped(with_token(github, repo), shadow=True), repo.open()
    first, then = server.settle().read(pulls.verdicts, repo.full_name, pull.number)
    assert (first["truth"], first["remarks"], then["truth"], len(then["remarks"])) == (True, [], True, 1)


def test_on_gitea_from_the_command_line(gitea, serve):
    repo = repo_with(gitea, *RULES)
    node = serve(with_token(gitea), "--shadow").listen_to(repo)
    repo.open({"docs/a.md": "A.\n"})
    node.wait_for(lambda: pullwright("shadow", "--format", "json", env=node.env, status=0).json["pending"] == 2)
    assert gitea.traffic.writes == []
