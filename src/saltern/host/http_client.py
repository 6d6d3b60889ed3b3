"""The one client for HTTP, HTTPS and FTP. It is slow to import, so import it where it is used.

No error raised here quotes a URL or a header, since either may hold a secret. A body is given as
the server sent it: unzipping it would change a download's hash.
"""

import ftplib
import logging
import ssl
import string
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPException, InvalidURL
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from msgspec import Struct
from msgspec.structs import replace
from urllib3.exceptions import HTTPError, IncompleteRead, InsecureRequestWarning, ProxyError

from saltern.config import Config
from saltern.errors import ArgumentError, CommandError
from saltern.host.files import CHUNK_SIZE

_MAX_REDIRECTS = 10
# A redirect to another server takes only these along. Any other may hold a credential.
_PUBLIC_HEADERS = ("content-type", "if-none-match", "user-agent")

urllib3.disable_warnings(InsecureRequestWarning)  # the user asked for it
if not (_library_log := logging.getLogger("urllib3")).level:
    _library_log.setLevel(logging.ERROR)  # below that it logs URLs, with their queries


class TransferError(CommandError):
    """The server could not be reached, or its answer is not whole."""


class Request(Struct, frozen=True):
    """`headers`, `cert` and a login in the URL go to the URL's own server only."""

    url: str
    method: str = "GET"
    headers: Mapping[str, str] = {}
    body: bytes | None = None
    timeout: float = 60  # seconds without a byte
    verify_ssl: bool = True
    ca_bundle: str | None = None  # in place of the config's, or else the system's
    cert: Sequence[str] = ()  # a client certificate, and its key if that is another file


class Response(Struct, frozen=True):
    status: int
    reason: str
    headers: dict[str, str]
    chunks: Iterator[bytes]  # raises TransferError if the body is cut short

    def header(self, name: str) -> str:
        return next((v for key, v in self.headers.items() if key.lower() == name.lower()), "")


@contextmanager
def send(request: Request, config: Config) -> Iterator[Response]:
    """Send a request, through the proxy of the config or the environment, and follow redirects.

    Any status is a response. Raises TransferError, or ArgumentError for a malformed request.
    """
    with ExitStack() as connections:
        with _plain_errors():
            response = _follow_redirects(request, config, connections)
        yield response


def basic_auth(login: bytes) -> str:
    """The value of an `Authorization` header for `user:password`."""
    return f"Basic {b64encode(login).decode()}"


def _follow_redirects(request: Request, config: Config, connections: ExitStack) -> Response:
    """urllib3's own way passes custom headers to other servers, and keeps the first proxy."""
    request = _with_usual_headers(request)
    origin = urlsplit(request.url)
    for _ in range(_MAX_REDIRECTS + 1):
        url = urlsplit(request.url)
        if url.scheme == "ftp" and request.method == "GET":
            return _retrieve(url, request.timeout, connections)
        if url.scheme not in ("http", "https"):
            raise TransferError("the server redirects to a URL that is not HTTP or HTTPS")
        sent = request if _is_same_server(origin, url) else _without_credentials(request)
        response = _exchange(sent, config, connections)
        location = response.header("Location")
        if response.status not in (301, 302, 303, 307, 308) or not location:
            return response
        connections.close()
        request = _redirected(request, response.status, location)
    raise TransferError(f"the server redirects more than {_MAX_REDIRECTS} times")


def _with_usual_headers(request: Request) -> Request:
    headers = urllib3.HTTPHeaderDict({"User-Agent": "Saltern"})
    if request.body is not None:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    headers.update(request.headers)
    if login := _login_of(urlsplit(request.url)):
        headers["Authorization"] = login
    return replace(request, headers=headers)


def _is_same_server(origin: SplitResult, url: SplitResult) -> bool:
    """A move from HTTP to HTTPS stays on the server. A move back would expose the credentials."""
    same_address = (origin.hostname, origin.port) == (url.hostname, url.port)
    return same_address and url.scheme in (origin.scheme, "https")


def _without_credentials(request: Request) -> Request:
    public = {k: v for k, v in request.headers.items() if k.lower() in _PUBLIC_HEADERS}
    return replace(request, headers=public, cert=())


def _redirected(request: Request, status: int, location: str) -> Request:
    # Headers are decoded as Latin-1, so this gives back the server's own bytes.
    url = urljoin(request.url, quote(location, safe=string.punctuation, encoding="latin-1"))
    becomes_get = request.method != "HEAD" if status == 303 else request.method == "POST"
    if status in (307, 308) or not becomes_get:
        return replace(request, url=url)
    headers = {k: v for k, v in request.headers.items() if not k.lower().startswith("content-")}
    return replace(request, url=url, method="GET", headers=headers, body=None)


def _exchange(request: Request, config: Config, connections: ExitStack) -> Response:
    url = urlsplit(request.url)
    tls = _tls_context(request, config) if url.scheme == "https" else None
    pool: urllib3.PoolManager
    if proxy := _proxy_for(url, config):
        login = {"Proxy-Authorization": value} if (value := _login_of(proxy)) else {}
        pool = urllib3.ProxyManager(_without_login(proxy), proxy_headers=login, ssl_context=tls)
    else:
        pool = urllib3.PoolManager(ssl_context=tls)
    answer = connections.enter_context(pool).urlopen(
        request.method,
        _without_login(url),
        headers=request.headers,
        body=request.body,
        timeout=request.timeout,
        redirect=False,
        retries=False,
        preload_content=False,
        decode_content=False,
    )
    connections.callback(answer.close)

    def chunks() -> Iterator[bytes]:
        with _plain_errors("the transfer broke off: "):
            yield from answer.stream(CHUNK_SIZE, decode_content=False)

    headers = {name: ",".join(answer.headers.getlist(name)) for name in answer.headers}
    return Response(answer.status, answer.reason or "", headers, chunks())


def _retrieve(url: SplitResult, timeout: float, connections: ExitStack) -> Response:
    ftp = connections.enter_context(closing(ftplib.FTP(timeout=timeout)))
    ftp.connect(url.hostname or "", url.port or ftplib.FTP_PORT)
    ftp.login(unquote(url.username or ""), unquote(url.password or ""))
    ftp.voidcmd("TYPE I")
    data, size = ftp.ntransfercmd(f"RETR {unquote(url.path.removeprefix('/'))}")
    connections.enter_context(data)

    def chunks() -> Iterator[bytes]:
        received = 0
        with _plain_errors("the transfer broke off: "):
            while chunk := data.recv(CHUNK_SIZE):
                received += len(chunk)
                yield chunk
            data.close()
            ftp.voidresp()  # the server says here whether it sent everything
        if size and received < size:
            raise TransferError(f"the transfer broke off: got {received} of {size} bytes")

    return Response(200, "OK", {}, chunks())


def _proxy_for(url: SplitResult, config: Config) -> SplitResult | None:
    if url.hostname in config.no_proxy or proxy_bypass(url.netloc.rpartition("@")[2]):
        return None
    if config.proxy_host and config.proxy_port:
        user, password = (quote(s, safe="") for s in (config.proxy_username, config.proxy_password))
        login = f"{user}:{password}@" if user else ""
        return urlsplit(f"http://{login}{config.proxy_host}:{config.proxy_port}")
    if proxy := getproxies().get(url.scheme):
        return urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    return None


def _tls_context(request: Request, config: Config) -> ssl.SSLContext:
    try:
        if request.verify_ssl:
            context = ssl.create_default_context(cafile=request.ca_bundle or config.ca_bundle)
        else:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if request.cert:
            certificate, *key = request.cert
            # With no password given, an encrypted key would make OpenSSL wait at a prompt.
            context.load_cert_chain(certificate, key[0] if key else None, password="")
    except OSError as error:
        raise ArgumentError(f"Cannot load 'ca_bundle' or 'cert': {error.strerror}") from None
    return context


def _login_of(url: SplitResult) -> str:
    if not (url.username or url.password):
        return ""
    return basic_auth(unquote_to_bytes(f"{url.username}:{url.password or ''}"))


def _without_login(url: SplitResult) -> str:
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


@contextmanager
def _plain_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except (ValueError, InvalidURL):
        raise ArgumentError("The URL, the proxy, the method or a header is malformed") from None
    except ProxyError as error:
        raise TransferError(f"the proxy failed: {_cause(error)}") from None
    except (OSError, EOFError, HTTPError, HTTPException, ftplib.Error) as error:
        raise TransferError(prefix + _cause(error)) from None


def _cause(error: BaseException) -> str:
    """The words of the error that urllib3 has wrapped. Its own may quote the URL."""
    if isinstance(error, IncompleteRead):
        return f"got {error.partial} of {error.partial + error.expected} bytes"
    if not isinstance(error, HTTPError):
        return str(error) or "the server closed the connection"
    wrapped = [each for each in (*error.args, error.__cause__) if isinstance(each, BaseException)]
    return _cause(wrapped[0]) if wrapped else type(error).__name__
