"""Values as plans and journals hold them."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from msgspec import Struct, to_builtins

_SCALARS = frozenset({str, bytes, int, float, bool, type(None)})


def plain(value: Any) -> Any:
    """The value as it will be once it has been stored and read again: dicts, lists and scalars."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, (list, tuple, set, frozenset)):
        return [plain(item) for item in value]
    if isinstance(value, Struct):
        return plain(to_builtins(value, builtin_types=(bytes,)))
    if isinstance(value, (dict, Mapping)):
        return {key: plain(item) for key, item in value.items()}
    return value


# Through msgpack, since msgspec refuses the surrogates that stand for a name that is not UTF-8.
def pack(value: Any) -> bytes:
    import msgpack

    is_struct = isinstance(value, Struct)  # then msgspec leaves only what msgpack takes
    data = to_builtins(value, builtin_types=(bytes,)) if is_struct else plain(value)
    return bytes(msgpack.packb(data, unicode_errors="surrogateescape"))


def unpack_all(data: bytes, most: int | None = None) -> list[Any]:
    """The values that were packed one after another, without a last one that was cut short."""
    import msgpack

    unpacker = msgpack.Unpacker(
        unicode_errors="surrogateescape", strict_map_key=False, max_buffer_size=0
    )
    unpacker.feed(data)
    return list(islice(unpacker, most))
