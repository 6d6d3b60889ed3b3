"""Copying users' Python from the state tree for the master's own use."""

from collections.abc import Callable
from typing import Any

from saltern.modules.saltutil.copying import MASTER_KINDS, MINION_KINDS, copy_kinds
from saltern.registry import Context, runner

_KINDS = sorted((*MINION_KINDS, *MASTER_KINDS, "queues", "runners"))


@runner("saltutil.sync_all", effect="writes")
def sync_all(
    ctx: Context, saltenv: Any = "base", extmod_whitelist: Any = None, extmod_blacklist: Any = None
) -> dict[str, list[str]]:
    """Copy `_runners`, `_pillar`, `_tops` and the rest to the master, and list what is new.

    A running master uses them from its next render or runner on.

    Example: salt-run saltutil.sync_all saltenv=base,ops
    """
    return copy_kinds(ctx, _KINDS, saltenv, extmod_whitelist, extmod_blacklist)


def _sync_runner(name: str, kind: str) -> Callable[..., list[str]]:
    def sync(
        ctx: Context,
        saltenv: Any = "base",
        extmod_whitelist: Any = None,
        extmod_blacklist: Any = None,
    ) -> list[str]:
        return copy_kinds(ctx, [kind], saltenv, extmod_whitelist, extmod_blacklist)[name]

    sync.__doc__ = f"""Copy `_{kind}` from the state tree to the master, and list what is new.

    Example: salt-run saltutil.sync_{name}
    """
    return sync


for _kind in _KINDS:
    _name = "proxymodules" if _kind == "proxy" else _kind
    runner(f"saltutil.sync_{_name}", effect="writes")(_sync_runner(_name, _kind))
