"""Revoking certificates, and telling whether one still holds."""

import os
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.modules.tls.folders import Ca, file_in, put
from saltern.modules.x509.drafting import digest_of, issuers_key
from saltern.modules.x509.loading import key_size, load_certificate, load_crl
from saltern.registry import Context, execution

_LIFETIME = timedelta(days=36_500)  # nothing here renews a list


@execution("tls.create_empty_crl", effect="writes")
def create_empty_crl(
    ctx: Context,
    ca_name: str,
    cacert_path: str | None = None,
    ca_filename: str | None = None,
    crl_file: str | None = None,
    digest: str = "sha256",
) -> str:
    """Make a CA's revocation list if it is missing. It is empty unless the index says otherwise.

    Example: salt ca tls.create_empty_crl internal
    """
    ca = Ca.at(ctx, ca_name, cacert_path, ca_filename)
    file = crl_file or os.path.join(ca.folder, "crl.pem")
    if os.path.exists(file):
        return f'CRL "{file}" already exists'
    _write_list(ctx, ca, file, digest)
    return f'Created {"a" if ca.revoked() else "an empty"} CRL: "{file}"'


@execution("tls.revoke_cert", effect="writes")
def revoke_cert(
    ctx: Context,
    ca_name: str,
    CN: str,
    cacert_path: str | None = None,
    ca_filename: str | None = None,
    cert_path: str | None = None,
    cert_filename: str | None = None,
    crl_file: str | None = None,
    digest: str = "sha256",
) -> str:
    """Mark a certificate as revoked in the CA's index, and write the revocation list anew.

    Example: salt ca tls.revoke_cert internal ada
    """
    ca = Ca.at(ctx, ca_name, cacert_path, ca_filename)
    file = file_in(cert_path or ca.issued, cert_filename or CN, ".crt")
    certificate = load_certificate(file)
    is_news = ca.record(ctx, certificate, revoke=True)
    # Even if it is no news: the last attempt may have failed between the two.
    _write_list(ctx, ca, crl_file or os.path.join(ca.folder, "crl.pem"), digest)
    done = f'Revoked Certificate: "{file}"' if is_news else f'"{file}" was already revoked'
    return f"{done}, serial number: {certificate.serial_number:X}"


def _write_list(ctx: Context, ca: Ca, file: str, digest: str) -> None:
    issuer, now = load_certificate(ca.signer["signing_cert"]), datetime.now(UTC)
    key = issuers_key(ca.signer, issuer)
    with ctx.applier.hold(os.path.realpath(file)):
        # The builder's own methods refuse serial numbers as long as those that Salt gave out.
        entries = [x509.RevokedCertificateBuilder(*each).build() for each in ca.revoked().items()]
        builder = x509.CertificateRevocationListBuilder(
            issuer.subject, revoked_certificates=entries
        )
        builder = builder.last_update(now).next_update(now + _LIFETIME)
        signed = builder.sign(key, digest_of({"digest": digest}) if key_size(key) else None)
        put(ctx, file, signed.public_bytes(Encoding.PEM))


@execution("tls.validate", effect="reads")
def validate(ctx: Context, cert: Any, ca_name: str, crl_file: str | None = None) -> dict[str, Any]:
    """Tell whether the CA signed a certificate, and it is in date and not revoked.

    Revocations are those of `crl_file`, or else of the CA's index. `error` gives the cause.

    Example: salt ca tls.validate /etc/pki/internal/certs/ada.crt internal
    """
    ca, found = Ca.at(ctx, ca_name), load_certificate(cert)
    if error := _fault(found, ca, crl_file):
        pem = found.public_bytes(Encoding.PEM).decode()
        return {"valid": False, "error": error, "error_cert": pem}
    return {"valid": True}


def _fault(found: x509.Certificate, ca: Ca, crl_file: str | None) -> str | None:
    issuer, now = load_certificate(ca.signer["signing_cert"]), datetime.now(UTC)
    try:
        found.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return "certificate signature failure"
    for each in (found, issuer):
        if now < each.not_valid_before_utc:
            return "certificate is not yet valid"
        if now > each.not_valid_after_utc:
            return "certificate has expired"
    revoked = set(ca.revoked())
    if crl_file:
        crl, key = load_crl(crl_file), cast(Any, issuer.public_key())
        if not crl.is_signature_valid(key):
            return "CRL signature failure"
        if crl.next_update_utc and now > crl.next_update_utc:
            return "CRL has expired"
        revoked = {entry.serial_number for entry in crl}
    return "certificate revoked" if found.serial_number in revoked else None
