"""Digests of plain data, which tell apart whatever a template can."""

from _blake2 import blake2b  # `hashlib` would load OpenSSL, and `pickle` its Python twin
from _pickle import Pickler, loads
from collections import OrderedDict
from datetime import date, datetime, timedelta, timezone
from io import BytesIO
from types import EllipsisType
from typing import Any

from msgspec import Struct

from saltern.dialect.ordering import AsWritten

_SIZE = 16
_SCALARS = frozenset([str, int, bool, type(None), EllipsisType])
_PLAIN = frozenset([AsWritten, OrderedDict, date, datetime, timedelta, timezone])


class NoDigestError(Exception):
    """The value is not plain data, or is too large to be worth it."""


class Digests:
    """`budget` is how many bytes of nested data it may still go through."""

    def __init__(self, budget: float) -> None:
        self.budget = budget

    def of(self, value: Any) -> bytes:
        """Unlike `==`, it tells 1 from True, a list from a tuple, and one order from another."""
        if type(value) is bytes:
            return blake2b(value, digest_size=_SIZE, person=b"bytes").digest()
        try:
            if type(value) in _SCALARS:
                return blake2b(ascii(value).encode(), digest_size=_SIZE, person=b"scalar").digest()
            self._hash = blake2b(digest_size=_SIZE)
            pickler = _DigestPickler(self, 4)
            pickler.fast = True  # or the bytes would depend on which texts are the same object
            pickler.dump(value)
        except (ValueError, RecursionError):  # it holds itself, or a number too long to print
            raise NoDigestError from None
        return self._hash.digest()

    def write(self, data: bytes) -> None:
        if self.budget <= 0:
            raise NoDigestError
        self.budget -= len(data)
        self._hash.update(data)


def freeze(value: Any) -> bytes:
    """For `thaw`, in this process. Parts that were one object are so again."""
    try:
        _PlainPickler(frozen := BytesIO(), 4).dump(value)
    except RecursionError:
        raise NoDigestError from None
    return frozen.getvalue()


def thaw(frozen: bytes) -> Any:
    return loads(frozen)


class _PlainPickler(Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Asked about all but Python's own scalars and containers."""
        if type(value) in _PLAIN or (type(value) is type and (value in _PLAIN or value is list)):
            return NotImplemented
        raise NoDigestError


class _DigestPickler(_PlainPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Struct):
            return list, (), None, (getattr(value, name) for name in value.__struct_fields__)
        return super().reducer_override(value)
