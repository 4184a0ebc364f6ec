"""Where a kind of forge serves its API, and how a server of that kind is recognised."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from pullwright.forge.kinds import ForgeKind, load_module


class Hosting(ABC):
    """The addresses that one kind of forge serves. A `site` is the address of a server's front page."""

    probe_path: ClassVar[str]
    """A path at which only this kind of forge answers in JSON, even without a token."""

    @abstractmethod
    def api_root(self, site: str) -> str:
        """Returns the URL to which the API's paths are appended."""

    def limits_writes(self, site: str) -> bool:
        """Whether the site limits writes per minute, so that they must be paced."""
        return False

    def advice(self, message: str, headers: Mapping[str, str], token: str) -> str | None:
        """Returns what to change, without a full stop, if the API has refused for a permission or a setting."""
        return None


def hosting_of(kind: ForgeKind) -> Hosting:
    hosting: Hosting = load_module(kind, "hosting").HOSTING
    return hosting
