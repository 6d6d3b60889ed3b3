"""How a certificate, a request or a revocation list differs, as Salt's `changes`."""

from collections.abc import Iterable, Mapping
from typing import Any

from cryptography import x509

from saltern.modules.x509.drafting import TIME_FORMAT, Draft, Request
from saltern.modules.x509.encoding import Packaging
from saltern.modules.x509.extensions import Extension
from saltern.modules.x509.loading import Bundle, PublicKey, load_chain, secret
from saltern.modules.x509.names import show_oid
from saltern.modules.x509.reading import is_signed_by, show_hex

Changes = dict[str, Any]
Crl = x509.CertificateRevocationList
Signed = x509.Certificate | x509.CertificateSigningRequest


def compare_certificate(found: x509.Certificate, draft: Draft, request: Request) -> Changes:
    changes = compare_content(
        found, draft.subject, draft.parties.key, draft.extensions, draft.digest
    )
    if draft.serial_number not in (None, found.serial_number):
        changes["serial_number"] = request["serial_number"]
    if found.issuer != draft.issuer:
        changes["issuer_name"] = draft.issuer.rfc4514_string()
    if draft.parties.issuer and not is_signed_by(found, draft.parties.issuer.public_key()):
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
    return changes | _compare_digest(found, digest) | _compare_extensions(found, extensions)


def compare_crl(found: Crl, wanted: Crl, issuer: PublicKey) -> Changes:
    changes = _compare_digest(found, wanted.signature_hash_algorithm)
    if found.issuer != wanted.issuer:
        changes["issuer_name"] = wanted.issuer.rfc4514_string()
    if not found.is_signature_valid(issuer):
        changes["public_key"] = True
    old, new = (
        {
            show_hex(entry.serial_number): (entry.revocation_date_utc, set(entry.extensions))
            for entry in crl
        }
        for crl in (found, wanted)
    )
    changes |= _differences("revocations", old, new)
    return changes | _compare_extensions(found, wanted.extensions)


def _compare_digest(found: Signed | Crl, digest: Any) -> Changes:
    if digest and (used := found.signature_hash_algorithm) and used.name != digest.name:
        return {"digest": digest.name.replace("-", "_")}
    return {}


def _compare_extensions(found: Signed | Crl, wanted: Iterable[Extension]) -> Changes:
    old, new = ({show_oid(e.oid): e for e in listed} for listed in (found.extensions, wanted))
    return _differences("extensions", old, new)


def _differences(subject: str, old: Mapping[Any, Any], new: Mapping[Any, Any]) -> Changes:
    differences = {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and new[name] != old[name]],
        "removed": [name for name in old if name not in new],
    }
    return {subject: differences} if any(differences.values()) else {}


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
