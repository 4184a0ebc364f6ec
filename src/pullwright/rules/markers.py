"""Markers: hidden records in our own comments of what we have already done on a pull request.

A marker is the first line of a comment: `<!-- pullwright {"v":1,"kind":"comment",…} -->`. Anything that a template
copies from the pull request comes after it, so it cannot pass for one. The account may be shared with other tools,
so a marker only ever suppresses a repeat. docs/architecture.md has the format.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pullwright.model.pull import Comment

VERSION = 1
_OPEN = "<!-- pullwright "
_CLOSE = " -->"


@dataclass(frozen=True)
class MarkedComment:
    """One of our comments, split into its marker and its visible text."""

    id: int
    login: str
    marker: Mapping[str, Any]
    text: str
    created_at: datetime | None = None
    updated_at: datetime | None = None


def fingerprint(*parts: object) -> str:
    """Returns a short hash of the parts' texts. Markers store it, so it must never change."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:12]


def with_marker(marker: Mapping[str, Any], text: str) -> str:
    """Returns a comment's body: the marker on a hidden first line, and then the text."""
    encoded = json.dumps({"v": VERSION, **marker}, separators=(",", ":"), sort_keys=True)
    return _OPEN + encoded.replace(">", "\\u003e").replace("<", "\\u003c") + _CLOSE + "\n" + text


def split_marker(body: str) -> tuple[dict[str, Any], str]:
    """Splits a comment's body into its marker, which is empty if there is none, and its text."""
    first, _, text = body.replace("\r\n", "\n").partition("\n")
    if first.startswith(_OPEN) and first.endswith(_CLOSE):
        try:
            marker = json.loads(first[len(_OPEN) : -len(_CLOSE)])
        except (ValueError, RecursionError):
            return {}, body
        if isinstance(marker, dict) and marker.pop("v", None):
            return marker, text
    return {}, body


class Markers:
    """A pull request's comments, divided into our marked ones (`comments`) and all the rest (`others`)."""

    def __init__(self, comments: Iterable[Comment], logins: Iterable[str], previous_bots: Iterable[str] = ()) -> None:
        own = set(logins)
        self.previous_bots = set(previous_bots)
        self.comments: list[MarkedComment] = []
        self.others: list[Comment] = []
        for comment in comments:
            marker, text = split_marker(comment.body) if comment.login in own else ({}, "")
            if marker:
                self.comments.append(
                    MarkedComment(comment.id, comment.login, marker, text, comment.created_at, comment.updated_at)
                )
            else:
                self.others.append(comment)

    @property
    def notes(self) -> frozenset[str]:
        """The notes in all markers: short records such as "comment 12 is reset", which any comment may carry."""
        return frozenset(note for comment in self.comments for note in notes_in(comment.marker))

    def of_kind(self, kind: str) -> list[MarkedComment]:
        return [comment for comment in self.comments if comment.marker.get("kind") == kind]


def notes_in(marker: Mapping[str, Any]) -> list[str]:
    return str(marker.get("notes", "")).split()
