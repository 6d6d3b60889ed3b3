"""The pkg functions for the package manager's cache of package files."""

import os
from datetime import datetime
from typing import Any

from saltern.errors import CommandError
from saltern.logs import Log
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.packages import platform_packages
from saltern.modules.pkg.targets import wanted_packages
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Names

log = Log(__name__)


@execution("pkg.list_downloaded", effect="reads")
def list_downloaded(ctx: ReadContext, *, names: Names = (), options: Options) -> dict[str, Any]:
    """Describe the package files in the cache, by name and version. `names` picks some.

    Example: salt '*' pkg.list_downloaded
    """
    manager = platform_packages(ctx, "list_downloaded").manager
    # To identify a file takes a process, so its name is looked at first.
    prefixes = tuple(name.partition(":")[0].partition(".")[0] for name in names) or ""
    found: dict[str, Any] = {}
    for path in manager.downloads():
        if not os.path.basename(path).startswith(prefixes):
            continue
        try:
            name, version = manager.identify(path)
        except CommandError as error:  # a download that broke off
            log.warning("Passing over %s: %s", path, error)
            continue
        if name in names or not names:
            found.setdefault(name, {})[version] = _describe(path)
    return found


def _describe(path: str) -> dict[str, Any]:
    status = os.stat(path)
    seconds = int(status.st_ctime)
    return {
        "path": path,
        "size": status.st_size,
        "creation_date_time_t": seconds,
        "creation_date_time": datetime.fromtimestamp(seconds).isoformat(),
    }


@execution("pkg.download", "pkg.fetch", effect="writes")
def download(ctx: Context, name: str, *names: Any, options: Options) -> dict[str, str]:
    """Fetch what installing these packages needs into the cache, and tell where each of them is.

    Example: salt '*' pkg.download nginx
    """
    wanted = [name, *map(str, names)]
    ctx.call_internal("pkg.install", pkgs=wanted, **options.given() | {"downloadonly": True})
    newest_first = platform_packages(ctx, "download").newest_first
    cached = list_downloaded(ctx, names=tuple(wanted), options=options)
    return {each: files[newest_first(files)[0]]["path"] for each, files in cached.items()}


@execution("pkg.prefetch", effect="writes")
def prefetch(
    ctx: Context,
    name: str | None = None,
    *,
    version: Any = None,
    pkgs: Any = None,
    options: Options,
) -> list[str]:
    """Fetch the packages that the host lacks into the cache, and list the new files there.

    Unlike `pkg.download` it takes no lock, so an installation can go on meanwhile. A state run
    uses it to fetch ahead. It does nothing except on apt.

    Example: salt '*' pkg.prefetch pkgs='[nginx, redis]'
    """
    from saltern.modules.pkg.apt.manager import Apt

    packages = platform_packages(ctx, "prefetch")
    if not isinstance(packages.manager, Apt):
        return []
    wanted = wanted_packages(packages.manager, name, version, pkgs)
    missing = {
        each: goal if goal and goal[0].isdigit() and "*" not in goal else None
        for each, goal in wanted.items()
        if each not in packages.inventory.installed
    }
    return packages.manager.prefetch(missing, options) if missing else []


@execution("pkg.clean", effect="writes")
def clean(ctx: Context) -> bool:
    """Delete the package files in the cache.

    Example: salt '*' pkg.clean
    """
    platform_packages(ctx, "clean").manager.clean()
    return True
