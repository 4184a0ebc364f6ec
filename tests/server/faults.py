"""The fault rounds: the same people do the same things twice, once in peace and once while everything fails."""

import contextlib
import random
import threading

import httpx2

from tests.engine.bot import marker_and_text, repo_with
from tests.forges.loopback import Reply, Server
from tests.server.harness import Node, add_webhook, as_app, with_token
from tests.support import rule

# What people do below only ever adds to what these rules match, so the end does not depend on when we look.
RULES = (
    rule("docs", ["files~=^docs/"], label={"add": ["docs"]}, comment={"message": "Thanks for the docs."}),
    rule("tests", ["files~=^tests/"], label={"add": ["tests"]}, assign={"add_users": ["maintainer"]}),
    rule("conflict", ["conflict"], label={"toggle": ["conflict"]}, comment={"message": "Please rebase."}),
    rule("red", ["check-failure=ci"], comment={"message": "CI has failed."}),
    rule("merge", ["label=ready", "check-success=ci"], merge={}),
    rule("merged", ["merged"], comment={"message": "Merged."}),
)
FAILING = 0.05
_PAUSE = 0.5  # reading every pull request without one would starve the server of the forge


def act(repo, number):
    """One round: a new pull request, and one of four fates."""
    pull = repo.open({f"docs/{number}.md": "One.\n"}, title=f"Change {number}", head=f"round-{number}")
    match number % 4:
        case 0:
            pull.add_label("ready")
            pull.status("ci")
        case 1:
            repo.commit({f"docs/{number}.md": "Another.\n"})
        case 2:
            pull.push({f"tests/{number}.py": "pass\n"})
            pull.comment("@pullwright help")
        case 3:
            pull.status("ci", "failure")
            pull.close()


def outcome(repo):
    """All that we have left on each pull request. A doubled comment shows as a longer list."""

    def of(pull):
        marked = [marker_and_text(comment) for comment in pull.comments()]
        texts = sorted(text for marker, text in marked if marker and marker["kind"] != "notes")
        # A busy Gitea can put a merge off for over a minute, which is rightly reported, once, in either run.
        if put_off := next((text for text in texts if "keeps putting the merge off" in text), None):
            texts.remove(put_off)
        runs = [run.summary for run in pull.check_runs() if run.name == "Summary"]
        return pull.state(), pull.labels(), pull.assignees(), texts, runs[-1:]

    return {pull.number: of(pull) for pull in repo.pulls()}


def has_ended(found, rounds):
    """What the rules must have done, so that the undisturbed run is not taken on trust."""
    fates = [("merged", {"docs", "ready"}, "Merged."), ("open", {"docs", "conflict"}, "Please rebase.")]
    fates += [("open", {"docs", "tests"}, "@pullwright refresh"), ("closed", {"docs"}, "CI has failed.")]
    return len(found) == rounds and all(
        (state, labels) == fates[index % 4][:2] and any(fates[index % 4][2] in text for text in texts)
        for index, (state, labels, _, texts, _) in enumerate(found.values())
    )


class Relay:
    """Stands between the forge and the server. It drops, doubles and reorders deliveries while `chance` is set."""

    def __init__(self, node):
        self.node, self.chance, self._held = node, None, []
        self._server, self._client = Server(self._answer), httpx2.Client(trust_env=False)
        self.url, self.watch = f"{self._server.url}/webhook", lambda request: None

    def _answer(self, request):
        self.watch(request)
        fate = self.chance.choice(["drop", "lose", "double", "hold", "hold", *["pass"] * 5]) if self.chance else "pass"
        if fate in ("drop", "lose", "hold"):
            self._held += [request] * (fate == "hold")
            return Reply(500 if fate == "drop" else 202)
        held, self._held = self._held, []
        statuses = [self._forward(each) for each in [request] * (1 + (fate == "double")) + held[::-1]]
        return Reply(statuses[0])

    def _forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name.lower().startswith("x-")}
        try:
            return self._client.post(f"{self.node.url}/webhook", content=request.body, headers=headers).status_code
        except httpx2.TransportError:
            return 502

    def close(self):
        self._server.close()
        self._client.close()


def fail_some(traffic, chance):
    """In equal parts: an error, a dropped connection, and one that is dropped after the request has taken effect."""

    def sometimes(_):
        return chance.random() < FAILING / 3

    traffic.refuse(502, sometimes, times=None)
    traffic.drop(sometimes, times=None)
    traffic.drop(sometimes, times=None, after=True)


def run_rounds(forge, folder, rounds, database, seed=1):
    """Gives the outcome of the undisturbed run and that of the disturbed one. `database()` gives an empty one."""
    chance, expected = random.Random(seed), None
    for name in ("calm", "stormy"):
        repo = repo_with(forge, *RULES)
        settings = as_app(forge, selected=[repo.model]) if forge.kind == "github" else with_token(forge, repo)
        node = Node(folder / name, settings | database() | {"PULLWRIGHT_SWEEP_SECONDS": "3" if expected else "600"})
        with contextlib.closing(node), contextlib.closing(Relay(node)) as relay:
            add_webhook(repo, relay.url)
            node.start().settle(forge)
            if expected is None:
                expected = _calm(node, repo, rounds)
                continue
            relay.chance = chance
            fail_some(forge.traffic, chance)
            for number in range(rounds):
                _round(node, repo, number, chance)
            _wait_while_merges_go_on(node, repo, expected, 120 + rounds)
            _tell_of_open_merges(repo, expected)
            forge.traffic.reset()
            node.settle(seconds=90)
            assert "Traceback" not in node.output, node.output
            return expected, outcome(repo)
    raise AssertionError


def _wait_while_merges_go_on(node, repo, expected, seconds):
    """After each merge Gitea checks every open pull request again, at its own pace, before it allows the next."""
    before = None
    while (states := [pull.state() for pull in repo.pulls()]) != before:
        before = states
        with contextlib.suppress(AssertionError):  # the caller's comparison tells more
            node.wait_for(lambda: outcome(repo) == expected, "", seconds, _PAUSE)
            return


def _tell_of_open_merges(repo, expected):
    """The replies tell a merge that the forge kept putting off from one that we stopped asking for."""
    requests = list(repo.forge.traffic.requests)
    for pull in repo.pulls():
        if expected[pull.number][0] == "merged" != pull.state():
            path = f"/{repo.full_name}/pulls/{pull.number}/merge"
            replies = {index: each.status for index, each in enumerate(requests) if each.path.endswith(path)}
            print(f"#{pull.number} is not merged. Replies to its merges, of {len(requests)} requests: {replies}")


def _calm(node, repo, rounds):
    for number in range(rounds):
        act(repo, number)
    node.wait_for(lambda: has_ended(outcome(repo), rounds), seconds=60 + 3 * rounds, pause=_PAUSE)
    node.settle(repo.forge)
    return outcome(repo)


def _round(node, repo, number, chance):
    """The kill comes right after a write has taken effect, which is the worst moment, or else at a random time."""
    process = node.process

    def kill():
        if node.process is process:
            node.kill()

    timer = threading.Timer(chance.uniform(0, 2), kill)
    if chance.random() < 0.6:
        repo.forge.traffic.after_write(chance.randint(1, 4), kill)
    timer.start()
    act(repo, number)
    process.wait()
    timer.cancel()
    timer.join()
    node.start()
