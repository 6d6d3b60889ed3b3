"""Reading the summaries that the master keeps of its minions."""

import time
from typing import Any, TypeVar

from saltern.client.master import MasterClient
from saltern.master.workers.node import open_store
from saltern.messages.codec import unpack
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence
from saltern.registry import Context

T = TypeVar("T")


def summaries(ctx: Context, name: str, kind: type[T]) -> dict[str, T]:
    facts = ctx.shared(open_store).minions.facts(name)
    return {minion: unpack(packed, kind) for minion, packed in facts.items()}


def minions(ctx: Context, target: Any, target_type: str) -> list[Member]:
    master = MasterClient(ctx.config)
    if target == "*":
        return [each for each in master.ask(ListPresence(), list[Member]) if not each.syndic]
    words = list(map(str, target)) if isinstance(target, list) else str(target)
    matched = set(master.resolve(words, target_type).matched)
    members = master.ask(ListPresence(only=sorted(matched)), list[Member])
    return [member for member in members if member.id in matched and not member.syndic]


def utc(instant: Any) -> str | None:
    if not isinstance(instant, int | float) or not 0 <= instant <= 2**38:
        return instant if isinstance(instant, str) else None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))
