"""Making and examining keys."""

import os
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as ssh

from saltern.errors import CommandError
from saltern.modules.file.placing import write_file
from saltern.modules.ssh_pki.loading import (
    NEEDS_BCRYPT,
    load_private_key,
    load_public_key,
    public_line,
)
from saltern.modules.x509.encoding import KeyKind, check_choice
from saltern.modules.x509.loading import key_size, secret
from saltern.registry import Context, execution

_RSA_BITS = 3072  # as ssh-keygen


def key_kind(algo: str, keysize: int | None) -> KeyKind:
    check_choice("algo", algo, ("rsa", "ec", "ed25519"))
    return KeyKind.of(algo, keysize or (_RSA_BITS if algo == "rsa" else None))


def refuse_existing(path: str | None, overwrite: bool) -> None:
    if path and not overwrite and os.path.exists(path):
        raise CommandError(f"The file at {path} exists and overwrite was set to false")


@execution("ssh_pki.create_private_key", effect="writes")
def create_private_key(
    ctx: Context,
    algo: str = "rsa",
    keysize: int | None = None,
    passphrase: Any = None,
    path: str | None = None,
    pubkey_suffix: str | None = ".pub",
    overwrite: bool = False,
    raw: bool = False,
) -> str | bytes | dict[str, str]:
    """Make a key of type rsa, ec or ed25519. Give both halves, or write them at `path`.

    Example: salt-call ssh_pki.create_private_key algo=ed25519 path=/etc/ssh/ca
    """
    refuse_existing(path, overwrite)
    key = key_kind(algo, keysize).generate()
    private, public = _encode(key, passphrase), public_line(key.public_key())
    if not path:
        return private if raw else {"private_key": private.decode(), "public_key": public}
    write_file(ctx, path, private, mode=0o600)
    if pubkey_suffix:
        write_file(ctx, path + pubkey_suffix, f"{public}\n".encode())
    return f"Private key written to {path}"


@execution("ssh_pki.encode_private_key", effect="reads")
def encode_private_key(
    ctx: Context,
    private_key: Any,
    private_key_passphrase: Any = None,
    passphrase: Any = None,
    raw: bool = False,
) -> str | bytes:
    """Give a private key under another `passphrase`, or under none.

    Example: salt-call ssh_pki.encode_private_key /etc/ssh/ca passphrase=s3cret
    """
    data = _encode(load_private_key(private_key, private_key_passphrase), passphrase)
    return data if raw else data.decode()


@execution("ssh_pki.get_public_key", effect="reads")
def get_public_key(
    ctx: Context, key: Any, passphrase: Any = None, raw: bool = False
) -> str | bytes:
    """Give the public half of any key, or of a certificate. `raw` gives bytes.

    Example: salt ca ssh_pki.get_public_key /etc/ssh/ca
    """
    line = public_line(load_public_key(key, passphrase))
    return f"{line}\n".encode() if raw else line


@execution("ssh_pki.get_private_key_size", effect="reads")
def get_private_key_size(ctx: Context, private_key: Any, passphrase: Any = None) -> int | None:
    """Give the size of a key in bits; None for Ed25519.

    Example: salt '*' ssh_pki.get_private_key_size /etc/ssh/ssh_host_rsa_key
    """
    return key_size(load_private_key(private_key, passphrase))


@execution("ssh_pki.verify_private_key", effect="reads")
def verify_private_key(
    ctx: Context, private_key: Any, public_key: Any, passphrase: Any = None
) -> bool:
    """Tell whether a private key belongs to a public key or a certificate.

    Example: salt '*' ssh_pki.verify_private_key /etc/ssh/key /etc/ssh/key-cert.pub
    """
    return bool(
        load_private_key(private_key, passphrase).public_key() == load_public_key(public_key)
    )


def _encode(key: Any, passphrase: Any) -> bytes:
    password = secret(passphrase)
    cipher = ssh.BestAvailableEncryption(password) if password else ssh.NoEncryption()
    try:
        data: bytes = key.private_bytes(ssh.Encoding.PEM, ssh.PrivateFormat.OpenSSH, cipher)
    except UnsupportedAlgorithm:
        raise CommandError(NEEDS_BCRYPT) from None
    return data
