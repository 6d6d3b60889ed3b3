"""x509.pem_managed."""

import re
from typing import Any

from saltern.modules.x509.pem import pem_entries
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.access import Ownership, WindowsAccess
from saltern.states.file.content import Literal
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, mode_for_secret

_PUBLIC_ENTRY = (
    rb"-----BEGIN (CERTIFICATE|CERTIFICATE REQUEST|PUBLIC KEY|X509 CRL|DH PARAMETERS)-----"
    rb"[A-Za-z0-9+/=\s]*-----END \1-----"
)


@state("x509.pem_managed", unsupported=UNSUPPORTED)
def pem_managed(
    ctx: ReadContext,
    name: AbsolutePath,
    text: Any,
    *,
    file: FileArguments,
    ownership: Ownership,
    windows: WindowsAccess,
) -> Plan:
    """Keep the first PEM entry of `text` in a file, with its lines mended.

    A diff is shown only if the old and the new content are both public, as certificates are.

    Example:
        /etc/pki/ca.crt:
          x509.pem_managed:
            - text: {{ salt['mine.get']('ca', 'ca_certificate')['ca'] | json }}
    """
    entry = ctx.call("x509.get_pem_entry", text=text)
    mode = mode_for_secret(ctx, name) if "PRIVATE KEY-----" in entry else None
    place = Place(ctx, name, file, ownership, mode)
    if pem_entries(text)[1:]:
        place.warnings.append("'text' has several PEM entries, and only the first is kept.")
    old, new = ctx.host.read_bytes(name) if place.exists else b"", entry.encode()
    steps = place.plan_content(Literal(new), is_secret=not (_is_public(old) and _is_public(new)))
    return place.declined or Plan(steps, f"File {name} is in the correct state", place.warnings)


def _is_public(data: bytes) -> bool:
    """Whatever is not known to be public is taken for a key."""
    return not re.sub(_PUBLIC_ENTRY, b"", data).strip()
