"""What MiniJinja does not tell about the code in a template's tags, or cannot run as it is written."""

import re
from collections.abc import Iterator

from pullwright.language.filters import METHOD_CALL, METHODS

_STRING = r"""(?:"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?)"""
_TAG = rf"""\{{%[-+]?\s*raw\b.*?(?:endraw|\Z)|\{{#.*?(?:#\}}|\Z)|\{{[{{%]((?:{_STRING}|[^"'])*?)(?:[%}}]\}}|\Z)"""
_TOKEN = rf"{_STRING}|\w+|\S"
_KEYWORDS = ("and", "or", "not", "in", "is", "if", "elif", "else")


def names_in(source: str) -> Iterator[tuple[str, str]]:
    """Each name in the tags, after the token before it: `|` for a filter, `.` for a field or a method."""
    for code in re.findall(_TAG, source, re.DOTALL):
        tokens = re.findall(_TOKEN, code, re.DOTALL)
        yield from ((before, name) for before, name in zip(["", *tokens], tokens, strict=False) if name.isidentifier())


def with_methods_as_filters(source: str) -> str:
    """`title.rsplit("/")[0]` becomes `(title|_method("rsplit", "/"))[0]`, since only filters can be added."""

    def rewrite(tag: re.Match[str]) -> str:
        return f"{tag[0][:2]}{_rewrite(tag[1])}{tag[0][2 + len(tag[1]) :]}" if tag[1] else tag[0]

    return re.sub(_TAG, rewrite, source, flags=re.DOTALL)


def _rewrite(code: str) -> str:
    matches = list(re.finditer(rf"\s*({_TOKEN})", code, re.DOTALL))
    pieces, tokens = [match[0] for match in matches], [match[1] for match in matches]
    # For each open bracket: where the operand that is being read began, and what to add after the bracket closes.
    starts, endings = [0], [""]
    for index, token in enumerate(tokens):
        before = tokens[index - 1] if index else ""
        follows_value = before not in _KEYWORDS and re.search(r"""[\w"')\]]$""", before)
        if token in ")]}" and len(starts) > 1:
            starts.pop()
            pieces[index] += endings.pop()
        elif not (token == "." or before == "." or (token in "([" and follows_value)):
            starts[-1] = index
        if token in "([{":
            is_ours = token == "(" and before in METHODS and tokens[index - 2] == "."
            if is_ours:
                pieces[starts[-1]] = " (" + pieces[starts[-1]]
                pieces[index - 2 : index + 1] = "|", METHOD_CALL, f'("{before}",'
            starts.append(index + 1)
            endings.append(")" * is_ours)
    return "".join(pieces) + code[len(code.rstrip()) :]
