"""OpenSSH's keys and certificates."""

import time
from contextlib import suppress
from typing import Any

from cryptography.hazmat.primitives.serialization import SSHCertificate

from saltern.errors import StateError
from saltern.modules.ssh_pki import drafting, loading
from saltern.modules.ssh_pki.certificates import SshAuthority, as_text
from saltern.modules.ssh_pki.keys import key_kind
from saltern.modules.ssh_pki.policies import apply_policy
from saltern.modules.x509.drafting import Request
from saltern.modules.x509.encoding import KeyKind
from saltern.modules.x509.loading import (
    MissingFileError,
    PassphraseError,
    UnreadableError,
    key_size,
    key_type,
    secret,
)
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, maker

Changes = dict[str, Any]

_USUAL_REMAINING = {"user": 3600, "host": 7 * 86_400}


@state("ssh_pki.private_key_managed", unsupported=UNSUPPORTED)
def private_key_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    algo: str = "rsa",
    keysize: int | None = None,
    passphrase: Any = None,
    new: bool = False,
    overwrite: bool = False,
    *,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
) -> Plan:
    """Keep a private key of type rsa, ec or ed25519 in a file, whose mode is 0400 unless given.

    A first passphrase keeps the key. `new` makes another on every run, for use with `prereq`. A
    file that cannot be read as a key is replaced only with `overwrite`.

    Example:
        /etc/ssh/ssh_host_ed25519_key:
          ssh_pki.private_key_managed:
            - algo: ed25519
    """
    kind, place = key_kind(algo, keysize), Place(ctx, name, file, ownership, default_mode=0o400)
    make = maker(
        ctx, "ssh_pki.create_private_key", algo=algo, keysize=keysize, passphrase=passphrase
    )
    changes: Changes = {"replaced" if place.exists else "created": name}
    if place.exists and not new:
        try:
            key, is_encrypted = loading.examine_private_key(name, passphrase)
        except UnreadableError as error:
            if not overwrite:
                raise StateError(f"{error}. Pass overwrite: true to replace it.") from None
            changes = {"passphrase": True} if isinstance(error, PassphraseError) else changes
        else:
            if not (changes := _compare_key(key, kind)):
                wrapping = {"private_key_passphrase": passphrase, "passphrase": passphrase}
                make = maker(ctx, "ssh_pki.encode_private_key", private_key=name, **wrapping)
            if secret(passphrase) and not is_encrypted:
                changes["passphrase"] = True
    return place.declined or place.plan("private key", changes, make)


def _compare_key(key: Any, kind: KeyKind) -> Changes:
    if key_type(key.public_key()) != kind.algo:
        return {"algo": kind.algo}
    return {} if key_size(key) == kind.size else {"keysize": kind.size}


@state("ssh_pki.public_key_managed", unsupported=UNSUPPORTED)
def public_key_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    public_key_source: Any,
    passphrase: Any = None,
    *,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
) -> Plan:
    """Keep the public key of a private key, a public key or a certificate in a file.

    Example:
        /etc/ssh/ssh_host_ed25519_key.pub:
          ssh_pki.public_key_managed:
            - public_key_source: /etc/ssh/ssh_host_ed25519_key
    """
    place = Place(ctx, name, file, ownership)
    changes: Changes = {"updated" if place.exists else "created": name}
    if place.exists:
        # It may be the private key, by a slip in `name`.
        if b"PRIVATE KEY-----" in loading.read_key(name):
            raise StateError(f"{name} holds a private key, which is not replaced by a public one")
        with suppress(MissingFileError, UnreadableError):  # the step names a fault of the source
            if loading.load_public_key(name) == loading.load_public_key(
                public_key_source, passphrase
            ):
                changes = {}
    call = Call.of("ssh_pki.get_public_key", raw=True)
    call = call.with_secrets(ctx.contents, key=public_key_source, passphrase=passphrase)
    return place.declined or place.plan("public key", changes, call)


@state("ssh_pki.certificate_managed", unsupported=(*UNSUPPORTED, "backend", "backend_args"))
def certificate_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    ttl_remaining: Any = None,
    *,
    authority: SshAuthority,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
    **request: Any,
) -> Plan:
    """Keep a certificate of `cert_type` user or host for `public_key` or `private_key`.

    It is signed by `signing_private_key`, or by the minion `ca_server` under its `signing_policy`.
    It holds `valid_principals` (or `all_principals`), `key_id`, `serial_number`, `critical_options`
    and `extensions`, and lasts for `ttl` or from `not_before` to `not_after`. It is renewed when
    under `ttl_remaining` is left: by default an hour for a user and a week for a host, or a third
    of its life if that is less.

    Example:
        /etc/ssh/ssh_host_ed25519_key-cert.pub:
          ssh_pki.certificate_managed:
            - ca_server: ca
            - signing_policy: hosts
            - private_key: /etc/ssh/ssh_host_ed25519_key
            - valid_principals: [{{ grains.id }}]
    """
    asked, place = authority.parse(request), Place(ctx, name, file, ownership)
    remaining = drafting.seconds_of({"ttl_remaining": ttl_remaining}, "ttl_remaining")
    changes: Changes = {"replaced" if place.exists else "created": name}
    if place.exists:
        policy = ctx.call(
            "ssh_pki.get_signing_policy", authority.signing_policy, authority.ca_server
        )
        with suppress(MissingFileError, UnreadableError):  # the step names a fault of a key
            found = loading.load_certificate(name)
            changes = _compare_certificate(found, apply_policy(policy, asked), remaining)
    make = maker(ctx, "ssh_pki.create_certificate", **asked, **authority.given())
    return place.declined or place.plan("certificate", changes, make)


def _compare_certificate(
    found: SSHCertificate, request: Request, remaining: float | None
) -> Changes:
    draft, key_id = drafting.draft_certificate(request), as_text(found.key_id)
    remote = request.get("signing_public_key")
    issuer = (
        loading.load_public_key(remote) if remote else drafting.signing_key(request).public_key()
    )
    if remaining is None:
        remaining = min(_USUAL_REMAINING[draft.kind], (draft.end - draft.start) / 3)
    # Renewing is of no use if the new one would end no later.
    is_due = found.valid_before < time.time() + remaining and draft.end > found.valid_before
    changes = {
        "expiration": is_due,
        "private_key": found.public_key() != draft.key,
        "signing_private_key": found.signature_key() != issuer,
        "cert_type": found.type.name.lower() != draft.kind and draft.kind,
        "key_id": draft.key_id not in (None, key_id) and {"old": key_id, "new": draft.key_id},
        "serial_number": draft.serial_number not in (None, found.serial)
        and str(draft.serial_number),
        "principals": _compare_principals(set(map(as_text, found.valid_principals)), draft),
        "critical_options": _compare_table(found.critical_options, draft.critical_options),
        "extensions": _compare_table(found.extensions, draft.extensions),
    }
    return {name: change for name, change in changes.items() if change}


def _compare_principals(old: set[str], draft: drafting.Draft) -> Changes:
    if old == (new := set(draft.principals)):
        return {}
    return {
        "added": sorted(new - old) if new else "*ALL*",
        "removed": (sorted(old - new) if new else []) if old else "*ALL*",
    }


def _compare_table(found: dict[bytes, bytes], new: dict[str, str]) -> Changes:
    if (old := {as_text(name): as_text(value) for name, value in found.items()}) == new:
        return {}
    return {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and old[name] != new[name]],
        "removed": [name for name in old if name not in new],
    }
