"""The web server's socket and settings, for `serve` and `edit`."""

import os
import socket

import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp

from pullwright.model.errors import PullwrightError

# Longer than a proxy keeps an idle connection, or else it may send a webhook just as we close the connection.
_IDLE_SECONDS = 620


def listen(host: str, port: int, advice: str) -> socket.socket:
    """Returns a listening socket. `advice` ends the error message if the address cannot be used."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise PullwrightError(f"Cannot listen on {host}:{port} ({reason}). {advice}") from None
    # Otherwise the body of each answer waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_server(app: ASGIApp) -> uvicorn.Server:
    """Returns a uvicorn server for `app`. It keeps no access log, since the sign-in URL holds a secret."""
    settings = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=_IDLE_SECONDS,
    )
    return uvicorn.Server(settings)


async def body_within(request: Request, most_bytes: int) -> bytes | None:
    """Returns the request's body, or None as soon as it proves longer than `most_bytes`."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)
