"""MessagePack in both directions, for typed messages and for whatever a function returns."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import msgspec

from saltern.errors import LinkError

_MAX_DEPTH = 200


def _encode_unknown(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else str(value)


_encoder = msgspec.msgpack.Encoder(enc_hook=_encode_unknown)


def pack(value: Any) -> bytes:
    """Encode anything. What MessagePack cannot hold becomes text."""
    try:
        return _encoder.encode(value)
    except (OverflowError, UnicodeEncodeError, RecursionError):
        return _encoder.encode(_make_encodable(value, frozenset()))


def _make_encodable(value: Any, parents: frozenset[int]) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    if not isinstance(value, msgspec.Struct | Mapping | list | tuple | set):
        return value
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return "..."
    parents |= {id(value)}
    if isinstance(value, msgspec.Struct):
        fields = {
            name: _make_encodable(getattr(value, name), parents) for name in value.__struct_fields__
        }
        return type(value)(**fields)
    if isinstance(value, Mapping):
        return {
            _make_encodable(key, parents): _make_encodable(item, parents)
            for key, item in value.items()
        }
    return tuple(_make_encodable(item, parents) for item in value)


@cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)


def expect(*kinds: Any) -> None:
    """Build decoders now, for the processes that fork from this one."""
    for kind in kinds:
        _decoder(kind)


def unpack(data: bytes | memoryview | msgspec.Raw, kind: Any = Any) -> Any:
    """Decode and validate. Raises LinkError, whatever is wrong with the data."""
    try:
        return _decoder(kind).decode(data)
    except (msgspec.DecodeError, RecursionError, TypeError, ValueError) as error:
        raise LinkError(f"unreadable message: {str(error)[:200]}") from None


def unpack_value(data: bytes) -> Any:
    """Decode a value that a minion packed, or describe why that is impossible."""
    try:
        return unpack(data) if data else None
    except LinkError as error:
        return f"ERROR: {error}"


class _Tagged(msgspec.Struct):
    type: str


def kind_of(data: bytes | memoryview | msgspec.Raw) -> str:
    """The wire name of a message, whether or not this release knows it."""
    name: str = unpack(data, _Tagged).type
    return name[:100]
