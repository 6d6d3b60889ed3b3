"""Signing keys, kept as keyring files. apt-key, which apt has dropped, is not used."""

import base64
import binascii
import re
from collections.abc import Sequence

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import run, which
from saltern.modules.pkg.tools import run_unattended

_ARMOR = rb"(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END PGP PUBLIC KEY BLOCK-----"
_PUBLIC_KEY_TAGS = (b"\x98", b"\x99", b"\x9a", b"\xc6")
_KEYSERVER_TIMEOUT = 120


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
    import tempfile

    with tempfile.TemporaryDirectory() as home:
        gpg = [which("gpg") or "gpg", "--batch", f"--homedir={home}"]
        try:
            argv = [*gpg, f"--keyserver={keyserver}", "--recv-keys", *ids]
            run(argv, check=True, timeout=_KEYSERVER_TIMEOUT)
            return run_unattended([*gpg, "--armor", "--export", *ids]).stdout.encode()
        finally:
            if gpgconf := which("gpgconf"):
                run([gpgconf, f"--homedir={home}", "--kill", "all"])
