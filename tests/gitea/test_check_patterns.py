"""Required-check patterns mean to us what they mean to Gitea."""

import random
import re

import pytest

from pullwright.language.conditions import requirement
from pullwright.language.patterns import TimeBudget, TooSlow, regular_expression
from pullwright.model.protection import Protection
from pullwright.rules.check_patterns import as_regex, is_required
from tests.engine.bot import call, repo_with
from tests.forges.driver import Refused
from tests.support import rule

LETTERS = "ab/.-@ é\n"


def matches(pattern, name):
    return regular_expression(as_regex(pattern)).search(name, TimeBudget()) is not None


def random_part(rng, depth):
    """A piece of a pattern, and a function from a name and a start in it to each place where the piece can end."""
    kind = rng.choice(["letter", "letter", "escape", "star", "star", "any", "class", "braces"])
    if kind == "star":
        return rng.choice(["*", "**"]), lambda name, at: set(range(at, (name + "\n").index("\n", at) + 1))
    if kind == "braces" and depth < 2:
        choices = [random_pattern(rng, depth + 1) for _ in range(rng.randint(1, 3))]
        text = "{" + ",".join(text for text, _ in choices) + "}"
        return text, lambda name, at: set().union(*(ends(name, at) for _, ends in choices))
    if kind == "any":
        text, fitting = "?", set(LETTERS + "*{[,") - {"\n"}
    elif kind == "class":
        members, fitting = rng.choice([("a", "a"), ("a-b", "ab"), ("/.", "/."), (r"\-*", "-*"), ("--/", "-./")])
        is_negated = rng.random() < 0.5
        text = f"[{'!' * is_negated}{members}]"
        fitting = set(LETTERS + "*{[,") - set(fitting) if is_negated else set(fitting)
    elif kind == "escape":
        fitting = rng.choice("*{[,")
        text = f"\\{fitting}"
    else:
        text = fitting = rng.choice(LETTERS + "aaabbb")
    return text, lambda name, at: {at + 1} if at < len(name) and name[at] in fitting else set()


def random_pattern(rng, depth=0):
    parts = [random_part(rng, depth) for _ in range(rng.randint(0, 3 if depth else 8))]

    def ends(name, at):
        places = {at}
        for _, step in parts:
            places = set().union(*(step(name, place) for place in places))
        return places

    return "".join(text for text, _ in parts), ends


@pytest.mark.parametrize("seed", range(3))
def test_the_translation_matches_what_the_pattern_describes(seed):
    rng, outcomes = random.Random(seed), []
    for _ in range(300):
        pattern, ends = random_pattern(rng)
        for _ in range(25):
            name = "".join(rng.choices(LETTERS + "*{[," + "aaaabbbb", k=rng.randint(0, 6)))
            outcomes.append(len(name) in ends(name, 0))
            assert matches(pattern, name) == outcomes[-1], (pattern, name)
    assert 200 < sum(outcomes) < len(outcomes) - 200


@pytest.mark.filterwarnings("error")
def test_any_text_gives_a_valid_condition():
    rng = random.Random(0)
    pieces = [*"ab*?[]!^-{},\\:@|&~()$ \n'\"d1xpé", "[:alpha:]", "{{ author }}"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(3000)]
    for text in [*texts, "{" * 5000, "{a," * 50 + "}" * 50, "[\\D]" * 200, "*" * 30_000, "\x00" * 1000]:
        comparison = requirement("merge", f"check-success ~= {as_regex(text)}").comparison
        assert comparison.value.source == as_regex(text) and re.compile(as_regex(text)), text


@pytest.mark.parametrize("pattern", ["*a" * 100 + "*b", "{a,a}" * 40 + "b", "{*a,*?}" * 6 + "*b", "*[a-z]" * 50 + "b"])
def test_a_pattern_that_invites_backtracking_is_still_decided(pattern):
    assert not matches(pattern, "a" * 255)


def test_one_with_too_many_choices_to_write_out_never_hangs():
    try:
        found = matches("{*a,a*,?}" * 50 + "[bc]", "a" * 255)
    except TooSlow:
        found = False
    assert not found


def test_a_pattern_can_require_one_of_our_own_checks():
    protection = Protection(("ci", "Mergify Merge Q*"), checks_are_globs=True)
    names = ("ci", "Mergify Merge Queue", "Summary")
    assert [is_required(name, protection) for name in names] == [True, True, False]
    assert not is_required("Mergify Merge Queue", Protection(protection.checks))


# Each set of statuses, with the lists of patterns that are tried on it.
TABLE = [
    (
        {"ci/unit/3": "success"},
        [
            *("ci/*", "ci/**", "*", "CI/*", "ci/unit/?", "ci/?", "ci.unit.3", "*i*n*t*3", ("ci/*", "lint")),
            *("{ci,qa}/*", "{qa,{cd,ci}}/*", "{qa,cd}/*", "ci{,x}/*", "ci{/unit/3", "ci/{x,3"),
            *("*/[0-9]", "*/[!0-9]", "*/[^a]", "*/[[:digit:]]", "*/[]3]", r"*/\d", r"ci\/unit/3"),
            *("*/[9-0]", r"c\i/*", "ci/[", "ci/*\\", ("ci/[", "ci/*")),
        ],
    ),
    (
        {"@a / test [3.11] (push)": "success"},
        ["@a / test [3.11] (push)", r"@a / test \[3.11\] (push)", "@a / * (push)", "@a / test ?3.11? (pus+h)"],
    ),
    ({"a": "success", "b": "skipped", "c": "pending"}, ["{a,b}", "b", "[a-c]", ("a", "b"), ()]),
    ({"a": "success", "b": "error", "c": "failure", "w": "warning", "e": "odd"}, ["a", "{a,b}", "c", "w", "e", ()]),
    ({"a": "success", "b": "skipped"}, [()]),
    ({}, ["*", ()]),
]


def gitea_accepts_checks(pull):
    """Gitea looks at protected files after the checks, so its refusal tells its verdict, and nothing is merged."""
    with pytest.raises(Refused, match=r"required status checks|Changed protected files") as refusal:
        pull.repo.api("POST", f"/pulls/{pull.number}/merge", {"Do": "merge"})
    return "Changed protected files" in str(refusal.value)


def test_our_verdicts_are_giteas(gitea):
    repo = repo_with(gitea, rule("merge", [], merge={}))
    repo.set_protection(protected_file_patterns="*.txt")
    theirs, ours = {}, {}
    for statuses, rows in TABLE:
        pull = repo.open()
        for name, state in statuses.items():
            pull.status(name, state)
        pull.settle()
        for row in rows:
            patterns = [row] if isinstance(row, str) else list(row)
            repo.set_protection(
                protected_file_patterns="*.txt", enable_status_check=True, status_check_contexts=patterns
            )
            pull.settle()
            key = tuple(statuses.values()), row
            theirs[key] = gitea_accepts_checks(pull)
            ours[key] = bool(call("simulate", pull, "--format", "json").json["actions"])
    # The one difference is meant: Gitea lets `warning` pass, which some CI reports for failed tests.
    assert {key[1]: ours[key] for key in ours if ours[key] != theirs[key]} == {"w": False}
    assert 15 < sum(theirs.values()) < len(theirs) - 15
