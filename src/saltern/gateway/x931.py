"""RSA signatures with ANSI X9.31 padding, which a sign-in needs and only libcrypto makes."""

import ctypes
import ctypes.util
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_void_p
from functools import cache
from importlib.util import find_spec
from typing import Any

from saltern.errors import ConfigError

_X931_PADDING = 5
# The older interface: the EVP one of OpenSSL 3 takes this padding only with a named digest.
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "d2i_RSAPrivateKey": (c_void_p, [c_void_p, POINTER(c_char_p), c_long]),
    "RSA_size": (c_int, [c_void_p]),
    "RSA_private_encrypt": (c_int, [c_int, c_char_p, c_char_p, c_void_p, c_int]),
    "RSA_free": (None, [c_void_p]),
}


def sign(private_der: bytes, message: bytes) -> bytes:
    """Sign the message itself, unhashed."""
    crypto = _libcrypto()
    if not (key := crypto.d2i_RSAPrivateKey(None, byref(c_char_p(private_der)), len(private_der))):
        raise ConfigError("stock_minions: this host's OpenSSL cannot read master.pem")
    try:
        signature = ctypes.create_string_buffer(crypto.RSA_size(key))
        if crypto.RSA_private_encrypt(len(message), message, signature, key, _X931_PADDING) < 0:
            raise ConfigError("stock_minions: this host's OpenSSL refuses to sign with X9.31")
        return signature.raw
    finally:
        crypto.RSA_free(key)


@cache
def _libcrypto() -> ctypes.CDLL:
    for path in filter(None, _candidates()):
        try:
            library = ctypes.CDLL(path)
            for name, (result, arguments) in _PROTOTYPES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError):
            continue
        return library
    raise ConfigError("stock_minions needs OpenSSL's libcrypto, which is not installed")


def _candidates() -> Iterator[str | None]:
    # First try the libcrypto that Python uses: its symbols can be found through `_hashlib`.
    yield spec.origin if (spec := find_spec("_hashlib")) else None
    yield ctypes.util.find_library("crypto")
