"""The sets of files that one condition can name: a file, a directory, or the names with a word under a directory."""

import re
from typing import NamedTuple

from pullwright.authoring.paths import name_of, starting_with
from pullwright.language import globs
from pullwright.language.patterns import escape


class Area(NamedTuple):
    """A file, a directory, or the paths under a directory that contain a word."""

    start: str
    """The file's path, or the directory's with its slash. The root is empty."""
    word: str = ""
    """A word that the rest of the path has to contain."""
    in_file_name: bool = False
    """Whether the word has to be in the file's own name, which is all that a plain glob can express."""

    @property
    def is_directory(self) -> bool:
        return not self.word and self.start.endswith("/")

    @property
    def is_file(self) -> bool:
        return not self.word and not self.is_directory

    def among(self, ordered: list[str]) -> list[str]:
        """Returns the paths in the sorted list `ordered` that belong to the area."""
        paths = starting_with(self.start, ordered)
        if self.word:
            return [p for p in paths if self.word in (name_of(p) if self.in_file_name else p[len(self.start) :])]
        return paths if self.is_directory else [path for path in paths[:1] if path == self.start]

    def condition(self, attribute: str, as_glob: bool) -> str:
        """Returns a condition on `attribute` that matches the area: a glob if `as_glob` and one can express it."""
        # A condition's value loses spaces and quotes at its ends, and `{{ author }}` in it is filled in.
        if re.search(r"""^[\s'"]|[\s'"]$|\{\{""", self.start) or not self.start.isprintable():
            as_glob = False
        elif self.is_file:
            return f"{attribute}={self.start}"
        if as_glob and not self.word:
            return f"{attribute}*={globs.escape(self.start)}**"
        if as_glob and self.in_file_name:
            return f"{attribute}*={globs.escape(self.start)}**/*{globs.escape(self.word)}*"
        rest = f".*{escape(self.word)}" if self.word else ""
        if self.in_file_name:
            rest += "[^/]*$"
        elif self.is_file:
            rest += "$"
        return f"{attribute}~=^{escape(self.start)}{rest}"
