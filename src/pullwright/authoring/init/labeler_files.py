"""Builds conditions for a labeler's two tests of changed files: that some file matches, or that every file does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pullwright.authoring.init.draft import ConditionLine, Test, joined
from pullwright.authoring.init.minimatch import Glob
from pullwright.language.patterns import TooSlow, regular_expression


@dataclass
class FileTests:
    """Converts a labeler's globs to conditions on `files`."""

    dot: bool
    """Whether the labeler's wildcards match names that start with a dot."""
    exact: bool
    """Whether to match exactly what the labeler did, even where a looser glob would read better."""
    dot_files: Sequence[str]
    """The repository's paths in which some name starts with a dot."""
    loosened: bool = False
    """Whether a converted glob matches dot files that the original did not."""

    def some_file(self, globs: Sequence[Glob]) -> Test:
        """Returns a test that one changed file matches all the globs."""
        if len(globs) == 1 and not globs[0].negated:
            return joined("or", self._matches(globs[0]))
        parts = (f"(?{'!' if glob.negated else '='}{glob.expression(self.dot)})" for glob in globs)
        return ConditionLine(f"files~=^{''.join(parts)}", f"a file fits {' and '.join(map(str, globs)) or 'anything'}")

    def every_file(self, glob: Glob) -> Test:
        """Returns a test that every changed file matches the glob."""
        if glob.negated:
            return joined("and", (ConditionLine(f"-{line.condition}", line.comment) for line in self._matches(glob)))
        return ConditionLine(f"-files~=^(?!{glob.expression(self.dot)})", f"every file fits {glob}")

    def _matches(self, glob: Glob) -> list[ConditionLine]:
        if glob.as_ours is None or self._must_skip_dot_files(glob):
            comment = glob.pattern if self.dot else f"{glob.pattern}, no dot files"
            return [ConditionLine(f"files~=^{glob.expression(self.dot)}", comment)]
        self.loosened |= glob.expression(self.dot) != glob.expression(True)
        return [ConditionLine(f"files{'*=' if re.search(r'[*?[{]', text) else '='}{text}") for text in glob.as_ours]

    def _must_skip_dot_files(self, glob: Glob) -> bool:
        """Whether the glob has to become a regular expression that skips dot files.

        A glob reads better, so it is kept unless it would reach into `.github/` or match an existing dot file.
        """
        strict = glob.expression(self.dot)
        loose = glob.expression(True)
        if strict == loose:
            return False
        if self.exact or any(re.match(r"\*\*$|[*?][^/]*/", text) for text in glob.alternatives):
            return True
        try:
            found = [set(regular_expression(f"^{each}").select(self.dot_files)) for each in (strict, loose)]
        except TooSlow:
            return True
        return found[0] != found[1]
