"""Finding PEM entries in text that YAML, or a trip through the mine, may have reflowed."""

import contextlib
import glob
import os
import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.x509.encoding import Delivery
from saltern.modules.x509.loading import UnreadableError, read_bytes
from saltern.registry import Context, execution

_ENTRY = re.compile(
    r"-----BEGIN (?P<type>[A-Z0-9 ]+)-----\s*+"
    r"(?:(?P<process>Proc-Type: 4,ENCRYPTED)\s*+(?P<cipher>DEK-Info: [\w-]+,[0-9A-F]{16,32}+))?"
    r"(?P<body>[A-Za-z0-9+/=\s]++)-----END (?P=type)-----"
)


def pem_entries(text: Any, pem_type: str | None = None) -> list[str]:
    """Each entry, tidied; there is at least one."""
    source = read_bytes(text).decode(errors="replace").replace("\\n", "\n")
    try:
        wanted = re.compile(pem_type or ".*")
    except re.error as error:
        raise ArgumentError(f"'pem_type' is a bad regular expression: {error}") from None
    found = [_tidy(entry) for entry in _ENTRY.finditer(source) if wanted.fullmatch(entry["type"])]
    if not found:
        raise UnreadableError(f"The text has no PEM entry{f' of type {pem_type}' * bool(pem_type)}")
    return found


def _tidy(entry: re.Match[str]) -> str:
    body = "".join(entry["body"].split())
    headers = [entry["process"], entry["cipher"], ""] if entry["process"] else []
    lines = [body[start : start + 64] for start in range(0, len(body), 64)]
    kind = entry["type"]
    return "\n".join([f"-----BEGIN {kind}-----", *headers, *lines, f"-----END {kind}-----\n"])


@execution("x509.get_pem_entry", effect="reads")
def get_pem_entry(ctx: Context, text: Any, pem_type: str | None = None) -> str:
    """Give the first PEM entry of a file or a text, or the first of a type, with its lines mended.

    Example: salt '*' x509.get_pem_entry /etc/pki/web.pem CERTIFICATE
    """
    return pem_entries(text, pem_type)[0]


@execution("x509.get_pem_entries", effect="reads")
def get_pem_entries(ctx: Context, glob_path: str) -> dict[str, str]:
    """Give the first PEM entry of each file that a glob matches. Other files are passed over.

    Example: salt '*' x509.get_pem_entries '/etc/pki/*.crt'
    """
    entries = {}
    for path in filter(os.path.isfile, sorted(glob.glob(glob_path))):
        with contextlib.suppress(UnreadableError):
            entries[path] = pem_entries(path)[0]
    return entries


@execution("x509.write_pem", effect="writes")
def write_pem(
    ctx: Context, text: Any, path: str, overwrite: bool = True, pem_type: str | None = None
) -> str | bytes:
    """Write a PEM entry to a file; with mode 0600 if the file then holds a private key.

    With `overwrite=False` and `pem_type=CERTIFICATE`, the file keeps its key and DH parameters.

    Example: salt '*' x509.write_pem /tmp/bundle.pem /etc/pki/web.crt pem_type=CERTIFICATE
    """
    entries = pem_entries(text, pem_type)[:1]
    if not overwrite and pem_type == "CERTIFICATE" and os.path.isfile(path):
        with contextlib.suppress(UnreadableError):
            entries = pem_entries(path, ".*PRIVATE KEY") + entries
        with contextlib.suppress(UnreadableError):
            entries += pem_entries(path, "DH PARAMETERS")
    data = "".join(entries)
    return Delivery(path=path).of(
        ctx, data.encode(), "pem", "PEM", is_secret="PRIVATE KEY-----" in data
    )
