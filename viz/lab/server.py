"""Serves the lab on the loopback address, to the tab that was opened for it.

The address that is opened holds a key, which works once. The page trades it for a token that only
its own tab keeps. So neither another site nor another user of the machine can ask the lab anything.
"""

import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from viz.lab.service import Lab

HOST = "127.0.0.1"
MAX_REQUEST = 2_000_000  # bytes
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, on_opened: Callable[["Server"], None]) -> None:
        """`on_opened` is called once a key has been used, and `address` holds another."""
        super().__init__((HOST, port), _Handler)
        self.host, self._on_opened = f"{HOST}:{self.server_port}", on_opened
        self.site = {
            f"/{file.name}": file for file in files(__package__).joinpath("site").iterdir()
        }
        self.site["/"] = self.site["/index.html"]
        self._key, self._tokens = secrets.token_urlsafe(), list[str]()
        self._lab, self._turn = Lab(), threading.Lock()

    @property
    def address(self) -> str:
        return f"http://{self.host}/#key={self._key}"

    def open(self, key: str) -> str | None:
        with self._turn:
            if not _same(key, self._key):
                return None
            self._key = secrets.token_urlsafe()
            self._tokens.append(token := secrets.token_urlsafe())
        self._on_opened(self)
        return token

    def answer(self, token: str, request: str) -> str | None:
        if not any(_same(token, known) for known in self._tokens):
            return None
        with self._turn:
            return self._lab.answer(request)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        if file := self.server.site.get(self.path):
            self._send(file.read_text("utf-8"), _TYPES[file.name.rpartition(".")[2]])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length, secret = self.headers.get("Content-Length", ""), self.headers.get("Lab-Key", "")
        if not (length.isdecimal() and int(length) <= MAX_REQUEST):
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        request = self.rfile.read(int(length)).decode(errors="replace")
        if self.path == "/open":
            self._send(self.server.open(secret), "text/plain")
        else:
            self._send(self.server.answer(secret, request), "application/json")

    def _send(self, text: str | None, kind: str) -> None:
        # Another name for this address would let another site's pages read the answer.
        if text is None or self.headers.get("Host") != self.server.host:
            return self.send_error(HTTPStatus.FORBIDDEN)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content := text.encode())))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
        self.wfile.write(content)

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # the tab was closed or reloaded

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal keeps to the lab's address."""
