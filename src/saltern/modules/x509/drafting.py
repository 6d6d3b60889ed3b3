"""From a request's arguments to what its certificate would say, and on to the signed thing."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding
from msgspec import Struct

from saltern.errors import ArgumentError, did_you_mean
from saltern.host.files import replace_file
from saltern.logs import Log
from saltern.modules.x509.encoding import check_choice
from saltern.modules.x509.extensions import (
    EXTENSIONS,
    ISSUERS_OWN,
    Extension,
    Parties,
    build_extension,
    parse_moment,
)
from saltern.modules.x509.loading import (
    PrivateKey,
    PublicKey,
    blaming,
    key_size,
    load_certificate,
    load_csr,
    load_private_key,
    load_public_key,
)
from saltern.modules.x509.names import FIELDS, parse_name, show_name

log = Log(__name__)

# Under Salt's short names. A value of None in a policy forbids what it names.
Request = dict[str, Any]

CSR_CONTENT = ("subject", "digest", *FIELDS, *(n for n in EXTENSIONS if n not in ISSUERS_OWN))
# What a certificate says. None of these is ever read as a path.
CONTENT = (*CSR_CONTENT, *ISSUERS_OWN, "serial_number", "not_before", "not_after", "days_valid")
SUBJECT_KEYS = ("private_key", "private_key_passphrase", "public_key", "csr")
SIGNER = ("signing_private_key", "signing_private_key_passphrase", "signing_cert")
ARGUMENTS = (*CONTENT, *SUBJECT_KEYS, *SIGNER, "copypath", "prepend_cn")

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_DEFAULT_DAYS_VALID = 365
_DIGESTS = ("sha224", "sha256", "sha384", "sha512", "sha3_224", "sha3_256", "sha3_384", "sha3_512")
_OLD_NAMES = {
    "algorithm": "digest",
    "commonName": "CN",
    "localityName": "L",
    "stateOrProvinceName": "ST",
    "organizationName": "O",
    "organizationUnitName": "OU",
    "givenName": "GN",
    "surname": "SN",
    "Email": "MAIL",
    "emailAddress": "MAIL",
    "serialNumber": "SERIALNUMBER",
    "X509v3 Basic Constraints": "basicConstraints",
    "X509v3 Key Usage": "keyUsage",
    "X509v3 Extended Key Usage": "extendedKeyUsage",
    "X509v3 Subject Key Identifier": "subjectKeyIdentifier",
    "X509v3 Authority Key Identifier": "authorityKeyIdentifier",
    "X509v3 Subject Alternative Name": "subjectAltName",
}
_OBSOLETE = ("text", "version", "serial_bits", "pkcs12_embed_private_key")


def parse_request(written: Mapping[str, Any], known: tuple[str, ...], whose: str) -> Request:
    request = {_OLD_NAMES.get(k, k): value for k, value in written.items() if k not in _OBSOLETE}
    for key in request:
        if key not in known:
            raise ArgumentError(
                f"{whose} cannot set '{key!s:.100}'.{did_you_mean(str(key), known)}"
            )
    return request


def parse_csr_request(written: Mapping[str, Any]) -> Request:
    """Trees give a request and its certificate the same extensions, the issuer's own too."""
    if left_out := [name for name in ISSUERS_OWN if written.get(name) is not None]:
        log.warning("A signing request leaves %s to the issuer", ", ".join(left_out))
    own = {key: value for key, value in written.items() if key not in ISSUERS_OWN}
    return parse_request(own, CSR_CONTENT, "A signing request")


class Draft(Struct, frozen=True):
    """A certificate but for its signature. It takes no secret of the issuer's to make one."""

    subject: x509.Name
    parties: Parties
    extensions: list[Extension]
    digest: Any  # a hash algorithm
    not_before: datetime
    not_after: datetime
    serial_number: int | None

    @property
    def issuer(self) -> x509.Name:
        return self.parties.issuer.subject if self.parties.issuer else self.subject


def draft_certificate(request: Request) -> Draft:
    csr = load_csr(request["csr"]) if request.get("csr") else None
    with blaming("csr"):
        if csr and not csr.is_signature_valid:
            raise ValueError("its signature is wrong")
    issuer = load_certificate(request["signing_cert"]) if request.get("signing_cert") else None
    parties = Parties(_certified_key(request), issuer)
    extensions = _extensions(request, parties)
    subject = subject_of(request)
    if csr:
        is_named = any(name in request for name in ("subject", *FIELDS))
        subject = subject if is_named else csr.subject
        open_ = {EXTENSIONS[n][0].oid for n in EXTENSIONS if n not in (*request, *ISSUERS_OWN)}
        with blaming("csr"):
            extensions += [extension for extension in csr.extensions if extension.oid in open_]
    start, end = _validity(request)
    return Draft(subject, parties, extensions, digest_of(request), start, end, serial_of(request))


def sign(draft: Draft, request: Request) -> x509.Certificate:
    key = issuers_key(request, draft.parties.issuer)
    with blaming("the certificate"):
        builder = (
            x509.CertificateBuilder(draft.issuer, draft.subject, draft.parties.key)
            .serial_number(draft.serial_number or x509.random_serial_number())
            .not_valid_before(draft.not_before)
            .not_valid_after(draft.not_after)
        )
        for extension in draft.extensions:
            builder = builder.add_extension(extension.value, extension.critical)
        certificate = builder.sign(key, draft.digest if key_size(key) else None)
    if request.get("copypath"):
        _keep_copy(certificate, str(request["copypath"]), bool(request.get("prepend_cn")))
    return certificate


def own_key(request: Request) -> PrivateKey | None:
    """The private half of the certified key, if this host has it."""
    if request.get("private_key"):
        return load_private_key(request["private_key"], request.get("private_key_passphrase"))
    is_self_signed = request.get("signing_private_key") and not request.get("signing_cert")
    return _signing_key(request) if is_self_signed else None


def build_csr(request: Request, key: PrivateKey) -> x509.CertificateSigningRequest:
    builder = x509.CertificateSigningRequestBuilder(subject_of(request))
    with blaming("the signing request"):
        for extension in _extensions(request, Parties(key.public_key())):
            builder = builder.add_extension(extension.value, extension.critical)
        return builder.sign(key, digest_of(request) if key_size(key) else None)


def issuers_key(request: Request, issuer: x509.Certificate | None) -> PrivateKey:
    key = _signing_key(request)
    if issuer and issuer.public_key() != key.public_key():
        raise ArgumentError("signing_private_key is not the key of signing_cert")
    return key


def _signing_key(request: Request) -> PrivateKey:
    if not request.get("signing_private_key"):
        raise ArgumentError("A certificate needs a signing_private_key, or else a ca_server")
    passphrase = request.get("signing_private_key_passphrase")
    return load_private_key(request["signing_private_key"], passphrase)


def _certified_key(request: Request) -> PublicKey:
    if not request.get("signing_cert"):
        return _signing_key(request).public_key()
    if key := own_key(request):
        return key.public_key()
    if source := request.get("public_key") or request.get("csr"):
        return load_public_key(source)
    raise ArgumentError(
        "A certificate that is not self-signed needs private_key, public_key or csr"
    )


def subject_of(request: Request) -> x509.Name:
    with blaming("subject"):
        return parse_name(request.get("subject") or {f: request.get(f) for f in FIELDS})


def _extensions(request: Request, parties: Parties) -> list[Extension]:
    names = [name for name in EXTENSIONS if request.get(name) is not None]
    return [
        build_extension(name, request[name], parties)
        for name in names
        if (name, request[name]) != ("noCheck", False)
    ]


def digest_of(request: Request) -> Any:
    name = str(request.get("digest") or "sha256").lower()
    check_choice("digest", name, _DIGESTS)
    return getattr(hashes, name.upper())()


def _validity(request: Request) -> tuple[datetime, datetime]:
    now, days = datetime.now(UTC), request.get("days_valid")
    with blaming("days_valid"):
        usual_end = now + timedelta(days=float(_DEFAULT_DAYS_VALID if days is None else days))
    start = moment_of(request, "not_before") or now
    end = moment_of(request, "not_after") or usual_end
    if end < start:
        raise ArgumentError("The certificate would expire before it becomes valid")
    return start, end


def moment_of(request: Request, name: str) -> datetime | None:
    if not (written := request.get(name)):
        return None
    with blaming(name):
        return parse_moment(written)


def serial_of(request: Request) -> int | None:
    written = request.get("serial_number")
    if written is None or isinstance(written, int):
        return written
    with blaming("serial_number"):
        return int(written.replace(":", ""), 16)


def _keep_copy(certificate: x509.Certificate, folder: str, prepend_cn: bool) -> None:
    name = f"{certificate.serial_number:x}.crt"
    if prepend_cn and (common_name := show_name(certificate.subject).get("CN")):
        name = re.sub(r"[^\w.* -]", "_", common_name) + f"-{name}"  # the requester chose it
    replace_file(os.path.join(folder, name), certificate.public_bytes(Encoding.PEM))
