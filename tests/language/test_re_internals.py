"""Pins what we use of the private `re._parser` and `re._compiler`, so that a Python that changes them fails here.

If one of these tests fails, review language/patterns.py, language/regex_translation.py and authoring/suggest/names.py.
An operation or a shape that they do not know could make a slow pattern seem safe to run without a time limit.
"""

import inspect
import re
from re import _compiler, _constants, _parser

import pytest

from pullwright.language import regex_translation
from pullwright.language.patterns import Pattern, parse

UNBOUNDED = "MAXREPEAT"
A = ("LITERAL", ord("a"))
B = ("LITERAL", ord("b"))
GROUP_A = ("SUBPATTERN", (1, 0, 0, [A]))
TREES = {
    "ab": [A, B],
    "[^a]": [("NOT_LITERAL", ord("a"))],
    ".": [("ANY", None)],
    "[^a0-9]": [("IN", [("NEGATE", None), A, ("RANGE", (ord("0"), ord("9")))])],
    r"\d": [("IN", [("CATEGORY", "CATEGORY_DIGIT")])],
    r"[\s\w]": [("IN", [("CATEGORY", "CATEGORY_SPACE"), ("CATEGORY", "CATEGORY_WORD")])],
    r"[\D\S\W]": [("IN", [("CATEGORY", f"CATEGORY_NOT_{name}") for name in ("DIGIT", "SPACE", "WORD")])],
    "^$": [("AT", "AT_BEGINNING"), ("AT", "AT_END")],
    r"\A\Z": [("AT", "AT_BEGINNING_STRING"), ("AT", "AT_END_STRING")],
    r"\b\B": [("AT", "AT_BOUNDARY"), ("AT", "AT_NON_BOUNDARY")],
    "ab|b": [("BRANCH", (None, [[A, B], [B]]))],
    "(a)": [GROUP_A],
    "(?i-s:a)": [("SUBPATTERN", (None, re.IGNORECASE, re.DOTALL, [A]))],
    "(?>a)": [("ATOMIC_GROUP", [A])],
    "(?=a)(?<=b)": [("ASSERT", (1, [A])), ("ASSERT", (-1, [B]))],
    "(?!a)(?<!b)": [("ASSERT_NOT", (1, [A])), ("ASSERT_NOT", (-1, [B]))],
    r"(a)\1": [GROUP_A, ("GROUPREF", 1)],
    "(a)(?(1)a|b)": [GROUP_A, ("GROUPREF_EXISTS", (1, [A], [B]))],
    "(a)(?(1)b)": [GROUP_A, ("GROUPREF_EXISTS", (1, [B], None))],
    "a*": [("MAX_REPEAT", (0, UNBOUNDED, [A]))],
    "a{2,5}?": [("MIN_REPEAT", (2, 5, [A]))],
    "a++": [("POSSESSIVE_REPEAT", (1, UNBOUNDED, [A]))],
}
IN_SYNTAX_TREES = """ANY ASSERT ASSERT_NOT AT ATOMIC_GROUP BRANCH CATEGORY GROUPREF GROUPREF_EXISTS IN LITERAL
    MAX_REPEAT MIN_REPEAT NEGATE NOT_LITERAL POSSESSIVE_REPEAT RANGE SUBPATTERN"""


def plain(node):
    """Returns a syntax tree as lists and tuples, with each constant as its name."""
    if isinstance(node, _parser.SubPattern):
        return plain(node.data)
    if isinstance(node, list | tuple):
        return type(node)(map(plain, node))
    return getattr(node, "name", node)


@pytest.mark.parametrize("source", TREES)
def test_each_construct_has_the_tree_that_we_expect(source):
    assert plain(parse(source)) == TREES[source]


def test_the_parser_uses_no_operation_that_we_do_not_know():
    operations = {operation.name for operation in _constants.OPCODES} | {"MAX_REPEAT", "MIN_REPEAT"}
    used = operations & set(re.findall(r"\b[A-Z_]+\b", inspect.getsource(_parser)))
    # SUCCESS never appears in a tree. FAILURE is one that we handle, but not every Python's parser produces it.
    assert used - {"SUCCESS", "FAILURE"} == set(IN_SYNTAX_TREES.split())


def test_the_tree_has_the_flags_and_the_number_of_groups():
    state = parse("(?im)(a)(b)").state
    assert state.flags == re.IGNORECASE | re.MULTILINE | re.UNICODE
    assert state.groups == 3  # The whole match counts as one.


def test_an_unbounded_repeat_has_the_bound_that_the_translation_expects():
    assert _constants.MAXREPEAT == regex_translation._UNBOUNDED


def test_the_compiler_takes_a_tree_and_keeps_its_flags():
    assert _compiler.compile(parse("(?i)a(b)")).search("xAB")[1] == "B"


def test_a_look_behind_of_varying_width_is_refused():
    with pytest.raises(ValueError, match="look-behind"):
        Pattern("(?<=a+)b")


@pytest.mark.parametrize("source", ["(a+)+b", "(a|aa)*b", "(?=(a+)+b)", "(?>(a+)+b)", "(x)?(?(1)y|(a+)+b)"])
def test_a_pattern_that_can_take_exponential_time_is_never_run_without_a_limit(source):
    _, _, safe_length = Pattern(source)._plain
    assert safe_length < 0
