"""Making a CA, and the keys, requests and certificates under it."""

import os
from typing import Any

from cryptography.hazmat.primitives.serialization import Encoding

from saltern.errors import ArgumentError, CommandError
from saltern.modules.tls.folders import Ca, file_in, put
from saltern.modules.x509.drafting import (
    CSR_CONTENT,
    Request,
    build_csr,
    draft_certificate,
    parse_request,
    sign,
)
from saltern.modules.x509.encoding import KeyKind, Packaging, encode_private_key
from saltern.modules.x509.loading import load_certificate, load_private_key, read_bytes
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import Texts

_IDENTIFIERS = {"subjectKeyIdentifier": "hash", "authorityKeyIdentifier": "keyid"}
_EXTENSIONS: dict[str, dict[str, dict[str, str]]] = {
    "common": {
        "csr": {"basicConstraints": "CA:FALSE"},
        "cert": {"authorityKeyIdentifier": "keyid,issuer:always", "subjectKeyIdentifier": "hash"},
    },
    "server": {
        "csr": {"extendedKeyUsage": "serverAuth", "keyUsage": "digitalSignature, keyEncipherment"}
    },
    "client": {
        "csr": {
            "extendedKeyUsage": "clientAuth",
            "keyUsage": "nonRepudiation, digitalSignature, keyEncipherment",
        }
    },
}


class Subject(ArgumentGroup, frozen=True, kw_only=True):
    CN: str = "localhost"
    C: str | None = "US"
    ST: str | None = "Utah"
    L: str | None = "Salt Lake City"
    O: str | None = "SaltStack"  # noqa: E741 - X.509's name
    OU: str | None = None
    emailAddress: str | None = None

    def fields(self) -> Request:
        named = {name: getattr(self, name) or None for name in ("CN", "C", "ST", "L", "O", "OU")}
        return named | {"MAIL": self.emailAddress or None}


@execution("tls.create_ca", effect="writes", unsupported=("fixmode",))
def create_ca(
    ctx: Context,
    ca_name: str,
    bits: int = 2048,
    days: int = 365,
    *,
    subject: Subject,
    cacert_path: str | None = None,
    ca_filename: str | None = None,
    digest: str = "sha256",
    onlyif: Any = None,
    unless: Any = None,
    replace: bool = False,
) -> str | None:
    """Make a CA's key and certificate. `replace` renews the certificate, and keeps the key.

    Example: salt ca tls.create_ca internal CN='Example CA' days=3650
    """
    if (onlyif is not None and not _holds(ctx, onlyif)) or _holds(ctx, unless):
        return None
    ca = Ca.at(ctx, ca_name, cacert_path, ca_filename)
    if ca.exists and not replace:
        return f'Certificate for CA named "{ca_name}" already exists'
    request = subject.fields() | _IDENTIFIERS | {"days_valid": days, "digest": digest}
    request |= {"basicConstraints": "critical, CA:true, pathlen:0"}
    request |= {"keyUsage": "critical, keyCertSign, cRLSign"}
    key = read_bytes(ca.key) if os.path.exists(ca.key) else _new_key(bits)
    _self_sign(ctx, ca, request, key, ca.key, ca.certificate)
    return f'Created Private Key: "{ca.key}" Created CA "{ca_name}": "{ca.certificate}"'


@execution("tls.create_self_signed_cert", effect="writes")
def create_self_signed_cert(
    ctx: Context,
    tls_dir: str = "tls",
    bits: int = 2048,
    days: int = 365,
    *,
    subject: Subject,
    cacert_path: str | None = None,
    cert_filename: str | None = None,
    digest: str = "sha256",
    replace: bool = False,
) -> str:
    """Make a key and a certificate that it signs itself, in `tls_dir`/certs.

    Example: salt web01 tls.create_self_signed_cert CN=web01.example.com
    """
    place, stem = Ca.at(ctx, tls_dir, cacert_path, "none"), cert_filename or subject.CN
    key, certificate = (file_in(place.issued, stem, suffix) for suffix in (".key", ".crt"))
    if os.path.exists(certificate) and not replace:
        return f'Certificate "{stem}" already exists'
    request = subject.fields() | {"days_valid": days, "digest": digest}
    _self_sign(ctx, place, request, _new_key(bits), key, certificate)
    return f'Created Private Key: "{key}" Created Certificate: "{certificate}"'


@execution("tls.get_extensions", effect="data")
def get_extensions(ctx: Context, cert_type: str) -> dict[str, dict[str, str]]:
    """Give the extensions for server, client, or a type in the pillar `tls.extensions`.

    Example: salt ca tls.get_extensions client
    """
    common, own = (
        ctx.call("pillar.get", f"tls.extensions:{name}") or _EXTENSIONS.get(name)
        for name in ("common", cert_type or "server")
    )
    if not isinstance(common, dict) or not isinstance(own, dict):
        raise ArgumentError(f"The pillar tls.extensions has no mapping for the type '{cert_type}'")
    return {use: (common.get(use) or {}) | (own.get(use) or {}) for use in ("csr", "cert")}


@execution("tls.create_csr", effect="writes")
def create_csr(
    ctx: Context,
    ca_name: str,
    bits: int = 2048,
    *,
    subject: Subject,
    subjectAltName: Texts = (),
    cacert_path: str | None = None,
    ca_filename: str | None = None,
    csr_path: str | None = None,
    csr_filename: str | None = None,
    digest: str = "sha256",
    type_ext: bool = False,
    cert_type: str = "server",
    replace: bool = False,
) -> str:
    """Make a key and a signing request. `type_ext` adds `cert_type` to the files' names.

    Example: salt ca tls.create_csr internal CN=db01 subjectAltName=DNS:db01.example.com
    """
    ca = Ca.at(ctx, ca_name, cacert_path, ca_filename)
    if not ca.exists:
        raise CommandError(f'There is no CA named "{ca_name}"')
    stem = csr_filename or (f"{subject.CN}_{cert_type}" if type_ext else subject.CN)
    key_file, file = (file_in(csr_path or ca.issued, stem, suffix) for suffix in (".key", ".csr"))
    if os.path.exists(file) and not replace:
        return f'Certificate Request "{file}" already exists'
    request = parse_request(get_extensions(ctx, cert_type)["csr"], CSR_CONTENT, "tls.extensions")
    request |= subject.fields() | {"digest": digest}
    request |= {"subjectAltName": ", ".join(subjectAltName)} if subjectAltName else {}
    key = _new_key(bits)
    csr = build_csr(request, load_private_key(key))
    put(ctx, key_file, key, is_secret=True)
    put(ctx, file, csr.public_bytes(Encoding.PEM))
    return f'Created Private Key: "{key_file}" Created CSR for "{subject.CN}": "{file}"'


@execution("tls.create_ca_signed_cert", effect="writes")
def create_ca_signed_cert(
    ctx: Context,
    ca_name: str,
    CN: str,
    days: int = 365,
    cacert_path: str | None = None,
    ca_filename: str | None = None,
    cert_path: str | None = None,
    cert_filename: str | None = None,
    digest: str = "sha256",
    cert_type: str | None = None,
    type_ext: bool = False,
    replace: bool = False,
) -> str:
    """Sign the request that `tls.create_csr` has made for `CN`, with its extensions.

    Example: salt ca tls.create_ca_signed_cert internal db01
    """
    if type_ext and not cert_type:
        raise ArgumentError("'type_ext' needs 'cert_type'")
    ca = Ca.at(ctx, ca_name, cacert_path, ca_filename)
    folder, stem = cert_path or ca.issued, f"{CN}_{cert_type}" if type_ext else CN
    file = file_in(folder, cert_filename or stem, ".crt")
    if os.path.exists(file) and not replace:
        return f'Certificate "{cert_filename or stem}" already exists'
    request: Request = {"csr": file_in(folder, stem, ".csr"), "days_valid": days, "digest": digest}
    _issue(ctx, ca, request | ca.signer | _IDENTIFIERS, file)
    return f'Created Certificate for "{CN}": "{file}"'


@execution("tls.create_pkcs12", effect="writes")
def create_pkcs12(
    ctx: Context,
    ca_name: str,
    CN: str,
    passphrase: Any = "",
    cacert_path: str | None = None,
    replace: bool = False,
) -> str:
    """Pack a key, its certificate and the CA's in one private file, as browsers import them.

    Example: salt ca tls.create_pkcs12 internal ada passphrase=s3cret
    """
    ca = Ca.at(ctx, ca_name, cacert_path)
    file, own, key = (file_in(ca.issued, CN, suffix) for suffix in (".p12", ".crt", ".key"))
    if os.path.exists(file) and not replace:
        return f'Certificate "{CN}" already exists'
    chain = [load_certificate(own), load_certificate(ca.signer["signing_cert"])]
    packaging = Packaging(encoding="pkcs12", pkcs12_passphrase=passphrase, pkcs12_friendlyname=CN)
    put(ctx, file, packaging.encode(chain, load_private_key(key)), is_secret=True)
    return f'Created PKCS#12 Certificate for "{CN}": "{file}"'


def _holds(ctx: Context, condition: Any) -> bool:
    return not ctx.call("cmd.retcode", condition) if isinstance(condition, str) else bool(condition)


def _new_key(bits: int) -> bytes:
    return encode_private_key(KeyKind.of("rsa", bits).generate(), "pem", None, False)


def _self_sign(
    ctx: Context, ca: Ca, request: Request, key: bytes, key_file: str, file: str
) -> None:
    request = request | {"signing_private_key": key}
    draft_certificate(request)  # a bad argument must not cost the old key
    put(ctx, key_file, key, is_secret=True)
    _issue(ctx, ca, request, file)


def _issue(ctx: Context, ca: Ca, request: Request, file: str) -> None:
    certificate = sign(draft_certificate(request), request)
    ca.record(ctx, certificate)
    put(ctx, file, certificate.public_bytes(Encoding.PEM))
