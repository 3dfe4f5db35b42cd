"""A JSON service on loopback, for the demo's workflows to call."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


class Server(ThreadingHTTPServer, ABC):
    """Serves from `with` to its end."""

    request_queue_size = 64

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.on_answer: Callable[[str, int, Any], None] = lambda request, status, data: None
        self._closing = threading.Event()  # a request stalls by waiting for this, and so holds up no exit

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self.shutdown()
        self.server_close()

    @abstractmethod
    def answer(self, method: str, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        """A status and its data. Each request calls this on a thread of its own."""


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        body, path = None, self.path.partition("?")[0]
        with suppress(ValueError):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        status, data = self.server.answer(self.command, path, body if isinstance(body, dict) else {})
        self.server.on_answer(f"{self.command} {path}", status, data)
        content = json.dumps(data).encode()
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            if status == 429:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET
