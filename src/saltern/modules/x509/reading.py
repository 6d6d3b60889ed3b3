"""The functions that describe keys, signing requests, certificates and revocation lists."""

import contextlib
import glob
import hashlib
import os
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, cast

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.modules.x509.drafting import TIME_FORMAT
from saltern.modules.x509.encoding import public_pem
from saltern.modules.x509.extensions import ALL_EXTENSIONS, KEY_USAGES
from saltern.modules.x509.loading import (
    UnreadableError,
    blaming,
    key_size,
    key_type,
    load_certificate,
    load_crl,
    load_csr,
    load_private_key,
    load_public_key,
)
from saltern.modules.x509.names import show_general_names, show_name, show_oid
from saltern.registry import Context, execution


@execution("x509.read_certificate", effect="reads")
def read_certificate(ctx: Context, certificate: Any) -> dict[str, Any]:
    """Describe a certificate, given as a path, PEM text or base64.

    Example: salt '*' x509.read_certificate /etc/pki/web.crt
    """
    found = load_certificate(certificate)
    der = found.public_bytes(Encoding.DER)
    return {
        "version": found.version.value + 1,
        "serial_number": show_hex(found.serial_number),
        "fingerprints": {name: show_hex(_digest(name, der)) for name in ("md5", "sha1", "sha256")},
        "not_before": found.not_valid_before_utc.strftime(TIME_FORMAT),
        "not_after": found.not_valid_after_utc.strftime(TIME_FORMAT),
        "public_key": public_pem(found.public_key()),
        "signature_algorithm": show_oid(found.signature_algorithm_oid),
        **_describe_name("issuer", found.issuer),
        **_describe(found),
    }


@execution("x509.read_csr", effect="reads")
def read_csr(ctx: Context, csr: Any) -> dict[str, Any]:
    """Describe a certificate signing request.

    Example: salt '*' x509.read_csr /etc/pki/web.csr
    """
    found = load_csr(csr)
    identifier = x509.SubjectKeyIdentifier.from_public_key(found.public_key())
    return {"public_key_hash": show_hex(identifier.digest), **_describe(found)}


@execution("x509.read_certificates", effect="reads")
def read_certificates(ctx: Context, glob_path: str) -> dict[str, dict[str, Any]]:
    """Describe each certificate whose path a glob matches. Other files are passed over.

    Example: salt '*' x509.read_certificates '/etc/pki/*.crt'
    """
    described = {}
    for path in filter(os.path.isfile, sorted(glob.glob(glob_path))):
        with contextlib.suppress(UnreadableError):
            described[path] = read_certificate(ctx, path)
    return described


@execution("x509.read_crl", effect="reads")
def read_crl(ctx: Context, crl: Any) -> dict[str, Any]:
    """Describe a certificate revocation list, with its entries by serial number.

    Example: salt '*' x509.read_crl /etc/pki/ca.crl
    """
    found = load_crl(crl)
    with blaming("crl"):
        return {
            "issuer": show_name(found.issuer),
            "last_update": found.last_update_utc.strftime(TIME_FORMAT),
            "next_update": found.next_update_utc and found.next_update_utc.strftime(TIME_FORMAT),
            "signature_algorithm": show_oid(found.signature_algorithm_oid),
            "extensions": _show_extensions(found.extensions),
            "revoked_certificates": {
                str(show_hex(entry.serial_number)).replace(":", ""): {
                    "revocation_date": entry.revocation_date_utc.strftime(TIME_FORMAT),
                    "extensions": _show_extensions(entry.extensions),
                }
                for entry in found
            },
        }


@execution("x509.verify_crl", effect="reads")
def verify_crl(ctx: Context, crl: Any, cert: Any) -> bool:
    """Tell whether a revocation list was signed by the key of `cert`.

    Example: salt '*' x509.verify_crl /etc/pki/ca.crl /etc/pki/ca.crt
    """
    return load_crl(crl).is_signature_valid(load_public_key(cert))


@execution("x509.verify_signature", effect="reads")
def verify_signature(
    ctx: Context,
    certificate: Any,
    signing_pub_key: Any = None,
    signing_pub_key_passphrase: Any = None,
) -> bool:
    """Tell whether a certificate was signed by a key: by default, by its own.

    Nothing else is checked: not its dates, its issuer's name or its chain.

    Example: salt '*' x509.verify_signature /etc/pki/web.crt /etc/pki/ca.crt
    """
    key = load_public_key(signing_pub_key or certificate, signing_pub_key_passphrase)
    return is_signed_by(load_certificate(certificate), key)


@execution("x509.expires", effect="reads")
def expires(ctx: Context, certificate: Any, days: float = 0) -> bool:
    """Tell whether a certificate will have expired in that many days.

    Example: salt '*' x509.expires /etc/pki/web.crt days=30
    """
    return days_left(load_certificate(certificate)) <= days


@execution("x509.expired", effect="reads")
def expired(ctx: Context, certificate: Any) -> dict[str, Any]:
    """Tell whether a certificate has expired, with its path and common name.

    Example: salt '*' x509.expired /etc/pki/web.crt
    """
    return _identify(certificate) | {"expired": expires(ctx, certificate)}


@execution("x509.will_expire", effect="reads")
def will_expire(ctx: Context, certificate: Any, days: int) -> dict[str, Any]:
    """Do as `x509.expires`, and give the certificate's path and common name too.

    Example: salt '*' x509.will_expire /etc/pki/web.crt 30
    """
    verdict = {"check_days": days, "will_expire": expires(ctx, certificate, days)}
    return _identify(certificate) | verdict


@execution("x509.get_public_key", effect="reads")
def get_public_key(ctx: Context, key: Any, passphrase: Any = None, *, asObj: Any = None) -> str:
    """Give, as PEM, the public key of a key, a certificate or a signing request.

    `asObj`, of Salt's older module, has no effect.

    Example: salt '*' x509.get_public_key /etc/pki/web.key
    """
    return public_pem(load_public_key(key, passphrase))


@execution("x509.get_private_key_size", effect="reads")
def get_private_key_size(ctx: Context, private_key: Any, passphrase: Any = None) -> int | None:
    """Give the size in bits of an RSA or EC key, and None for other kinds.

    Example: salt '*' x509.get_private_key_size /etc/pki/web.key
    """
    return key_size(load_private_key(private_key, passphrase))


@execution("x509.verify_private_key", effect="reads")
def verify_private_key(
    ctx: Context, private_key: Any, public_key: Any, passphrase: Any = None
) -> bool:
    """Tell whether a private key belongs to a public key, a certificate or a signing request.

    Example: salt '*' x509.verify_private_key /etc/pki/web.key /etc/pki/web.crt
    """
    return load_private_key(private_key, passphrase).public_key() == load_public_key(public_key)


def is_signed_by(certificate: x509.Certificate, key: Any) -> bool:
    scheme: list[Any] = []
    try:
        if isinstance(key, rsa.RSAPublicKey):
            digest = certificate.signature_hash_algorithm
            scheme = [certificate.signature_algorithm_parameters, digest]
        elif isinstance(key, ec.EllipticCurvePublicKey):
            scheme = [certificate.signature_algorithm_parameters]
        cast(Any, key).verify(certificate.signature, certificate.tbs_certificate_bytes, *scheme)
    except (InvalidSignature, TypeError, UnsupportedAlgorithm):  # the last two: another kind of key
        return False
    return True


def days_left(certificate: x509.Certificate) -> float:
    return (certificate.not_valid_after_utc - datetime.now(UTC)).total_seconds() / 86_400


def _identify(certificate: Any) -> dict[str, Any]:
    name = show_name(load_certificate(certificate).subject)
    is_file = isinstance(certificate, str) and os.path.isfile(certificate)
    return ({"path": certificate} if is_file else {}) | ({"cn": name["CN"]} if "CN" in name else {})


def _show_extensions(extensions: x509.Extensions) -> dict[str, Any]:
    return {
        name: {"critical": each.critical} | _SHOWN[name](each.value)
        for each in extensions
        if (name := _NAMES.get(each.oid))
    }


def _describe(found: x509.Certificate | x509.CertificateSigningRequest) -> dict[str, Any]:
    with blaming("extensions"):
        extensions = _show_extensions(found.extensions)
    key = found.public_key()
    facts = {"key_size": key_size(key), "key_type": key_type(key), "extensions": extensions}
    return facts | _describe_name("subject", found.subject)


def _describe_name(role: str, name: x509.Name) -> dict[str, Any]:
    return {
        role: show_name(name),
        f"{role}_hash": show_hex(_digest("sha1", name.public_bytes())[3::-1]),
        f"{role}_str": name.rfc4514_string(),
    }


def _digest(algorithm: str, data: bytes) -> bytes:
    return hashlib.new(algorithm, data, usedforsecurity=False).digest()


def show_hex(value: bytes | int | None) -> str | None:
    if isinstance(value, int):
        value = abs(value).to_bytes((value.bit_length() + 7) // 8 or 1)
    return None if value is None else value.hex(":").upper()


def _show_usage(usage: x509.KeyUsage) -> dict[str, Any]:
    return {
        name: (usage.key_agreement or not name.endswith("Only")) and getattr(usage, attribute)
        for name, attribute in KEY_USAGES.items()
    }


def _show_point(point: x509.DistributionPoint) -> dict[str, Any]:
    return {
        "crlissuer": show_general_names(point.crl_issuer),
        "fullname": show_general_names(point.full_name),
        "reasons": sorted(reason.value for reason in point.reasons or ()),
        "relativename": point.relative_name.rfc4514_string() if point.relative_name else None,
    }


def _show_issuing_point(point: x509.IssuingDistributionPoint) -> dict[str, Any]:
    return {
        "fullname": show_general_names(point.full_name),
        # Salt's spelling.
        "onysomereasons": sorted(reason.value for reason in point.only_some_reasons or ()),
        "relativename": point.relative_name.rfc4514_string() if point.relative_name else None,
        "onlyuser": point.only_contains_user_certs,
        "onlyCA": point.only_contains_ca_certs,
        "onlyAA": point.only_contains_attribute_certs,
        "indirectCRL": point.indirect_crl,
    }


def _show_policy(policy: x509.PolicyInformation) -> dict[str, Any]:
    def show(note: str | x509.UserNotice) -> dict[str, Any]:
        if isinstance(note, str):
            return {"practice_statement": note}
        reference = note.notice_reference
        return {
            "organization": reference and reference.organization,
            "notice_numbers": reference and reference.notice_numbers,
            "explicit_text": note.explicit_text,
        }

    return {show_oid(policy.policy_identifier): [*map(show, policy.policy_qualifiers or ())]}


_NAMES = {kind.oid: name for name, (kind, _) in ALL_EXTENSIONS.items()}
_SHOWN: dict[str, Callable[[Any], dict[str, Any]]] = {
    "basicConstraints": lambda value: {"ca": value.ca, "pathlen": value.path_length},
    "keyUsage": _show_usage,
    "extendedKeyUsage": lambda value: {"value": [*map(show_oid, value)]},
    "subjectKeyIdentifier": lambda value: {"value": show_hex(value.digest)},
    "authorityKeyIdentifier": lambda value: {
        "keyid": show_hex(value.key_identifier),
        "issuer": show_general_names(value.authority_cert_issuer) or None,
        "issuer_sn": show_hex(value.authority_cert_serial_number),
    },
    "issuerAltName": lambda value: {"value": show_general_names(value)},
    "authorityInfoAccess": lambda value: {
        "value": [{show_oid(each.access_method): str(each.access_location.value)} for each in value]
    },
    "subjectAltName": lambda value: {"value": show_general_names(value)},
    "crlDistributionPoints": lambda value: {"value": [*map(_show_point, value)]},
    "certificatePolicies": lambda value: {"value": [*map(_show_policy, value)]},
    "policyConstraints": lambda value: {
        "inhibitPolicyMapping": value.inhibit_policy_mapping,
        "requireExplicitPolicy": value.require_explicit_policy,
    },
    "inhibitAnyPolicy": lambda value: {"value": value.skip_certs},
    "nameConstraints": lambda value: {
        "excluded": show_general_names(value.excluded_subtrees),
        "permitted": show_general_names(value.permitted_subtrees),
    },
    "noCheck": lambda _: {"value": True},
    "tlsfeature": lambda value: {"value": [feature.name for feature in value]},
    "cRLNumber": lambda value: {"value": value.crl_number},
    "deltaCRLIndicator": lambda value: {"value": value.crl_number},
    "freshestCRL": lambda value: {"value": [*map(_show_point, value)]},
    "issuingDistributionPoint": _show_issuing_point,
    "certificateIssuer": lambda value: {"value": show_general_names(value)},
    "CRLReason": lambda value: {"value": value.reason.value},
    "invalidityDate": lambda value: {"value": value.invalidity_date.strftime(TIME_FORMAT)},
}
