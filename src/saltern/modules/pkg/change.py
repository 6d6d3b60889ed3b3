"""The pkg functions that install, remove and hold. Most return old and new versions."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.packages import Changes, Packages, platform_packages
from saltern.modules.pkg.patches import install_patches
from saltern.modules.pkg.targets import Wanted, expand_globs, wanted_files, wanted_packages
from saltern.registry import Context, execution
from saltern.registry.types import Names


@execution("pkg.install", effect="writes")
def install(
    ctx: Context,
    name: str | None = None,
    *,
    version: Any = None,
    pkgs: Any = None,
    sources: Any = None,
    advisory_ids: Names = (),
    options: Options,
) -> Changes:
    """Install or upgrade packages. The arguments are those of the `pkg.installed` state.

    The package lists are refreshed only with `refresh=True`. `advisory_ids` names patches.

    Example: salt 'web*' pkg.install pkgs='[nginx, {openssl: ">=3"}]' refresh=True
    """
    packages, options = (
        platform_packages(ctx, "install"),
        replace(options, refresh=bool(options.refresh)),
    )
    if pkgs and sources:
        raise ArgumentError('Only one of "pkgs" and "sources" is permitted.')
    if advisory_ids:
        if pkgs or sources:
            raise ArgumentError('"advisory_ids" cannot be combined with "pkgs" or "sources".')
        return install_patches(packages, advisory_ids, options)
    if options.debconf:
        ctx.call_internal("debconf.set_file", options.debconf)
    if sources:
        urls = wanted_files(packages.manager, sources)
        files = {each: packages.fetch(each, url, options) for each, url in urls.items()}
        return packages.install(ctx, {}, files, options)
    wanted = wanted_packages(packages.manager, name, version, _listed(name, pkgs))
    for each in wanted.keys() & packages.inventory.installed.keys():
        wanted[each] = wanted[each] or "latest"
    return packages.install(ctx, wanted, {}, options) if wanted else {}


@execution("pkg.remove", "pkg.delete", "pkg.uninstall", effect="writes")
def remove(
    ctx: Context,
    name: str | None = None,
    pkgs: Any = None,
    *,
    version: Any = None,
    options: Options,
) -> Changes:
    """Remove packages, and leave their configuration. A name may be a glob.

    Example: salt '*' pkg.remove telnet,rsh-client
    """
    return _uninstall(ctx, _listed(name, pkgs) or [{name: version}], False, options)


@execution("pkg.purge", effect="writes")
def purge(
    ctx: Context,
    name: str | None = None,
    pkgs: Any = None,
    *,
    version: Any = None,
    options: Options,
) -> Changes:
    """Remove packages with their configuration. A name may be a glob.

    Example: salt '*' pkg.purge 'apache2*'
    """
    return _uninstall(ctx, _listed(name, pkgs) or [{name: version}], True, options)


def _uninstall(ctx: Context, pkgs: Any, purge: bool, options: Options) -> Changes:
    packages = platform_packages(ctx, "purge" if purge else "remove")
    inventory = packages.inventory
    known = [*inventory.installed, *inventory.unfinished, *inventory.residual]
    expanded = expand_globs(None, None, pkgs, known)
    wanted: Wanted = {
        name: version
        for name, version in wanted_packages(packages.manager, None, None, expanded).items()
        if packages.is_present(name, version, purge, options)
    }
    return packages.remove(wanted, purge, options) if wanted else {}


@execution("pkg.autoremove", effect="writes", unsupported=("list_only",))
def autoremove(ctx: Context, *, purge: bool = False) -> Changes:
    """Remove the dependencies that nothing needs any more.

    Example: salt '*' pkg.autoremove purge=True
    """
    packages = platform_packages(ctx, "autoremove")
    return packages.track(lambda: packages.manager.autoremove(purge))


@execution("pkg.upgrade", effect="writes")
def upgrade(
    ctx: Context, *, name: str | None = None, pkgs: Any = None, options: Options
) -> Changes:
    """Upgrade every package, or those named. On apt, `dist_upgrade` may add and remove some too.

    Example: salt '*' pkg.upgrade dist_upgrade=True
    """
    packages = platform_packages(ctx, "upgrade")
    names = _names(packages, name, pkgs) if name or pkgs else []
    packages.freshen(options)
    return packages.upgrade(names, options)


@execution("pkg.hold", effect="writes")
def hold(
    ctx: Context, name: str | None = None, pkgs: Any = None, sources: Any = None
) -> dict[str, Any]:
    """Keep packages at their versions. dnf and yum need their versionlock plugin for this.

    Example: salt 'db*' pkg.hold postgresql-15
    """
    packages = platform_packages(ctx, "hold")
    return packages.set_held(ctx, _names(packages, name, pkgs, sources), True)


@execution("pkg.unhold", effect="writes")
def unhold(
    ctx: Context, name: str | None = None, pkgs: Any = None, sources: Any = None
) -> dict[str, Any]:
    """Let held packages be upgraded again.

    Example: salt 'db*' pkg.unhold postgresql-15
    """
    packages = platform_packages(ctx, "unhold")
    return packages.set_held(ctx, _names(packages, name, pkgs, sources), False)


def _names(packages: Packages, name: str | None, pkgs: Any, sources: Any = None) -> list[str]:
    if sources:
        return list(wanted_files(packages.manager, sources))
    return list(wanted_packages(packages.manager, name, None, _listed(name, pkgs)))


def _listed(name: str | None, pkgs: Any) -> Any:
    """On a command line, commas may join names."""
    if pkgs is None and not name:
        raise ArgumentError("Name a package, or give 'pkgs'")
    return name.split(",") if pkgs is None and name and "," in name else pkgs
