"""The ways in which a secret shows up in text, and whether it can be told from other text."""

import binascii
import json
from collections.abc import Iterator, Set
from functools import lru_cache

MIN_LENGTH = 6  # hiding every "yes" and "8080" would garble the text and reveal the secret

# Placeholders, switches, and the words that results are made of.
_COMMON = frozenset(
    """
    absent administrator always changed changeme changes comment default disabled enabled example
    failed localhost managed master minion nobody optional password postgres present required result
    running secret server service success system ubuntu unknown updated
    """.split()  # noqa: SIM905
)
_URL_SAFE = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~")
_QUOTED = frozenset("\\'\"")
_LONGEST_WORD = 12


def is_distinctive(secret: str) -> bool:
    """Whether finding this in other text means that the secret is there."""
    text = secret.strip()
    return len(text) >= MIN_LENGTH and text.lower() not in _COMMON and bool(text.strip("*"))


def is_word(form: str) -> bool:
    """Whether it could be the start of a longer word or number that is no secret."""
    is_plain = form.isdigit() or (form.isalpha() and form.islower())
    return is_plain and len(form) <= _LONGEST_WORD


@lru_cache(maxsize=2048)  # a master renders the same secrets for many minions
def forms_of(secret: str) -> Set[str]:
    """Whole and line by line, as in a diff; quoted and escaped; in base64 and in hex."""
    if not is_distinctive(secret):
        return set()
    whole = secret.strip()
    texts = {whole, *filter(is_distinctive, map(str.strip, whole.splitlines()))}
    data = whole.encode(errors="surrogateescape" if _has_raw_bytes(whole) else "replace")
    escaped = (form for text in texts for form in _escaped(text))
    return {*texts, *escaped, *_in_url(data), *_in_base64(data), data.hex(), data.hex().upper()}


def _has_raw_bytes(text: str) -> bool:
    return not text.isascii() and all(not "\ud800" <= char < "\udc80" for char in text)


def _escaped(text: str) -> Iterator[str]:
    """As Python, JSON, YAML and a shell quote it."""
    if text.isascii() and text.isprintable() and _QUOTED.isdisjoint(text):
        return
    yield from (repr(text)[1:-1], ascii(text)[1:-1], repr(f'"{text}')[2:-1])
    yield from (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    yield from (text.replace("'", quote) for quote in ("''", "'\"'\"'", "'\\''"))
    if not text.isascii():
        yield repr(text.encode(errors="replace"))[2:-1]
        yield "".join(map(_in_yaml, text))


def _in_yaml(char: str) -> str:
    escape = json.dumps(char)[1:-1] if char.isascii() else ascii(char)[1:-1]
    return escape if char.isascii() else escape[:2] + escape[2:].upper()


def _in_url(data: bytes) -> Iterator[str]:
    if not _URL_SAFE.issuperset(data):
        quoted = "".join(chr(byte) if byte in _URL_SAFE else f"%{byte:02X}" for byte in data)
        yield from (quoted, quoted.replace("%2F", "/"), quoted.replace("%20", "+"))


def _in_base64(data: bytes) -> Iterator[str]:
    """Inside longer data a secret starts at one of three offsets, and shares its edge letters."""
    for offset, first in enumerate((0, 2, 3)):
        encoded = binascii.b2a_base64(bytes(offset) + data).decode()
        inner = encoded[first : (offset + len(data)) * 4 // 3]
        yield from (inner, inner.replace("+", "-").replace("/", "_"))
        if not offset:
            yield encoded.rstrip("\n")
