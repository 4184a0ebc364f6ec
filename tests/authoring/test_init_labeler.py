import json
import random
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml

from tests.support import pullwright, write


def convert(labeler, *options, status=0):
    return pullwright("init", "--labeler", write("labeler.yml", labeler), "--print", *options, status=status)


def labels(labeler, pulls, *options):
    """For each pull request, given as its files or its facts, the labels that the converted file adds."""
    rules = write("rules.yml", convert(labeler, *options).out.encode())
    lines = [json.dumps(pull if isinstance(pull, dict) else {"files": pull}) for pull in pulls]
    facts = write("facts.jsonl", "\n".join(lines))
    results = pullwright("simulate", "--config", rules, "--facts", facts, "--format", "json", status=0).lines
    return [{label for action in result["actions"] for label in action["add"]} for result in results]


def holds(config, pulls, *options):
    return [found == {"it"} for found in labels({"it": config}, pulls, *options)]


def changed(key, *globs):
    return {"changed-files": [{key: list(globs)}]}


# Each row agrees with minimatch 10.
@pytest.mark.parametrize(
    ("glob", "fitting", "others"),
    [
        ("docs/**", ["docs/a", "docs/a/.b"], ["docs", "a/docs/b"]),
        ("*.md", ["a.md", ".a.md"], ["a/b.md"]),
        ("a/**/b", ["a/b", "a/x/y/b"], ["a/xb"]),
        ("a**b", ["ab", "axb"], ["a/b"]),
        ("*.{js,ts}", ["a.js", "a.ts"], ["a.jsx"]),
        ("a{,.min}.js", ["a.js", "a.min.js"], ["a.max.js"]),
        ("v{1..3}/*", ["v2/a"], ["v4/a"]),
        ("{a}", ["{a}"], ["a"]),
        ("src/*.@(c|h)", ["src/a.c", "src/a.h"], ["src/a.ch"]),
        ("src/!(*.test).js", ["src/a.js"], ["src/a.test.js", "src/a/b.js"]),
        ("+(a|b)?(c)*(d)", ["ab", "bcdd"], ["c", "acc"]),
        ("[!a-c][[:digit:]]", ["d1"], ["a1", "dd", "/1"]),
        (r"app/\[id\]/*", ["app/[id]/a"], ["app/i/a"]),
        ("app/(shop)/**", ["app/(shop)/a"], ["app/shop/a"]),
        ("!docs/**", ["src/a"], ["docs/a"]),
        ("!!docs/**", ["docs/a"], ["src/a"]),
        ("a: #b'", ["a: #b'"], ["a"]),
    ],
)
def test_globs_mean_what_they_do_to_minimatch(glob, fitting, others):
    found = holds([changed("any-glob-to-any-file", glob)], [[path] for path in fitting + others])
    assert found == [True] * len(fitting) + [False] * len(others)


PULLS = [["src/a.py"], ["src/a.c", "b.py"], ["src/a.c", "src/b.py"], ["c"], []]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ([changed("any-glob-to-any-file", "src/**", "**/*.py")], "YYY--"),
        ([changed("any-glob-to-all-files", "src/**", "**/*.py")], "Y-Y--"),
        ([changed("all-globs-to-any-file", "src/**", "**/*.py")], "Y-Y--"),
        ([changed("all-globs-to-all-files", "src/**", "**/*.py")], "Y----"),
        ([changed("all-globs-to-any-file", "src/**", "!**/*.py")], "-YY--"),
        ([changed("all-globs-to-all-files", "!src/**")], "---Y-"),
        ([changed("any-glob-to-any-file", "c"), changed("any-glob-to-any-file", "*.py")], "-Y-Y-"),
        ([{"all": [changed("any-glob-to-any-file", "src/*.c"), changed("any-glob-to-any-file", "*.py")]}], "-Y---"),
        (
            [{"any": [changed("any-glob-to-any-file", "src/*")]}, {"any": [changed("any-glob-to-any-file", "*")]}],
            "-Y---",
        ),
        ("src/*.py", "Y-Y--"),
        (["c", "*.py"], "-Y-Y-"),
        ([{"any": ["src/**", "!**/*.py"]}], "-YY--"),
        ([{"all": ["src/**"]}, "c"], "Y-YY-"),
        ([{"any": ["**/*.c"], "all": ["!*.py"]}], "--Y--"),
    ],
)
def test_any_and_all(config, expected):
    assert holds(config, PULLS) == [mark == "Y" for mark in expected]


def test_branches():
    pulls = [
        {"head": "feat/a", "base": "main"},
        {"head": "a-feat", "base": "release-1"},
        {"head": "feat/b", "base": "v"},
    ]
    assert holds([{"head-branch": ["^(?<kind>feat)/"]}], pulls) == [True, False, True]
    assert holds([{"head-branch": "^feat/b"}, {"base-branch": "release"}], pulls) == [False, True, True]
    assert holds([{"all": [{"head-branch": ["feat", "a$"]}, {"base-branch": "main"}]}], pulls) == [True, False, False]


def test_version_4_skips_dot_files():
    pulls = [["a/b.md"], [".github/b.md"], ["docs/.keep"]]
    assert holds(["**/*.md"], pulls) == [True, False, False]
    assert holds(["docs/**"], pulls, "--exact") == [False, False, False]
    text = convert({"it": "docs/**"}).out
    assert "- files*=docs/**\n" in text
    assert "also match names that start with a dot" in text


def test_version_4_skips_the_dot_files_that_the_tree_has(checkout):
    checkout.commit("Start", {"docs/.keep": "x"})
    assert holds(["docs/**"], [["docs/a"], ["docs/.keep"]]) == [True, False]


def test_a_leading_dot_slash_is_repaired_and_named():
    assert holds(["./a.go"], [["a.go"]]) == [True]
    assert holds(["./a.go"], [["a.go"]], "--exact") == [False]
    assert "labeler.yml:1:5: note:" in convert("it: ./a.go").err


def test_anchors_and_labels_that_look_like_other_things():
    labeler = "1.10: &code [src/**]\nyes: [*code, lib/**]\n'a: #b': *code\n'null': lib/**\n"
    assert labels(labeler, [["src/a"], ["lib/a"]]) == [{"1.10", "yes", "a: #b"}, {"yes", "null"}]
    rules = yaml.safe_load(convert(labeler).out)["pull_request_rules"]
    assert [rule["actions"]["label"]["add"] for rule in rules] == [["1.10"], ["yes"], ["a: #b"], ["null"]]


def test_the_limit_on_files():
    labeler = {"max-files-changed": 1, "it": [changed("any-glob-to-any-file", "*")], "b": [{"base-branch": "main"}]}
    assert labels(labeler, [["a"], ["a", "b"]]) == [{"it", "b"}, {"b"}]


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ({"x": [changed("any-glob-to-any-files", "*")]}, "did you mean `any-glob-to-any-file`?"),
        ({"x": [{"all": [{"head-branch": "("}, changed("any-glob-to-any-file", "*")]}]}, "`(` is left out"),
        ({"x": [{"changed-files": ["*"]}]}, "needs a key such as `any-glob-to-any-file`"),
        ({"x": [{"any": ["*"], "none": ["b"]}]}, "`none` is unknown"),
        ({"x": ["{1..999999999}"]}, "more than 500 alternatives"),
        ({"x": None}, "The label `x` is left out"),
        ({"changed-files-labels-limit": 3}, "has no counterpart"),
    ],
)
def test_what_cannot_be_converted_is_named_and_adds_no_label(entry, named):
    labeler = {"good": "a", **entry}
    result = convert(labeler)
    assert named in result.err
    assert named in re.sub(r"\n# ", " ", result.out)
    assert labels(labeler, [["a"]]) == [{"good"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no label that actions/labeler would add"),
        ("version: 1\nlabels:\n  - {label: a, files: [b]}\n", "no label that actions/labeler would add"),
        ("a:\n  - **/*.md\n", "labeler.yml:2:"),
        ("a: b\na: c\n", "given twice"),
    ],
)
def test_a_file_that_cannot_be_read_writes_nothing(checkout, text, message):
    write(".github/labeler.yml", text)
    assert message in pullwright("init", status=2).err
    assert not Path(".pullwright.yml").exists()


def test_generated_globs_always_give_a_file_that_loads():
    chance = random.Random(1)
    pieces = [*"ab./*?[]{}()!@+|,\\'\"#: -^$\t", "**", "{{ author }}", "[z-a]", "[[:punct:]]"]
    globs = ["".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(300)]
    result = convert({f"l{number}": [glob] for number, glob in enumerate(globs)})
    pullwright("check", "--config", write("rules.yml", result.out.encode()), status=0)
    for number in range(len(globs)):
        assert f"name: label l{number}\n" in result.out or f"The label `l{number}` is left out" in result.err


def fits(glob, path, dot):
    """minimatch for globs of `*` and `**`, name by name and without regular expressions."""
    if glob.startswith("!"):
        return not fits(glob[1:], path, dot)
    (first, _, rest), (name, _, below) = glob.partition("/"), path.partition("/")
    if not glob or not path:
        return glob == path
    visible = dot or not name.startswith(".") or first.startswith(".")
    if first == "**":
        return (bool(rest) and fits(rest, path, dot)) or (visible and (fits(glob, below, dot) if below else not rest))
    return visible and fnmatchcase(name, first) and fits(rest, below, dot)


def as_list(value):
    return value if isinstance(value, list) else [value]


def labeler_adds(config, files, dot, join=any):
    """The forms that the real files use."""

    def entry_holds(key, value):
        if key in ("changed-files", "all"):
            return labeler_adds(value, files, dot, all if key == "all" else join)
        if key == "base-branch":
            return any(re.search(pattern, "main") for pattern in value)
        table = [[fits(glob, path, dot) for glob in as_list(value)] for path in files]
        outer, inner = {"any": (any, all), "any-glob-to-any-file": (any, any), "all-globs-to-all-files": (all, all)}[
            key
        ]
        return outer(map(inner, table))

    entries = [entry if isinstance(entry, dict) else {"any": entry} for entry in as_list(config)]
    return join(entry_holds(key, value) for entry in entries for key, value in entry.items())


def globs_in(value):
    if isinstance(value, str):
        return [value.lstrip("!")]
    return [glob for part in (value.values() if isinstance(value, dict) else value) for glob in globs_in(part)]


@pytest.mark.parametrize("exact", [True, False])
def test_real_files_give_the_labels_that_their_globs_describe(shared, exact):
    files = sorted((shared / "cases/labeler").glob("*.yml"))
    assert len(files) == 18
    chance = random.Random(1)
    for file in files:
        config = yaml.safe_load(file.read_text())
        config = config if exact else json.loads(json.dumps(config).replace('"./', '"'))
        globs = globs_in(config)
        fillings = [("x", "y"), ("x/z", "y/y"), *[(".x", "y"), ("x", ".y")] * exact]
        paths = [
            glob.removeprefix("./").replace("**", deep).replace("*", name)
            for glob in chance.sample(globs, min(len(globs), 25))
            for deep, name in fillings
        ]
        pulls = [[path] for path in dict.fromkeys(paths)] + [chance.sample(paths, 2) for _ in range(10)]
        dot = file.stem.endswith("v5")
        expected = [{label for label in config if labeler_adds(config[label], pull, dot)} for pull in pulls]
        assert any(expected), file
        assert labels(file.read_bytes(), pulls, *["--exact"] * exact) == expected, file
        assert "not-converted" not in convert(file.read_bytes()).err
