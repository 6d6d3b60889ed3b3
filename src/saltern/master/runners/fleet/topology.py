"""The tree of syndics and minions below a master."""

from typing import Any

from saltern import __version__
from saltern.client.master import MasterClient
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.registry import Context, runner


@runner("fleet.topology", effect="reads", outputter="topology")
def topology(ctx: Context) -> dict[str, Any]:
    """Show the syndics and minions below this master, with each link's state, latency and version.

    A node with several paths appears once, on its best. `round_trip_ms` is that of its own link.
    A syndic whose link is down has a `cause`.

    Example: salt-run fleet.topology
    """
    members: list[Member] = MasterClient(ctx.config).ask(ListPresence(), list[Member])
    return {"id": ctx.config.id, "version": __version__, **build_tree(members)}


def build_tree(members: list[Member]) -> dict[str, Any]:
    top: dict[str, Any] = {"syndics": {}, "minions": {}}
    for member in members:
        site = top
        for syndic in [*reversed(member.path), *([member.id] if member.syndic else [])]:
            site = site["syndics"].setdefault(syndic, {"syndics": {}, "minions": {}})
        entry = site if member.syndic else site["minions"].setdefault(member.id, {})
        latency = None if member.round_trip is None else round(member.round_trip * 1000, 1)
        entry.update(
            connected=member.connected,
            since=member.since,
            version=member.version,
            round_trip_ms=latency,
        )
        if member.cause and not member.connected:
            entry["cause"] = member.cause
    return top
