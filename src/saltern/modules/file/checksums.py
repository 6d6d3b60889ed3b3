"""The forms of `source_hash`: a digest, `TYPE=DIGEST`, or a line in a file of digests."""

import os
import re

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.host.files import file_digest

ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}


class Checksum(Struct, frozen=True):
    algorithm: str
    value: str

    def fits(self, path: str) -> bool:
        return file_digest(path, self.algorithm) == self.value


def known_algorithm(name: str) -> str:
    import hashlib

    if name not in hashlib.algorithms_guaranteed or name.startswith("shake"):
        raise ArgumentError(f"Invalid hash type '{name}'. Try {', '.join(ALGORITHMS.values())}")
    return name


def parse_checksum(text: str) -> Checksum:
    named, _, value = (part.strip().lower() for part in text.replace(":", "=").rpartition("="))
    algorithm = ALGORITHMS.get(len(value))
    if not algorithm or not re.fullmatch("[0-9a-f]+", value):
        raise ArgumentError(
            f"Source hash {text} format is invalid. Give an {'/'.join(ALGORITHMS.values())} "
            "digest in hex, TYPE=DIGEST, or the path or URL of a file of digests"
        )
    if named and named != algorithm:
        raise ArgumentError(f"Invalid hash type '{named}': a digest of that length is {algorithm}")
    return Checksum(algorithm, value)


def find_checksum(listing: str, names: list[str], algorithm: str | None = None) -> Checksum | None:
    """The digest listed for the first of `names` that has one, else the first digest of all."""
    wanted = [length for length, name in ALGORITHMS.items() if name == algorithm] or ALGORITHMS
    lengths = "|".join(f"[0-9a-f]{{{length}}}" for length in wanted)
    digest = re.compile(rf"(?<![0-9a-z])({lengths})(?![0-9a-z])", re.IGNORECASE)
    entries = [
        (line.strip(), found[1]) for line in listing.splitlines() if (found := digest.search(line))
    ]
    for name in filter(None, names):
        whole, base = re.escape(name), re.escape(os.path.basename(name))
        for pattern in (rf"[\s*]{whole}$|^{whole}\s", rf"[\s*/\\]{base}$|\({base}\) ?="):
            for line, value in entries:
                if re.search(pattern, line):
                    return parse_checksum(value)
    return parse_checksum(entries[0][1]) if entries else None
