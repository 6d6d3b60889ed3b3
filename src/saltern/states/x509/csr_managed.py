"""x509.csr_managed."""

import contextlib
from functools import cache
from typing import Any

from cryptography import x509

from saltern.modules.x509.drafting import CSR_CONTENT, build_csr, parse_request
from saltern.modules.x509.encoding import CSR_ENCODINGS, check_choice, form_of
from saltern.modules.x509.loading import (
    MissingFileError,
    UnreadableError,
    load_csr,
    load_private_key,
    read_bytes,
)
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states.x509.comparing import Changes, compare_content
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place


@state("x509.csr_managed", unsupported=UNSUPPORTED)
def csr_managed(
    ctx: Context,
    name: str,
    private_key: Any,
    private_key_passphrase: Any = None,
    encoding: str = "pem",
    *,
    file: FileArguments,
    check_cmd: Any = None,
    **content: Any,
) -> Plan:
    """Keep a certificate signing request, with subject fields and extensions as keywords.

    Example:
        /etc/pki/web.csr:
          x509.csr_managed:
            - private_key: /etc/pki/web.key
            - CN: web.example.test
    """
    check_choice("encoding", encoding, CSR_ENCODINGS)
    request = parse_request(content, CSR_CONTENT, "A signing request")
    place = Place(ctx.config, name, file, check_cmd)

    @cache
    def wanted() -> x509.CertificateSigningRequest:
        return build_csr(request, load_private_key(private_key, private_key_passphrase))

    changes: Changes = {"replaced" if place.exists else "created": name}
    if place.exists:
        with contextlib.suppress(MissingFileError):  # an earlier state may create the key
            changes = _compare(place.name, wanted(), encoding)
    what = "certificate signing request"
    return place.declined or place.plan(
        what, changes, lambda: wanted().public_bytes(form_of(encoding))
    )


def _compare(path: str, wanted: x509.CertificateSigningRequest, encoding: str) -> Changes:
    data = read_bytes(path)
    try:
        found = load_csr(data)
    except UnreadableError:
        return {"replaced": path}
    changes = compare_content(
        found,
        wanted.subject,
        wanted.public_key(),
        wanted.extensions,
        wanted.signature_hash_algorithm,
    )
    found_encoding = "pem" if b"-----BEGIN " in data else "der"
    return changes | ({} if found_encoding == encoding else {"encoding": encoding})
