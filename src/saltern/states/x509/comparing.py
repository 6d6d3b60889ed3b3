"""How a certificate or a signing request falls short, in the form of Salt's `changes`."""

from collections.abc import Iterable
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from saltern.modules.x509.drafting import TIME_FORMAT, Draft, Request
from saltern.modules.x509.encoding import Packaging
from saltern.modules.x509.extensions import Extension
from saltern.modules.x509.loading import Bundle, load_chain, secret
from saltern.modules.x509.names import show_oid

Changes = dict[str, Any]
Signed = x509.Certificate | x509.CertificateSigningRequest


def compare_certificate(found: x509.Certificate, draft: Draft, request: Request) -> Changes:
    changes = compare_content(
        found, draft.subject, draft.parties.key, draft.extensions, draft.digest
    )
    if draft.serial_number not in (None, found.serial_number):
        changes["serial_number"] = request["serial_number"]
    if found.issuer != draft.issuer:
        changes["issuer_name"] = draft.issuer.rfc4514_string()
    elif draft.parties.issuer and not _is_signed_by(found, draft.parties.issuer):
        changes["signing_private_key"] = True
    for name, stated, wanted in (
        ("not_before", found.not_valid_before_utc, draft.not_before),
        ("not_after", found.not_valid_after_utc, draft.not_after),
    ):
        if request.get(name) and stated != wanted.replace(microsecond=0):
            changes[name] = wanted.strftime(TIME_FORMAT)
    return changes


def compare_content(
    found: Signed, subject: x509.Name, key: Any, extensions: Iterable[Extension], digest: Any
) -> Changes:
    changes: Changes = {}
    if found.public_key() != key:
        changes["private_key"] = True
    if found.subject != subject:
        changes["subject_name"] = subject.rfc4514_string()
    if digest and (used := found.signature_hash_algorithm) and used.name != digest.name:
        changes["digest"] = digest.name.replace("-", "_")
    old, new = ({each.oid: each for each in listed} for listed in (found.extensions, extensions))
    differences = {
        "added": [show_oid(oid) for oid in new if oid not in old],
        "changed": [show_oid(oid) for oid in new if oid in old and new[oid] != old[oid]],
        "removed": [show_oid(oid) for oid in old if oid not in new],
    }
    return changes | ({"extensions": differences} if any(differences.values()) else {})


def compare_packaging(found: Bundle, wanted: Packaging) -> Changes:
    changes: Changes = {}
    if found.encoding != wanted.encoding:
        changes["encoding"] = wanted.encoding
    elif found.encoding == "pkcs12" and found.friendly_name != secret(wanted.pkcs12_friendlyname):
        changes["pkcs12_friendlyname"] = wanted.pkcs12_friendlyname
    arrange = set if found.encoding.startswith("pkcs7") else list
    if arrange(found.chain) != arrange(load_chain(wanted.append_certs)):
        changes["additional_certs"] = True
    return changes


def _is_signed_by(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (InvalidSignature, UnsupportedAlgorithm, TypeError, ValueError):
        return False
    return True
