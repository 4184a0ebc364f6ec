from pathlib import Path

import pytest

from pullwright.config.rulefile import load
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import Source
from pullwright.queue import effects as do
from pullwright.queue import observations as seen
from pullwright.queue import serialization
from pullwright.queue.machine import step
from pullwright.queue.settings import NamedQueue, settings_of
from tests.support import as_yaml


def test_a_state_stored_in_version_1_opens_and_goes_on():
    """Never regenerate that file: it stands for what users have stored."""
    state = serialization.load((Path(__file__).parent / "state-1.json").read_text())
    build = state.batches[0].build
    _, effects = step(state, seen.Tick(state.now, [seen.Checked(build.id, build.commit, "passed")]))
    assert type(effects[0]) is do.MergeBuild
    assert [head.number for head in effects[0].pulls] == [3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 99}', "newer"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"version":1,"state":{"now":[]}}', "damaged"),
    ],
)
def test_a_state_that_cannot_be_opened_says_why(text, words):
    with pytest.raises(PullwrightError, match=words):
        serialization.load(text)


def read(queue, protection=None, **shared):
    text = as_yaml({"merge_queue": shared, "queue_rules": [{"name": "default", **queue}]})
    return settings_of(load(Source("rules.yml", text)).settings, "hash", **(protection or {}))


def test_options_are_read():
    options = {"batch_size": {"min": 2, "max": 8}, "batch_max_wait_time": "5 min", "checks_timeout": "10 s"}
    queue = read(options | {"queue_branch_merge_method": "fast-forward"}).queues["default"]
    assert queue == NamedQueue(2, 8, 300, timeout=60, merge_method="fast-forward", update_method="rebase")
    assert read({"checks_timeout": None}).queues["default"].timeout is None
    assert settings_of(load(Source("rules.yml", "")).settings, "").queues == {"default": NamedQueue()}


@pytest.mark.parametrize(
    ("queue", "in_place"),
    [
        ({}, True),
        ({"queue_conditions": ["check-success=ci", "label=a"], "merge_conditions": ["check-success = ci"]}, True),
        ({"queue_conditions": ["check-success=lint"], "merge_conditions": ["check-success=ci"]}, False),
        ({"batch_size": 2}, False),
        ({"max_checks_retries": 1}, False),
        ({"allow_inplace_checks": False}, False),
    ],
)
def test_when_checks_are_in_place(queue, in_place):
    assert read(queue, max_parallel_checks=1).in_place is in_place
    assert read(queue, {"must_be_up_to_date": True}).in_place is in_place
    assert not read(queue).in_place
    strict = read(queue, {"must_be_up_to_date": True}).queues["default"]
    assert strict.in_place is queue.get("allow_inplace_checks", True)
    assert (strict.max_batch, strict.retries) == (1, 0)
