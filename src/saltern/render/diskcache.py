"""A folder of results that are pure functions of some text, such as its compiled code.

The text may hold secrets, and may be deleted to be rid of them. So an entry is named by a hash of
its text and encrypted with a key derived from it: only one who has the text can read the entry.
Every failure is a miss.
"""

import hashlib
import os
from contextlib import suppress

MAX_BYTES = 128 << 20
MAX_ENTRIES = 20_000
_MAX_ENTRY = 4 << 20
_TAG_SIZE = 16


class DiskCache:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def get(self, text: str) -> bytes | None:
        path, key = self._locate(text)
        try:
            with open(path, "rb", buffering=0) as file:
                # Entries become code, so another user's are not to be trusted.
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    return None
                stored = file.readall()
        except OSError:
            return None
        tag = stored[:_TAG_SIZE]
        value = _apply_keystream(stored[_TAG_SIZE:], key + tag)
        return value if _tag(value, key) == tag else None

    def put(self, text: str, value: bytes) -> None:
        if len(value) > _MAX_ENTRY:
            return
        path, key = self._locate(text)
        tag = _tag(value, key)
        partial = f"{path}.{os.urandom(8).hex()}"
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(tag + _apply_keystream(value, key + tag))
            os.replace(partial, path)
            # Hashes are evenly spread, so this sweeps once for each 256 entries or 4 MB written.
            if key[0] <= len(value) >> 14:
                self.prune()
        except OSError:
            with suppress(OSError):
                os.unlink(partial)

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

    def _locate(self, text: str) -> tuple[str, bytes]:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass")).digest()
        return f"{self._folder}/{digest[:32].hex()}", digest[32:]


def _tag(value: bytes, key: bytes) -> bytes:
    return hashlib.blake2b(value, key=key, digest_size=_TAG_SIZE).digest()


def _apply_keystream(data: bytes, seed: bytes) -> bytes:
    stream = hashlib.shake_128(seed).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
