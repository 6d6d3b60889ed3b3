"""The bytes that operations name by digest, so that a plan is small and holds no secret."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from saltern.errors import CommandError
from saltern.host.files import digest_of, read_chunks
from saltern.ops.encoding import pack, unpack_all

# SHA-256 in hex. A download that is known by another digest, or by none, has a prefix: "md5:...".
Digest = str
Chooser = Callable[[str, bytes], bytes]


class Contents:
    def __init__(self) -> None:
        self._known: dict[Digest, bytes | Callable[[], str]] = {}
        self._cleanups: list[Callable[[], object]] = []
        self._sealed: set[Digest] = set()
        # Gets a file's path and what was rendered for it, and gives what to write.
        self.choose: Chooser = lambda path, rendered: rendered

    def add(self, data: bytes, name: Digest | None = None) -> Digest:
        """`name` is for content that a plan had to name before it existed."""
        digest = name or digest_of([data])
        self._known[digest] = data
        return digest

    def add_file(self, digest: Digest, fetch: Callable[[], str]) -> Digest:
        """Add content that is fetched and verified only if it is needed. `fetch` gives its path."""
        self._known[digest] = fetch
        return digest

    def chunks(self, digest: Digest) -> Iterable[bytes]:
        """Any fetching is done before this returns."""
        if (content := self._known.get(digest)) is None:
            raise CommandError(f"The content {digest} is not available")
        return (content,) if isinstance(content, bytes) else read_chunks(content())

    def read(self, digest: Digest) -> bytes:
        return b"".join(self.chunks(digest))

    def seal(self, values: Mapping[str, Any]) -> Digest:
        """Add values that may be secret. A random part keeps the digest from giving them away."""
        digest = self.add(pack(values) + pack(os.urandom(16)))
        self._sealed.add(digest)
        return digest

    def is_sealed(self, value: object) -> bool:
        return isinstance(value, str) and value in self._sealed

    def unseal(self, digest: Digest | None) -> dict[str, Any]:
        return dict(unpack_all(self.read(digest))[0]) if digest else {}

    def afterwards(self, cleanup: Callable[[], object]) -> None:
        """Run this when the scope ends, to drop a download that is not to be kept."""
        self._cleanups.append(cleanup)

    @contextmanager
    def choosing(self, choose: Chooser) -> Iterator[None]:
        """Let a saved plan put approved content in the place of what is rendered inside."""
        outer, self.choose = self.choose, choose
        try:
            yield
        finally:
            self.choose = outer

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget afterwards whatever is added inside."""
        outer = self._known, self._cleanups
        self._known, self._cleanups = dict(self._known), []
        try:
            yield
        finally:
            cleanups = self._cleanups
            self._known, self._cleanups = outer
            for cleanup in cleanups:
                cleanup()
