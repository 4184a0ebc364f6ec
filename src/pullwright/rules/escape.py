"""Keeps the pull request's text as text when a template copies it into something that we post."""

import re

BOT_NAMES = "pullwright|mergifyio|mergify"
_CALL = re.compile(rf"@(?=(?:{BOT_NAMES})\b)", re.IGNORECASE)
_TAG = re.compile(r"<(?=[A-Za-z/!?])")


def quoted(attribute: str, text: str) -> str:
    """A description is Markdown and keeps its HTML. Nothing keeps a hidden comment, or a command to us."""
    text = text.replace("<!--", "&lt;!--") if attribute in ("body", "body-raw") else _TAG.sub("&lt;", text)
    return _CALL.sub("@\N{ZERO WIDTH SPACE}", text)
