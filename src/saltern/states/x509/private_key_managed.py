"""x509.private_key_managed."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.x509.encoding import KEY_ENCODINGS, KeyKind, ObsoleteOptions, check_choice
from saltern.modules.x509.loading import (
    PassphraseError,
    UnreadableError,
    examine_private_key,
    key_size,
    key_type,
    secret,
)
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, maker


@state("x509.private_key_managed", unsupported=UNSUPPORTED)
def private_key_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    algo: str = "rsa",
    keysize: int | None = None,
    passphrase: Any = None,
    encoding: str = "pem",
    new: bool = False,
    overwrite: bool = False,
    pkcs12_encryption_compat: bool = False,
    *,
    bits: int | None = None,
    obsolete: ObsoleteOptions,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
) -> Plan:
    """Keep a private key of the given kind in a file, whose mode is 0400 unless given.

    A new encoding or a first passphrase keeps the key. `new` makes another on every run, for use
    with `prereq`. A file that cannot be read as a key is replaced only with `overwrite`.

    Example:
        /etc/pki/web.key:
          x509.private_key_managed:
            - algo: ec
            - makedirs: True
    """
    check_choice("encoding", encoding, KEY_ENCODINGS)
    kind = KeyKind.of(algo, keysize or bits)
    place = Place(ctx, name, file, ownership, default_mode=0o400)
    is_kept = False
    changes: dict[str, Any] = {"replaced" if place.exists else "created": name}
    if place.exists and not new:
        try:
            is_kept, changes = _compare(name, kind, encoding, passphrase)
        except UnreadableError as error:
            if not overwrite:
                raise StateError(f"{error}. Pass overwrite: true to replace it.") from None
            changes = {"passphrase": True} if isinstance(error, PassphraseError) else changes
    wrapping = {
        "encoding": encoding,
        "passphrase": passphrase,
        "pkcs12_encryption_compat": pkcs12_encryption_compat or None,
    }
    if is_kept:
        key = {"private_key": name, "private_key_passphrase": passphrase}
        make = maker(ctx, "x509.encode_private_key", **key, **wrapping)
    else:
        make = maker(ctx, "x509.create_private_key", algo=algo, keysize=kind.size, **wrapping)
    return place.declined or place.plan("private key", changes, make)


def _compare(
    path: str, kind: KeyKind, encoding: str, passphrase: Any
) -> tuple[bool, dict[str, Any]]:
    """Whether the key may stay, and what must change."""
    key, found_encoding, is_encrypted = examine_private_key(path, passphrase)
    changes: dict[str, Any] = {}
    if key_type(key.public_key()) != kind.algo:
        changes["algo"] = kind.algo
    elif key_size(key) != kind.size:
        changes["keysize"] = kind.size
    is_kept = not changes
    if found_encoding != encoding:
        changes["encoding"] = encoding
    if secret(passphrase) and not is_encrypted:
        changes["passphrase"] = True
    return is_kept, changes
