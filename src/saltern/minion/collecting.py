"""Collecting a minion's grains, and checking that they can be used."""

from collections.abc import Callable
from functools import partial

from saltern.compat import UserCode
from saltern.config import MinionConfig
from saltern.errors import LinkError, SalternError, describe_os_error
from saltern.grains import Grains, collect_grains
from saltern.grains.core import core_grains
from saltern.grains.last import read_last_grains
from saltern.grains.trace import Trace
from saltern.messages.codec import pack, unpack
from saltern.minion.collected import Collected
from saltern.registry import Context

_CORE_TIMEOUT = 3.0  # for a second attempt, which must not delay the link for long

Collect = Callable[[Trace], Grains]


def collect_host_grains(
    ctx: Context, config: MinionConfig, limit: float, isolate: bool
) -> Collected:
    """`limit` is for each step. Users' grains are always isolated."""
    code = UserCode(ctx)

    def collect(trace: Trace) -> Grains:
        return collect_grains(config, lambda core: code.grains(core, trace), begin=trace.begin)

    if isolate or code.sources("grains"):
        collected = _collect_in_child(config, collect, limit)
    else:
        collected = collect_here(config, collect)
    # A function that has never given this host a grain takes none away by failing.
    givers = read_last_grains(config).givers if collected.failures else []
    for name, cause in collected.failures.items():
        if any(name in (giver, giver.partition(".")[0]) for giver in givers):
            collected.fault = collected.fault or f"The custom grain {name} failed: {cause}"
    return collected


def collect_core_grains(config: MinionConfig) -> bytes:
    """Enough to choose a package manager, for a host that has never had complete grains."""
    limit = min(config.grains_timeout, _CORE_TIMEOUT)
    collected = _collect_in_child(config, lambda trace: core_grains(config, trace.begin), limit)
    return collected.grains or pack({"id": config.id})


def collect_here(
    config: MinionConfig, collect: Collect, begin: Callable[[str], object] = lambda _: None
) -> Collected:
    trace = Trace(begin)
    try:
        grains = collect(trace)
    except SalternError as error:
        return Collected(fault=str(error))
    except OSError as error:
        return Collected(fault=describe_os_error(error))
    except RecursionError:
        return Collected(fault="A grain contains itself, or is nested too deeply")
    packed = pack(grains)
    if fault := _why_unusable(grains, packed, trace, config.is_masterless):
        return Collected(fault=fault)
    return Collected(packed, "", trace.givers, trace.failures)


def _collect_in_child(config: MinionConfig, collect: Collect, limit: float) -> Collected:
    from saltern.minion.collecting_child import collect_in_child

    return collect_in_child(partial(collect_here, config, collect), limit)


def _why_unusable(grains: Grains, packed: bytes, trace: Trace, is_masterless: bool) -> str:
    def named(key: object) -> str:
        origin = f", from {trace.origins[key]}," if key in trace.origins else ""
        return f"The grain {key!r:.100}{origin}"

    if not is_masterless:
        from saltern.messages.link import MAX_GRAINS_BYTES

        if len(packed) > MAX_GRAINS_BYTES:
            size, key = max(((len(pack(grains[key])), key) for key in grains), key=lambda e: e[0])
            return f"{named(key)} takes {size} bytes; all together may take {MAX_GRAINS_BYTES}"
    if not _is_readable(packed):
        key = next((key for key in grains if not _is_readable(pack({key: grains[key]}))), "")
        return f"{named(key)} holds something that cannot be sent"
    return ""


def _is_readable(packed: bytes) -> bool:
    try:
        unpack(packed)
    except LinkError:
        return False
    return True
