"""Reading keys, requests and certificates from a path, PEM text, base64 or bytes.

No error here quotes what it was given, unless that is a path: it could be a private key.
"""

import base64
import binascii
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import pkcs7, pkcs12
from msgspec import Struct

from saltern.errors import ArgumentError, CommandError, describe_os_error

T = TypeVar("T")

PrivateKey = (
    rsa.RSAPrivateKey
    | ec.EllipticCurvePrivateKey
    | ed25519.Ed25519PrivateKey
    | ed448.Ed448PrivateKey
)
PublicKey = (
    rsa.RSAPublicKey | ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey | ed448.Ed448PublicKey
)

_PEM = b"-----BEGIN "
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)
_KEY_TYPES = {
    "rsa": rsa.RSAPublicKey,
    "ec": ec.EllipticCurvePublicKey,
    "ed25519": ed25519.Ed25519PublicKey,
    "ed448": ed448.Ed448PublicKey,
}


class MissingFileError(CommandError):
    """In a dry run, an earlier state may yet create it."""


class UnreadableError(CommandError):
    """The data is not what it should be."""


class PassphraseError(UnreadableError):
    """The passphrase is missing or wrong."""


class Bundle(Struct, frozen=True):
    """A certificate, with whatever else its file holds."""

    certificate: x509.Certificate
    chain: list[x509.Certificate]
    encoding: str
    friendly_name: bytes | None = None


@contextlib.contextmanager
def blaming(argument: str) -> Iterator[None]:
    """`cryptography` checks the values that users wrote; this says which argument held one."""
    try:
        yield
    except KeyError as error:
        raise ArgumentError(f"Invalid value for {argument}: {error} is missing") from None
    except (*_UNREADABLE, OverflowError, AttributeError, x509.DuplicateExtension) as error:
        raise ArgumentError(f"Invalid value for {argument}: {error}") from None


def read_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str) or not value:
        raise ArgumentError(f"Expected a path, PEM text or base64, not {type(value).__name__}")
    if _PEM.decode() in value:
        return value.encode(errors="replace")
    if not os.path.isabs(value) and not os.path.exists(value):
        with contextlib.suppress(binascii.Error, ValueError):
            return base64.b64decode("".join(value.removeprefix("b64:").split()), validate=True)
    if not _is_path(value):
        raise UnreadableError("The value is not a path, PEM text or base64")
    if not os.path.isfile(value):
        raise MissingFileError(f"There is no file at {value}")
    try:
        with open(value, "rb") as file:
            return file.read()
    except OSError as error:
        raise CommandError(f"Cannot read {describe_os_error(error)}") from None


def secret(passphrase: Any) -> bytes | None:
    if passphrase is None or passphrase == "":
        return None
    return passphrase if isinstance(passphrase, bytes) else str(passphrase).encode()


def load_private_key(value: Any, passphrase: Any = None) -> PrivateKey:
    return examine_private_key(value, passphrase)[0]


def examine_private_key(value: Any, passphrase: Any) -> tuple[PrivateKey, str, bool]:
    """The key, its encoding, and whether it is encrypted."""
    data, password = read_bytes(value), secret(passphrase)
    readers: dict[str, Callable[[bytes, bytes | None], Any]] = (
        {"pem": serialization.load_pem_private_key}
        if _PEM in data
        else {
            "der": serialization.load_der_private_key,
            "pkcs12": lambda data, password: pkcs12.load_pkcs12(data, password).key,
        }
    )
    is_locked = False
    for encoding, read in readers.items():
        for attempt in dict.fromkeys([None, password]):
            try:
                if isinstance(key := read(data, attempt), PrivateKey):
                    return key, encoding, attempt is not None
            except _UNREADABLE as error:
                is_locked |= isinstance(error, TypeError) or "Invalid password" in str(error)
    if is_locked:
        why = "the passphrase is wrong" if password else "no passphrase was given"
        raise PassphraseError(f"{_name(value)} is encrypted, and {why}")
    raise UnreadableError(f"{_name(value)} is not an RSA, EC, Ed25519 or Ed448 private key")


def load_public_key(value: Any, passphrase: Any = None) -> PublicKey:
    """From a public key, a certificate, a signing request or a private key."""
    data = read_bytes(value)
    key = _first(
        lambda: serialization.load_pem_public_key(data),
        lambda: serialization.load_der_public_key(data),
        lambda: load_bundle(data, passphrase).certificate.public_key(),
        lambda: load_csr(data).public_key(),
    )
    if key is None and (b"PRIVATE KEY" in data or _PEM not in data):
        key = load_private_key(value, passphrase).public_key()
    if not isinstance(key, PublicKey):
        raise UnreadableError(f"{_name(value)} holds no RSA, EC, Ed25519 or Ed448 key")
    return key


def load_certificate(value: Any) -> x509.Certificate:
    return load_bundle(value).certificate


def load_chain(sources: Iterable[Any]) -> list[x509.Certificate]:
    """Every certificate of each source."""
    bundles = map(load_bundle, filter(None, sources))
    return [each for bundle in bundles for each in (bundle.certificate, *bundle.chain)]


def load_bundle(value: Any, passphrase: Any = None) -> Bundle:
    data = read_bytes(value)

    def of(certificates: list[x509.Certificate], encoding: str) -> Bundle | None:
        if encoding.startswith("pkcs7"):  # a set, in which the subject's own may stand anywhere
            issuers = {each.issuer for each in certificates if each.issuer != each.subject}
            certificates = sorted(certificates, key=lambda each: each.subject in issuers)
        return Bundle(certificates[0], certificates[1:], encoding) if certificates else None

    def of_pkcs12() -> Bundle | None:
        found = pkcs12.load_pkcs12(data, secret(passphrase))
        chain = [each.certificate for each in found.additional_certs]
        own = found.cert
        return Bundle(own.certificate, chain, "pkcs12", own.friendly_name) if own else None

    bundle = _first(
        lambda: of(x509.load_pem_x509_certificates(data), "pem"),
        lambda: of([x509.load_der_x509_certificate(data)], "der"),
        lambda: of(pkcs7.load_pem_pkcs7_certificates(data), "pkcs7_pem"),
        of_pkcs12,
        lambda: of(pkcs7.load_der_pkcs7_certificates(data), "pkcs7_der"),
    )
    if bundle is None:
        raise UnreadableError(f"{_name(value)} is not a certificate")
    return bundle


def load_csr(value: Any) -> x509.CertificateSigningRequest:
    data = read_bytes(value)
    csr = _first(lambda: x509.load_pem_x509_csr(data), lambda: x509.load_der_x509_csr(data))
    if csr is None:
        raise UnreadableError(f"{_name(value)} is not a certificate signing request")
    return csr


def load_crl(value: Any) -> x509.CertificateRevocationList:
    data = read_bytes(value)
    crl = _first(lambda: x509.load_pem_x509_crl(data), lambda: x509.load_der_x509_crl(data))
    if crl is None:
        raise UnreadableError(f"{_name(value)} is not a certificate revocation list")
    return crl


def pem_or_der(data: bytes) -> str:
    return "pem" if _PEM in data else "der"


def key_type(key: Any) -> str | None:
    return next((name for name, kind in _KEY_TYPES.items() if isinstance(key, kind)), None)


def key_size(key: Any) -> int | None:
    return getattr(key, "key_size", None)


def _first(*readers: Callable[[], T | None]) -> T | None:
    for read in readers:
        with contextlib.suppress(UnreadableError, *_UNREADABLE):
            if (found := read()) is not None:
                return found
    return None


def _is_path(value: Any) -> bool:
    if not isinstance(value, str) or not value.isprintable() or _PEM.decode() in value:
        return False
    return os.path.isabs(value) or os.path.exists(value) or len(value) < 40


def _name(value: Any) -> str:
    return str(value) if _is_path(value) else "The given data"
