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


class StaleHead(ForgeError):
    """The pull request changed after we read it, so the write did not happen. Look again."""


class PutOff(StaleHead):
    """The forge says that it cannot merge this yet, and does not say why."""


class BadToken(ForgeError):
    pass


class ForgeDown(ForgeError):
    """No usable answer. A write may or may not have happened."""


class OutOfReach(ForgeDown):
    """The repository is archived, has another name, or cannot be seen. That may pass, and is nobody's refusal."""


class RateLimited(ForgeError):
    def __init__(self, host: str, until: datetime) -> None:
        super().__init__(f"The rate limit of {host} is used up until {until:%H:%M:%S} UTC. Run this again then.")
        self.until = until
