"""The slips of a first afternoon each say what to do."""

from tests.support import findings, pullwright, rule, rule_file, write

RULES = rule_file(rule("draft", ["draft"]))


def test_no_rule_file_points_to_init(checkout):
    assert "`pullwright init`" in pullwright("check", status=2).err


def test_a_rule_file_that_ends_in_yaml(checkout):
    write(".pullwright.yaml", RULES)
    assert "Rename .pullwright.yaml" in pullwright("check", status=2).err


def test_a_rule_file_that_is_not_committed(checkout):
    checkout.commit("Start", {"a": "a"})
    write(".pullwright.yml", RULES)
    assert "commit it" in pullwright("check", "--rev", "HEAD", status=2).err
    assert "leave `--against` out" in pullwright("replay", "--against", "HEAD", status=2).err


def test_check_takes_the_file_as_an_argument():
    assert "mine.yml: 1 rule" in pullwright("check", write("mine.yml", RULES), status=0).out


def test_a_commit_in_place_of_a_url():
    assert "`--commit HEAD`" in pullwright("simulate", "HEAD", status=2).err


def test_text_in_place_of_an_actions_options():
    (finding,) = findings(rule_file(rule("hi", [], comment="hello")))
    assert (finding["line"], "`message:`" in finding["message"]) == (5, True)
