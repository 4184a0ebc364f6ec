"""Pages wait for the forge and the database in threads of their own, so that they cannot hold up other work."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pullwright.model.forge_errors import ForgeDown, RateLimited
from pullwright.store.database import Unavailable

T = TypeVar("T")
View = Callable[[Request], Response]


class Threads:
    """The pool of threads in which the dashboard's pages run."""

    def __init__(self, count: int = 8) -> None:
        self._limiter = CapacityLimiter(count)

    async def run(self, work: Callable[[], T]) -> T:
        try:
            return await to_thread.run_sync(work, limiter=self._limiter)
        except Unavailable:
            raise HTTPException(503, "The database does not answer. Try again in a moment.") from None
        except (ForgeDown, RateLimited):
            raise HTTPException(503, "The forge does not answer, or wants a pause. Try again in a moment.") from None

    def endpoint(self, view: View) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            return await self.run(lambda: view(request))

        return answer

    def route(self, path: str, view: View, *methods: str) -> Route:
        return Route(path, self.endpoint(view), methods=list(methods or ["GET"]))
