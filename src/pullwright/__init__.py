"""Pull request automation for GitHub and Gitea/Forgejo. docs/python.md describes the names that are exported here."""

from typing import TYPE_CHECKING

from pullwright.model.finding import Finding, InvalidFile

if TYPE_CHECKING:
    from pullwright.api import Result, Rules, load, loads

__all__ = ["Finding", "InvalidFile", "Result", "Rules", "load", "loads"]


def __getattr__(name: str) -> object:
    """Imports the API on first use, so that `pullwright --help` does not pay for loading the rule language."""
    if name not in __all__:
        raise AttributeError(f"module 'pullwright' has no attribute {name!r}")
    from pullwright import api

    return getattr(api, name)
