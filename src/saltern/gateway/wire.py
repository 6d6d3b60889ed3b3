"""Salt's MessagePack, in which text and bytes look alike, and the envelope of a request."""

from datetime import date, datetime
from typing import Any, Literal, TypeVar

import msgpack
import msgspec
from msgspec import Raw, Struct

from saltern.errors import LinkError
from saltern.messages.codec import unpack

Load = TypeVar("Load")

VERSION = 3
MAX_CLEAR_BYTES = 16 * 1024

_DATETIME, _CONSTANT = 78, 79
_STAMP = "%Y%m%dT%H:%M:%S.%f"
_MALFORMED = (ValueError, TypeError, RecursionError, OverflowError, msgpack.UnpackException)


class Envelope(Struct):
    """Nothing here is trusted. The load stays packed until its sender is authenticated."""

    enc: Literal["clear", "aes"]
    load: Raw
    version: int = 0
    id: str = ""  # which session key to try
    enc_algo: str = "OAEP-SHA1"
    sig_algo: str = "PKCS1v15-SHA1"

    def clear_load(self) -> Any:
        if len(self.load) > MAX_CLEAR_BYTES:
            raise LinkError(f"a sign-in of {len(self.load)} bytes is over the limit")
        return loads(bytes(self.load))

    def sealed_load(self) -> bytes:
        try:
            sealed = msgpack.unpackb(self.load, raw=True, max_array_len=0, max_map_len=0)
        except _MALFORMED:
            sealed = None
        if not isinstance(sealed, bytes):
            raise LinkError("its load is not sealed")
        return sealed


def open_envelope(data: bytes) -> Envelope:
    envelope: Envelope = unpack(data, Envelope)
    if envelope.version != VERSION:
        raise LinkError(
            f"it speaks version {envelope.version} of Salt's protocol, and the gateway only "
            f"version {VERSION}: upgrade or convert that minion"
        )
    return envelope


def dumps(value: Any) -> bytes:
    packed: bytes = msgpack.packb(value, use_bin_type=False, default=_extension_for)
    return packed


def loads(data: bytes) -> Any:
    """As in Salt, what is valid UTF-8 becomes text. Raises LinkError, whatever is wrong."""
    options = {"strict_map_key": False, "ext_hook": _read_extension, "timestamp": 1}
    try:
        try:
            return msgpack.unpackb(data, **options)
        except UnicodeDecodeError:
            return _with_text(msgpack.unpackb(data, raw=True, **options))
    except _MALFORMED as error:
        raise LinkError(f"unreadable message: {error!r:.200}") from None


def typed(load: Any, kind: type[Load]) -> Load:
    try:
        return msgspec.convert(load, kind)
    except msgspec.ValidationError as error:
        raise LinkError(f"unreadable message: {error!s:.200}") from None


def as_bytes(value: Any) -> bytes:
    """A binary field, which is text if it happened to be valid UTF-8."""
    if not isinstance(value, str | bytes):
        raise LinkError("unreadable message: expected bytes")
    return value.encode() if isinstance(value, str) else value


def _with_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_with_text(key): _with_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_text(item) for item in value]
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        return value


def _extension_for(value: Any) -> Any:
    if isinstance(value, date):
        return msgpack.ExtType(_DATETIME, value.strftime(_STAMP).encode())
    return str(value)


def _read_extension(code: int, data: bytes) -> Any:
    if code == _DATETIME:
        return datetime.strptime(data.decode(), _STAMP)
    if code == _CONSTANT:
        return str(unpack(data, tuple[str, Any])[0])
    return data
