"""From the arguments that describe a certificate revocation list to the signed list."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from msgspec import Struct, structs

from saltern.errors import ArgumentError
from saltern.modules.x509.drafting import (
    Request,
    digest_of,
    issuers_key,
    moment_of,
    parse_request,
    serial_of,
)
from saltern.modules.x509.extensions import (
    CRL_ENTRY_EXTENSIONS,
    CRL_EXTENSIONS,
    Extension,
    Known,
    Parties,
    build_extension,
)
from saltern.modules.x509.loading import blaming, key_size, load_certificate

_DEFAULT_DAYS_VALID = 100
_ENTRY_KEYS = ("certificate", "serial_number", "not_after", "revocation_date", "extensions")


class CrlOrder(Struct, frozen=True, kw_only=True):
    """The fields are the arguments of `x509.create_crl`."""

    signing_private_key: Any
    signing_private_key_passphrase: Any
    signing_cert: Any
    revoked: Sequence[Any]
    include_expired: bool
    days_valid: float | None
    digest: str
    extensions: Mapping[str, Any]

    @property
    def lifetime(self) -> float:
        """In days."""
        return _DEFAULT_DAYS_VALID if self.days_valid is None else self.days_valid

    def sign(self) -> x509.CertificateRevocationList:
        if not self.signing_cert:
            raise ArgumentError("A revocation list needs a signing_cert, which names its issuer")
        request, issuer = structs.asdict(self), load_certificate(self.signing_cert)
        key, now = issuers_key(request, issuer), datetime.now(UTC)
        parties = Parties(key.public_key(), issuer)
        entries: dict[int, x509.RevokedCertificate] = {}
        for entry in map(parse_entry, self.revoked):
            serial, end = identify(entry)
            if serial not in entries and (self.include_expired or not end or end >= now):
                entries[serial] = _revoke(serial, entry, parties, now)
        with blaming("days_valid"):
            builder = x509.CertificateRevocationListBuilder(
                issuer_name=issuer.subject, revoked_certificates=list(entries.values())
            )
            builder = builder.last_update(now).next_update(now + timedelta(days=self.lifetime))
        for extension in _extensions(self.extensions, CRL_EXTENSIONS, parties):
            builder = builder.add_extension(extension.value, extension.critical)
        with blaming("the revocation list"):
            return builder.sign(key, digest_of(request) if key_size(key) else None)


def parse_entry(written: Any) -> Request:
    """One item of `revoked`, also in the forms of Salt's older x509 module."""
    if not isinstance(written, Mapping):
        raise ArgumentError("Each item of 'revoked' must map 'certificate' or 'serial_number'")
    entry = dict(written)
    if len(entry) == 1 and isinstance(parts := next(iter(entry.values())), list):
        with blaming("revoked"):  # a label, and under it a list of mappings
            entry = {key: value for part in parts for key, value in part.items()}
    if reason := entry.pop("reason", None):
        with blaming("extensions"):
            entry["extensions"] = {**(entry.get("extensions") or {}), "CRLReason": reason}
    if (serial := serial_of(entry)) is not None:
        entry["serial_number"] = f"{serial:x}"  # it can be longer than a plan's numbers
    return parse_request(entry, _ENTRY_KEYS, "An item of 'revoked'")


def identify(entry: Request) -> tuple[int, datetime | None]:
    """The serial number, and when the certificate expires if that is known."""
    if entry.get("certificate"):
        certificate = load_certificate(entry["certificate"])
        return certificate.serial_number, certificate.not_valid_after_utc
    if (serial := serial_of(entry)) is None:
        raise ArgumentError("Each item of 'revoked' needs a 'certificate' or a 'serial_number'")
    return serial, moment_of(entry, "not_after")


def _revoke(
    serial: int, entry: Request, parties: Parties, now: datetime
) -> x509.RevokedCertificate:
    with blaming("revoked"):
        builder = x509.RevokedCertificateBuilder().serial_number(serial)
        builder = builder.revocation_date(moment_of(entry, "revocation_date") or now)
        for extension in _extensions(entry.get("extensions") or {}, CRL_ENTRY_EXTENSIONS, parties):
            builder = builder.add_extension(extension.value, extension.critical)
        return builder.build()


def _extensions(written: Mapping[str, Any], known: Known, parties: Parties) -> list[Extension]:
    named = parse_request(written, tuple(known), "'extensions'")
    return [
        build_extension(name, named[name], parties) for name in named if named[name] is not None
    ]
