"""Passwords as PostgreSQL stores them. They are hashed here, so no server log can hold one."""

import hashlib
import hmac
import os
import re
from base64 import b64decode, b64encode
from typing import Any

from saltern.errors import ArgumentError

_MD5 = r"md5[0-9a-f]{32}"
_SCRAM = r"SCRAM-SHA-256\$(\d+):([A-Za-z0-9+/=]+)\$[A-Za-z0-9+/=]+:[A-Za-z0-9+/=]+"


def stored_form(role: str, password: str, method: Any) -> str:
    """Hash a password, unless it is a hash already."""
    if _is_hash(password):
        return password
    if method == "scram-sha-256":
        return _scram(password, os.urandom(16), 4096)
    if method in (None, True, "md5"):
        return _md5(role, password)
    raise ArgumentError(f"'encrypted' must be 'scram-sha-256' or 'md5', not {method!r}")


def is_stored_as(stored: str, role: str, password: str, method: Any) -> bool:
    """With no `method`, either kind of hash will do: a SCRAM password is never weakened."""
    if _is_hash(password):
        return password == stored
    if found := re.fullmatch(_SCRAM, stored):
        expected = _scram(password, b64decode(found[2]), int(found[1]))
        return method in (None, "scram-sha-256") and expected == stored
    return method in (None, True, "md5") and _md5(role, password) == stored


def _is_hash(password: str) -> bool:
    return re.fullmatch(f"{_MD5}|{_SCRAM}", password) is not None


def _md5(role: str, password: str) -> str:
    return "md5" + hashlib.md5(f"{password}{role}".encode(), usedforsecurity=False).hexdigest()


def _scram(password: str, salt: bytes, rounds: int) -> str:
    salted = hashlib.pbkdf2_hmac("sha256", _prepared(password).encode(), salt, rounds)
    client_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    parts = (b64encode(part).decode() for part in (salt, client_key, server_key))
    return "SCRAM-SHA-256${}:{}${}:{}".format(rounds, *parts)


def _prepared(password: str) -> str:
    """SASLprep (RFC 4013). As in PostgreSQL, a password that it rejects is used as it is."""
    import stringprep as tables
    from unicodedata import normalize

    spaced = (" " if tables.in_table_c12(char) else char for char in password)
    mapped = "".join(char for char in spaced if not tables.in_table_b1(char))
    banned = [getattr(tables, f"in_table_{name}") for name in ("a1", "c21_c22")]
    banned += [getattr(tables, f"in_table_c{number}") for number in range(3, 10)]
    if not mapped or any(holds(char) for holds in banned for char in mapped):
        return password
    if any(map(tables.in_table_d1, mapped)):  # right-to-left text must be nothing else
        at_both_ends = tables.in_table_d1(mapped[0]) and tables.in_table_d1(mapped[-1])
        if not at_both_ends or any(map(tables.in_table_d2, mapped)):
            return password
    return normalize("NFKC", mapped)
