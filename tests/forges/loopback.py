"""A threaded HTTP/1.1 server on loopback around one function from Request to Reply."""

import contextlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl


@dataclass(repr=False)
class Request:
    method: str
    target: str
    headers: Message = field(default_factory=Message)
    body: bytes = b""
    is_counted: bool = False  # against the quota, as the product's requests are and the driver's are not
    status: int | None = None  # of the reply; None until there is one, and if the connection was dropped

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @cached_property
    def json(self):
        try:
            return json.loads(self.body)
        except ValueError:
            return None

    @property
    def graphql(self):
        """The GraphQL text, or "" for any other request."""
        return self.json.get("query", "") if self.path == "/api/graphql" and isinstance(self.json, dict) else ""

    @property
    def is_git(self):
        return not self.path.startswith("/api/") and self.path.endswith(("/info/refs", "-pack"))

    @property
    def is_write(self):
        if self.is_git:
            # Before a large push, git tries its credentials with an empty one.
            return self.path.endswith("/git-receive-pack") and self.body != b"0000"
        if self.graphql:
            return bool(re.search(r"(^|})\s*mutation\b", self.graphql, re.MULTILINE))
        return self.method not in ("GET", "HEAD")

    def __repr__(self):
        return " ".join([self.method, self.target, *self.graphql.split()])


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def of(cls, status, value, headers=None):
        headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
        return cls(status, json.dumps(value).encode(), headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _answer(self):
        reply = self.server.answer(Request(self.command, self.path, self.headers, b"".join(self._body())))
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self._read(int(self.headers["Content-Length"] or 0))
            return
        while size := int(self.rfile.readline().strip() or b"0", 16):
            yield self._read(size)
            self.rfile.readline()
        self.rfile.readline()

    def _read(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.clock())

    def log_message(self, *_):
        pass


class Server:
    """Serves `answer(request)`, which returns a Reply, or None to drop the connection."""

    def __init__(self, answer, clock=time.time):
        self.answer, self.clock = answer, clock
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._address = self._listener.getsockname()
        self._connections = {}
        self._closing = False
        self.url = f"http://127.0.0.1:{self._address[1]}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        while True:
            connection, address = self._listener.accept()
            if self._closing:
                connection.close()
                return
            thread = threading.Thread(target=self._serve, args=(connection, address), daemon=True)
            self._connections[connection] = thread
            thread.start()

    def _serve(self, connection, address):
        # Tests kill clients in the middle of a request.
        with connection, contextlib.suppress(ConnectionError):
            _Handler(connection, address, self)
        del self._connections[connection]

    def hang_up(self):
        """Ends every open connection, and waits for the requests that are under way."""
        for connection, thread in self._connections.copy().items():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            if thread.is_alive():
                thread.join(60)
            assert not thread.is_alive(), "a request to the test forge never ended"

    def close(self):
        self._closing = True
        socket.create_connection(self._address).close()  # wakes accept()
        self._acceptor.join()
        self._listener.close()
        self.hang_up()
