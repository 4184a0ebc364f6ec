"""The ways in which a forge says no."""

from datetime import datetime

from pullwright.model.errors import PullwrightError


class ForgeError(PullwrightError):
    pass


class Refused(ForgeError):
    """The forge understood, and will not. Asking again gives the same answer until something changes."""

    def __init__(self, reason: str, status: int = 422) -> None:
        super().__init__(reason)
        self.status = status


class Overtaken(ForgeError):
    """The pull request changed after we read it, so the write did not happen. Look again."""


class BadToken(ForgeError):
    pass


class ForgeDown(ForgeError):
    """No usable answer. A write may or may not have happened."""


class RateLimited(ForgeError):
    def __init__(self, host: str, until: datetime) -> None:
        super().__init__(f"The rate limit of {host} is used up until {until:%H:%M:%S} UTC. Run this again then.")
        self.until = until
