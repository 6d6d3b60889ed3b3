"""From a request's arguments to what its certificate would say, and on to the signed thing."""

import os
import secrets
import time
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives import serialization as ssh
from msgspec import Struct

from saltern.dialect.values import as_list, as_seconds
from saltern.errors import ArgumentError, did_you_mean
from saltern.host.files import replace_file
from saltern.modules.ssh_pki.loading import load_private_key, load_public_key
from saltern.modules.x509.drafting import Request, moment_of, serial_of
from saltern.modules.x509.encoding import check_choice
from saltern.modules.x509.loading import blaming

# What a certificate says. None of these is ever read as a path.
CONTENT = (
    *("cert_type", "valid_principals", "all_principals", "key_id", "serial_number"),
    *("not_before", "not_after", "ttl", "critical_options", "extensions"),
)
SUBJECT_KEYS = ("private_key", "private_key_passphrase", "public_key")
SIGNER = ("signing_private_key", "signing_private_key_passphrase", "copypath")

_DAY = 86_400
_USUAL_TTL = {"user": _DAY, "host": 30 * _DAY}


class Draft(Struct, frozen=True):
    """A certificate but for its signature. It takes no secret of the CA's to make one."""

    key: Any
    kind: str
    principals: list[str]  # none stands for all
    key_id: str | None
    serial_number: int | None
    start: int
    end: int
    critical_options: dict[str, str]
    extensions: dict[str, str]


def parse_request(written: Any, known: tuple[str, ...], whose: str) -> Request:
    """The arguments that are set."""
    if not isinstance(written, Mapping):
        raise ArgumentError(f"{whose} must be a mapping")
    for key in written:
        if key not in known:
            raise ArgumentError(
                f"{whose} cannot set '{key!s:.100}'.{did_you_mean(str(key), known)}"
            )
    return {key: value for key, value in written.items() if value is not None}


def seconds_of(request: Request, name: str) -> float | None:
    if (written := request.get(name)) is None:
        return None
    with blaming(name):
        text = str(written)
        return as_seconds(f"{text[:-1]}d") * 365 if text.endswith("y") else as_seconds(text)


def table_of(request: Request, name: str) -> Mapping[str, Any]:
    if not isinstance(table := request.get(name) or {}, Mapping):
        raise ArgumentError(f"'{name}' must be a mapping")
    return table


def principals_of(request: Request) -> list[str]:
    return [str(each) for each in as_list(request.get("valid_principals"))]


def draft_certificate(request: Request) -> Draft:
    check_choice("cert_type", kind := request.get("cert_type", ""), _USUAL_TTL)
    if not (principals := principals_of(request)) and request.get("all_principals") is not True:
        raise ArgumentError("A certificate needs valid_principals, or else all_principals: true")
    start, end = _validity(request, _USUAL_TTL[kind])
    return Draft(
        key=certified_key(request),
        kind=kind,
        principals=principals,
        key_id=str(request["key_id"]) if "key_id" in request else None,
        serial_number=serial_of(request),
        start=start,
        end=end,
        critical_options=_flags(request, "critical_options"),
        extensions=_flags(request, "extensions"),
    )


def certified_key(request: Request) -> Any:
    if key := request.get("private_key"):
        return load_private_key(key, request.get("private_key_passphrase")).public_key()
    if not request.get("public_key"):
        raise ArgumentError("A certificate needs a public_key or a private_key to certify")
    return load_public_key(request["public_key"])


def signing_key(request: Request) -> Any:
    if not (key := request.get("signing_private_key")):
        raise ArgumentError("A certificate needs a signing_private_key, or else a ca_server")
    return load_private_key(key, request.get("signing_private_key_passphrase"))


def sign(draft: Draft, request: Request) -> bytes:
    key = signing_key(request)
    serial = secrets.randbits(63) if draft.serial_number is None else draft.serial_number
    with blaming("the certificate"):
        builder = (
            ssh.SSHCertificateBuilder()
            .public_key(draft.key)
            .type(ssh.SSHCertificateType[draft.kind.upper()])
            .serial(serial)
            .key_id((draft.key_id or "").encode())
            .valid_after(draft.start)
            .valid_before(draft.end)
        )
        names = [name.encode() for name in draft.principals]
        builder = builder.valid_principals(names) if names else builder.valid_for_all_principals()
        for name, value in draft.critical_options.items():
            builder = builder.add_critical_option(name.encode(), value.encode())
        for name, value in draft.extensions.items():
            builder = builder.add_extension(name.encode(), value.encode())
        line = builder.sign(key).public_bytes()
    if folder := request.get("copypath"):
        replace_file(os.path.join(folder, f"{serial:x}.crt"), line + b"\n")
    return line


def _validity(request: Request, usual_ttl: int) -> tuple[int, int]:
    """`max_ttl` is a policy's."""
    first, last = moment_of(request, "not_before"), moment_of(request, "not_after")
    ttl, limit = seconds_of(request, "ttl"), seconds_of(request, "max_ttl")
    start = first.timestamp() if first else time.time()
    end = last.timestamp() if last else start + (usual_ttl if ttl is None else ttl)
    if end < start:
        raise ArgumentError("The certificate would expire before it becomes valid")
    return int(start), int(end if limit is None else min(end, start + limit))


def _flags(request: Request, name: str) -> dict[str, str]:
    table = table_of(request, name)
    return {str(key): "" if value is True else str(value) for key, value in table.items() if value}
