"""Making private keys, and writing keys and certificates in each encoding."""

import base64
from collections.abc import Collection
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs7, pkcs12
from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.modules.file.placing import write_file
from saltern.modules.x509.loading import PrivateKey, PublicKey, blaming, secret
from saltern.registry import ArgumentGroup, Context
from saltern.registry.types import Items

KEY_ENCODINGS = ("der", "pem", "pkcs12")
PLAIN_ENCODINGS = ("der", "pem")  # of signing requests and revocation lists
_CERTIFICATE_ENCODINGS = ("der", "pem", "pkcs7_der", "pkcs7_pem", "pkcs12")
_CURVES = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
_DEFAULT_SIZES = {"rsa": 2048, "ec": 256, "ed25519": None, "ed448": None}


def check_choice(argument: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        valid = ", ".join(map(str, choices))
        raise ArgumentError(f"Invalid value '{value!s:.100}' for {argument}. Valid: {valid}")


class KeyKind(Struct, frozen=True):
    algo: str
    size: int | None

    @classmethod
    def of(cls, algo: str, keysize: int | None) -> "KeyKind":
        check_choice("algo", algo, _DEFAULT_SIZES)
        if keysize and not _DEFAULT_SIZES[algo]:
            raise ArgumentError(f"keysize is an invalid parameter for {algo}")
        size = keysize or _DEFAULT_SIZES[algo]
        if algo == "ec":
            check_choice("keysize", size, _CURVES)
        if algo == "rsa" and size not in range(1024, 16385):
            raise ArgumentError("An RSA key's keysize must be from 1024 to 16384")
        return cls(algo, size)

    def generate(self) -> PrivateKey:
        if self.size is None:
            is_25519 = self.algo == "ed25519"
            return (ed25519.Ed25519PrivateKey if is_25519 else ed448.Ed448PrivateKey).generate()
        if self.algo == "ec":
            return ec.generate_private_key(_CURVES[self.size])
        return rsa.generate_private_key(65537, self.size)


class ObsoleteOptions(ArgumentGroup, frozen=True, kw_only=True):
    """Arguments of Salt's older x509 module, which have no effect."""

    cipher: Any = None
    verbose: Any = None
    text: Any = None


class Packaging(ArgumentGroup, frozen=True, kw_only=True):
    """How a certificate is laid out in its file."""

    encoding: str = "pem"
    append_certs: Items = ()
    pkcs12_passphrase: Any = None
    pkcs12_encryption_compat: bool = False
    pkcs12_friendlyname: str | None = None

    def check(self, has_private_key: bool) -> None:
        check_choice("encoding", self.encoding, _CERTIFICATE_ENCODINGS)
        if self.encoding == "der" and self.append_certs:
            raise ArgumentError("Cannot encode a certificate chain in DER")
        if self.encoding == "pkcs12" and not has_private_key:
            raise ArgumentError("The pkcs12 encoding needs 'private_key', which it embeds")

    def encode(self, certificates: list[x509.Certificate], key: PrivateKey | None) -> bytes:
        if self.encoding == "pkcs12":
            cipher = _cipher(self.pkcs12_passphrase, self.pkcs12_encryption_compat)
            name, (own, *chain) = secret(self.pkcs12_friendlyname), certificates
            with blaming("private_key"):
                return pkcs12.serialize_key_and_certificates(name, key, own, chain, cipher)
        if self.encoding.startswith("pkcs7"):
            return pkcs7.serialize_certificates(certificates, form_of(self.encoding))
        return b"".join(each.public_bytes(form_of(self.encoding)) for each in certificates)


def form_of(encoding: str) -> Encoding:
    return Encoding.PEM if encoding.endswith("pem") else Encoding.DER


def encode_private_key(key: PrivateKey, encoding: str, passphrase: Any, compat: bool) -> bytes:
    if encoding == "pkcs12":
        cipher = _cipher(passphrase, compat)
        return pkcs12.serialize_key_and_certificates(None, key, None, None, cipher)
    return key.private_bytes(form_of(encoding), PrivateFormat.PKCS8, _cipher(passphrase, False))


def public_pem(key: PublicKey | Any) -> str:
    return key.public_bytes(Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


class Delivery(ArgumentGroup, frozen=True, kw_only=True):
    """Whether a function writes what it has made, or returns it."""

    path: str | None = None
    raw: bool = False

    def of(
        self, ctx: Context, data: bytes, encoding: str, what: str, is_secret: bool = False
    ) -> str | bytes:
        if self.path:
            write_file(ctx, self.path, data, mode=0o600 if is_secret else None)
            return f"{'PEM' if encoding == 'pem' else what} written to {self.path}"
        if self.raw:
            return data
        return (data if encoding.endswith("pem") else base64.b64encode(data)).decode()


def _cipher(passphrase: Any, for_old_readers: bool) -> serialization.KeySerializationEncryption:
    if (password := secret(passphrase)) is None:
        return serialization.NoEncryption()
    if not for_old_readers:
        return serialization.BestAvailableEncryption(password)
    builder = PrivateFormat.PKCS12.encryption_builder().kdf_rounds(50_000)
    builder = builder.key_cert_algorithm(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC)
    return builder.hmac_hash(hashes.SHA1()).build(password)
