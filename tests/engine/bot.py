"""Runs Pullwright against a test forge, as its operator would."""

import json
import os
import queue
import signal
from functools import partial

from tests.support import pullwright, rule_file, write

RULES = ".github/mergify.yml"


def repo_with(forge, *rules, files=None, **settings):
    return forge.repo({RULES: rule_file(*rules, **settings), "README.md": "one\n", **(files or {})})


def forge_of(target):
    return getattr(target, "repo", target).forge


def call(command, target, *options, status=0, env=None, url=True):
    """Afterwards the forge's traffic holds this call's requests, unless faults were set."""
    variables = {"PULLWRIGHT_TOKEN": forge_of(target).token, **(env or {})}
    return pullwright(command, *([target.url] if url else []), *options, env=variables, status=status)


def run(target, *options, status=0, env=None):
    return call("run", target, "--format", "json", *options, status=status, env=env)


def run_event(target, payload, *options, status=0, env=None):
    event = write("event.json", json.dumps(payload))
    return call("run", target, "--event", event, "--format", "json", *options, status=status, env=env, url=False)


def command(pull, text, by="maintainer", status=0, env=None):
    """Posts a comment, and hands its event to `run`."""
    comment = pull.comment(text, by=by)
    run_event(pull, pull.event("issue_comment", comment=comment), status=status, env=env)
    return comment


def writes_of(target, *options, status=0):
    """The writes that one more run makes."""
    traffic = forge_of(target).traffic
    traffic.reset()
    run(target, *options, status=status)
    return traffic.writes


def marker_and_text(comment):
    first, _, text = comment.body.partition("\n")
    is_marked = first.startswith("<!-- pullwright ")
    return (json.loads(first[16:-4]), text) if is_marked else ({}, comment.body)


def said(pull):
    """Our comments' texts, without the Summary and the notes."""
    ours = [marker_and_text(comment) for comment in pull.comments()]
    return [text for marker, text in ours if marker and marker["kind"] not in ("summary", "notes")]


def summary(pull):
    runs = [check for check in pull.check_runs() if check.name == "Summary"] if pull.repo.forge.kind == "github" else []
    comments = [text for marker, text in map(marker_and_text, pull.comments()) if marker.get("kind") == "summary"]
    (text,) = [check.summary for check in runs] + comments
    return text


def killed_when(is_time, forge, *arguments):
    """Runs in a fork of this process, and kills that and its git with signal 9 after the write for which
    `is_time(count, request)` holds. False if there was none."""
    started, env = queue.SimpleQueue(), {"PULLWRIGHT_TOKEN": forge.token}

    def after(count):
        if is_time(count, forge.traffic.writes[-1]):
            os.killpg(started.get(), signal.SIGKILL)

    forge.traffic.reset()
    for count in range(1, 30):
        forge.traffic.after_write(count, partial(after, count))
    if (child := os.fork()) == 0:
        try:
            os.setsid()
            pullwright("run", *arguments, env=env)
        finally:
            os._exit(0)
    started.put(child)
    _, status = os.waitpid(child, 0)
    forge.traffic.reset()
    return os.WIFSIGNALED(status)


def killed_after_write(number, forge, *arguments):
    return killed_when(lambda count, _: count == number, forge, *arguments)


def assert_survives_crashes(forge, prepare, observe, status=0):
    """Kills a run after each of its writes. What the reruns make of it must be what an undisturbed run does.

    `prepare()` gives a pull request, or that and an event for `run`. On the stand-in each crash has a fresh one. Those
    are slow to make on Gitea, so there one takes all the crashes, each rerun being killed after its first new write.
    """

    def start():
        prepared = prepare()
        if not isinstance(prepared, tuple):
            return prepared, [prepared.url]
        return prepared[0], ["--event", write("event.json", json.dumps(prepared[1]))]

    def assert_made_good(pull, arguments, after):
        pull.settle()
        # A failure that was reported before the crash need not be the rerun's too.
        assert call("run", pull, *arguments, url=False, status=None).status in (0, status)
        assert observe(pull) == expected, after

    pull, arguments = start()
    forge.traffic.reset()
    call("run", pull, *arguments, url=False, status=status)
    writes = sum(write.status < 400 for write in forge.traffic.writes)
    expected = observe(pull)
    assert writes
    if forge.kind == "gitea":
        pull, arguments = start()
        assert _crashes_after_each_new_write(pull, arguments) >= writes
        assert_made_good(pull, arguments, "after a crash at each write")
        return expected
    for number in range(1, writes + 1):
        pull, arguments = start()
        assert killed_after_write(number, forge, *arguments), f"there was no write {number} of {writes}"
        assert_made_good(pull, arguments, f"after a crash at write {number} of {writes}")
    return expected


def _crashes_after_each_new_write(pull, arguments):
    seen = []

    def is_new(_, request):
        key = request.method, request.path, None if request.is_git else request.body
        return key not in seen and not seen.append(key)

    while killed_when(is_new, forge_of(pull), *arguments):
        assert len(seen) < 30, "the reruns never come to rest"
        pull.settle()
    return len(seen)
