"""Making whatever a minion sent fit to print."""

from collections.abc import Iterable, Mapping
from typing import Any

from saltern.logs import printable

COLLECTIONS = (list, tuple, set, frozenset)
_MAX_DEPTH = 100


def as_text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def shown(value: Any) -> str:
    """A value as text that can be written to a terminal and cannot drive it."""
    text = value if type(value) is str else as_text(value)
    return text if text.isprintable() else _encodable(printable(text))


def shown_inline(value: Any) -> str:
    """As `shown`, for a name, which must not begin a line of its own."""
    return shown(value).replace("\n", "\\n")


def in_order(keys: Iterable[Any]) -> list[Any]:
    try:
        return sorted(keys)
    except TypeError:
        return sorted(keys, key=as_text)


def members(collection: Iterable[Any]) -> Iterable[Any]:
    return in_order(collection) if isinstance(collection, set | frozenset) else collection


def plain(value: Any, depth: int = 0) -> Any:
    """Copy a value as dicts, lists and scalars that any serializer takes, to a bounded depth."""
    if value is None or type(value) in (bool, int, float, bytes):
        return value
    if not isinstance(value, (Mapping, *COLLECTIONS)):
        return _encodable(str(value))
    if depth >= _MAX_DEPTH:
        return "..."
    if isinstance(value, Mapping):
        return {_plain_key(key): plain(item, depth + 1) for key, item in value.items()}
    return [plain(item, depth + 1) for item in members(value)]


def _plain_key(key: Any) -> Any:
    return key if key is None or type(key) in (bool, int, float) else _encodable(as_text(key))


def _encodable(text: str) -> str:
    """Spell out lone surrogates, which stand for the bytes of a file name that is not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
