"""Converts the configuration of actions/labeler, versions 4 and 5."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pullwright.authoring.init.draft import ALWAYS, NEVER, ConditionLine, Joined, LabelRule, NewRuleFile, Test, joined
from pullwright.authoring.init.labeler_files import FileTests
from pullwright.authoring.init.minimatch import Glob
from pullwright.config.rulefile import load
from pullwright.config.yaml.tree import Items, Table, Text, Value, parse
from pullwright.language.conditions import parse_comparison
from pullwright.model.errors import did_you_mean
from pullwright.model.finding import Finding, InvalidFile, Severity, Source, Span, in_file_order
from pullwright.model.text import shorten

_MATCHERS = ("changed-files", "head-branch", "base-branch")
_GLOB_KEYS = ("any-glob-to-any-file", "any-glob-to-all-files", "all-globs-to-any-file", "all-globs-to-all-files")
_LIMITS = ("max-files-changed", "changed-files-labels-limit")


@dataclass(frozen=True)
class LabelerOptions:
    """The options that a workflow passes to actions/labeler."""

    dot: bool | None = None
    """Whether wildcards match dot files. None means the labeler's default: off in version 4, and on since."""
    sync_labels: bool = False


def convert(
    source: Source, options: LabelerOptions | None = None, paths: Sequence[str] = (), exact: bool = False
) -> NewRuleFile:
    """Returns a rule file that adds the same labels as the labeler file `source`.

    `paths` are the repository's files. With `exact`, the labeler's handling of dot files and of a leading `./` is kept.
    Raises InvalidFile if the source is not YAML, or yields no rule.
    """
    errors: list[Finding] = []
    document = parse(source, errors)
    if errors:
        raise InvalidFile(errors)
    # Other actions use the same file name, and start with the number of their format.
    is_labeler = isinstance(document, Table) and not re.fullmatch(r"v?\d+", str(document.get("version")))
    converter = _Converter(options or LabelerOptions(), [path for path in paths if "/." in f"/{path}"], exact)
    rules = list(converter.rules(document)) if isinstance(document, Table) and is_labeler else []
    if not rules:
        message = "This has no label that actions/labeler would add. `init --no-labeler` starts without it."
        raise InvalidFile([*converter.remarks, Finding("not-a-labeler", "error", source.place_at(0), message)])
    heading = [f"Pull request rules for Pullwright, converted from {source.name}."]
    if converter.without_dots.loosened:
        heading.append("Unlike those of the labeler, the wildcards after `*=` also match names that start with a dot.")
    return NewRuleFile(source.name, heading, rules, in_file_order(converter.remarks))


class _Converter:
    """Turns a labeler file's entries into rules, and collects findings about what it leaves out or changes.

    What cannot be converted counts as never holding, so that no label is added where the labeler added none.
    """

    def __init__(self, options: LabelerOptions, dot_files: Sequence[str], exact: bool) -> None:
        self.options = options
        self.exact = exact
        self.with_dots = FileTests(True, exact, dot_files)
        self.without_dots = FileTests(False, exact, dot_files)
        self.files = self.with_dots
        self.repaired = False
        self.remarks: list[Finding] = []

    def rules(self, document: Table) -> Iterator[LabelRule]:
        size = self._size_limit(document)
        for label, value in document.items():
            if label in _LIMITS:
                continue
            place = document.places[label]
            is_version_5 = _is_version_5(value)
            dot = is_version_5 if self.options.dot is None else self.options.dot
            self.files = self.with_dots if dot else self.without_dots
            test = self._version_5(value, place) if is_version_5 else self._version_4(value, place)
            if any("files" in line.condition[:6] for line in _lines(test)):
                needs_one = ConditionLine("files*=**", "some file is changed") if _holds_for_no_files(test) else ALWAYS
                test = joined("and", [test, needs_one, size])
            rule = LabelRule(label, test, "toggle" if self.options.sync_labels else "add")
            if problem := "Nothing would add it." if test in (NEVER, ALWAYS) else _problem_in(rule):
                self._leave_out(place, f"The label `{shorten(label)}` is left out. {problem}")
            else:
                yield rule

    def _size_limit(self, document: Table) -> Test:
        files_key, labels_key = _LIMITS
        if labels_key in document:
            self._leave_out(document.places[labels_key], f"`{labels_key}` has no counterpart, and is left out.")
        if files_key not in document:
            return ALWAYS
        if re.fullmatch("[0-9]{1,9}", number := str(document[files_key]).strip()):
            return ConditionLine(f"#files<={number}")
        self._leave_out(document.places[files_key], f"`{files_key}` is not a whole number, and is left out.")
        return ALWAYS

    def _version_4(self, value: Value, place: Span) -> Test:
        """Converts a label's entries, of which one must hold.

        One file must match all globs of `any`, and every file those of `all`.
        """
        tests = []
        for entry in _flattened(value):
            if not isinstance(entry, Table):
                tests.append(self._globs("any-glob-to-any-file", entry, place))
                continue
            version_5_keys = {"any": "all-globs-to-any-file", "all": "all-globs-to-all-files"}
            parts = [
                self._globs(version_5_keys[key], entry[key], entry.places[key])
                for key in self._known_keys(entry, [*version_5_keys])
            ]
            tests.append(joined("and", parts) if parts and len(parts) == len(entry) else NEVER)
        return joined("or", tests)

    def _version_5(self, value: Value, place: Span) -> Test:
        """Converts a label's `any` and `all` groups, which must all hold.

        A matcher outside them joins the first `any`.
        """
        groups: list[tuple[str, list[Test]]] = []
        for entry in self._tables(value, _MATCHERS):
            for key in self._known_keys(entry, ["any", "all", *_MATCHERS]):
                if key in ("any", "all"):
                    inner = self._tables(entry[key], _MATCHERS)
                    groups.append(
                        (key, [t for m in inner for k in self._known_keys(m, _MATCHERS) for t in self._matcher(m, k)])
                    )
                    continue
                if not any(word == "any" for word, _ in groups):
                    groups.append(("any", []))
                next(tests for word, tests in groups if word == "any").extend(self._matcher(entry, key))
        parts = [joined("and" if word == "all" and tests else "or", tests) for word, tests in groups]
        return joined("and", parts) if parts else NEVER

    def _matcher(self, table: Table, key: str) -> Iterator[Test]:
        if key != "changed-files":
            for text in _flattened(table[key]):
                yield self._checked(text, table.places[key], lambda text: _branch(key.removesuffix("-branch"), text))
            return
        entries = list(self._tables(table[key], _GLOB_KEYS))
        known = [(entry, name) for entry in entries for name in self._known_keys(entry, _GLOB_KEYS)]
        yield from (self._globs(name, entry[name], entry.places[name]) for entry, name in known)
        if len(known) < sum(map(len, entries)) or len(entries) < len(_flattened(table[key])):
            yield NEVER

    def _globs(self, key: str, value: Value, place: Span) -> Test:
        if key.endswith("all-files"):
            each = [
                self._checked(v, place, lambda text: self.files.every_file(self._glob(text))) for v in _flattened(value)
            ]
            return joined("or" if key.startswith("any") else "and", each)
        each = [
            self._checked(v, place, lambda text: self.files.some_file([self._glob(text)])) for v in _flattened(value)
        ]
        if key.startswith("any"):
            return joined("or", each)
        if NEVER in each:
            return NEVER
        texts = [text for text in _flattened(value) if isinstance(text, Text)]
        globs = list(map(self._glob, texts))
        if sum(not glob.negated and not re.search(r"[*?[{(]", glob.pattern) for glob in globs) > 1:
            message = "One file would have to fit all of these globs, so they never match. To ask for any one of them,"
            self._report("warning", "labeler-never-matches", place, f"{message} list them without this key.")
        return self.files.some_file(globs)

    def _glob(self, text: Text) -> Glob:
        glob = Glob.parse(text)
        if text.startswith("#") or not glob.pattern:
            raise ValueError("the labeler takes it for a comment")
        if glob.pattern.startswith("./") and not self.exact:
            if not self.repaired:
                self.repaired = True
                message = "The labeler never matches a glob that starts with `./`, so every leading `./` is removed."
                self._report("note", "labeler-repaired", text.place, message)
            return Glob(glob.pattern[2:], glob.negated)
        if glob.pattern.startswith("/") or glob.pattern.endswith("/"):
            meant = re.sub("/$", "/**", glob.pattern.lstrip("/"))
            message = f"`{shorten(text)}` fits no file, in the labeler or here. Did you mean `{shorten(meant)}`?"
            self._report("warning", "labeler-never-matches", text.place, message)
        return glob

    def _checked(self, value: Value, place: Span, make: Callable[[Text], Test]) -> Test:
        """Returns `make(value)`, or reports the pattern and returns NEVER if it makes no valid condition."""
        if not isinstance(value, Text):
            return self._leave_out(value.place if value else place, "This is left out: a pattern was expected here.")
        try:
            test = make(value)
            for line in _lines(test):
                parse_comparison(line.condition)
        except ValueError as error:
            return self._leave_out(value.place, f"`{shorten(value)}` is left out: {str(error).rstrip('.')}.")
        return test

    def _tables(self, value: Value, keys: Sequence[str]) -> Iterator[Table]:
        for entry in _flattened(value):
            if isinstance(entry, Table):
                yield entry
            elif isinstance(entry, Text):
                self._leave_out(entry.place, f"`{shorten(entry)}` is left out: it needs a key such as `{keys[0]}`.")

    def _known_keys(self, table: Table, keys: Sequence[str]) -> list[str]:
        for key in [key for key in table if key not in keys]:
            self._leave_out(
                table.places[key], f"`{shorten(key)}` is unknown here, and left out{did_you_mean(key, keys)}"
            )
        return [key for key in table if key in keys]

    def _leave_out(self, place: Span, message: str) -> Test:
        self._report("warning", "not-converted", place, message)
        return NEVER

    def _report(self, severity: Severity, code: str, place: Span, message: str) -> None:
        self.remarks.append(Finding(code, severity, place, message))


def _flattened(value: Value) -> list[Value]:
    """Returns `value` as a flat list. One value stands for a list of one, and aliases often nest lists."""
    return [leaf for item in value for leaf in _flattened(item)] if isinstance(value, Items) else [value]


def _is_version_5(value: Value) -> bool:
    tables = [entry for entry in _flattened(value) if isinstance(entry, Table)]
    return any(key in _MATCHERS or _is_version_5(inner) for table in tables for key, inner in table.items())


def _branch(attribute: str, expression: str) -> ConditionLine:
    """Returns a condition on a branch name, translating JavaScript's named groups to Python's."""
    expression = re.sub(r"\\k<(\w+)>", r"(?P=\1)", re.sub(r"\(\?<(?=\w)", "(?P<", expression))
    return ConditionLine(f"{attribute}~={expression}")


def _lines(test: Test) -> Iterator[ConditionLine]:
    if isinstance(test, Joined):
        for member in test.members:
            yield from _lines(member)
    else:
        yield test


def _holds_for_no_files(test: Test) -> bool:
    if isinstance(test, ConditionLine):
        return test.condition.startswith("-files")
    return (all if test.word == "and" else any)(map(_holds_for_no_files, test.members))


def _problem_in(rule: LabelRule) -> str | None:
    """Returns the first error in loading the rule, if there is one."""
    try:
        load(Source("", NewRuleFile("", [], [rule]).text))
    except InvalidFile as error:
        return error.findings[0].message
    return None
