"""X.509 extensions, from OpenSSL's one-line notation or from lists and mappings."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from cryptography import x509
from msgspec import Struct

from saltern.modules.x509.loading import PublicKey, blaming
from saltern.modules.x509.names import parse_general_names, parse_name, parse_oid

# In the order of `x509.KeyUsage`'s arguments.
KEY_USAGES = {
    "digitalSignature": "digital_signature",
    "nonRepudiation": "content_commitment",
    "keyEncipherment": "key_encipherment",
    "dataEncipherment": "data_encipherment",
    "keyAgreement": "key_agreement",
    "keyCertSign": "key_cert_sign",
    "cRLSign": "crl_sign",
    "encipherOnly": "encipher_only",
    "decipherOnly": "decipher_only",
}
_PURPOSES = {
    "serverAuth": "1.3.6.1.5.5.7.3.1",
    "clientAuth": "1.3.6.1.5.5.7.3.2",
    "codeSigning": "1.3.6.1.5.5.7.3.3",
    "emailProtection": "1.3.6.1.5.5.7.3.4",
    "timeStamping": "1.3.6.1.5.5.7.3.8",
    "OCSPSigning": "1.3.6.1.5.5.7.3.9",
    "ipsecIKE": "1.3.6.1.5.5.7.3.17",
    "pkInitKDC": "1.3.6.1.5.2.3.5",
    "msSmartcardLogin": "1.3.6.1.4.1.311.20.2.2",
    "msCodeInd": "1.3.6.1.4.1.311.2.1.21",
    "msCodeCom": "1.3.6.1.4.1.311.2.1.22",
    "msCTLSign": "1.3.6.1.4.1.311.10.3.1",
    "msEFS": "1.3.6.1.4.1.311.10.3.4",
}
_ACCESS_METHODS = {
    "OCSP": "1.3.6.1.5.5.7.48.1",
    "caIssuers": "1.3.6.1.5.5.7.48.2",
    "caRepository": "1.3.6.1.5.5.7.48.5",
}

Items = list[Any]  # words such as "CA:true", and mappings of one key
Extension = x509.Extension[x509.ExtensionType]


class Parties(Struct, frozen=True):
    """The key that is certified, and its issuer's certificate unless it signs for itself."""

    key: PublicKey
    issuer: x509.Certificate | None = None


def build_extension(name: str, written: Any, parties: Parties) -> Extension:
    with blaming(name):
        items, is_critical = _split(written)
        if not items and name != "noCheck":
            raise ValueError("it is empty")
        value = ALL_EXTENSIONS[name][1](items, parties)
    return x509.Extension(value.oid, is_critical, value)


def parse_moment(written: Any) -> datetime:
    """A time without a zone is in UTC."""
    moment = datetime.fromisoformat(str(written) if isinstance(written, date) else written)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _split(written: Any) -> tuple[Items, bool]:
    """Bring every notation to one, and take out the mark `critical`."""
    if isinstance(written, str):
        items: Items = [word.strip() for word in written.split(",") if word.strip()]
    elif isinstance(written, Mapping):
        items = [{key: value} for key, value in written.items()]
    else:
        items = _listed(written)
    marks = ("critical", {"critical": True}, {"critical": False})
    if items and isinstance(items[0], str) and items[0].startswith("critical "):
        items = ["critical", items[0].removeprefix("critical ").strip(), *items[1:]]
    return [item for item in items if item not in marks], any(mark in items for mark in marks[:2])


def _listed(value: Any) -> Items:
    return value if isinstance(value, list) else [] if value is None else [value]


def _pairs(items: Items, separator: str = ":") -> list[tuple[str, Any]]:
    pairs: list[tuple[str, Any]] = []
    for item in items:
        if isinstance(item, Mapping):
            pairs += [(str(key), value) for key, value in item.items()]
        else:
            key, _, value = str(item).partition(separator)
            pairs.append((key.strip(), value.strip()))
    return pairs


def _options(items: Items, *known: str) -> dict[str, Any]:
    """A misspelt word must not yield a certificate that quietly lacks what it asked for."""
    spellings = {name.lower(): name for name in known}
    pairs = _pairs(items)
    for key, _ in pairs:
        if key.lower() not in spellings:
            raise ValueError(f"'{key:.100}' is not one of {', '.join(known)}")
    return {spellings[key.lower()]: value for key, value in pairs}


def _number(value: Any) -> int | None:
    return None if value is None else int(value)


def _basic_constraints(items: Items, _: Parties) -> x509.ExtensionType:
    options = _options(items, "ca", "pathlen")
    if (is_ca := str(options["ca"]).lower()) not in ("true", "false"):
        raise ValueError("CA must be true or false")
    return x509.BasicConstraints(is_ca == "true", _number(options.get("pathlen")))


def _key_usage(items: Items, _: Parties) -> x509.ExtensionType:
    words = [word for item in items for word in (item.split() if isinstance(item, str) else [item])]
    options = _options(words, *KEY_USAGES)
    return x509.KeyUsage(*(options.get(usage, False) is not False for usage in KEY_USAGES))


def _subject_key(items: Items, parties: Parties) -> x509.ExtensionType:
    if items == ["hash"]:
        return x509.SubjectKeyIdentifier.from_public_key(parties.key)
    return x509.SubjectKeyIdentifier(bytes.fromhex(items[0].replace(":", "")))


def _authority_key(items: Items, parties: Parties) -> x509.ExtensionType:
    options, issuer = _options(items, "keyid", "issuer"), parties.issuer
    key_id = None
    if "keyid" in options:
        key: Any = issuer.public_key() if issuer else parties.key
        stated = _find(issuer, x509.SubjectKeyIdentifier)
        key_id = (stated or x509.SubjectKeyIdentifier.from_public_key(key)).digest
    if key_id and options.get("issuer") != "always":
        return x509.AuthorityKeyIdentifier(key_id, None, None)
    if issuer is None:
        raise ValueError("'issuer' needs a signing_cert")
    names = [x509.DirectoryName(issuer.issuer)]
    return x509.AuthorityKeyIdentifier(key_id, names, issuer.serial_number)


def _issuer_names(items: Items, parties: Parties) -> list[x509.GeneralName]:
    own = [{kind: value} for kind, value in _pairs(items) if (kind, value) != ("issuer", "copy")]
    wants_copy = len(own) < len(_pairs(items))
    copied = _find(parties.issuer, x509.SubjectAlternativeName) if wants_copy else []
    if copied is None:
        raise ValueError("'issuer:copy' needs a signing_cert that has a subjectAltName")
    return [*copied, *parse_general_names(own)]


def _find(certificate: x509.Certificate | None, kind: type) -> Any:
    values = (extension.value for extension in certificate.extensions) if certificate else ()
    return next((value for value in values if isinstance(value, kind)), None)


def _information_access(items: Items, _: Parties) -> x509.ExtensionType:
    return x509.AuthorityInformationAccess(
        x509.AccessDescription(parse_oid(method, _ACCESS_METHODS), parse_general_names([place])[0])
        for method, place in _pairs(items, ";")
    )


def _distribution_point(item: Any) -> x509.DistributionPoint:
    written = item if isinstance(item, Mapping) else {"fullname": item}
    point = _options([written], "fullname", "relativename", "reasons", "crlissuer")
    relative = point.get("relativename")
    return x509.DistributionPoint(
        parse_general_names(_listed(point.get("fullname"))) or None,
        parse_name(relative).rdns[0] if relative else None,
        frozenset(map(x509.ReasonFlags, _listed(point.get("reasons")))) or None,
        parse_general_names(_listed(point.get("crlissuer"))) or None,
    )


def _issuing_point(items: Items, _: Parties) -> x509.ExtensionType:
    flags = ("onlyuser", "onlyCA", "indirectCRL", "onlyAA")
    point = _options(items, "fullname", "relativename", "onlysomereasons", *flags)
    users, cas, indirect, attributes = (
        str(point.get(flag)).lower() in ("true", "") for flag in flags
    )
    relative = point.get("relativename")
    return x509.IssuingDistributionPoint(
        full_name=parse_general_names(_listed(point.get("fullname"))) or None,
        relative_name=parse_name(relative).rdns[0] if relative else None,
        only_contains_user_certs=users,
        only_contains_ca_certs=cas,
        only_some_reasons=frozenset(map(x509.ReasonFlags, _listed(point.get("onlysomereasons"))))
        or None,
        indirect_crl=indirect,
        only_contains_attribute_certs=attributes,
    )


def _only(items: Items) -> Any:
    if len(items) != 1:
        raise ValueError("it takes one value")
    return items[0]


def _policies(items: Items, _: Parties) -> x509.ExtensionType:
    return x509.CertificatePolicies(
        x509.PolicyInformation(parse_oid(oid), [*map(_qualifier, _listed(notes or None))] or None)
        for oid, notes in _pairs(items)
    )


def _qualifier(written: Any) -> str | x509.UserNotice:
    if isinstance(written, str):
        return written
    numbers = written.get("noticeNumbers")
    reference = x509.NoticeReference(written["organization"], numbers) if numbers else None
    return x509.UserNotice(reference, written.get("text"))


def _policy_constraints(items: Items, _: Parties) -> x509.ExtensionType:
    names = ("requireExplicitPolicy", "inhibitPolicyMapping")
    options = _options(items, *names)
    return x509.PolicyConstraints(*(_number(options.get(name)) for name in names))


def _inhibit_any_policy(items: Items, _: Parties) -> x509.ExtensionType:
    value = items[0]
    return x509.InhibitAnyPolicy(int(value["value"] if isinstance(value, Mapping) else value))


def _name_constraints(items: Items, _: Parties) -> x509.ExtensionType:
    trees: dict[str, list[x509.GeneralName]] = {"permitted": [], "excluded": []}
    for scope, names in _pairs(items, ";"):
        if scope not in trees:
            raise ValueError(f"'{scope:.100}' is neither 'permitted' nor 'excluded'")
        trees[scope] += parse_general_names(_listed(names))
    return x509.NameConstraints(trees["permitted"] or None, trees["excluded"] or None)


def _tls_features(items: Items, _: Parties) -> x509.ExtensionType:
    known = x509.TLSFeatureType.__members__
    return x509.TLSFeature(known[name] for name in _options(items, *known))


Builder = Callable[[Items, Parties], x509.ExtensionType]

Known = dict[str, tuple[type[x509.ExtensionType], Builder]]

# Of certificates and signing requests.
EXTENSIONS: Known = {
    "basicConstraints": (x509.BasicConstraints, _basic_constraints),
    "keyUsage": (x509.KeyUsage, _key_usage),
    "extendedKeyUsage": (
        x509.ExtendedKeyUsage,
        lambda items, _: x509.ExtendedKeyUsage(parse_oid(item, _PURPOSES) for item in items),
    ),
    "subjectKeyIdentifier": (x509.SubjectKeyIdentifier, _subject_key),
    "authorityKeyIdentifier": (x509.AuthorityKeyIdentifier, _authority_key),
    "issuerAltName": (
        x509.IssuerAlternativeName,
        lambda items, parties: x509.IssuerAlternativeName(_issuer_names(items, parties)),
    ),
    "authorityInfoAccess": (x509.AuthorityInformationAccess, _information_access),
    "subjectAltName": (
        x509.SubjectAlternativeName,
        lambda items, _: x509.SubjectAlternativeName(parse_general_names(items)),
    ),
    "crlDistributionPoints": (
        x509.CRLDistributionPoints,
        lambda items, _: x509.CRLDistributionPoints(map(_distribution_point, items)),
    ),
    "certificatePolicies": (x509.CertificatePolicies, _policies),
    "policyConstraints": (x509.PolicyConstraints, _policy_constraints),
    "inhibitAnyPolicy": (x509.InhibitAnyPolicy, _inhibit_any_policy),
    "nameConstraints": (x509.NameConstraints, _name_constraints),
    "noCheck": (x509.OCSPNoCheck, lambda *_: x509.OCSPNoCheck()),
    "tlsfeature": (x509.TLSFeature, _tls_features),
}

CRL_EXTENSIONS: Known = {
    "authorityKeyIdentifier": EXTENSIONS["authorityKeyIdentifier"],
    "authorityInfoAccess": EXTENSIONS["authorityInfoAccess"],
    "issuerAltName": EXTENSIONS["issuerAltName"],
    "cRLNumber": (x509.CRLNumber, lambda items, _: x509.CRLNumber(int(_only(items)))),
    "deltaCRLIndicator": (
        x509.DeltaCRLIndicator,
        lambda items, _: x509.DeltaCRLIndicator(int(_only(items))),
    ),
    "freshestCRL": (
        x509.FreshestCRL,
        lambda items, _: x509.FreshestCRL(map(_distribution_point, items)),
    ),
    "issuingDistributionPoint": (x509.IssuingDistributionPoint, _issuing_point),
}

CRL_ENTRY_EXTENSIONS: Known = {
    "certificateIssuer": (
        x509.CertificateIssuer,
        lambda items, parties: x509.CertificateIssuer(_issuer_names(items, parties)),
    ),
    "CRLReason": (x509.CRLReason, lambda items, _: x509.CRLReason(x509.ReasonFlags(_only(items)))),
    "invalidityDate": (
        x509.InvalidityDate,
        lambda items, _: x509.InvalidityDate(
            parse_moment(_only(items)).replace(tzinfo=None, microsecond=0)  # as it is read back
        ),
    ),
}

ALL_EXTENSIONS = EXTENSIONS | CRL_EXTENSIONS | CRL_ENTRY_EXTENSIONS

# These describe the issuer, so a signing request has no say in them.
ISSUERS_OWN = (
    "authorityInfoAccess",
    "authorityKeyIdentifier",
    "issuerAltName",
    "crlDistributionPoints",
)
