"""x509.crl_managed."""

import contextlib
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from msgspec import structs

from saltern.modules.x509.drafting import TIME_FORMAT
from saltern.modules.x509.encoding import PLAIN_ENCODINGS, ObsoleteOptions, check_choice
from saltern.modules.x509.loading import (
    MissingFileError,
    UnreadableError,
    load_crl,
    load_public_key,
    pem_or_der,
    read_bytes,
)
from saltern.modules.x509.revoking import CrlOrder, identify, parse_entry
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath, Items, Table
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.x509.comparing import Changes, Crl, compare_crl
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, maker

_WHAT = "certificate revocation list"
_USUAL_DAYS_REMAINING = 30


@state("x509.crl_managed", unsupported=UNSUPPORTED)
def crl_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    signing_private_key: Any,
    revoked: Items,
    days_remaining: float | None = None,
    signing_cert: Any = None,
    signing_private_key_passphrase: Any = None,
    include_expired: bool = False,
    days_valid: float | None = None,
    digest: str = "sha256",
    encoding: str = "pem",
    extensions: Table | None = None,
    *,
    obsolete: ObsoleteOptions,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
) -> Plan:
    """Keep a certificate revocation list, and renew it before it expires.

    Each item of `revoked` has a `certificate`, or a `serial_number` and perhaps its `not_after`.
    It may add a `revocation_date`, and `extensions` such as `CRLReason`. Expired certificates are
    left out, unless `include_expired` is set.

    The list lasts for `days_valid` (100), and is renewed when under `days_remaining` are left: by
    default 30, or a third of `days_valid` if that is less. With `cRLNumber: auto` among its
    `extensions`, each new list gets the next number.

    Example:
        /etc/pki/ca.crl:
          x509.crl_managed:
            - signing_private_key: /etc/pki/ca.key
            - signing_cert: /etc/pki/ca.crt
            - revoked:
              - certificate: /etc/pki/issued/web.crt
                extensions: {CRLReason: keyCompromise}
            - extensions: {cRLNumber: auto}
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    order = CrlOrder(
        signing_private_key=signing_private_key,
        signing_private_key_passphrase=signing_private_key_passphrase,
        signing_cert=signing_cert,
        revoked=[parse_entry(entry) for entry in revoked],
        include_expired=include_expired,
        days_valid=days_valid,
        digest=digest,
        extensions=extensions or {},
    )
    place = Place(ctx, name, file, ownership)
    if place.declined:
        return place.declined
    if days_remaining is None:
        days_remaining = min(_USUAL_DAYS_REMAINING, order.lifetime / 3)
    elif days_remaining >= order.lifetime:
        place.warnings.append("days_remaining is not below days_valid, so every run renews this.")
    changes: Changes = {"replaced" if place.exists else "created": name}
    data, found = read_bytes(name) if place.exists else b"", None
    with contextlib.suppress(UnreadableError):
        found = load_crl(data)
    number = _number_of(found)
    if found is not None:
        with contextlib.suppress(MissingFileError):  # an earlier state may create it
            order = _keeping_dates(order, found)
            changes = _compare(found, _numbered(order, number), days_remaining)
        is_kept = not changes
        changes |= {} if pem_or_der(data) == encoding else {"encoding": encoding}
        if is_kept:
            return place.plan(
                _WHAT, changes, maker(ctx, "x509.encode_crl", crl=name, encoding=encoding)
            )
    given = structs.asdict(_numbered(order, number + 1))
    return place.plan(_WHAT, changes, maker(ctx, "x509.create_crl", encoding=encoding, **given))


def _compare(found: Crl, order: CrlOrder, days_remaining: float) -> Changes:
    changes = compare_crl(found, order.sign(), load_public_key(order.signing_cert))
    end = found.next_update_utc
    if days_remaining and (not end or end < datetime.now(UTC) + timedelta(days=days_remaining)):
        changes["expiration"] = True
    return changes


def _keeping_dates(order: CrlOrder, found: Crl) -> CrlOrder:
    """A renewed list must not say that a certificate was revoked later than it was."""
    dates = {entry.serial_number: entry.revocation_date_utc for entry in found}
    revoked = []
    for entry in order.revoked:
        date = None if entry.get("revocation_date") else dates.get(identify(entry)[0])
        revoked.append(entry | {"revocation_date": date.strftime(TIME_FORMAT)} if date else entry)
    return structs.replace(order, revoked=revoked)


def _number_of(crl: Crl | None) -> int:
    values = (extension.value for extension in crl.extensions) if crl is not None else ()
    return next((each.crl_number for each in values if isinstance(each, x509.CRLNumber)), 0)


def _numbered(order: CrlOrder, number: int) -> CrlOrder:
    if order.extensions.get("cRLNumber") != "auto":
        return order
    return structs.replace(order, extensions={**order.extensions, "cRLNumber": str(number)})
