"""A network device's SNMP settings."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import Table
from saltern.states._device import device_steps, read_device

_TEXTS = ("location", "contact", "chassis_id")
_MODES = dict.fromkeys(("ro", "read-only", "readonly"), "ro")
_MODES |= dict.fromkeys(("rw", "read-write", "write"), "rw")

Communities = dict[str, dict[str, str]]


@state("netsnmp.managed", on="device")
def managed(
    ctx: ReadContext, name: str, config: Table | None = None, defaults: Table | None = None
) -> Plan:
    """Keep exactly the `community`, `location`, `contact` and `chassis_id` of `config`.

    `defaults` fills its gaps. A community is read-only unless its `mode` is rw.

    Example:
        snmp:
          netsnmp.managed:
            - config:
                location: Paris
                community:
                  {{ pillar.community }}: {acl: monitors}
    """
    wanted = {**(defaults or {}), **(config or {})}
    communities = _communities(wanted.get("community"))
    held, seen = read_device(ctx, "snmp.config")
    changes: dict[str, dict[str, Any]] = {"added": {}, "updated": {}, "removed": {}}
    for key in _TEXTS:
        old, new = held.get(key) or "", str(wanted.get(key) or "")
        if old != new:
            changes["removed" if not new else "updated" if old else "added"][key] = new or old
    known = held.get("community", {})
    for community, details in communities.items():
        if not details.items() <= known.get(community, {}).items():
            word = "updated" if community in known else "added"
            changes[word].setdefault("community", {})[community] = details
    if others := {each: details for each, details in known.items() if each not in communities}:
        changes["removed"]["community"] = others

    def call(word: str) -> Call:
        function = "snmp.remove_config" if word == "removed" else "snmp.update_config"
        return Call.of(function).with_secrets(ctx.contents, **changes[word])

    work = [(call(word), {word: settings}) for word, settings in changes.items() if settings]
    return Plan(device_steps(ctx, seen, work), "SNMP already configured as needed.")


def _communities(given: Any) -> Communities:
    if not given:
        raise ArgumentError("Must specify at least a community.")
    communities = {}
    for entry in as_list(given):
        for name, details in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if details and not isinstance(details, dict):
                raise ArgumentError("A community's details must be a mapping of 'mode' and 'acl'")
            mode, acl = (details or {}).get("mode") or "ro", (details or {}).get("acl")
            if str(mode).lower() not in _MODES:
                raise ArgumentError(f"A community's mode must be ro or rw, not {mode!r}")
            communities[str(name)] = {"mode": _MODES[mode.lower()]} | (
                {"acl": str(acl)} if acl else {}
            )
    return communities
