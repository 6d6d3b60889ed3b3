"""X25519 keys, kept in the PEM forms of RFC 8410 so that `openssl pkey` reads them."""

import base64
import binascii
import contextlib
import os

from msgspec import Struct

from saltern.errors import ConfigError, describe_os_error

# The fixed DER that stands before the 32 bytes of a key.
_PREFIXES = {
    "PRIVATE KEY": bytes.fromhex("302e020100300506032b656e04220420"),
    "PUBLIC KEY": bytes.fromhex("302a300506032b656e032100"),
}


class KeyPair(Struct, frozen=True):
    secret: bytes
    public: bytes

    @classmethod
    def from_secret(cls, secret: bytes) -> "KeyPair":
        import zmq
        from zmq.utils import z85

        return cls(secret, z85.decode(zmq.curve_public(z85.encode(secret))))

    @classmethod
    def generate(cls) -> "KeyPair":
        import zmq
        from zmq.utils import z85

        public, secret = zmq.curve_keypair()
        return cls(z85.decode(secret), z85.decode(public))

    def __repr__(self) -> str:
        return f"KeyPair({fingerprint(self.public)})"


def is_rsa(public: bytes) -> bool:
    """A stock minion's key is kept as DER, which is far longer than an X25519 key in any form."""
    return len(public) > 128


def to_pem(key: bytes, label: str = "PUBLIC KEY") -> str:
    body = _pem_body(key if is_rsa(key) else _PREFIXES[label] + key)
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----\n"


def _pem_body(der: bytes) -> str:
    text = base64.b64encode(der).decode()
    return "".join(f"{text[start : start + 64]}\n" for start in range(0, len(text), 64))


def der_of(pem: bytes) -> bytes:
    """Nothing, if it is not PEM."""
    try:
        return base64.b64decode(b"".join(line for line in pem.splitlines() if b"-----" not in line))
    except binascii.Error:
        return b""


def read_der(path: str) -> bytes:
    return der_of(_read(path) or b"")


def is_cut_short(path: str) -> bool:
    """Whether a PEM file is there, but stops before its last line."""
    text = _read(path)
    return text is not None and b"-----END" not in text


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(2**14)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None


def read_pem(path: str, label: str = "PUBLIC KEY") -> bytes | None:
    """The key in a file; None if there is no file, or it holds something else (Salt's RSA)."""
    der = read_der(path)
    return der[-32:] if der[:-32] == _PREFIXES[label] else None


def fingerprint(public: bytes, hash_type: str = "sha256") -> str:
    """For an RSA key it is the one that Salt shows."""
    import hashlib

    hashed = _pem_body(public).encode() if is_rsa(public) else public
    return hashlib.new(hash_type, hashed).digest().hex(":")


def find_own_key(pki_dir: str, role: str) -> KeyPair | None:
    """Read ROLE.curve, or a key from `salt-key --gen-keys` that was put where Salt expects it."""
    own = os.path.join(pki_dir, f"{role}.curve")
    secret = read_pem(own, "PRIVATE KEY")
    if secret is None and os.path.exists(own):
        raise ConfigError(f"{own} is damaged: restore it, or remove it to get a new key")
    given = os.path.join(pki_dir, f"{role}.pem")
    secret = secret or read_pem(given, "PRIVATE KEY")
    if secret is None and is_cut_short(given):
        raise ConfigError(f"{given} is damaged: restore it, or remove it to get a new key")
    return KeyPair.from_secret(secret) if secret else None


def own_key(pki_dir: str, role: str) -> KeyPair:
    """This node's key, made on first use. Of two processes that race, both get the winner's."""
    while (found := find_own_key(pki_dir, role)) is None:
        text = to_pem(KeyPair.generate().secret, "PRIVATE KEY")
        with contextlib.suppress(FileExistsError):
            create_key_file(os.path.join(pki_dir, f"{role}.curve"), text, 0o400)
    return found


def create_key_file(path: str, text: str, mode: int) -> None:
    """Write a whole new file, or raise FileExistsError."""
    folder = os.path.dirname(os.path.abspath(path))
    os.makedirs(folder, 0o700, exist_ok=True)
    partial = os.path.join(folder, f".key-{os.urandom(8).hex()}")
    with open(os.open(partial, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "w") as file:
        try:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            os.link(partial, path)
        finally:
            os.unlink(partial)
