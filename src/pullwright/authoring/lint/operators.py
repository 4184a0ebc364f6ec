"""Finds values that do not go with their operator."""

import re
from dataclasses import replace

from pullwright.authoring.lint.codes import Shift
from pullwright.authoring.lint.context import LintResult, on_condition
from pullwright.authoring.lint.expressions import rewritten
from pullwright.authoring.lint.lists import ConditionUse
from pullwright.language.attributes import EQUALITY, ORDER, PROSE, Kind
from pullwright.language.patterns import escape
from pullwright.model.text import in_code, some

APPS = frozenset(
    """allcontributors coderabbitai codecov deepsource-autofix dependabot dependabot-preview depfu github-actions
    imgbot mergify pre-commit-ci release-please renovate restyled-io""".split()  # noqa: SIM905
)
_REGEX_SIGNS = re.compile(r"^\^|^\(\?[a-z]+\)|[\w)*+]\$$|\.[*+]|\\[.\[(dswb]|^\([^()]+\|[^()]+\)$")


def find_typo(use: ConditionUse) -> LintResult | None:
    """Returns the first mismatch between the condition's operator and its value, if there is one."""
    if use.comparison.counted or not use.comparison.operator:
        return None
    checks = (_missing_count, _literal_author, _bot_login, _list_as_text, _pattern_as_text, _not_a_glob)
    return next(filter(None, (check(use) for check in checks)), None)


def _missing_count(use: ConditionUse) -> LintResult | None:
    it = use.comparison
    if not it.attribute.is_list or it.commit_field or not re.fullmatch("[0-9]{1,4}", it.operand):
        return None
    # A label or a check may well be called `2`.
    may_be_a_name = use.attribute in ("label", "scope") or it.attribute.kind is Kind.CHECK
    if it.operator not in ORDER + EQUALITY or (it.operator in EQUALITY and may_be_a_name and it.operand != "0"):
        return None
    message = f"Without `#` this compares each of `{use.attribute}` with the text “{it.operand}”, and counts nothing."
    fix = re.sub(r"\w", r"#\g<0>", use.condition.text, count=1)
    if (it.operator, int(it.operand)) == (">=", 0):
        advice = "As it stands it asks for at least one; with `#` it would always hold."
        return on_condition(use, "missing-count", f"{message} {advice}", re.sub("0+$", "1", fix), guess=True)
    result = on_condition(use, "missing-count", message, fix)
    return replace(result, shift=Shift.NARROWER) if result.shift and it.operator in (">", ">=") else result


def _literal_author(use: ConditionUse) -> LintResult | None:
    it = use.comparison
    if it.attribute.kind is not Kind.LOGIN or it.operand not in ("author", "^author$") or use.attribute == "author":
        return None
    message = "This looks for the word “author”, not for the pull request's author, who is `{{ author }}`."
    return on_condition(use, "literal-author", message, rewritten(use.condition, "{{ author }}", "="))


def _bot_login(use: ConditionUse) -> LintResult | None:
    it = use.comparison
    if it.attribute.kind is not Kind.LOGIN or it.operator not in EQUALITY or it.operand.lower() not in APPS:
        return None
    login = f"{it.operand.lower()}[bot]"
    if any(other.comparison.operand == login and other.attribute == use.attribute for other in use.owner.uses):
        return None
    outcome = "excludes nobody" if use.excludes else "never matches it"
    message = f"That app's login is `{login}`, so this {outcome}."
    return on_condition(use, "bot-login", message, rewritten(use.condition, login))


def _list_as_text(use: ConditionUse) -> LintResult | None:
    it = use.comparison
    if it.operator not in EQUALITY or it.attribute.kind not in (Kind.TEXT, Kind.CHECK) or use.attribute in PROSE:
        return None
    if not (inside := re.fullmatch(r"\[([^\[\]]+,[^\[\]]+)\]", it.operand)):
        return None
    names = [name for part in inside[1].split(",") if (name := part.strip().strip("\"'"))]
    separate = some((rewritten(use.condition, name) for name in names), most=6)
    joined = "" if it.negated != (it.operator == "!=") else " under `or`"
    message = f"{in_code(it.operand)} is one piece of text here, not a list. Write {separate}{joined}."
    fix = rewritten(use.condition, f"^({'|'.join(map(escape, names))})$", "~=")
    # `label=[a,b]` may mean both or either.
    return on_condition(use, "list-as-text", message, fix, guess=bool(joined))


def _pattern_as_text(use: ConditionUse) -> LintResult | None:
    it = use.comparison
    value = use.comparison.operand
    if it.operator not in EQUALITY or it.attribute.kind not in (Kind.TEXT, Kind.BRANCH, Kind.CHECK):
        return None
    guess = False
    if value.startswith("~") and len(value) > 1:
        problem = f"The operator is `~=`: this looks for the exact text {in_code(value)}."
        operator = "~="
        value = value[1:].strip()
    elif _REGEX_SIGNS.search(value) and not re.fullmatch(r"[^\\^$()]*\*[^\\^$()]*\.\*", value):
        problem = f"`{it.operator}` compares exact text, and this is a regular expression."
        operator = "~="
        guess = not re.search(r"^\^|\\|^\(\?", value)  # `release-1.*` may as well be a glob
    elif _is_glob(use):
        problem = f"`{it.operator}` compares exact text, and this is a glob."
        operator = "*="
        guess = it.attribute.kind is not Kind.BRANCH and not use.is_path
    elif use.is_path and value.endswith("/"):
        problem = f"`{it.operator}` compares whole file names, and this is a directory."
        operator = "~="
        value = "^" + escape(re.sub(r"^\.?/", "", value))
    else:
        return None
    return on_condition(use, "wrong-operator", problem, rewritten(use.condition, value, operator), guess=guess)


def _is_glob(use: ConditionUse) -> bool:
    value = use.comparison.operand
    if use.is_path or use.comparison.attribute.kind is Kind.BRANCH:
        return re.search(r"\*|\{[^{}]*,[^{}]*\}", value) is not None
    return re.fullmatch(r"[^*]+\*|\*[^*]+\*", value) is not None and "*=" in use.comparison.attribute.operators


def _not_a_glob(use: ConditionUse) -> LintResult | None:
    value = use.comparison.operand
    if use.comparison.operator != "*=":
        return None
    if re.search(r"^\^|^\(\?[a-z]+\)|[\w)]\$$", value):
        message = "This is read as a glob, and it is a regular expression."
        return on_condition(use, "wrong-operator", message, rewritten(use.condition, value, "~="))
    if use.is_path and value.endswith("/"):
        message = "A glob matches whole file names, and this is a directory."
        return on_condition(use, "wrong-operator", message, rewritten(use.condition, value + "**"))
    return None
