"""Listening for HTTP."""

import asyncio
import contextlib
import os
import socket
import ssl
import tempfile
from collections.abc import Callable, Iterator

import uvicorn
from uvicorn.protocols.websockets.wsproto_impl import WSProtocol

from saltern import __version__
from saltern.api.app import build_app
from saltern.api.settings import Settings
from saltern.config import MasterConfig
from saltern.errors import ConfigError, LinkError, describe_os_error, socket_fault
from saltern.link.descriptors import ListeningSocket
from saltern.logs import Log

log = Log(__name__)

_GRACE = 2  # for open requests at a stop; an event stream never ends by itself
_BUSY = b"HTTP/1.1 503 Too many open files\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they cancel `serve`, as in every daemon


async def serve(config: MasterConfig, settings: Settings, ready: Callable[[], None]) -> None:
    options = uvicorn.Config(
        build_app(config, settings),
        lifespan="off",
        ws=WSProtocol,
        log_config=None,
        server_header=False,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
        timeout_graceful_shutdown=_GRACE,
    )
    options.load()
    options.ssl = None if settings.disable_ssl else _tls(config, settings)
    server = _Server(options)
    # Under TLS a caller can only be hung up on.
    with ListeningSocket(_listen(settings), _BUSY if settings.disable_ssl else b"") as listener:
        serving = asyncio.ensure_future(server.serve([listener]))
        log.info("Saltern %s serves its API on %s:%d", __version__, settings.host, settings.port)
        ready()
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        raise LinkError(f"Cannot listen on {where}: {socket_fault(error)}") from None


def _tls(config: MasterConfig, settings: Settings) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        os.stat(settings.ssl_key)  # OpenSSL would not name the file
        with tempfile.NamedTemporaryFile() as chain:
            for path in filter(None, (settings.ssl_crt, settings.ssl_chain)):
                with open(path, "rb") as file:
                    chain.write(file.read() + b"\n")
            chain.flush()
            context.load_cert_chain(chain.name, settings.ssl_key, password="")
    except OSError as error:
        raise ConfigError(
            f"{config.conf_file}: rest_cherrypy: ssl_crt and ssl_key cannot be used: "
            + describe_os_error(error)
        ) from None
    return context
