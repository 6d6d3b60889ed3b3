"""pkg.removed and pkg.purged."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.pkg.packages import Packages
from saltern.modules.pkg.provider import Options
from saltern.modules.pkg.targets import Wanted, entries, wanted_packages
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery


@state("pkg.removed")
def removed(
    ctx: Context, name: str, version: Any = None, pkgs: Any = None, *, options: Options
) -> Plan:
    """Keep a package, or those in `pkgs`, uninstalled. With a version, only if it matches.

    Example:
        telnet:
          pkg.removed
    """
    packages = ctx.shared(Packages)
    wanted, warnings = _targets(packages, name, version, pkgs)
    scope = " (matching specified versions)" if _has_pinned(packages, wanted) else ""
    comment = f"All specified packages{scope} are already absent"
    return replace(_plan(packages, wanted, False, options, comment), warnings=warnings)


@state("pkg.purged")
def purged(
    ctx: Context, name: str, version: Any = None, pkgs: Any = None, *, options: Options
) -> Plan:
    """As `pkg.removed`, but on apt the configuration goes too.

    Example:
        old-web-server:
          pkg.purged:
            - pkgs: [apache2, apache2-bin]
    """
    packages = ctx.shared(Packages)
    wanted, warnings = _targets(packages, name, version, pkgs)
    comment = "None of the targeted packages are installed or partially installed"
    return replace(_plan(packages, wanted, True, options, comment), warnings=warnings)


def _targets(packages: Packages, name: str, version: Any, pkgs: Any) -> tuple[Wanted, list[str]]:
    """As in Salt, what cannot be a package's name, such as a glob, is absent already."""
    named, warnings = [], []
    for package, value in [(name, version)] if pkgs is None else entries("pkgs", pkgs):
        if package.startswith("-") or packages.manager.is_name(package.partition("=")[0]):
            named.append({package: value})
        else:
            warnings.append(f"{package!r} is not a package name, so it removes nothing")
    return wanted_packages(packages.manager, None, pkgs=named), warnings


def _has_pinned(packages: Packages, wanted: Wanted) -> bool:
    return any(version and packages.version(name) for name, version in wanted.items())


def _plan(packages: Packages, wanted: Wanted, purge: bool, options: Options, comment: str) -> Plan:
    def present() -> Wanted:
        return {n: v for n, v in wanted.items() if packages.is_present(n, v, purge, options)}

    if not (targets := present()):
        return Plan(comment=comment)
    verb, listed = "purge" if purge else "remove", ", ".join(sorted(targets))

    def uninstall() -> Change:
        changes = packages.remove(targets, purge, options)
        if left := ", ".join(sorted(present())):
            raise StateError(f"The following packages failed to {verb}: {left}.", changes)
        if others := ", ".join(sorted(wanted.keys() - targets.keys())):
            absent = f"The following packages were not installed: {others}"
            return Change(f"{absent} The following packages were {verb}d: {listed}.", changes)
        return Change(f"All targeted packages were {verb}d.", changes)

    expected = {name: {"old": "", "new": f"{verb}d"} for name in targets}
    predicted = Change(f"The following packages will be {verb}d: {listed}.", expected)
    return Plan([Discovery(predicted, uninstall)])
