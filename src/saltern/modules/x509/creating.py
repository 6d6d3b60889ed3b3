"""The functions that make keys, signing requests, certificates and revocation lists."""

import os
from typing import Any

from saltern.modules.x509.drafting import build_csr, parse_csr_request
from saltern.modules.x509.encoding import (
    KEY_ENCODINGS,
    PLAIN_ENCODINGS,
    Delivery,
    KeyKind,
    ObsoleteOptions,
    Packaging,
    check_choice,
    encode_private_key,
    form_of,
)
from saltern.modules.x509.issuing import Authority, Order
from saltern.modules.x509.loading import (
    load_certificate,
    load_chain,
    load_crl,
    load_csr,
    load_private_key,
)
from saltern.modules.x509.revoking import CrlOrder
from saltern.registry import Context, execution
from saltern.registry.types import Items, Table


@execution("x509.create_private_key", effect="writes")
def create_private_key(
    ctx: Context,
    algo: str = "rsa",
    keysize: int | None = None,
    passphrase: Any = None,
    encoding: str = "pem",
    pkcs12_encryption_compat: bool = False,
    *,
    bits: int | None = None,
    delivery: Delivery,
    obsolete: ObsoleteOptions,
) -> str | bytes:
    """Make a private key, and return it or write it to `path` with mode 0600.

    `algo` is rsa, ec, ed25519 or ed448. Binary encodings are returned as base64 unless `raw`.

    Example: salt-call x509.create_private_key algo=ec path=/etc/pki/web.key
    """
    check_choice("encoding", encoding, KEY_ENCODINGS)
    key = KeyKind.of(algo, keysize or bits).generate()
    data = encode_private_key(key, encoding, passphrase, pkcs12_encryption_compat)
    return delivery.of(ctx, data, encoding, "Private key", is_secret=True)


@execution("x509.create_csr", effect="writes")
def create_csr(
    ctx: Context,
    private_key: Any,
    private_key_passphrase: Any = None,
    digest: str = "sha256",
    encoding: str = "pem",
    *,
    delivery: Delivery,
    **content: Any,
) -> str | bytes:
    """Make a certificate signing request, with subject fields and extensions as keywords.

    Example: salt-call x509.create_csr /etc/pki/web.key CN=web.example.test
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    request = parse_csr_request({"digest": digest} | content)
    csr = build_csr(request, load_private_key(private_key, private_key_passphrase))
    return delivery.of(ctx, csr.public_bytes(form_of(encoding)), encoding, "CSR")


@execution("x509.create_certificate", effect="writes")
def create_certificate(
    ctx: Context,
    ca_server: str | None = None,
    signing_policy: str | None = None,
    *,
    overwrite: bool = True,
    packaging: Packaging,
    delivery: Delivery,
    **request: Any,
) -> str | bytes:
    """Make a certificate, and return it or write it to `path`.

    It takes the arguments of the state `x509.certificate_managed`, but for those about its file.

    Example: salt-call x509.create_certificate signing_private_key=/etc/pki/ca.key CN='Example CA'
    """
    authority = Authority(ca_server=ca_server, signing_policy=signing_policy)
    order = Order(ctx.read_only, authority, packaging, request)
    if delivery.path and not overwrite and os.path.exists(delivery.path):
        return f"The file at {delivery.path} exists and overwrite was set to false"
    data, encoding = order.package(order.issue(ctx)), packaging.encoding
    return delivery.of(ctx, data, encoding, "Certificate", is_secret=encoding == "pkcs12")


@execution("x509.create_crl", effect="writes")
def create_crl(
    ctx: Context,
    signing_private_key: Any,
    revoked: Items,
    signing_cert: Any = None,
    signing_private_key_passphrase: Any = None,
    include_expired: bool = False,
    days_valid: float | None = None,
    digest: str = "sha256",
    encoding: str = "pem",
    extensions: Table | None = None,
    *,
    delivery: Delivery,
    obsolete: ObsoleteOptions,
) -> str | bytes:
    """Make a certificate revocation list, and return it or write it to `path`.

    The arguments are those of the state `x509.crl_managed`.

    Example: salt-call x509.create_crl ca.key '[{certificate: web.crt}]' signing_cert=ca.crt
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    order = CrlOrder(
        signing_private_key=signing_private_key,
        signing_private_key_passphrase=signing_private_key_passphrase,
        signing_cert=signing_cert,
        revoked=revoked,
        include_expired=include_expired,
        days_valid=days_valid,
        digest=digest,
        extensions=extensions or {},
    )
    return delivery.of(ctx, order.sign().public_bytes(form_of(encoding)), encoding, "CRL")


@execution("x509.encode_crl", effect="reads")
def encode_crl(ctx: Context, crl: Any, encoding: str = "pem", raw: bool = False) -> str | bytes:
    """Give a revocation list as `pem` or `der`.

    Example: salt-call x509.encode_crl /etc/pki/ca.crl der
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    return Delivery(raw=raw).of(ctx, load_crl(crl).public_bytes(form_of(encoding)), encoding, "CRL")


@execution("x509.encode_csr", effect="reads")
def encode_csr(ctx: Context, csr: Any, encoding: str = "pem", raw: bool = False) -> str | bytes:
    """Give a certificate signing request as `pem` or `der`.

    Example: salt-call x509.encode_csr /etc/pki/web.csr der
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    return Delivery(raw=raw).of(ctx, load_csr(csr).public_bytes(form_of(encoding)), encoding, "CSR")


@execution("x509.encode_private_key", effect="reads")
def encode_key(
    ctx: Context,
    private_key: Any,
    encoding: str = "pem",
    passphrase: Any = None,
    private_key_passphrase: Any = None,
    pkcs12_encryption_compat: bool = False,
    raw: bool = False,
) -> str | bytes:
    """Give a private key in another encoding, or under another `passphrase`.

    Example: salt-call x509.encode_private_key /etc/pki/web.key der
    """
    check_choice("encoding", encoding, KEY_ENCODINGS)
    key = load_private_key(private_key, private_key_passphrase)
    data = encode_private_key(key, encoding, passphrase, pkcs12_encryption_compat)
    return Delivery(raw=raw).of(ctx, data, encoding, "Private key")


@execution("x509.encode_certificate", effect="reads")
def encode_certificate(
    ctx: Context,
    certificate: Any,
    encoding: str = "pem",
    *,
    append_certs: Items = (),
    private_key: Any = None,
    private_key_passphrase: Any = None,
    pkcs12_passphrase: Any = None,
    pkcs12_encryption_compat: bool = False,
    pkcs12_friendlyname: str | None = None,
    raw: bool = False,
) -> str | bytes:
    """Give a certificate in another encoding, or with a chain. PKCS #12 embeds `private_key`.

    Example: salt-call x509.encode_certificate /etc/pki/web.crt append_certs=/etc/pki/ca.crt
    """
    packaging = Packaging(
        encoding=encoding,
        append_certs=append_certs,
        pkcs12_passphrase=pkcs12_passphrase,
        pkcs12_encryption_compat=pkcs12_encryption_compat,
        pkcs12_friendlyname=pkcs12_friendlyname,
    )
    packaging.check(has_private_key=bool(private_key))
    key = load_private_key(private_key, private_key_passphrase) if encoding == "pkcs12" else None
    data = packaging.encode([load_certificate(certificate), *load_chain(append_certs)], key)
    return Delivery(raw=raw).of(ctx, data, encoding, "Certificate")


@execution("x509.get_signing_policy", effect="reads")
def get_signing_policy(
    ctx: Context, signing_policy: str, ca_server: str | None = None
) -> dict[str, Any]:
    """Give one of this minion's signing policies, or the public part of one of `ca_server`'s.

    Example: salt-call x509.get_signing_policy web ca_server=ca
    """
    return Authority(ca_server=ca_server, signing_policy=signing_policy).policy(ctx)
