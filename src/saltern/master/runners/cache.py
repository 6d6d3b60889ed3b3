"""What the master remembers of minions: their grains, their last good pillar and their mine."""

from collections.abc import Iterable
from typing import Any, Literal

from saltern.client.master import MasterClient
from saltern.errors import ArgumentError
from saltern.link.keys import own_key
from saltern.master.runners._answer_size import within_limit
from saltern.master.workers.node import open_store
from saltern.messages.automation import Forget
from saltern.messages.codec import unpack, unpack_value
from saltern.messages.hierarchy import Member
from saltern.messages.mine import Mine
from saltern.messages.operator import ListPresence, Resolve, Resolved
from saltern.registry import Context, runner
from saltern.store.pillars import PillarCache
from saltern.store.sealing import Sealer


@runner("cache.grains", effect="reads")
def grains(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """Give the grains that minions last reported, whether or not they are connected.

    Example: salt-run cache.grains 'web*'
    """
    wanted = set(_matched(ctx, tgt, tgt_type))
    members = MasterClient(ctx.config).ask(ListPresence(with_grains=True), list[Member])
    chosen = ((m.id, m.grains) for m in members if m.id in wanted and not m.syndic)
    return {minion: unpack_value(packed) or {} for minion, packed in _limited(ctx, chosen)}


@runner("cache.pillar", effect="reads")
def pillar(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """Give the last good pillar that minions fetched, with decrypted values hidden.

    Example: salt-run cache.pillar web1
    """
    facts = ctx.shared(open_store).minions
    cache = PillarCache(facts, Sealer(own_key(ctx.config.pki_dir, "master"), facts))
    minions = _matched(ctx, tgt, tgt_type)
    found = _limited(ctx, ((minion, cache.with_secrets(minion) or b"") for minion in minions))
    return {minion: unpack_value(packed) or {} for minion, packed in found}


@runner("cache.mine", effect="reads")
def mine(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """Give all that minions have put in the mine.

    Example: salt-run cache.mine 'db*'
    """

    def values(packed: bytes) -> dict[str, Any]:
        entries = unpack(packed, Mine) if packed else {}
        return {name: unpack_value(entry.value) for name, entry in entries.items()}

    return {minion: values(packed) for minion, packed in _facts(ctx, "mine", tgt, tgt_type)}


@runner("cache.clear_grains", effect="writes")
def clear_grains(ctx: Context, tgt: Any = None, tgt_type: str = "glob") -> bool:
    """Forget the grains of minions that are not connected. Those of the others are current.

    Example: salt-run cache.clear_grains 'old*'
    """
    return _forget(ctx, tgt, tgt_type, "grains")


@runner("cache.clear_pillar", effect="writes")
def clear_pillar(ctx: Context, tgt: Any = None, tgt_type: str = "glob") -> bool:
    """Forget minions' pillar. Pillar targets leave them out until they fetch it again.

    Example: salt-run cache.clear_pillar 'old*'
    """
    return _forget(ctx, tgt, tgt_type, "pillar")


@runner("cache.clear_mine", effect="writes")
def clear_mine(ctx: Context, tgt: Any = None, tgt_type: str = "glob") -> bool:
    """Empty minions' mines.

    Example: salt-run cache.clear_mine 'old*'
    """
    return _forget(ctx, tgt, tgt_type, "mine")


@runner("cache.clear_all", effect="writes")
def clear_all(ctx: Context, tgt: Any = None, tgt_type: str = "glob") -> bool:
    """Do `cache.clear_grains`, `cache.clear_pillar` and `cache.clear_mine`.

    Example: salt-run cache.clear_all 'old*'
    """
    return _forget(ctx, tgt, tgt_type, "grains", "pillar", "mine")


def _forget(
    ctx: Context, tgt: Any, tgt_type: str, *kinds: Literal["grains", "pillar", "mine"]
) -> bool:
    if tgt is None:
        raise ArgumentError("Name a target, or '*' for every minion")
    minions = _matched(ctx, tgt, tgt_type)
    ctx.node.ask(Forget(minions, list(kinds)))
    return bool(minions)


def _facts(ctx: Context, name: str, tgt: Any, tgt_type: str) -> list[tuple[str, bytes]]:
    fact = ctx.shared(open_store).minions.fact
    return _limited(ctx, ((m, fact(m, name) or b"") for m in _matched(ctx, tgt, tgt_type)))


def _limited(ctx: Context, packed: Iterable[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    return within_limit(ctx, packed, lambda pair: len(pair[1]), "narrow the target")


def _matched(ctx: Context, tgt: Any, tgt_type: str) -> list[str]:
    target = list(map(str, tgt)) if isinstance(tgt, list) else str(tgt)
    found: Resolved = MasterClient(ctx.config).ask(Resolve(target, tgt_type), Resolved)
    return sorted(found.matched)
