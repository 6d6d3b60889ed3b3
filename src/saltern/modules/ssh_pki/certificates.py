"""Getting certificates, from a key on this host or from another minion, and reading them."""

import base64
import hashlib
import time
from datetime import UTC, datetime
from typing import Any, ClassVar

from saltern.errors import ArgumentError
from saltern.modules.file.placing import write_file
from saltern.modules.ssh_pki import drafting, policies
from saltern.modules.ssh_pki.keys import refuse_existing
from saltern.modules.ssh_pki.loading import load_certificate, load_public_key, public_line
from saltern.modules.x509.drafting import TIME_FORMAT, Request
from saltern.modules.x509.issuing import Authority
from saltern.modules.x509.loading import UnreadableError, key_size, key_type
from saltern.modules.x509.reading import show_hex
from saltern.registry import Context, execution

_LAST_SECOND = 253_402_300_799  # of the year 9999; ssh-keygen writes "forever" as 2**64 - 1


class SshAuthority(Authority, frozen=True, kw_only=True):
    signer: ClassVar[str] = "ssh_pki.sign_remote_certificate"

    def local_policy(self, ctx: Context, name: str) -> Request:
        return policies.local_policy(ctx, name)

    def parse(self, written: dict[str, Any]) -> Request:
        known = (*drafting.CONTENT, *drafting.SUBJECT_KEYS, *drafting.SIGNER)
        request = drafting.parse_request(written, known, "A certificate")
        if (ca := self.ca_server) and not self.signing_policy:
            raise ArgumentError(f"The CA {ca} signs only under a signing_policy; name one")
        return request


@execution("ssh_pki.create_certificate", effect="writes")
def create_certificate(
    ctx: Context,
    ca_server: str | None = None,
    signing_policy: str | None = None,
    path: str | None = None,
    overwrite: bool = False,
    raw: bool = False,
    **request: Any,
) -> str | bytes:
    """Make a certificate, and give it or write it to `path`.

    It takes the arguments of the state `ssh_pki.certificate_managed`, but for those about its file.

    Example: salt-call ssh_pki.create_certificate ca hosts public_key=/etc/ssh/key.pub
    """
    refuse_existing(path, overwrite)
    authority = SshAuthority(ca_server=ca_server, signing_policy=signing_policy)
    asked = authority.parse(request)
    if ca_server:
        sent = {key: value for key, value in asked.items() if key in drafting.CONTENT}
        sent["public_key"] = public_line(drafting.certified_key(asked))
        line = load_certificate(authority.ask(ctx, sent)).public_bytes()
    else:
        asked = policies.apply_policy(authority.policy(ctx), asked)
        line = drafting.sign(drafting.draft_certificate(asked), asked)
    if path:
        write_file(ctx, path, line + b"\n")
        return f"Certificate written to {path}"
    return line + b"\n" if raw else line.decode()


@execution("ssh_pki.get_signing_policy", effect="reads")
def get_signing_policy(
    ctx: Context, signing_policy: str | None, ca_server: str | None = None
) -> dict[str, Any]:
    """Give one of this minion's signing policies, or the public part of one of `ca_server`'s.

    Example: salt-call ssh_pki.get_signing_policy hosts ca_server=ca
    """
    return SshAuthority(ca_server=ca_server, signing_policy=signing_policy).policy(ctx)


@execution("ssh_pki.read_certificate", effect="reads")
def read_certificate(ctx: Context, certificate: Any) -> dict[str, Any]:
    """Describe a certificate. Times are in UTC.

    Example: salt '*' ssh_pki.read_certificate /etc/ssh/ssh_host_ed25519_key-cert.pub
    """
    found = load_certificate(certificate)
    facts: dict[str, Any] = {
        "cert_type": found.type.name.lower(),
        "valid_principals": list(map(as_text, found.valid_principals)) or "all",
        "key_id": as_text(found.key_id),
        "key_size": key_size(found.public_key()),
        "key_type": key_type(found.public_key()),
        "serial_number": show_hex(found.serial),
    }
    for name, moment in (("not_before", found.valid_after), ("not_after", found.valid_before)):
        facts[name] = datetime.fromtimestamp(min(moment, _LAST_SECOND), UTC).strftime(TIME_FORMAT)
    for name in ("critical_options", "extensions"):
        facts[name] = {as_text(k): as_text(v) or True for k, v in getattr(found, name).items()}
    keys = {"public_key": found.public_key(), "issuer_public_key": found.signature_key()}
    for name, key in keys.items():
        facts[name] = public_line(key)
        blob = base64.b64decode(facts[name].split()[1])
        facts[f"{name}_fingerprints"] = {
            "sha256": base64.b64encode(hashlib.sha256(blob).digest()).decode(),
            "md5": hashlib.md5(blob, usedforsecurity=False).digest().hex(":"),
        }
    return facts


@execution("ssh_pki.expires", effect="reads")
def expires(ctx: Context, certificate: Any, ttl: Any = 0) -> bool:
    """Tell whether a certificate has expired, or will within `ttl`.

    Example: salt '*' ssh_pki.expires /etc/ssh/key-cert.pub ttl=7d
    """
    ahead = drafting.seconds_of({"ttl": ttl}, "ttl") or 0
    return load_certificate(certificate).valid_before <= time.time() + ahead


@execution("ssh_pki.verify_signature", effect="reads")
def verify_signature(
    ctx: Context, certificate: Any, signing_pub_key: Any, signing_pub_key_passphrase: Any = None
) -> bool:
    """Tell whether a certificate was signed by a key. Its dates are not checked.

    Example: salt '*' ssh_pki.verify_signature /etc/ssh/key-cert.pub /etc/ssh/ca.pub
    """
    found = load_certificate(certificate, verify=False)
    try:
        load_certificate(found.public_bytes())
    except UnreadableError:
        return False
    return bool(
        found.signature_key() == load_public_key(signing_pub_key, signing_pub_key_passphrase)
    )


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")
