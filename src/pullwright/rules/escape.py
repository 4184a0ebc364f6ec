"""Escapes the pull request's text when a template copies it into something that we post."""

import re

BOT_NAMES = "pullwright|mergifyio|mergify"
_CALL = re.compile(rf"@(?=(?:{BOT_NAMES})\b)", re.IGNORECASE)
_TAG = re.compile(r"<(?=[A-Za-z/!?])")


def quoted(attribute: str, text: str) -> str:
    """Returns an attribute's text with hidden comments, HTML tags and commands to us made harmless.

    A description is Markdown, and keeps its HTML tags.
    """
    text = text.replace("<!--", "&lt;!--") if attribute in ("body", "body-raw") else _TAG.sub("&lt;", text)
    return _CALL.sub("@\N{ZERO WIDTH SPACE}", text)
