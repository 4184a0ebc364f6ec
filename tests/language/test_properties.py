"""Seeded properties of the parsers, the matching paths and the three-valued logic."""

import contextlib
import re
import warnings
from datetime import UTC, datetime, timedelta

import yaml
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from pullwright.config.facts import read_facts
from pullwright.config.rulefile import load
from pullwright.language.attributes import ATTRIBUTES
from pullwright.language.conditions import ConditionError, parse_comparison
from pullwright.language.facts import Check, Facts
from pullwright.language.globs import glob
from pullwright.language.matching import decide, next_flip
from pullwright.language.patterns import Pattern, TimeBudget
from pullwright.model.finding import InvalidFile, Source
from pullwright.model.pull import Commit
from pullwright.model.verdict import Incomplete, Unknown
from tests.support import as_yaml

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
UNKNOWN = Unknown("nobody knows")


def joined(pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def truth(condition, facts):
    return decide(parse_comparison(condition), facts, TimeBudget()).truth


VALUE_WORDS = r"""a 0 9 - + : / @ X T Z ' " \ ( ) [ ] { } * ? | , . ago days Mon Fri 09:00 24:00 2027-02-29 XXXX-02-29
    9999-12-31 0001-01-01 [UTC] [Europe] [../x] [] {{author}} (?i) (?<= (?a) (?L) \1 \N{x} {99999999999} [[:a:]] ٣ ²"""
VALUE_PIECES = [*VALUE_WORDS.split(), " ", "\n", "\0", "\ud800"]
conditions = st.tuples(
    st.sampled_from(["", "", "", "-", "#", "-#", "¬ "]),
    st.sampled_from([*ATTRIBUTES, "commits[0].author", "commits[*].date_author", "commits[", "", "and"]),
    st.sampled_from(["", "=", "!=", "~=", "~=", "*=", "<", " ≥ ", ":"]),
    joined(VALUE_PIECES, 5),
).map("".join)


@settings(max_examples=1500)
@given(conditions)
def test_a_condition_is_refused_with_a_diagnostic_or_can_be_decided(text):
    with contextlib.suppress(ConditionError):
        comparison = parse_comparison(text)
        facts = Facts({"author": "a[b]", "files": ("a/b",)}, NOW)
        assert isinstance(decide(comparison, facts, TimeBudget()).truth, bool | Unknown)
        next_flip(comparison, facts)


KEYS = r"""pull_request_rules name conditions actions label add comment message and or not defaults extends
    queue queue_rules scopes source files include backport regexes batch_size priority_rules priority
    merge request_reviews users disabled commands_restrictions checks_timeout merge_protections if <<
    commits teams unknown #files created-at"""
scalars = (
    st.none() | st.booleans() | st.integers() | joined(["a", "{{", "}}", "{%", "|", "(", " ", "draft", "5 min"], 4)
)
documents = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
)
SAMPLE = """\
shared: &both [draft, "#files>1"]
defaults: {actions: {comment: {message: "Hi {{ author }}"}}}
scopes: {source: {files: {docs: {include: ["docs/**"]}}}}
queue_rules:
  - {name: default, batch_size: 2, checks_timeout: 5 min}
pull_request_rules:
  - name: one
    conditions:
      - or: *both
      - not: files~=^a
    actions:
      comment:
      queue: {name: default}
      backport: {regexes: [^a], branches: [b]}
"""
FRAGMENTS = [*"-:#&*!|>'\"[]{},?\t\n \0\x85\xa0\ufeff`", "\n---\n", "<<: ", "*both", "&both ", "!!binary ", "null", ""]


@st.composite
def damaged(draw):
    text = SAMPLE
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(FRAGMENTS)) + text[start + draw(st.integers(0, 6)) :]
    return text.encode()


@st.composite
def grafted(draw):
    """The sample with any value in place of one of its own."""
    document = yaml.safe_load(SAMPLE)
    parent = document
    key = draw(st.sampled_from(list(document)))
    while isinstance(parent[key], list | dict) and draw(st.integers(0, 5)):
        parent = parent[key]
        key = draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = draw(documents)
    return as_yaml(document).encode()


@settings(max_examples=800)
@given(damaged() | grafted() | documents.map(lambda value: as_yaml(value).encode()) | st.binary(max_size=20))
def test_the_loaders_raise_only_diagnostics_with_a_place(data):
    for read in (load, lambda source: list(read_facts(source, NOW))):
        try:
            read(Source.decode("file.yml", data))
        except InvalidFile as invalid:
            assert invalid.findings
            assert all(1 <= f.place.line <= len(f.place.source.lines) + 1 for f in invalid.findings)


ATOMS = r"""a b ab abab i I k s ß é . \. \w \W \s \S \d \b \B ^ $ \A \Z \n [a-k] [^a] [^\W\d] [\s\S] [^\s\S]
    [I-S_] [[:a:]] {e} {,} \1 (?<=a) (?<!\w) (?(1)a|b)"""
expressions = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("".join)
        | st.builds("{}|{}".format, inner, inner)
        | st.builds("({}{})".format, st.sampled_from(["", "?:", "?=", "?!", "?>", "?i:", "?-i:", "?s:"]), inner)
        | st.builds("(?:{}){}".format, inner, st.sampled_from(["*", "+", "?", "*?", "{2}", "{,2}"]))
    ),
    max_leaves=6,
)
patterns = st.builds("{}{}".format, st.sampled_from(["", "", "(?i)", "(?m)", "(?x)", "(?ai)", "^"]), expressions)
texts = joined([*"abABiIİıkKKsSſßẞéÉ_1²٣. :]\n\x1c\u0301\ufe0f", "ab", "{e}"], 6)


@settings(max_examples=1000)
@given(patterns, st.lists(texts, min_size=5, max_size=8))
@example(r"^\w+$", ["a\ufe0f"])
@example(r"(?i)fix", ["FİX", "fıx"])
@example(r"\B", [""])
def test_every_matching_path_agrees_with_re(source, texts):
    try:
        with warnings.catch_warnings(action="ignore"):
            reference = re.compile(source)
    except re.error:
        assume(False)
    pattern = Pattern(source)
    expected = [text for text in texts if reference.search(text)]
    assert list(pattern.select(texts)) == expected
    assert set(expected) <= set(pattern.candidates(texts))
    assert [text for text in texts if pattern._timed.search(text)] == expected


@given(
    st.sampled_from([r"a.*b.*c", r"(a|b)+c", r"(?i)^.*\bB$", r"(\w+\s?)+c"]), joined("abc \n", 6), st.integers(0, 900)
)
def test_the_result_is_the_same_on_both_sides_of_the_safe_length(source, ending, length):
    text = "-" * length + ending
    found = Pattern(source).search(text, TimeBudget())
    expected = re.search(source, text)
    assert (found and found.span()) == (expected and expected.span())


SEGMENT = {
    "a": "a",
    "b": "b",
    ".": r"\.",
    "*": "[^/]*",
    "?": "[^/]",
    "[ab]": "[ab]",
    "[!a]": "[^a/]",
    "{a,b.}": r"(a|b\.)",
}
segments = st.lists(st.sampled_from(list(SEGMENT)), min_size=1, max_size=3).filter(lambda s: "**" not in "".join(s))
names = st.sampled_from(["a", "b", "ab", ".a", "b.", "a.b", "ba", "A"])


@settings(max_examples=400)
@given(st.lists(segments | st.just("**"), max_size=2), segments, st.lists(st.lists(names, min_size=1, max_size=3)))
def test_a_glob_agrees_with_the_expression_that_it_stands_for(folders, last, paths):
    paths = ["/".join(path) for path in paths]
    source = "/".join(map("".join, [*folders, last]))
    spelled = ("([^/]+/)*" if part == "**" else "".join(map(SEGMENT.get, part)) + "/" for part in [*folders, last])
    expression = "".join(spelled).removesuffix("/")
    assert list(glob(source).select(paths)) == [path for path in paths if re.fullmatch(expression, path)]


def some(*members):
    return st.lists(st.sampled_from(members), unique=True).map(tuple)


CHECKS = some(Check("a"), Check("b", "app"), Check("a", "app"), Check("Summary"))
PATHS = some("a", "docs/b", ".mergify.yml")
BUMP = "Bump\n---\nupdated-dependencies:\n- dependency-name: a\n...\nCo-authored-by: a <a@example.com>"
LISTS = {
    **dict.fromkeys(["check-success", "check-failure", "check-pending", "check-cancelled", "check-neutral"], CHECKS),
    **dict.fromkeys(["added-files", "removed-files"], PATHS),
    "commits": some(Commit(commit_message=BUMP), Commit(parents=("1", "2"), author="a"), Commit(commit_message="a")),
}
WHOLE = {
    "author": st.sampled_from(["a", "dependabot[bot]"]),
    "merged": st.booleans(),
    "body-raw": st.sampled_from(["<!--a-->", "a\nDepends-On: #1"]),
    "repository-full-name": st.just("a/b"),
    "label": some("a", "b"),
    "#added-lines": st.integers(0, 2),
}
LIST_NAMES = [
    *LISTS,
    *["check", "check-success-or-neutral", "files", "label", "co-authors", "commits-unverified", "depends-on"],
]
CONDITIONS = [
    *(f"{name}{test}" for name in LIST_NAMES for test in ("=a", "!=a", "~=.", "<b", "={{author}}")),
    *(f"#{name}{test}" for name in [*LIST_NAMES, "body", "modified-lines"] for test in ("=0", "!=1", ">1", "<=2")),
    *[
        "closed",
        "linear-history",
        "mergify-configuration-changed",
        "check-success=@app/a",
        "dependabot-dependency-name=a",
    ],
    *[
        "commits[-1].author=a",
        "commits[*].author!=a",
        "body~=a",
        "repository-name=b",
        "depends-on=a/b#1",
        "depends-on=#1",
    ],
]


@settings(max_examples=300)
@given(st.fixed_dictionaries(LISTS | WHOLE), st.data())
def test_learning_more_never_reverses_a_verdict(whole, data):
    partial = dict(whole)
    for name in data.draw(st.lists(st.sampled_from(list(whole)), min_size=1, max_size=3, unique=True)):
        partial[name] = UNKNOWN
        if name in LISTS and data.draw(st.booleans()):
            cut = data.draw(st.integers(0, len(whole[name])))
            possible = tuple(dict.fromkeys(whole[name][cut:] + data.draw(LISTS[name])))
            partial[name] = Incomplete(whole[name][:cut], UNKNOWN, data.draw(st.sampled_from([None, possible])))
    for condition in CONDITIONS:
        before = truth(condition, Facts(partial, NOW))
        after = truth(condition, Facts(whole, NOW))
        assert isinstance(after, bool)
        assert isinstance(before, Unknown) or before is after, condition


TIME_CONDITIONS = [
    *(f"schedule={days} {hours}[{zone}]" for days in ("", "Fri-Mon", "Sun")
      for hours in ("", "22:00-02:30", "02:30-03:15") for zone in ("UTC", "Europe/Paris") if days or hours),
    *(f"current-datetime={interval}" for interval in (
        "XXXX-03-XXT22:00/XXXX-03-XXT06:00[Europe/Paris]", "XXXX-XX-25T00:00/XXXX-XX-31T23:59", "XXXX-03-29/XXXX-03-27",
        "2027-03-28T01:00/2027-03-28T04:00[Europe/Paris]", "XXXX-XX-XXT00:00/XXXX-XX-XXT23:59:59")),
    *(f"{name}{operator}{value}" for operator in ("<", "<=", ">", ">=")
      for name, value in (("updated-at", "18 days ago"), ("current-datetime", "2027-03-28"))),
]  # fmt: skip
# Around both of the year's changes of clock in Europe.
moments = st.builds(
    lambda day, quarters, seconds: day + timedelta(minutes=15 * quarters, seconds=seconds),
    st.sampled_from([datetime(2027, 3, 28, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)]),
    st.integers(-400, 400),
    st.integers(-1, 1),
)


@settings(max_examples=600)
@given(st.sampled_from(TIME_CONDITIONS), moments)
def test_nothing_changes_before_the_next_flip(condition, now):
    def at(moment):
        return Facts({"updated-at": NOW}, moment)

    flip = next_flip(parse_comparison(condition), at(now)) or now + timedelta(days=400)
    assert flip > now
    span = (flip - now).total_seconds()
    for seconds in (*(span * part // 24 for part in range(24)), -(-span // 1) - 1):
        assert truth(condition, at(now + timedelta(seconds=seconds))) is truth(condition, at(now))
