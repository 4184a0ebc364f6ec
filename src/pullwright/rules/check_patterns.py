"""The patterns with which Gitea's branch protection names required checks."""

import fnmatch
import re

from pullwright.model.protection import Protection


def is_glob(name: str, protection: Protection) -> bool:
    """Whether the name of a required check is a pattern."""
    return protection.checks_are_globs and re.search(r"[*?\[{]", name) is not None


def as_regex(pattern: str) -> str:
    """Returns the regular expression that matches the same names as a pattern."""
    return "^" + fnmatch.translate(pattern)
