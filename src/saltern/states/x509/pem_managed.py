"""x509.pem_managed."""

from typing import Any

from saltern.modules.x509.pem import pem_entries
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._oldfile.writing import plan_file
from saltern.states.x509.placing import UNSUPPORTED, FileArguments, Place, mode_for_secret


@state("x509.pem_managed", unsupported=UNSUPPORTED)
def pem_managed(
    ctx: Context, name: str, text: Any, *, file: FileArguments, check_cmd: Any = None
) -> Plan:
    """Keep the first PEM entry of `text` in a file, with its lines mended.

    Example:
        /etc/pki/ca.crt:
          x509.pem_managed:
            - text: {{ salt['mine.get']('ca', 'ca_certificate')['ca'] | json }}
    """
    entry, *others = pem_entries(text)
    mode = mode_for_secret(name) if "PRIVATE KEY-----" in entry else None
    place = Place(ctx.config, name, file, check_cmd, mode)
    warnings = ["'text' has several PEM entries, and only the first is kept."] if others else []
    steps = plan_file(ctx.config, place.wanted(entry.encode()))
    return place.declined or Plan(steps, f"File {name} is in the correct state", warnings)
