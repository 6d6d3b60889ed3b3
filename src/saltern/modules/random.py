"""Random values, and repeatable ones that spread a fleet's work over time."""

import random
import secrets
import string
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.registry import Context, execution
from saltern.render.filters import hashing

_CRYPT_IDS = {"md5": "1", "sha256": "5", "sha512": "6"}
_SALT_CHARACTERS = string.ascii_letters + string.digits + "./"


@execution("random.hash", effect="data")
def hash_(ctx: Context, value: Any, algorithm: str = "sha512") -> str:
    """Hash text, and give the digest in hex.

    Example: salt '*' random.hash hello sha256
    """
    return hashing.hex_digest(value, algorithm)


@execution("random.str_encode", effect="data")
def str_encode(ctx: Context, value: Any, encoder: str = "base64") -> str:
    """Encode text. The only encoder is base64.

    Example: salt '*' random.str_encode hello
    """
    if encoder != "base64":
        raise ArgumentError(f"The encoder '{encoder}' is not supported; use base64")
    return hashing.base64_encode(value)


@execution("random.get_str", effect="reads", on="minion")
def get_str(
    ctx: Context,
    length: int = 20,
    chars: str | None = None,
    lowercase: bool = True,
    uppercase: bool = True,
    digits: bool = True,
    punctuation: bool = True,
    whitespace: bool = False,
    printable: bool = False,
) -> str:
    """Make a password from `chars`, or else from the classes of characters that are on.

    Example: salt '*' random.get_str 32 punctuation=False
    """
    classes = {
        string.ascii_lowercase: lowercase,
        string.ascii_uppercase: uppercase,
        string.digits: digits,
        string.punctuation: punctuation,
        string.whitespace: whitespace,
    }
    chosen = "".join(members for members, wanted in classes.items() if wanted)
    alphabet = string.printable if printable else chars or chosen
    if not alphabet:
        raise ArgumentError("random.get_str has no characters to choose from")
    return "".join(secrets.choice(alphabet) for _ in range(length))


@execution("random.shadow_hash", effect="reads", on="minion")
def shadow_hash(
    ctx: Context,
    crypt_salt: str | None = None,
    password: str | None = None,
    algorithm: str = "sha512",
) -> str:
    """Hash a password for /etc/shadow with md5, sha256 or sha512. What is left out is random.

    Example: salt '*' random.shadow_hash pepper s3cret
    """
    if algorithm not in _CRYPT_IDS:
        raise ArgumentError(f"The algorithm must be one of {', '.join(_CRYPT_IDS)}")
    salt = crypt_salt or get_str(ctx, 16, _SALT_CHARACTERS)
    return _crypt(
        get_str(ctx) if password is None else password, f"${_CRYPT_IDS[algorithm]}${salt}"
    )


def _crypt(password: str, setting: str) -> str:
    """Call the C library, as Python's `crypt` module did until it was removed in 3.13."""
    import ctypes
    import ctypes.util

    try:
        crypt = ctypes.CDLL(ctypes.util.find_library("crypt")).crypt
    except (OSError, AttributeError):
        raise CommandError("This host has no crypt(3) to hash passwords with") from None
    crypt.argtypes, crypt.restype = [ctypes.c_char_p, ctypes.c_char_p], ctypes.c_char_p
    hashed: bytes | None = None if "\0" in password else crypt(password.encode(), setting.encode())
    if not hashed or hashed.startswith(b"*"):
        raise ArgumentError("crypt(3) refuses this password or salt; a salt is letters and digits")
    return hashed.decode()


@execution("random.rand_int", effect="reads", on="minion")
def rand_int(ctx: Context, start: int = 1, end: int = 10, seed: Any = None) -> int:
    """Pick a whole number from `start` to `end`, both included; the same one for the same `seed`.

    Example: salt '*' random.rand_int 1 100
    """
    if start > end:
        raise ArgumentError(f"There is no number from {start} to {end}")
    return random.Random(seed).randint(start, end)


@execution("random.seed", effect="data")
def seed_(ctx: Context, range: int = 10, hash: Any = None) -> int:
    """Pick a number below `range` that depends only on `hash`, by default the minion's id.

    Example: salt '*' random.seed 60
    """
    return rand_int(ctx, 0, range - 1, ctx.grains["id"] if hash is None else hash)


@execution("random.sample", effect="reads", on="minion")
def sample(ctx: Context, value: Any, size: int, seed: Any = None) -> list[Any]:
    """Pick `size` items of a list; the same ones for the same `seed`.

    Example: salt '*' random.sample '[ntp1, ntp2, ntp3]' 2
    """
    return hashing.random_sample(value, size, seed)


@execution("random.shuffle", effect="reads", on="minion")
def shuffle(ctx: Context, value: Any, seed: Any = None) -> list[Any]:
    """Put a list in random order; the same order for the same `seed`.

    Example: salt '*' random.shuffle '[ntp1, ntp2, ntp3]'
    """
    return hashing.random_shuffle(value, seed)
