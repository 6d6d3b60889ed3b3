"""Following one top-level key of a minion's pillar, without decoding the rest."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from saltern.messages.codec import unpack
from saltern.minion.agent import Agent
from saltern.minion.masters import Master


def follow_section(agent: Agent, key: str, tell: Callable[[Any], object]) -> None:
    """Tell the key's value, or None, each time that pillar changes."""

    def read(master: Master) -> None:
        # Always the same master's, or two that disagree would take turns.
        pillar = next((each.pillar for each in agent.masters if each.pillar), None)
        section = unpack(pillar.data, dict[Any, Raw]).get(key) if pillar else None
        tell(None if section is None else unpack(section))

    async def render() -> None:
        tell(unpack(await agent.chore("pillar.get", key=key, default=None)))

    if agent.config.is_masterless:  # only jobs render its pillar, so it looks once
        agent.tasks.start(render())
    else:
        agent.on_pillar.append(read)
