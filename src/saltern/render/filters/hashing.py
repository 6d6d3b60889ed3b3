"""Filters for digests, base64 and chance. The `hashutil` and `random` functions share them."""

import base64
import hashlib
import hmac
import random
import secrets
from collections.abc import Sequence
from typing import Any

from saltern.errors import ArgumentError
from saltern.render.filters.text import to_bytes

_UUID_NAMESPACE = "91633ebf-1c86-5e33-935a-28061f4b480e"  # Salt's, so that its ids stay the same


def check_algorithm(name: str) -> str:
    if name not in hashlib.algorithms_guaranteed or name.startswith("shake"):
        raise ArgumentError(f"The hash algorithm '{name}' is not supported")
    return name


def hex_digest(text: Any, algorithm: str) -> str:
    return hashlib.new(check_algorithm(algorithm), to_bytes(text)).hexdigest()


def md5(text: Any) -> str:
    return hex_digest(text, "md5")


def sha1(text: Any) -> str:
    return hex_digest(text, "sha1")


def sha256(text: Any) -> str:
    return hex_digest(text, "sha256")


def sha512(text: Any) -> str:
    return hex_digest(text, "sha512")


def file_hashsum(path: str, form: str = "sha256") -> str:
    with open(str(path), "rb") as file:
        return hashlib.file_digest(file, check_algorithm(form)).hexdigest()


def hmac_compute(string: Any, shared_secret: Any, algorithm: str = "sha256") -> str:
    return hmac.digest(to_bytes(shared_secret), to_bytes(string), check_algorithm(algorithm)).hex()


def hmac_(string: Any, shared_secret: Any, challenge_hmac: Any) -> bool:
    expected = base64.b64encode(bytes.fromhex(hmac_compute(string, shared_secret)))
    return hmac.compare_digest(expected, to_bytes(challenge_hmac))


def base64_encode(text: Any) -> str:
    return base64.b64encode(to_bytes(text)).decode()


def base64_decode(text: Any) -> str | bytes:
    """Give text if the result is UTF-8, and bytes otherwise."""
    try:
        data = base64.b64decode(to_bytes(text))
    except ValueError as error:
        raise ArgumentError(f"This is not valid base64: {error}") from None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def uuid(text: Any) -> str:
    from uuid import UUID, uuid5

    return str(uuid5(UUID(_UUID_NAMESPACE), to_bytes(text).decode()))


def random_hash(size: int = 9_999_999_999, hash_type: str | None = None) -> str:
    return hex_digest(str(secrets.randbelow(size + 1)), hash_type or "md5")


rand_str = random_hash


def random_str(size: int = 32) -> str:
    return base64_encode(secrets.token_bytes(size))[:size]


def random_sample(value: Sequence[Any], size: int, seed: Any = None) -> list[Any]:
    if not 0 <= size <= len(value):
        raise ArgumentError(f"Cannot choose {size} out of {len(value)}")
    return random.Random(None if seed is None else sha512(str(seed))).sample(value, size)


def random_shuffle(value: Sequence[Any], seed: Any = None) -> list[Any]:
    return random_sample(value, len(value), seed)
