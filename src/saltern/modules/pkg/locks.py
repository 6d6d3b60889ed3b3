"""Holds by the names that FreeBSD and dpkg have for them."""

from fnmatch import fnmatchcase
from typing import Any

from saltern.modules.pkg.packages import platform_packages
from saltern.registry import Context, ReadContext, execution


@execution("pkg.lock", effect="writes")
def lock(ctx: Context, name: str) -> bool:
    """As `pkg.hold`, for one package.

    Example: salt '*' pkg.lock postgresql15-server
    """
    return all(report["result"] for report in ctx.call_internal("pkg.hold", name).values())


@execution("pkg.unlock", effect="writes")
def unlock(ctx: Context, name: str) -> bool:
    """As `pkg.unhold`, for one package.

    Example: salt '*' pkg.unlock postgresql15-server
    """
    return all(report["result"] for report in ctx.call_internal("pkg.unhold", name).values())


@execution("pkg.locked", effect="reads")
def locked(ctx: ReadContext, name: str) -> bool:
    """Tell whether a package is held.

    Example: salt '*' pkg.locked postgresql15-server
    """
    return ctx.call("pkg.normalize_name", name) in ctx.call("pkg.list_holds")


@execution("pkg.list_locked", effect="reads")
def list_locked(ctx: ReadContext) -> list[str]:
    """List the held packages that are installed, each as NAME-VERSION.

    Example: salt '*' pkg.list_locked
    """
    installed = ctx.call("pkg.list_pkgs")
    return [f"{name}-{installed[name]}" for name in ctx.call("pkg.list_holds") if name in installed]


@execution("pkg.list_locks", effect="reads")
def list_locks(ctx: ReadContext) -> dict[str, dict[str, str]]:
    """As `pkg.list_holds`, in zypper's form.

    Example: salt '*' pkg.list_locks
    """
    return {name: {"type": "package"} for name in ctx.call("pkg.list_holds")}


@execution("pkg.get_selections", effect="reads")
def get_selections(
    ctx: ReadContext, pattern: str = "*", state: str | None = None
) -> dict[str, Any]:
    """List the packages that fit a glob under `install`, `hold` and `deinstall`, or one `state`.

    Example: salt '*' pkg.get_selections 'linux-*' state=hold
    """
    inventory = platform_packages(ctx, "get_selections").inventory
    selections = {
        "install": inventory.installed.keys() - inventory.held,
        "hold": inventory.held,
        "deinstall": inventory.residual.keys() - inventory.held,
    }
    return {
        word: fitting
        for word, names in selections.items()
        if state in (None, word)
        and (fitting := sorted(n for n in names if fnmatchcase(n, pattern)))
    }
