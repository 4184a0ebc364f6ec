"""An installation's rate limits [docs: REST and GraphQL rate limits]. Switch them on with `hub.quota = Quota()`."""

from collections import Counter

from ..loopback import Reply
from .model import now

HOUR = 3600


class Quota:
    def __init__(self, limit=5000, writes_per_hour=500, writes_per_minute=80):
        self.limit, self.writes_per_hour, self.writes_per_minute = limit, writes_per_hour, writes_per_minute
        self.peaks = Counter()  # the most that any window has used of `core`, `graphql` and `writes`
        self.refusals = 0
        self._used, self._reset, self._writes = Counter(), 0, []

    def spend(self, resource, points):
        self._used[resource] += points
        self.peaks[resource] = max(self.peaks[resource], self._used[resource])

    def answer(self, request, proceed):
        moment, resource = now().timestamp(), "graphql" if request.graphql else "core"
        if moment >= self._reset:
            self._used, self._reset = Counter(), int(moment) + HOUR
        self._writes = [at for at in self._writes if at > moment - HOUR]
        is_hasty = sum(at > moment - 60 for at in self._writes) >= self.writes_per_minute
        if self._used[resource] >= self.limit:
            error = {"message": "API rate limit exceeded"}
            reply = (
                Reply.of(200, {"errors": [{"type": "RATE_LIMITED", **error}]})
                if request.graphql
                else Reply.of(403, error)
            )
            self.refusals += 1
        elif request.is_write and (is_hasty or len(self._writes) >= self.writes_per_hour):
            reply = Reply.of(403, {"message": "You have exceeded a secondary rate limit."}, {"retry-after": 60})
            self.refusals += 1
        else:
            self._writes += [moment] * request.is_write
            self.peaks["writes"] = max(self.peaks["writes"], len(self._writes))
            self.spend(resource, not request.graphql)  # a query adds its own cost
            reply = proceed()
        left = {"limit": self.limit, "remaining": max(0, self.limit - self._used[resource]), "reset": self._reset}
        reply.headers |= {f"x-ratelimit-{name}": value for name, value in (left | {"resource": resource}).items()}
        return reply
