"""x509.certificate_managed."""

from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.modules.x509.drafting import Draft
from saltern.modules.x509.encoding import Packaging
from saltern.modules.x509.issuing import Authority, Order
from saltern.modules.x509.loading import MissingFileError, UnreadableError, load_bundle
from saltern.modules.x509.reading import days_left
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.x509.comparing import Changes, compare_certificate, compare_packaging
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, maker, mode_for_secret

_USUAL_DAYS_REMAINING = 90


@state("x509.certificate_managed", unsupported=UNSUPPORTED)
def certificate_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    days_remaining: float | None = None,
    *,
    authority: Authority,
    packaging: Packaging,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
    **request: Any,
) -> Plan:
    """Keep a certificate that says what is given here, and renew it before it expires.

    It is signed by `signing_private_key` (for itself, unless there is a `signing_cert`), or by the
    minion `ca_server` under its `signing_policy`. The certified key comes from `private_key`,
    `public_key` or `csr`. Subject fields (`CN`, `O`...) and extensions (`subjectAltName`...) are
    keywords. It is renewed when under `days_remaining` are left: by default 90, or a third of
    `days_valid` if that is less.

    Example:
        /etc/pki/web.crt:
          x509.certificate_managed:
            - ca_server: ca
            - signing_policy: web
            - private_key: /etc/pki/web.key
            - CN: web.example.test
            - subjectAltName: [DNS:web.example.test]
    """
    order = Order(ctx, authority, packaging, request)
    mode = mode_for_secret(ctx, name) if packaging.encoding == "pkcs12" else None
    place = Place(ctx, name, file, ownership, mode)
    if place.declined:
        return place.declined
    kept, changes = (
        _review(name, order, days_remaining, place.warnings)
        if place.exists
        else (None, {"created": name})
    )
    if kept:
        pem = kept.public_bytes(Encoding.PEM).decode()
        given = {"certificate": pem, **order.embedded_key(), **packaging.given()}
        return place.plan("certificate", changes, maker(ctx, "x509.encode_certificate", **given))
    given = request | authority.given() | packaging.given()
    return place.plan("certificate", changes, maker(ctx, "x509.create_certificate", **given))


def _review(
    path: str, order: Order, days_remaining: float | None, warnings: list[str]
) -> tuple[x509.Certificate | None, Changes]:
    """The certificate, if it needs no new signature, and what must change."""
    try:
        found = load_bundle(path, order.packaging.pkcs12_passphrase)
    except UnreadableError:
        return None, {"replaced": path}
    try:
        request, draft = order.request(), order.draft()
        repackaging = compare_packaging(found, order.packaging)
    except MissingFileError:  # if no earlier state creates it, the step says so
        return None, {"replaced": path}
    changes = compare_certificate(found.certificate, draft, request)
    if not request.get("not_after"):  # or a new one would end at the same time
        lifetime = _lifetime(draft)
        if days_remaining is None:
            days_remaining = min(_USUAL_DAYS_REMAINING, lifetime / 3)
        elif days_remaining >= lifetime:
            warnings.append("days_remaining is not below days_valid, so every run renews this.")
        if days_left(found.certificate) < days_remaining:
            changes["expiration"] = True
    return None if changes else found.certificate, changes | repackaging


def _lifetime(draft: Draft) -> float:
    return (draft.not_after - datetime.now(UTC)).total_seconds() / 86_400
