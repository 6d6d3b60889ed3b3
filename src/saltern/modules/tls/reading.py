"""Finding and describing certificates."""

import hashlib
import os
import re
import textwrap
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.errors import ArgumentError, CommandError
from saltern.host.tools import run_tool
from saltern.modules.tls.folders import Ca, file_in, name_parts
from saltern.modules.x509.loading import load_certificate, read_bytes
from saltern.modules.x509.names import show_oid
from saltern.registry import Context, execution


@execution("tls.ca_exists", effect="reads")
def ca_exists(
    ctx: Context, ca_name: str, cacert_path: str | None = None, ca_filename: str | None = None
) -> bool:
    """Tell whether there is such a CA.

    Example: salt ca tls.ca_exists internal
    """
    return Ca.at(ctx, ca_name, cacert_path, ca_filename).exists


@execution("tls.get_ca", effect="reads")
def get_ca(
    ctx: Context, ca_name: str, as_text: bool = False, cacert_path: str | None = None
) -> str:
    """Give the path of a CA's certificate, or its text.

    Example: salt ca tls.get_ca internal as_text=True
    """
    return _path_or_text(Ca.at(ctx, ca_name, cacert_path).certificate, as_text)


@execution("tls.get_ca_signed_cert", effect="reads")
def get_ca_signed_cert(
    ctx: Context,
    ca_name: str,
    CN: str = "localhost",
    as_text: bool = False,
    cacert_path: str | None = None,
    cert_filename: str | None = None,
) -> str:
    """Give the path of a certificate that a CA has signed, or its text.

    Example: salt ca tls.get_ca_signed_cert internal db01
    """
    folder = Ca.at(ctx, ca_name, cacert_path).issued
    return _path_or_text(file_in(folder, cert_filename or CN, ".crt"), as_text)


@execution("tls.get_ca_signed_key", effect="reads")
def get_ca_signed_key(
    ctx: Context,
    ca_name: str,
    CN: str = "localhost",
    as_text: bool = False,
    cacert_path: str | None = None,
    key_filename: str | None = None,
) -> str:
    """Give the path of such a certificate's key, or its text.

    Example: salt ca tls.get_ca_signed_key internal db01
    """
    folder = Ca.at(ctx, ca_name, cacert_path).issued
    return _path_or_text(file_in(folder, key_filename or CN, ".key"), as_text)


@execution("tls.get_expiration_date", effect="reads")
def get_expiration_date(ctx: Context, cert: Any, date_format: str = "%Y-%m-%d") -> str:
    """Give the end of a certificate's life, in UTC.

    Example: salt web01 tls.get_expiration_date /etc/ssl/shop.crt
    """
    return load_certificate(cert).not_valid_after_utc.strftime(date_format)


@execution("tls.cert_info", effect="reads")
def cert_info(ctx: Context, cert: Any, digest: str = "sha256") -> dict[str, Any]:
    """Describe a certificate, with its extensions in the words of the program `openssl`.

    Example: salt web01 tls.cert_info /etc/ssl/shop.crt
    """
    if digest.lower() not in hashlib.algorithms_guaranteed:
        raise ArgumentError(f"There is no digest '{digest}'")
    found = load_certificate(cert)
    fingerprint = hashlib.new(digest.lower(), found.public_bytes(Encoding.DER)).digest()
    facts = {
        "fingerprint": fingerprint.hex(":").upper(),
        "subject": name_parts(found.subject),
        "issuer": name_parts(found.issuer),
        "serial_number": found.serial_number,
        "not_before": int(found.not_valid_before_utc.timestamp()),
        "not_after": int(found.not_valid_after_utc.timestamp()),
        "extensions": _extension_texts(found),
        "signature_algorithm": show_oid(found.signature_algorithm_oid),
    }
    for extension in found.extensions:
        if isinstance(names := extension.value, x509.SubjectAlternativeName):
            kinds = (x509.DNSName, x509.IPAddress)
            facts["subject_alt_names"] = [str(n.value) for n in names if isinstance(n, kinds)]
    return facts


def _extension_texts(found: x509.Certificate) -> dict[str, str]:
    only = "no_header,no_version,no_serial,no_signame,no_validity,no_subject,no_issuer,no_pubkey"
    options = ["-noout", "-text", "-certopt", f"{only},no_sigdump,no_aux"]
    text = run_tool("openssl", "x509", *options, stdin=found.public_bytes(Encoding.PEM)).stdout
    bodies = re.split(r"(?m)^ {12}\S.*\n", text)[1:]  # each follows its title, in their order
    return {
        show_oid(extension.oid): textwrap.dedent(body).strip()
        for extension, body in zip(found.extensions, bodies, strict=False)
    }


def _path_or_text(path: str, as_text: bool) -> str:
    if not os.path.isfile(path):
        raise CommandError(f"There is no file at {path}")
    return read_bytes(path).decode(errors="replace") if as_text else path
