"""x509.csr_managed."""

import contextlib
from typing import Any

from cryptography import x509

from saltern.modules.x509.drafting import build_csr, parse_csr_request
from saltern.modules.x509.encoding import PLAIN_ENCODINGS, check_choice
from saltern.modules.x509.loading import (
    MissingFileError,
    UnreadableError,
    load_csr,
    load_private_key,
    pem_or_der,
    read_bytes,
)
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.x509.comparing import Changes, compare_content
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, maker


@state("x509.csr_managed", unsupported=UNSUPPORTED)
def csr_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    private_key: Any,
    private_key_passphrase: Any = None,
    encoding: str = "pem",
    *,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
    **content: Any,
) -> Plan:
    """Keep a certificate signing request, with subject fields and extensions as keywords.

    Example:
        /etc/pki/web.csr:
          x509.csr_managed:
            - private_key: /etc/pki/web.key
            - CN: web.example.test
    """
    check_choice("encoding", encoding, PLAIN_ENCODINGS)
    request = parse_csr_request(content)
    place = Place(ctx, name, file, ownership)
    changes: Changes = {"replaced" if place.exists else "created": name}
    if place.exists:
        with contextlib.suppress(MissingFileError):  # an earlier state may create the key
            wanted = build_csr(request, load_private_key(private_key, private_key_passphrase))
            changes = _compare(name, wanted, encoding)
    key = {"private_key": private_key, "private_key_passphrase": private_key_passphrase}
    create = maker(ctx, "x509.create_csr", **key, encoding=encoding, **request)
    return place.declined or place.plan("certificate signing request", changes, create)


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
    return changes | ({} if pem_or_der(data) == encoding else {"encoding": encoding})
