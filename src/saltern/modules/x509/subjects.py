"""Whom a certificate would vouch for: its common names and its alternative names."""

from collections.abc import Iterable, Mapping
from typing import Any

from cryptography import x509

from saltern.errors import ArgumentError
from saltern.modules.x509.drafting import CONTENT, Request, parse_request, subject_of
from saltern.modules.x509.extensions import Extension, Parties, build_extension
from saltern.modules.x509.loading import blaming, load_csr, load_public_key
from saltern.modules.x509.names import show_general_names


def read_remote_request(written: Any) -> Request:
    if not isinstance(written, Mapping):
        raise ArgumentError("'kwargs' must be a mapping")
    request = parse_request(written, (*CONTENT, "public_key", "csr"), "A remote request")
    for name in ("public_key", "csr"):  # bytes are never taken for a path
        if request.get(name) and not isinstance(request[name], bytes):
            request[name] = str(request[name]).encode(errors="replace")
    return request


def names_in(subject: x509.Name, extensions: Iterable[Extension]) -> set[str]:
    """Each as `TYPE:value`, where the type of a common name is `CN`."""
    common = subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    names = {f"CN:{attribute.value!s}" for attribute in common}
    for extension in extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            names.update(show_general_names(extension.value))
    return names


def written_names(request: Request, parties: Parties) -> set[str]:
    """Those that the arguments of a request, or a policy, spell out."""
    alternative = request.get("subjectAltName")
    extensions = [build_extension("subjectAltName", alternative, parties)] if alternative else []
    return names_in(subject_of(request), extensions)


def requested_names(written: Any) -> set[str]:
    """All that a minion's request asks for, in its arguments or its CSR."""
    request = read_remote_request(written)
    if not (key := request.get("public_key") or request.get("csr")):
        return set()
    names = written_names(request, Parties(load_public_key(key)))
    if request.get("csr"):
        csr = load_csr(request["csr"])
        with blaming("csr"):
            names |= names_in(csr.subject, csr.extensions)
    return names
