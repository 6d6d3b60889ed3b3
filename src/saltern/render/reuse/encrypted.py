"""Entries of a `DiskCache` that only the holder of a key can read, or make."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_SIZE = 12


def encrypt(key: bytes, purpose: bytes, plain: bytes) -> bytes:
    nonce = os.urandom(_NONCE_SIZE)
    return nonce + AESGCM(key).encrypt(nonce, plain, purpose)


def decrypt(key: bytes, purpose: bytes, entry: bytes) -> bytes | None:
    """None if it was made with another key, or for another purpose."""
    try:
        return AESGCM(key).decrypt(entry[:_NONCE_SIZE], entry[_NONCE_SIZE:], purpose)
    except (InvalidTag, ValueError):
        return None
