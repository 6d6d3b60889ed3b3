"""The functions that sync users' Python from the state tree."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

from saltern.errors import CommandError, IncompleteGrainsError
from saltern.modules.saltutil.copying import (
    MASTER_KINDS,
    MINION_KINDS,
    UNUSED_KINDS,
    copy_kinds,
    files_below,
    is_own_master,
)
from saltern.registry import Context, execution

# What follows `saltutil.sync_` in a function's name, and the kind that it copies.
SYNC_NAMES = {
    **{kind: kind for kind in (*MINION_KINDS, *MASTER_KINDS, *UNUSED_KINDS, "wrapper")},
    "proxymodules": "proxy",
    "outputters": "output",
}
del SYNC_NAMES["proxy"]


@execution("saltutil.sync_all", effect="writes", on="minion")
def sync_all(
    ctx: Context,
    saltenv: Any = None,
    refresh: bool = True,
    extmod_whitelist: Any = None,
    extmod_blacklist: Any = None,
    clean_pillar_cache: bool = False,
) -> dict[str, list[str]]:
    """Copy every kind of users' Python from the state tree, and list what is new by kind.

    `saltenv` names the environments to copy from; the default is those of the top file.
    `refresh` then collects grains and pillar again.

    Example: salt '*' saltutil.sync_all saltenv=base,dev
    """
    kinds = [*MINION_KINDS, *UNUSED_KINDS]
    if is_own_master(ctx):
        kinds += [*MASTER_KINDS, "wrapper"]
    copied = copy_kinds(ctx, kinds, saltenv, extmod_whitelist, extmod_blacklist)
    if refresh:
        _refresh(ctx)
    return copied


def _sync_function(name: str, kind: str) -> Callable[..., list[str]]:
    def sync(
        ctx: Context,
        saltenv: Any = None,
        refresh: bool = True,
        extmod_whitelist: Any = None,
        extmod_blacklist: Any = None,
        clean_pillar_cache: bool = False,
    ) -> list[str]:
        if kind == "pillar" and not is_own_master(ctx):
            raise CommandError(
                "Pillar modules run on the master: use salt-run saltutil.sync_pillar"
            )
        (copied,) = copy_kinds(ctx, [kind], saltenv, extmod_whitelist, extmod_blacklist).values()
        if refresh and kind in ("grains", "pillar"):
            _refresh(ctx)
        return copied

    sync.__doc__ = f"""Copy `_{kind}` from the state tree, and list the new and changed files.

    The arguments are those of `saltutil.sync_all`.

    Example: salt '*' saltutil.sync_{name}
    """
    return sync


for _name, _kind in SYNC_NAMES.items():
    execution(f"saltutil.sync_{_name}", effect="writes", on="minion")(_sync_function(_name, _kind))


@execution("saltutil.list_extmods", effect="reads", on="minion")
def list_extmods(ctx: Context) -> dict[str, list[str]]:
    """List the users' modules that have been copied to this minion, by kind.

    Example: salt '*' saltutil.list_extmods
    """
    modules: dict[str, set[str]] = {}
    for path in files_below(ctx.config.extension_modules):
        kind, is_inside, rest = path.partition("/")
        if is_inside:
            modules.setdefault(kind, set()).add(os.path.basename(rest).partition(".")[0])
    return {kind: sorted(names) for kind, names in sorted(modules.items())}


@execution("saltutil.refresh_modules", effect="reads", on="minion")
def refresh_modules(ctx: Context, **kwargs: Any) -> bool:
    """Load users' modules again. Every job does so anyway, so only a running one needs this.

    Example: salt '*' saltutil.refresh_modules
    """
    ctx.extensions.reload()
    return True


def _refresh(ctx: Context) -> None:
    # The files are copied even so. The fault is in the log and in `fleet.status`.
    with contextlib.suppress(IncompleteGrainsError):
        ctx.grains = ctx.node.grains(ctx, refresh=True)
        ctx.call("saltutil.refresh_pillar")
