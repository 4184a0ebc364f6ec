"""The timed parts of `python -m bench.server`. The server is a process of its own, on SQLite."""

import asyncio
import contextlib
import multiprocessing
import random
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measuring import VLLM_RULES
from pullwright.store import action_log, tables
from pullwright.store.database import Database, put
from tests.engine.bot import RULES
from tests.forges.gitea import Gitea
from tests.forges.gitea_server import GiteaServer
from tests.forges.github import bulk, hooks
from tests.forges.github.driver import GitHub
from tests.server import busy
from tests.server.faults import Relay
from tests.server.harness import SECRET, Node, add_webhook, as_app, with_token


@contextlib.contextmanager
def stand_in(folder):
    with contextlib.closing(GitHub(folder)) as github:
        github.hub.checks_schemas = False
        yield github
        assert not github.traffic.violations, github.traffic.violations


@contextlib.contextmanager
def gitea():
    with contextlib.closing(GiteaServer()) as server, contextlib.closing(Gitea(server)) as forge:
        yield forge


def _docs(count):
    return [[f"docs/{number}.md"] for number in range(count)]


def _delivery(github, pull, action="opened"):
    return github.hooks.delivery("pull_request", pull.repo, pull.author, **hooks.of_pull(pull, action))


def _first_writes(forge):
    """Fills with the time at which the first write to each pull request reached the forge."""
    times = {}

    def note(request):
        if request.is_write and (found := re.search(r"/repos/(.*)/issues/(\d+)/", request.path)):
            times.setdefault((found[1], int(found[2])), time.monotonic())

    forge.traffic.before(note, None, times=None)
    return times


def _spread(seconds):
    return f"median {statistics.median(seconds) * 1000:.0f} ms, p95 {_p95(seconds) * 1000:.0f} ms"


def _p95(values):
    return statistics.quantiles(values, n=20)[-1]


def _processor_seconds(node):
    return node.metrics()["process_cpu_seconds_total"]


def latency(folder, count=400, rate=20):
    """Every event is a new pull request that gets a comment, a label and its Summary. Their echoes are sent too."""
    with stand_in(folder) as github:
        repo, _ = busy.vllm_repo(github, VLLM_RULES.read_text(), 1)
        with contextlib.closing(Node(folder, as_app(github))) as node:
            node.start().listen_to(repo).settle(github)
            pulls, sent = bulk.open_many(repo, _docs(count), announce=False), {}
            written, used = _first_writes(github), _processor_seconds(node)
            github.traffic.delay(0.05)
            with ThreadPoolExecutor(16) as senders:
                start = time.monotonic()
                for index, pull in enumerate(pulls):
                    time.sleep(max(0, start + index / rate - time.monotonic()))
                    sent[repo.full_name, pull.number] = start + index / rate
                    senders.submit(node.deliver, _delivery(github, pull))
            node.settle(github, 300)
            used = (_processor_seconds(node) - used) / count
    seconds = [written[key] - at for key, at in sent.items()]
    print(f"Delivery to first write, {count} new pull requests at {rate} a second: {_spread(seconds)} (target: 1 s)")
    print(f"  the server used {used * 1000:.0f} ms of processor time for each")
    return _p95(seconds) < 1


def latency_on_gitea(folder, count=30):
    """One at a time: Gitea itself cannot open twenty pull requests a second."""
    with gitea() as forge:
        repo, sent = forge.repo({RULES: VLLM_RULES.read_text()}), {}
        repo.add_label("documentation")
        with (
            contextlib.closing(Node(folder, with_token(forge, repo))) as node,
            contextlib.closing(Relay(node)) as relay,
        ):

            def note(request):
                if request.json.get("action") == "opened":
                    sent[repo.full_name, request.json["number"]] = time.monotonic()

            relay.watch = note
            add_webhook(repo, relay.url)
            node.start().settle()
            written = _first_writes(forge)
            for paths in _docs(count):
                pull = repo.open({paths[0]: "Text.\n"})
                node.wait_for(lambda pull=pull: (repo.full_name, pull.number) in written)
                node.settle()
    seconds = [written[key] - at for key, at in sent.items()]
    print(f"The same with Gitea's own webhooks, {count} one after another: {_spread(seconds)}")
    return _p95(seconds) < 1


def _send_all(port, messages, result):
    async def connection(remaining):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for message in remaining:
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 202"), head

    async def all_connections():
        remaining = iter(messages)
        await asyncio.gather(*(connection(remaining) for _ in range(64)))

    start = time.monotonic()
    asyncio.run(all_connections())
    result.send(time.monotonic() - start)


def _message(delivery):
    headers, body = delivery.signed(SECRET)
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | {"Content-Length": len(body)}).items())
    return f"POST /webhook HTTP/1.1\r\nHost: bench\r\n{lines}\r\n".encode() + body


def load(folder):
    """Ten relevant deliveries, shuffled, for each of ten pull requests in each of a hundred repositories."""
    with stand_in(folder) as github:
        # The comment makes each rule file one of its own.
        repos = [github.repo({RULES: f"# {number}\n{VLLM_RULES.read_text()}"}) for number in range(100)]
        with contextlib.closing(Node(folder, as_app(github))) as node:
            node.start().wait_for(lambda: node.metrics().get('repositories{rules="valid"}') == 100, seconds=300)
            node.settle(github, 300)
            pulls = [pull for repo in repos for pull in bulk.open_many(repo, _docs(10), announce=False)]
            messages = [
                m
                for p in pulls
                for m in [_message(_delivery(github, p))] + [_message(_delivery(github, p, "edited"))] * 9
            ]
            random.Random(1).shuffle(messages)
            answer, result = multiprocessing.Pipe(duplex=False)
            start = time.monotonic()
            sender = multiprocessing.get_context("fork").Process(target=_send_all, args=(node.port, messages, result))
            sender.start()
            sender.join()
            assert sender.exitcode == 0
            rate = len(messages) / answer.recv()
            node.settle(github, 900)
            seconds = time.monotonic() - start
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{node.process.pid}/status").read_text())[1]) / 1024
    served = sum(len(pull.labels) == len(pull.comments) == 1 for pull in pulls)
    print(f"Burst of {len(messages):,} deliveries of {len(messages[0]) // 1000} kB over 100 repositories:")
    print(f"  accepted {rate:,.0f} a second (target: 500); {served:,} of {len(pulls):,} served after {seconds:.0f} s")
    print(f"  peak memory {peak:.0f} MB (target: 250)")
    return rate >= 500 and served == len(pulls) and peak < 250


def _fill(directory, name, entries):
    """Effects, and a closed pull request with its verdicts for every three."""
    now, numbers = time.time(), range(10_000, 10_000 + entries // 3)
    with contextlib.closing(Database(None, directory)) as database:
        database.migrate()
        with database.write() as connection:
            done = "label-rocm", "label", "add label rocm", "files~=rocm (vllm/rocm.py)", "done"
            action_log.record(
                connection, *(action_log.LogEntry(now, name, 10_000 + n // 3, *done) for n in range(entries))
            )
            keys = [{"repository": name, "number": number} for number in numbers]
            closed = {"is_open": False, "base": "main", "looked_at": now}
            put(connection, tables.pulls, *(key | closed | {"head_sha": f"{key['number']:040}"} for key in keys))
            put(connection, tables.verdicts, *(key | {"explained": bytes(3_000)} for key in keys))
            put(connection, tables.matches, *(key | {"rule": "label-rocm", "at": now} for key in keys))


def history(folder, count=100):
    """The two servers take turns, so that a busy moment of the machine falls on both."""
    with stand_in(folder) as github, contextlib.ExitStack() as stack:
        sides = {}
        for entries in (10_000, 100_000):
            repo, _ = busy.vllm_repo(github, VLLM_RULES.read_text(), 1)
            node = stack.enter_context(contextlib.closing(Node(folder / str(entries), with_token(github, repo))))
            _fill(node.folder / "data", repo.full_name, entries)
            node.start().settle()
            sides[entries] = node, bulk.open_many(repo, _docs(count), announce=False), [], []
        written = _first_writes(github)
        for index in range(count):
            for node, pulls, accepted, served in sides.values():
                key, delivery = (pulls[index].repo.full_name, pulls[index].number), _delivery(github, pulls[index])
                start = time.monotonic()
                node.deliver(delivery)
                accepted.append(time.monotonic() - start)
                node.settle()
                served.append(written[key] - start)
    for entries, (_, _, accepted, served) in sides.items():
        print(f"With {entries:,} log entries: accepted in {_spread(accepted)}; first write after {_spread(served)}")
    small, large = (statistics.median(served) for *_, served in sides.values())
    return large < small * 1.2
