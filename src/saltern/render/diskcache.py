"""A folder of results that are pure functions of some text, such as its compiled code.

An entry is named by the hash of its text, and begins with a checksum. It quotes that text, so only
its owner can read it. Every failure is a miss.
"""

import os
from _blake2 import blake2b  # `hashlib` would load OpenSSL
from contextlib import suppress

MAX_BYTES = 128 << 20
MAX_ENTRIES = 20_000
_MAX_ENTRY = 4 << 20
_CHECKSUM_SIZE = 16


class DiskCache:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def get(self, text: str) -> bytes | None:
        try:
            with open(self._locate(text), "rb", buffering=0) as file:
                # Entries become code, so another user's are not to be trusted.
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    return None
                stored = file.readall()
        except OSError:
            return None
        value = stored[_CHECKSUM_SIZE:]
        return value if _checksum(value) == stored[:_CHECKSUM_SIZE] else None

    def put(self, text: str, value: bytes) -> None:
        if len(value) > _MAX_ENTRY:
            return
        path, checksum = self._locate(text), _checksum(value)
        # A reader that sees a part of it finds the checksum wrong, so no rename is needed.
        with suppress(OSError):
            file = self._create(path)
            try:
                os.write(file, checksum + value)
            finally:
                os.close(file)
            # Hashes are evenly spread, so this sweeps once for each 256 entries or 4 MB written.
            if checksum[0] <= len(value) >> 14:
                self.prune()

    def prune(self, max_entries: int = MAX_ENTRIES, max_bytes: int = MAX_BYTES) -> None:
        """Drop the oldest entries that are over the limits."""
        with os.scandir(self._folder) as listing:
            entries = [(entry.stat(), entry.path) for entry in listing]
        entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
        total = 0
        for count, (status, path) in enumerate(entries, 1):
            total += status.st_size
            if count > max_entries or total > max_bytes:
                os.unlink(path)

    def _create(self, path: str) -> int:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            return os.open(path, flags, 0o600)
        except FileExistsError:
            os.unlink(path)
        except FileNotFoundError:
            os.makedirs(self._folder, 0o700, exist_ok=True)
        return os.open(path, flags, 0o600)

    def _locate(self, text: str) -> str:
        digest = blake2b(text.encode(errors="surrogatepass"), digest_size=32)
        return f"{self._folder}/{digest.hexdigest()}"


def _checksum(value: bytes) -> bytes:
    return blake2b(value, digest_size=_CHECKSUM_SIZE).digest()
