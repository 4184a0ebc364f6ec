"""The filters that a rule file's templates have in addition to Jinja's own."""

import re

from pullwright.language.markdown import section, without_comments

_STRAY_BRACKET = r"""<(?!/?[A-Za-z](?:"[^"<>]*"|'[^'<>]*'|[^<>"'])*+>)"""


class TemplateFailed(Exception):
    """A template that loaded could not be filled in for this pull request."""


def get_section(text: object, section_name: object, default: object = None) -> str:
    """Returns the Markdown under a heading, or else `default`. Raises TemplateFailed if there is neither."""
    found = section(str(text), str(section_name))
    if found is None and default is None:
        raise TemplateFailed(
            f"there is no section `{section_name}`; give `get_section` a default as its second argument"
        )
    return found if found is not None else str(default)


def markdownify(html: object) -> str:
    """Converts HTML to Markdown."""
    from markdownify import markdownify

    # Python's HTML parser is quadratic on tags and comments that never close.
    return markdownify(re.sub(_STRAY_BRACKET, "&lt;", without_comments(str(html))))
