"""What the product sends to a forge, and the faults that it meets on the way. The driver's calls never pass here.

A `match` is None (every request), a function of the Request, or a regex that is searched in "METHOD /path?query",
followed by the GraphQL text if there is one: "POST .*/labels", "mutation", "git-receive-pack".
`times=None` means every time. A fault counts requests from the moment it is set.
"""

import json
import math
import re
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from .loopback import Reply


@dataclass
class _Fault:
    match: object
    act: Callable  # (request, proceed) -> Reply, or None to drop the connection
    times: int | None

    def claims(self, request):
        if self.times == 0:
            return False
        if isinstance(self.match, str) and not re.search(self.match, repr(request)):
            return False
        if callable(self.match) and not self.match(request):
            return False
        if self.times:
            self.times -= 1
        return True


class Traffic:
    def __init__(self, forge):
        self._forge = forge
        self._lock = threading.Lock()
        self._was_reset = threading.Event()
        self.violations = []  # whatever is here when the test ends fails it
        self.reset()

    def reset(self):
        """Forgets the requests so far, and ends every fault and hook."""
        self._was_reset.set()
        self._was_reset = threading.Event()
        self.requests = []  # to the API
        self.git_requests = []
        self.writes = []  # API writes and pushes in order, refused ones included
        self._faults = []
        self._down = False

    def delay(self, seconds, match=None, times=None):
        was_reset = self._was_reset
        self.before(match, lambda: was_reset.wait(seconds), times)

    def drop(self, match=None, times=1, after=False):
        """Closes the connection with no reply: before the request takes effect, or `after` it has."""

        def act(_, proceed):
            if after:
                proceed()

        self._faults.append(_Fault(match, act, times))

    def drop_early(self, match, is_time, delay=0):
        """Closes the connection once `is_time()` holds. The forge takes the request up after `delay` seconds."""

        def act(_, proceed):
            threading.Timer(delay, proceed).start()
            deadline = time.monotonic() + 60
            while not is_time() and time.monotonic() < deadline:
                time.sleep(0.02)

        self._faults.append(_Fault(match, act, 1))

    def rewrite(self, match, change, times=None):
        """Has `change(body)` alter the JSON of every matching reply in place."""

        def act(_, proceed):
            if not (reply := proceed()):
                return None
            change(body := json.loads(reply.body))
            return Reply.of(reply.status, body)

        self._faults.append(_Fault(match, act, times))

    def refuse(self, status, match=None, times=1, headers=None, body=None):
        reply = Reply.of(status, {"message": f"Refused with {status}"} if body is None else body, headers)
        self._faults.append(_Fault(match, lambda *_: reply, times))

    def primary_rate_limit(self, match=None, times=1, reset_in=1, status=403):
        """The hour's quota is used up. GraphQL says so with status 200 [docs: GraphQL rate limits]."""

        def act(request, _):
            reset = math.ceil(time.time() + reset_in)
            headers = {"x-ratelimit-limit": 5000, "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
            error = {"message": "API rate limit exceeded"}
            if request.graphql:
                return Reply.of(200, {"errors": [{"type": "RATE_LIMITED", **error}]}, headers)
            return Reply.of(status, error, headers)

        self._faults.append(_Fault(match, act, times))

    def secondary_rate_limit(self, match=None, times=1, retry_after=1, status=403):
        """Too much at once. GitHub may leave out the header: `retry_after=None`. GraphQL may use `status=200`."""
        error = {"message": "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."}
        headers = {"x-ratelimit-remaining": 4000} | ({} if retry_after is None else {"retry-after": retry_after})
        self.refuse(status, match, times, headers, {"errors": [error]} if status == 200 else error)

    def down(self):
        """Drops every connection until up()."""
        self._down = True

    def up(self):
        self._down = False

    def before(self, match, callback, times=1):
        """Calls `callback()` just before a matching request takes effect. It may use the driver."""

        def act(_, proceed):
            callback()
            return proceed()

        self._faults.append(_Fault(match, act, times))

    def after_write(self, n, callback):
        """Calls `callback()` when the nth write from now (1 is the next) has taken effect, before its reply is sent."""
        done = []

        def act(request, proceed):
            reply = proceed()
            if reply and reply.status < 400:
                with self._lock:
                    done.append(request)
                    is_nth = len(done) == n
                if is_nth:
                    callback()
            return reply

        self._faults.append(_Fault(lambda request: request.is_write, act, None))

    def watch(self, act):
        """Has `act(request, proceed)` answer each request that gets past the faults. reset() does not end it."""
        forge = self._forge
        self._forge = lambda request: act(request, lambda: forge(request))

    def answer(self, request):
        (self.git_requests if request.is_git else self.requests).append(request)
        if request.is_write:
            self.writes.append(request)
        try:
            reply = None if self._down else self._pass(request, list(self._faults))
        except Exception:  # noqa: BLE001 - a server thread has no other way to fail the test
            self.violations.append(f"{request}\n{traceback.format_exc()}")
            reply = Reply.of(500, {"message": "The test forge or a hook failed"})
        request.status = reply and reply.status
        return reply

    def _pass(self, request, faults):
        for index, fault in enumerate(faults):
            with self._lock:
                claimed = fault.claims(request)
            if claimed:
                return fault.act(request, lambda rest=faults[index + 1 :]: self._pass(request, rest))
        return self._forge(request)
