"""A real HTTP/1.1 server on loopback, with scripted routes and a ledger of what reached it.

with HttpServer() as server:
    server.route("/orders", Reply(503), Reply(201, {"id": 7}))  # in turn; the last one repeats
    server.route("/echo", lambda request: Reply(body=request.json()))
    server.route("/slow", Reply(delay_seconds=60))  # ends when the client hangs up
    ...  # send requests to server.url + "/orders"
    assert len(server.requests("/orders")) == 2
"""

import contextlib
import hashlib
import io
import json
import select
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from multipart import MultipartParser

from scripts.servers.machine import free_ports

KEPT_BODY_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024


@dataclass
class Request:
    """One entry of the ledger. Of a larger body than `KEPT_BODY_BYTES`, only the start is kept."""

    method: str
    target: str  # path and query, as sent
    headers: Message  # names match in any case
    body: bytes
    size: int
    sha256: str
    connection: int  # the client's port
    at: float = field(default_factory=time.monotonic)
    abandoned: threading.Event = field(default_factory=threading.Event)  # the client left before the end

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    def json(self):
        return json.loads(self.body)

    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


@dataclass
class Reply:
    """An answer. Bytes and text go as they are, an iterator of bytes is streamed, the rest is JSON."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] = field(default_factory=dict)
    delay_seconds: float = 0
    gate: threading.Event | None = None  # answer only once this is set
    drop: bool = False  # close the connection instead of answering
    close: bool = False  # close it after answering, without saying so


class HttpServer:
    """Listens from construction until `stop`. A path with no route gets a 404."""

    def __init__(self, port=0, tls=None):
        self._routes = {}
        self._ledger = []
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._connections = set()
        self._listener = _Listener(("127.0.0.1", port), _Handler)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._listener.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def route(self, path, *replies):
        """Script a path ("/a" or "POST /a") with replies, or functions of the request. Returns its URL."""
        with self._changed:
            self._routes[path] = list(replies) or [Reply()]
        return self.url + path.split()[-1]

    def requests(self, path=None):
        """The requests that arrived whole, oldest first."""
        with self._changed:
            return [request for request in self._ledger if path in (None, request.path)]

    def wait_for(self, path=None, count=1, timeout_seconds=90):
        """Block until that many requests have arrived, and return them."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests(path)) >= count, timeout_seconds)
        assert arrived, f"expected {count} requests for {path}, got {len(self.requests(path))}"
        return self.requests(path)

    def stop(self):
        """Refuse new connections and cut the open ones. `HttpServer(port=old.port)` ends the outage."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _reply_to(self, request):
        with self._changed:
            self._ledger.append(request)
            script = self._routes.get(f"{request.method} {request.path}") or self._routes.get(request.path)
            script = script or [Reply(404, {"error": "no such route"})]
            reply = script.pop(0) if len(script) > 1 else script[0]
            self._changed.notify_all()
        return reply(request) if callable(reply) else reply


def form_parts(request):
    """Of a multipart form: each part's field, file name, type and bytes."""
    parts = MultipartParser(
        io.BytesIO(request.body), request.headers.get_boundary(), spool_limit=2**30, memory_limit=2**30
    )
    return [(part.name, part.filename, part.headers.get("Content-Type"), part.raw) for part in parts]


def closed_port():
    """A loopback port on which nothing listens, and which no other test is given."""
    return free_ports(1)[0]


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.owner._connections.add(self.connection)
        with contextlib.suppress(OSError):
            super().handle()
        self.server.owner._connections.discard(self.connection)

    def _serve(self):
        request = self._read()
        reply = self.server.owner._reply_to(request)
        try:
            self._hold(reply)
            if not reply.drop:
                self._write(reply)
        except OSError:
            request.abandoned.set()
            raise
        self.close_connection |= reply.drop or reply.close

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _read(self):
        kept, size, digest = bytearray(), 0, hashlib.sha256()
        for chunk in self._chunks():
            size += len(chunk)
            digest.update(chunk)
            kept += chunk[: KEPT_BODY_BYTES - len(kept)]
        port = self.client_address[1]
        return Request(self.command, self.path, self.headers, bytes(kept), size, digest.hexdigest(), port)

    def _chunks(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            yield from self._exactly(int(self.headers.get("Content-Length", 0)))
            return
        size = None
        while size != 0:
            line = self.rfile.readline()
            if not line:
                raise ConnectionResetError
            size = int(line, 16)
            yield from self._exactly(size)
            self.rfile.readline()

    def _exactly(self, size):
        while size:
            chunk = self.rfile.read(min(size, _CHUNK_BYTES))
            if not chunk:
                raise ConnectionResetError
            size -= len(chunk)
            yield chunk

    def _hold(self, reply):
        until = time.monotonic() + reply.delay_seconds
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        while time.monotonic() < until or (reply.gate and not reply.gate.is_set()):
            # A client that waits for its answer sends nothing, so readable means closed.
            if poller.poll(10) or self.server.owner._stopping.is_set():
                raise ConnectionResetError

    def _write(self, reply):
        body, headers = reply.body, {}
        if isinstance(body, str):
            body, headers["content-type"] = body.encode(), "text/plain; charset=utf-8"
        elif not isinstance(body, bytes | Iterator):
            body, headers["content-type"] = json.dumps(body).encode(), "application/json"
        if isinstance(body, bytes):
            body, headers["content-length"] = [body], str(len(body))
        headers |= {name.lower(): value for name, value in reply.headers.items()}
        chunked = "content-length" not in headers
        if chunked:
            headers["transfer-encoding"] = "chunked"
        self.send_response_only(reply.status)
        for name, value in ({"date": self.date_time_string()} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for chunk in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if chunked else chunk)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")
