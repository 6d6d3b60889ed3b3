"""`webhook`: each POST becomes the event `salt/engines/hook/PATH`. Nobody has to log in."""

import socket
import ssl
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from saltern.errors import ArgumentError, SalternError
from saltern.logs import Log, Throttled
from saltern.messages.local import SendEvent
from saltern.registry import Context

_throttled_log = Throttled(Log(__name__))

MAX_BODY = 2**19
_MAX_CONNECTIONS = 64


def start(
    ctx: Context,
    address: str | None = None,
    port: int = 5000,
    ssl_crt: str | None = None,
    ssl_key: str | None = None,
) -> None:
    if bool(ssl_crt) != bool(ssl_key):  # Salt would serve plain HTTP
        raise ArgumentError("TLS needs both 'ssl_crt' and 'ssl_key'")
    with _Server(ctx, address or "127.0.0.1", port) as server:
        if ssl_crt:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(ssl_crt, ssl_key)
            # Each connection's own thread shakes hands, so that a slow one holds up no other.
            server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        server.serve_forever()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, ctx: Context, address: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._ctx, self._sending = ctx, threading.Lock()
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        super().__init__((address, port), _Handler)

    def send(self, event: SendEvent) -> None:
        with self._sending:
            self._ctx.node.ask(event)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire()

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        _throttled_log.warning(None, "A webhook from %s broke off", client_address[0])


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif len(length) > 9 or int(length) > MAX_BODY:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif len(body := self.rfile.read(int(length))) == int(length):
            self._fire(body)

    def _fire(self, body: bytes) -> None:
        tag = f"salt/engines/hook/{unquote(self.path.partition('?')[0]).removeprefix('/')}"
        headers = {name.title(): value for name, value in self.headers.items()}
        try:
            self.server.send(SendEvent(tag, {"headers": headers, "body": _readable(body)}))
        except SalternError as error:
            is_senders = isinstance(error, ArgumentError)
            _throttled_log.error(is_senders, "A webhook gave no event: %s", error)
            self.send_error(HTTPStatus.BAD_REQUEST if is_senders else HTTPStatus.BAD_GATEWAY)
        else:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """The event is the record of a request."""


def _readable(body: bytes) -> str | bytes:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body
