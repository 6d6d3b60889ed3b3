"""Where a file's content comes from: the state tree, this host, or a server.

Finding a source transfers nothing. Its bytes are fetched when they are asked for, so a file that
already has the right digest costs no transfer.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.host.files import digest_of, file_digest, read_chunks
from saltern.modules.file.signatures import SignatureError, Signers, verify, verify_by_module
from saltern.ops import Digest
from saltern.registry import ReadContext
from saltern.registry.services import FileInfo, Files
from saltern.tree.urls import parse_salt_url

if TYPE_CHECKING:
    from saltern.modules.file.checksums import Checksum

REMOTE_SCHEMES = ("http://", "https://", "ftp://")


class MissingSourceError(CommandError):
    """No such source exists."""


class Verification(Signers, frozen=True, kw_only=True):
    """How a source that is not in the state tree is checked and cached."""

    source_hash: str = ""
    source_hash_name: str | None = None
    skip_verify: bool = False
    verify_ssl: bool = True
    use_etag: bool = False
    keep_source: bool = True
    signature: Any = None
    source_hash_sig: Any = None


class Source:
    """A file's content. `url` is safe to show: it holds no credentials."""

    url: str
    mode: int | None = None
    checksum: "Checksum | None" = None

    def local_path(self) -> str:
        """A file on this host with the content, verified. Read it; never change it."""
        raise NotImplementedError

    def chunks(self) -> Iterable[bytes]:
        return read_chunks(self.local_path())

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def digest(self) -> str:
        """The SHA-256 of the content, in hex."""
        return file_digest(self.local_path())

    def is_content_of(self, path: str, size: int) -> bool:
        if self.checksum:
            return self.checksum.fits(path)
        return file_digest(path) == self.digest()

    def content_name(self) -> Digest:
        """What a plan calls the content. Nothing is fetched to find that out."""
        if self.checksum:
            return f"{self.checksum.algorithm}:{self.checksum.value}"
        return self.digest()

    def discard(self) -> None:
        """Drop the downloaded copy, if there is one."""


class TreeSource(Source):
    def __init__(self, url: str, files: Files, path: str, saltenv: str, info: FileInfo) -> None:
        self.url, self.path, self.saltenv, self.mode = url, path, saltenv, info.mode
        self._files, self._size = files, info.size

    def local_path(self) -> str:
        return self._files.local_path(self.path, self.saltenv)

    def read(self) -> bytes:
        return self._files.read(self.path, self.saltenv)

    def digest(self) -> str:
        return self._files.digest(self.path, self.saltenv)

    def is_content_of(self, path: str, size: int) -> bool:
        return size == self._size and file_digest(path) == self.digest()


class LocalSource(Source):
    def __init__(self, path: str, checksum: "Checksum | None" = None) -> None:
        self.url = self._path = path
        self.mode = stat.S_IMODE(os.stat(path).st_mode)
        self.checksum = checksum
        self._verified = checksum is None

    def local_path(self) -> str:
        if self.checksum and not self._verified:
            require_checksum(self._path, self.checksum, self.url)
            self._verified = True
        return self._path


class RemoteSource(Source):
    def __init__(
        self,
        url: str,
        cache: str,
        checksum: "Checksum | None",
        how: Verification,
        reuse: bool,
        config: Config,
    ) -> None:
        self.url, self.checksum, self.cache = redact(url), checksum, cache
        self._full_url, self._how, self._reuse, self._config = url, how, reuse, config
        self._fetched = False

    def local_path(self) -> str:
        if not self._fetched and not self._cache_will_do():
            from saltern.modules.file.downloads import Route, download

            download(
                self._full_url,
                self.cache,
                Route(self._config, self._how.verify_ssl),
                shown_as=self.url,
                use_etag=self._how.use_etag and not self.checksum,
                check=self._check,
            )
        self._fetched = True
        return self.cache

    def content_name(self) -> Digest:
        if self.checksum or self._fetched:
            return super().content_name()
        return f"url:{digest_of([self.cache.encode()])}"

    def discard(self) -> None:
        self._fetched = False
        for path in (self.cache, f"{self.cache}.etag"):
            with suppress(FileNotFoundError):
                os.unlink(path)

    def _cache_will_do(self) -> bool:
        if not os.path.isfile(self.cache):
            return False
        if self.checksum:
            return self.checksum.fits(self.cache)
        return self._reuse and not self._how.use_etag

    def _check(self, draft: str) -> None:
        if self.checksum:
            require_checksum(draft, self.checksum, self.url)


def fetch_source(
    ctx: ReadContext,
    source: Any,
    source_hash: str | None = "",
    skip_verify: bool = False,
    *,
    source_hash_name: str | None = None,
    verify_ssl: bool = True,
    use_etag: bool = False,
    saltenv: str | None = None,
) -> Source:
    """Find a URL or path, or the first of a list that exists. Raises MissingSourceError."""
    how = Verification(
        source_hash=source_hash or "",
        source_hash_name=source_hash_name,
        skip_verify=skip_verify,
        verify_ssl=verify_ssl,
        use_etag=use_etag,
    )
    return find_source(ctx, source, how, saltenv=saltenv)


def find_source(
    ctx: ReadContext,
    source: Any,
    how: Verification,
    *,
    saltenv: str | None = None,
    destination: str = "",
    reuse_unverified: bool = False,
) -> Source:
    """As `fetch_source`.

    `destination` is a further name to look for in a file of digests. `reuse_unverified` lets an
    earlier download stand although there is no digest to check it against.
    """
    saltenv = saltenv or ctx.saltenv
    url, how = pick_source(ctx, source, how, saltenv)
    if url.startswith("salt://"):
        path, saltenv = parse_salt_url(url, saltenv)
        if info := ctx.files.find(path, saltenv):
            return TreeSource(url, ctx.files, path, saltenv, info)
        raise MissingSourceError(f"Source file {url} not found in saltenv '{saltenv}'")
    if not url.startswith(REMOTE_SCHEMES):
        if not os.path.isfile(path := local_path_of(url)):
            raise MissingSourceError(f"Local file source {path} does not exist")
        found = LocalSource(path, expected_checksum(ctx, url, how, destination))
        found.url = url
        return found
    checksum = expected_checksum(ctx, url, how, destination)
    if not (checksum or how.skip_verify or how.use_etag):
        raise ArgumentError(
            f"Unable to verify upstream hash of source file {redact(url)}, "
            "please set source_hash or set skip_verify to True"
        )
    return RemoteSource(
        url, cache_path(ctx, url, saltenv), checksum, how, reuse_unverified, ctx.config
    )


def fetch_verified(ctx: ReadContext, source: Source, how: Verification) -> str:
    """As `source.local_path()`, but it must fit `signature`, and in the tree `source_hash` too."""
    if isinstance(source, TreeSource) and (checksum := expected_checksum(ctx, source.url, how)):
        require_checksum(source.local_path(), checksum, source.url)
    check_signature(ctx, source, how)
    return source.local_path()


def check_signature(ctx: ReadContext, source: Source, how: Verification) -> None:
    if how.signature:
        _verify(ctx, source, how.signature, how)


def _verify(
    ctx: ReadContext, source: Source, signature: Any, how: Verification, wants_text: bool = False
) -> bytes:
    """`signature` is the URL of a detached one, or True if the source carries its own."""
    parts: list[Source] = []

    def fetch(url: Any) -> str:
        parts.append(fetch_source(ctx, url, skip_verify=True, verify_ssl=how.verify_ssl))
        return parts[-1].local_path()

    try:
        if how.sig_backend == "gpg":
            detached = [] if signature is True else [fetch(signature)]
            text = verify([*detached, source.local_path()], how, wants_text and signature is True)
        elif signature is True:
            raise ArgumentError(f"The sig_backend '{how.sig_backend}' needs a detached signature")
        else:
            given = [fetch(each) if "://" in str(each) else each for each in as_list(signature)]
            text = b""
            verify_by_module(ctx, source.local_path(), given, how)
    except SignatureError as error:
        for part in (source, *parts):
            part.discard()
        raise CommandError(
            f"The signature of {source.url} could not be verified: {error}"
        ) from None
    return source.read() if wants_text and signature is not True else text


def pick_source(
    ctx: ReadContext, source: Any, how: Verification, saltenv: str
) -> tuple[str, Verification]:
    """Choose from a list of fallbacks, where an entry may be `{URL: its source_hash}`."""
    if isinstance(source, str):
        return source, how
    if not isinstance(source, list | tuple):
        raise ArgumentError("'source' must be a URL or a path, or a list of them")
    for entry in source:
        url, own_hash = next(iter(entry.items())) if entry and type(entry) is dict else (entry, "")
        if isinstance(url, str) and _exists(ctx, url, saltenv, how.verify_ssl):
            from msgspec.structs import replace

            return url, replace(how, source_hash=str(own_hash)) if own_hash else how
    raise MissingSourceError("none of the specified sources were found")


def _exists(ctx: ReadContext, url: str, saltenv: str, verify_ssl: bool) -> bool:
    """Raises if that cannot be told, since a fallback would then replace the right content."""
    if url.startswith("salt://"):
        return ctx.files.find(*parse_salt_url(url, saltenv)) is not None
    if url.startswith(REMOTE_SCHEMES):
        from saltern.modules.file.downloads import Route, is_served

        return is_served(url, Route(ctx.config, verify_ssl), shown_as=redact(url))
    path = local_path_of(url)
    if not url.startswith(("/", "file://")):
        return False
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise CommandError(
            f"Cannot tell whether the source {path} exists: {error.strerror}"
        ) from None
    return True


def is_local(url: str) -> bool:
    return not url.startswith(("salt://", *REMOTE_SCHEMES))


def local_path_of(url: str) -> str:
    path = url.removeprefix("file://")
    if "://" in path and not path.startswith("/"):
        raise ArgumentError(f"Saltern cannot fetch {redact(url)}: the scheme is not supported")
    return os.path.expanduser(path)


def expected_checksum(
    ctx: ReadContext, url: str, how: Verification, destination: str = ""
) -> "Checksum | None":
    """What `source_hash` says of the file at `url`; None if it is not to be verified."""
    given = how.source_hash.strip()
    if not given or how.skip_verify:
        return None
    from saltern.modules.file.checksums import find_checksum, parse_checksum

    if "://" not in given and not given.startswith("/"):
        return parse_checksum(given)
    listing = fetch_source(ctx, given, skip_verify=True, verify_ssl=how.verify_ssl)
    names = [how.source_hash_name or "", destination, url.partition("?")[0]]
    if how.source_hash_sig:
        data = _verify(ctx, listing, how.source_hash_sig, how, wants_text=True)
    else:
        data = listing.read()
    if checksum := find_checksum(data.decode(errors="replace"), names):
        return checksum
    raise CommandError(f"Source hash file {listing.url} holds no digest")


def require_checksum(path: str, checksum: "Checksum", url: str) -> None:
    actual = file_digest(path, checksum.algorithm)
    if actual != checksum.value:
        raise CommandError(
            f"Specified {checksum.algorithm} checksum for {url} ({checksum.value}) "
            f"does not match actual checksum ({actual})"
        )


def cache_path(ctx: ReadContext, url: str, saltenv: str) -> str:
    """Where a download is kept: Salt's place, with a digest standing in for any query."""
    from hashlib import sha256

    address, _, query = _without_credentials(url, "").partition("://")[2].partition("?")
    parts = [part for part in f"{saltenv}/{address}".split("/") if part not in ("", ".", "..")]
    if query or address.endswith("/") or "/" not in address or "/../" in address:
        parts[-1] += "-" + sha256(f"{address}?{query}".encode()).hexdigest()[:16]
    return os.path.join(ctx.config.cachedir, "extrn_files", *parts)


def redact(url: str) -> str:
    """Hide a URL's user and password, and its query, which often holds a token."""
    if url.startswith("salt://") or "://" not in url:
        return url
    address, has_query, _ = _without_credentials(url, "<redacted>@").partition("?")
    return f"{address}?<redacted>" if has_query else address


def _without_credentials(url: str, placeholder: str) -> str:
    scheme, _, rest = url.partition("://")
    authority = rest.partition("/")[0]
    _, has_port, port = authority.rpartition("]")[2].partition(":")
    if "@" in authority:
        return f"{scheme}://{placeholder}{rest[authority.rindex('@') + 1 :]}"
    if "@" in rest and has_port and not port.isdecimal():  # a password with an unescaped "/"
        return f"{scheme}://{placeholder}{rest.rpartition('@')[2]}"
    return url
