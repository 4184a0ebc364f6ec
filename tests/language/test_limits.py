"""Input that could take forever to process. `python -m bench.scaling` measures how soon it is refused."""

import pytest

from bench.scaling import BAD_INPUT
from tests.support import rule, rule_file, simulate, verdict


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_ends_in_a_message_or_a_verdict(name):
    case = BAD_INPUT[name]
    result = simulate(case.rules(), case.facts(), output="text")
    assert case.says in result.out + result.err


def test_a_slow_pattern_costs_the_other_rules_nothing():
    slow = [rule(f"slow {n}", [rf"-title~=^(a|aa)+\1{{{n}}}$"], label={"add": ["slow"]}) for n in range(1, 9)]
    rules = rule_file(*slow, rule("plain", ["title~=^(a|b)+!", "body~=a.*z"], label={"add": ["plain"]}))
    result = simulate(rules, {"title": "a" * 80 + "!", "body": "b" * 60_000 + "az"}).json
    assert (result["matched"], len(result["undecided"])) == (["plain"], 8)
    assert [action["add"] for action in result["actions"]] == [["plain"]]


def test_an_ordinary_pattern_with_nested_repeats_gets_through_many_files():
    files = [f"src/folder_{number % 100}/file_{number}.py" for number in range(30_000)]
    assert verdict("files~=^([^/]+/)*[A-Z]", {"files": files}) is False
