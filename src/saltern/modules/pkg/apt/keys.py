"""Signing keys, kept as keyring files. apt-key, which apt has dropped, is not used."""

import base64
import binascii
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import run, which
from saltern.modules.pkg.tools import run_unattended

_ARMOR = rb"(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END PGP PUBLIC KEY BLOCK-----"
_PUBLIC_KEY_TAGS = (b"\x98", b"\x99", b"\x9a", b"\xc6")
_KEYSERVER_TIMEOUT = 120
_NUMBERS = {"bits": 2, "algorithm": 3, "date_creation": 5, "date_expiration": 6}  # gpg's columns


def dearmored(data: bytes) -> bytes:
    """The binary form of keys that are in either form."""
    if data.startswith(_PUBLIC_KEY_TAGS):
        return data
    lines = (line.strip() for block in re.findall(_ARMOR, data) for line in block.splitlines())
    body = (line for line in lines if b":" not in line and not line.startswith(b"="))
    # Each block ends in its own padding.
    chunks = re.findall(rb"[^=]+=*", b"".join(body))
    try:
        return b"".join(map(base64.b64decode, chunks))
    except binascii.Error:
        return b""


def keyring_for(path: str, data: bytes, origin: str) -> bytes:
    """apt reads a keyring as text if its name ends in .asc, and as binary otherwise."""
    keys = dearmored(data)
    if not keys.startswith(_PUBLIC_KEY_TAGS):
        raise CommandError(f"{origin} does not hold an OpenPGP public key")
    if not path.endswith(".asc"):
        return keys
    frame = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n%b-----END PGP PUBLIC KEY BLOCK-----\n"
    return frame % base64.encodebytes(keys) if keys == data else data


def key_ids(value: object) -> list[str]:
    """YAML makes a number of `0x1234ABCD`, and of an ID that has no letters."""
    ids = []
    for each in value if isinstance(value, list) else [value]:
        text = f"{each:08X}" if isinstance(each, int) else str(each)
        ids.append(text.replace(" ", "").upper().removeprefix("0X"))
        if not re.fullmatch(r"[0-9A-F]{8,64}", ids[-1]):
            raise ArgumentError(f"{each!r} is not a key ID")
    return ids


def receive_keys(keyserver: str, ids: Sequence[str]) -> bytes:
    with _scratch_gpg() as gpg:
        argv = [*gpg, f"--keyserver={keyserver}", "--recv-keys", *ids]
        run(argv, check=True, timeout=_KEYSERVER_TIMEOUT)
        return run_unattended([*gpg, "--armor", "--export", *ids]).stdout.encode()


def describe_keys(path: str) -> list[dict[str, Any]]:
    """Each key of a keyring, under Salt's names, with its last subkey."""
    if not os.path.getsize(path):
        return []
    with _scratch_gpg() as gpg:
        listing = run_unattended([*gpg, "--with-colons", "--show-keys", path]).stdout
    found: list[dict[str, Any]] = []
    key: dict[str, Any] = {}
    for row in (line.split(":") for line in listing.splitlines()):
        if row[0] in ("pub", "sub"):
            key = {"validity": row[1], "keyid": row[4], "capability": row[11]}
            key |= {name: int(row[n]) if row[n] else None for name, n in _NUMBERS.items()}
            if row[0] == "pub":
                found.append(key)
            else:
                found[-1]["subkey"] = key
        elif row[0] == "fpr":
            key["fingerprint"] = row[9]
        elif row[0] == "uid":
            found[-1] |= {"uid": row[9], "uid_hash": row[7]}
    return found


@contextmanager
def _scratch_gpg() -> Iterator[list[str]]:
    """The start of a command line for a gpg that has no keys, and leaves no process."""
    import tempfile

    with tempfile.TemporaryDirectory() as home:
        try:
            yield [which("gpg") or "gpg", "--batch", f"--homedir={home}"]
        finally:
            if gpgconf := which("gpgconf"):
                run([gpgconf, f"--homedir={home}", "--kill", "all"])
