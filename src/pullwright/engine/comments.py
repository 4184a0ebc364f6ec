"""Our own comments on one pull request, kept current as we write them, and the notes that they carry."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pullwright.forge.interface import Forge
from pullwright.model.forge_errors import Refused
from pullwright.model.verdict import Unknown
from pullwright.rules.markers import MarkedComment, Markers, notes_in, with_marker

MAX_TEXT = 60_000
"""Characters in one of our comments. GitHub takes 65,536, and the rest is for the marker."""
_NOTES_TEXT = "<sub>Pullwright keeps its notes on this pull request in this comment.</sub>"


class OwnComments:
    """Our comments on one pull request, as they were read and as we have since written them."""

    def __init__(self, number: int, markers: Markers | Unknown, account: Callable[[str | None], Forge]) -> None:
        """`account` returns the forge as one of our logins."""
        self._number = number
        self._account = account
        self._markers = markers
        self._comments = {} if isinstance(markers, Unknown) else {comment.id: comment for comment in markers.comments}

    def of_kind(self, kind: str) -> MarkedComment | None:
        if isinstance(self._markers, Unknown):
            raise Refused(f"the comments cannot be read: {self._markers.reason}", 403)
        return next((comment for comment in self._comments.values() if comment.marker.get("kind") == kind), None)

    def write(self, marker: Mapping[str, Any], text: str, replaces: int | None = None, login: str | None = None) -> int:
        """Posts a comment, or rewrites the one that it `replaces`, and returns its id.

        Rewriting keeps the keys of the old marker that the new one leaves out, and drops those set to None.
        """
        earlier = self._comments.get(replaces) if replaces else None
        marker = {k: v for k, v in {**(earlier.marker if earlier else {}), **marker}.items() if v is not None}
        body = with_marker(marker, _within_limit(text))
        if earlier:
            self._account(earlier.login).edit_comment(earlier.id, body)
            written = replace(earlier, marker=marker, text=text)
        else:
            forge = self._account(login)
            written = MarkedComment(forge.post_comment(self._number, body), forge.login, marker, text)
        self._comments[written.id] = written
        return written.id

    def delete(self, comment_id: int) -> None:
        self._account(self._comments[comment_id].login).delete_comment(comment_id)
        del self._comments[comment_id]

    @property
    def notes(self) -> set[str]:
        return {note for comment in self._comments.values() for note in notes_in(comment.marker)}

    def note(self, notes: Iterable[str]) -> None:
        """Adds notes to the marker of our oldest comment, since an edit notifies nobody.

        A comment is posted only if we have none.
        """
        new = set(notes) - self.notes
        if not new:
            return
        carrier = next(iter(self._comments.values()), None)
        if carrier:
            self.write({"notes": " ".join([*notes_in(carrier.marker), *sorted(new)])}, carrier.text, carrier.id)
        else:
            self.write({"kind": "notes", "notes": " ".join(sorted(new))}, _NOTES_TEXT)


def _within_limit(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    kept = text[: MAX_TEXT - 100]
    return f"{kept.rpartition(chr(10))[0] or kept}\n\n_The rest is left out, to fit the forge's size limit._"
