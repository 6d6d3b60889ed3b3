"""The RSA keys that a site had under Salt, and the statements by which they vouch for new ones.

`cryptography` takes megabytes that a process never gives back, so daemons have this module run
as a program: see `link.salt_keys`.
"""

import sys
from collections.abc import Callable
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey

from saltern.errors import ConfigError, LinkError, SalternError, describe_os_error
from saltern.messages.codec import pack, unpack

MIN_BITS, MAX_BITS = 2048, 8192

# Salt never signs with PSS, so nothing that it can be made to sign passes for a statement.
_PSS = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.DIGEST_LENGTH)


def load_private(path: str) -> RSAPrivateKey:
    try:
        with open(path, "rb") as file:
            key = serialization.load_pem_private_key(file.read(), None)
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ConfigError(f"{path} is not an RSA private key without a passphrase")
    return key


def load_public(der: bytes) -> RSAPublicKey:
    try:
        key = serialization.load_der_public_key(der)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPublicKey) or not MIN_BITS <= key.key_size <= MAX_BITS:
        raise LinkError(f"its key is not an RSA public key of {MIN_BITS} to {MAX_BITS} bits")
    return key


def public_der(key: RSAPublicKey) -> bytes:
    """The one spelling in which keys are compared and stored."""
    return key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def sign(path: str, statement: bytes) -> tuple[bytes, bytes]:
    """Give the public key of the private one in a file, and its signature."""
    key = load_private(path)
    return public_der(key.public_key()), key.sign(statement, _PSS, hashes.SHA256())


def verify(rsa_key: bytes, signature: bytes, statement: bytes) -> bool:
    try:
        load_public(rsa_key).verify(signature, statement, _PSS, hashes.SHA256())
    except (InvalidSignature, LinkError):
        return False
    return True


def _main() -> None:
    verbs: dict[str, Callable[..., Any]] = {"sign": sign, "verify": verify}
    try:
        sys.stdout.buffer.write(pack(verbs[sys.argv[1]](*unpack(sys.stdin.buffer.read()))))
    except SalternError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
