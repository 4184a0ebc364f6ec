"""What a forge's client offers if it can tell whether its own account may bypass a branch's rules."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class KnowsBypasses(Protocol):
    """A client that can read its own bypasses. Gitea shows them only to admins, so its client is not one."""

    def missing_bypass(self, branch: str) -> str | None:
        """Returns a sentence on the bypass to add, if the account is known to need approvals to write to `branch`."""
