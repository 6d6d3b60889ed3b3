"""A network device's time sources."""

import ipaddress
from contextlib import suppress

from saltern.errors import ArgumentError
from saltern.host.inputs import one_word
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, Step, state
from saltern.registry.types import Texts
from saltern.states._device import device_steps, read_device


@state("netntp.managed", on="device")
def managed(
    ctx: ReadContext, name: str, peers: Texts | None = None, servers: Texts | None = None
) -> Plan:
    """Keep exactly these NTP peers and servers. A list that is not given is left alone.

    Host names go to the device as they are.

    Example:
        time:
          netntp.managed:
            - servers: [192.0.2.7, 192.0.2.8]
    """
    if peers is None and servers is None:
        raise ArgumentError("Give 'peers' or 'servers'")
    steps: list[Step] = []
    for kind, sources in (("peers", peers), ("servers", servers)):
        if sources is None:
            continue
        found, seen = read_device(ctx, f"ntp.{kind}")
        wanted, held = set(map(_canonical, sources)), set(map(_canonical, filter(None, found)))
        drift = (("set", "added", wanted - held), ("delete", "removed", held - wanted))
        work = [
            (Call.of(f"ntp.{verb}_{kind}", *sorted(names)), {kind: {word: sorted(names)}})
            for verb, word, names in drift
            if names
        ]
        steps += device_steps(ctx, seen, work)
    return Plan(steps, "Device configured properly.")


def _canonical(source: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.ip_address(source))
    return one_word(source, "time source")
