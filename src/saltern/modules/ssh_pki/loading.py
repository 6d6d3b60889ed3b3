"""Reading OpenSSH keys and certificates from a path, text or bytes. No error quotes a key."""

from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as ssh

from saltern.errors import CommandError
from saltern.modules.x509.loading import PassphraseError, UnreadableError, read_bytes, secret

_KEY_LINE_STARTS = ("ssh-", "ecdsa-sha2-", "sk-")
NEEDS_BCRYPT = "An OpenSSH key with a passphrase needs the Python package bcrypt"


def read_key(value: Any) -> bytes:
    is_line = isinstance(value, str) and " " in value and value.startswith(_KEY_LINE_STARTS)
    return (value.encode(errors="replace") if is_line else read_bytes(value)).strip()


def examine_private_key(value: Any, passphrase: Any) -> tuple[Any, bool]:
    """The key, and whether it is encrypted."""
    data = read_key(value) + b"\n"
    try:
        return ssh.load_ssh_private_key(data, None), False
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        if "password-protected" not in str(error):
            raise UnreadableError("Could not load OpenSSH private key") from None
    if not (password := secret(passphrase)):
        raise PassphraseError("The private key is encrypted, and no passphrase was given")
    try:
        return ssh.load_ssh_private_key(data, password), True
    except ValueError:
        raise PassphraseError("The private key is encrypted, and the passphrase is wrong") from None
    except UnsupportedAlgorithm:
        raise CommandError(NEEDS_BCRYPT) from None


def load_private_key(value: Any, passphrase: Any = None) -> Any:
    return examine_private_key(value, passphrase)[0]


def load_public_key(value: Any, passphrase: Any = None) -> Any:
    """From a public key, a certificate or a private key."""
    data = read_key(value)
    if b"PRIVATE KEY-----" in data:
        return load_private_key(data, passphrase).public_key()
    with suppress(ValueError, UnsupportedAlgorithm):
        found = ssh.load_ssh_public_identity(data)
        return found.public_key() if isinstance(found, ssh.SSHCertificate) else found
    raise UnreadableError("Could not load key as certificate, public key or private key")


def load_certificate(value: Any, verify: bool = True) -> ssh.SSHCertificate:
    data = read_key(value)
    try:
        if isinstance(found := ssh.load_ssh_public_identity(data), ssh.SSHCertificate):
            if verify:
                found.verify_cert_signature()
            return found
    except InvalidSignature:
        raise UnreadableError("The signature on the SSH certificate was invalid") from None
    except (ValueError, UnsupportedAlgorithm):
        pass
    raise UnreadableError("Could not load OpenSSH certificate")


def public_line(key: Any) -> str:
    line: bytes = key.public_bytes(ssh.Encoding.OpenSSH, ssh.PublicFormat.OpenSSH)
    return line.decode()
