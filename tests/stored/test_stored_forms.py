"""What users have stored must keep its form. Never regenerate first-release.json."""

import json
from pathlib import Path

import pytest

from pullwright.queue import serialization
from pullwright.rules import stored_texts
from pullwright.rules.commands.parser import parse_command
from pullwright.rules.markers import fingerprint
from pullwright.rules.queue.types import QueueStatusUpdate
from pullwright.rules.stored_forms import stored_form, stored_subject
from pullwright.server import credentials
from pullwright.server.dashboard.oauth import Grant
from pullwright.server.jobs.base_sensitivity import sensitivity_from_json
from pullwright.server.webhooks.event_filter import EventFilter
from tests.stored.samples import EFFECTS, PARTS
from tests.support import ROOT

STORED = json.loads(Path(__file__).with_name("first-release.json").read_text())


def is_part_of(old, new):
    """Later releases may add keys."""
    if isinstance(old, dict):
        return all(key in new and is_part_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_part_of, old, new))
    return old == new


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_in_a_marker(name):
    assert {"form": stored_form(EFFECTS[name]), "subject": stored_subject(EFFECTS[name])} == STORED["effects"][name]


@pytest.mark.parametrize("name", PARTS)
def test_a_part_of_a_pull_request_in_a_marker(name):
    assert stored_form(PARTS[name]) == STORED["parts"][name]


def test_a_waiting_command():
    assert fingerprint(stored_form(parse_command("@pullwright backport 1.x 2.x"))) == STORED["command"]


def test_the_phrases_that_are_read_back_from_checks_and_comments():
    assert (stored_texts.FROZEN_TITLE, stored_texts.NEUTRAL_PREFIX) == ("Merges are frozen", "Neutral: ")
    assert stored_texts.KEPT_OUT_PREFIX == "Not in the merge queue; "
    assert stored_texts.dequeue_code("PR_MANUALLY_DEQUEUED") == "(`pr-manually-dequeued`)"
    assert stored_texts.command_quote("queue", ["hotfix"]) == "> `queue hotfix`\n\n"


@pytest.mark.parametrize("arguments", [[], ["hotfix"], ["`odd`"], ["x" * 500]])
def test_the_command_that_an_answer_quotes(arguments):
    assert stored_texts.quoted_command(stored_texts.command_quote("dequeue", arguments) + "Done.") == "dequeue"


def test_a_queues_state():
    text = (ROOT / "tests/queue/state-1.json").read_text()
    assert is_part_of(json.loads(text), json.loads(serialization.dump(serialization.load(text))))


def test_what_a_pull_request_told_its_queue():
    intent = serialization.load_intent(json.dumps(STORED["intent"]))
    assert is_part_of(STORED["intent"], json.loads(serialization.dump_intent(intent)))


def test_the_queues_last_status():
    status = QueueStatusUpdate.from_json(STORED["status"])
    assert (status.phase, status.reason, status.draft) == ("dequeued", "CHECKS_FAILED", 5)
    assert status.as_json() == STORED["status"]


def test_an_event_filter():
    assert EventFilter.from_json(STORED["event filter"]).as_json() == STORED["event filter"]


def test_what_a_push_to_the_base_could_change():
    found = sensitivity_from_json(STORED["base sensitivity"])
    assert (found.cuts, found.on_others, found.as_json()) == ([1], True, STORED["base sensitivity"])


def test_credentials(tmp_path):
    given = credentials.Credentials("https://forge.test", "token", ("a/b",), None, None, "hook", "id", "secret")
    credentials.save(given, tmp_path)
    assert list(json.loads((tmp_path / "credentials.json").read_text())) == STORED["credentials"]
    assert credentials.load(tmp_path) == given


def test_a_sessions_grant():
    stored = dict(zip(STORED["grant"], ["token", "refresh", 1.0], strict=True))
    assert Grant.from_json(stored) == Grant("token", "refresh", 1.0) and Grant.from_json(stored).as_json() == stored
