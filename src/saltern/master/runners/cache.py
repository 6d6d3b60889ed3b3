"""What the master remembers of minions: their grains, their last good pillar and their mine."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from saltern.client.master import MasterClient
from saltern.errors import ArgumentError, CommandError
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

if TYPE_CHECKING:
    from saltern.compat.adapters.cache import Cache


@runner("cache.grains", effect="reads")
def grains(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """Give the grains that minions last reported, whether or not they are connected.

    Example: salt-run cache.grains 'web*'
    """
    wanted = set(_matched(ctx, tgt, tgt_type))
    members = MasterClient(ctx.config).ask(ListPresence(True, sorted(wanted)), list[Member])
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


@runner("cache.store", effect="writes")
def store(ctx: Context, bank: str, key: str, data: Any, cachedir: str | None = None) -> None:
    """Keep a value under a key of a bank, where users' Python finds it with `salt.cache`.

    Example: salt-run cache.store deploys web '{version: 1.4}'
    """
    with _banks(ctx, cachedir) as banks:
        banks.store(bank, key, data)


@runner("cache.fetch", effect="reads")
def fetch(ctx: Context, bank: str, key: str, cachedir: str | None = None) -> Any:
    """Give a value of a bank; an empty mapping if there is none.

    Example: salt-run cache.fetch deploys web
    """
    if bank in _OF_MINIONS and key in _matched(ctx, [key], "list"):
        return _OF_MINIONS[bank](ctx, [key], "list").get(key, {})
    with _banks(ctx, cachedir) as banks:
        ctx.secrets.add_named(value := banks.fetch(bank, key))
    return value


@runner("cache.list", effect="reads")
def list_(ctx: Context, bank: str, cachedir: str | None = None) -> list[str]:
    """List the keys of a bank, and the banks in it.

    Example: salt-run cache.list deploys
    """
    if bank in _OF_MINIONS:
        return _matched(ctx, "*", "glob")
    with _banks(ctx, cachedir) as banks:
        return banks.list(bank)


@runner("cache.flush", effect="writes")
def flush(ctx: Context, bank: str, key: str | None = None, cachedir: str | None = None) -> bool:
    """Remove a key, or a whole bank, and tell whether it was there.

    Example: salt-run cache.flush deploys web
    """
    if bank in _OF_MINIONS:
        raise ArgumentError(f"Use cache.clear_{bank} for that bank")
    with _banks(ctx, cachedir) as banks:
        return banks.flush(bank, key)


_OF_MINIONS = {"grains": grains, "pillar": pillar, "mine": mine}


@contextmanager
def _banks(ctx: Context, cachedir: str | None) -> Iterator["Cache"]:
    from saltern.compat.adapters.cache import Cache
    from saltern.compat.adapters.exceptions import SaltCacheError

    try:
        yield Cache({}, cachedir or ctx.config.cachedir)
    except SaltCacheError as error:
        raise CommandError(str(error)) from None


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
