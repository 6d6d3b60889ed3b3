"""pkg.latest and pkg.uptodate."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.pkg.packages import Changes, Packages
from saltern.modules.pkg.provider import Options
from saltern.modules.pkg.targets import wanted_packages
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery

_NAMED_AT_MOST = 10


@state("pkg.latest", unsupported=("sources",))
def latest(
    ctx: Context, name: str, pkgs: Any = None, *, watch_flags: bool = True, options: Options
) -> Plan:
    """Keep a package, or those in `pkgs`, at the newest version that the repositories have.

    Example:
        openssl:
          pkg.latest:
            - fromrepo: bookworm-backports
    """
    if pkgs == []:
        return Plan(comment="No packages to install provided")
    packages = ctx.shared(Packages)
    names = list(wanted_packages(packages.manager, name, None, pkgs))
    packages.freshen(options)
    targets = packages.newer(names, options)
    current = sorted(set(names) - targets.keys())
    unknown = [n for n in current if not (packages.version(n) or packages.has_virtual(n, options))]
    if unknown:
        raise StateError(" ".join(f"No information found for '{each}'." for each in unknown))
    if options.only_upgrade:
        targets = {each: version for each, version in targets.items() if packages.version(each)}
    if not targets:
        return Plan(comment=_all_current(names))
    listed = ", ".join(sorted(targets))

    def upgrade() -> Change:
        changes = packages.install(dict(targets), {}, options)
        if failed := [n for n, version in targets.items() if not packages.has(n, version, options)]:
            raise StateError(
                f"The following packages failed to update: {', '.join(failed)}", changes
            )
        comment = f"The following packages were successfully installed/upgraded: {listed}"
        if len(current) > _NAMED_AT_MOST:
            comment += f" {len(current)} packages were already up-to-date"
        elif current:
            comment += f" The following packages were already up-to-date: {', '.join(current)}"
        return Change(comment, changes)

    comment = f"The following packages would be installed/upgraded: {listed}"
    return Plan([Discovery(Change(comment, _expected(packages, targets)), upgrade)])


def _all_current(names: list[str]) -> str:
    if len(names) > _NAMED_AT_MOST:
        return f"All {len(names)} packages are up-to-date."
    if len(names) > 1:
        return f"All packages are up-to-date ({', '.join(sorted(names))})."
    return f"Package {names[0]} is already up-to-date"


def _expected(packages: Packages, targets: dict[str, str]) -> Changes:
    return {name: {"old": packages.version(name), "new": new} for name, new in targets.items()}


@state("pkg.uptodate")
def uptodate(ctx: Context, name: str, pkgs: Any = None, *, options: Options) -> Plan:
    """Keep every installed package upgraded, or those in `pkgs`.

    The package lists are refreshed only with `refresh: True`. On apt, `dist_upgrade` allows
    upgrades that add or remove other packages.

    Example:
        everything:
          pkg.uptodate:
            - refresh: True
    """
    packages = ctx.shared(Packages)
    packages.freshen(replace(options, refresh=bool(options.refresh)))
    if pkgs is None:
        targets = packages.manager.upgrades(options)
    else:
        names = wanted_packages(packages.manager, name, None, pkgs)
        free = [n for n in names if packages.version(n) and n not in packages.inventory.held]
        targets = packages.newer(free, options)
    if not targets:
        return Plan(comment="System is already up-to-date")

    def upgrade() -> Change:
        changes = packages.upgrade(list(targets) if pkgs else [], options)
        if pkgs and (failed := ", ".join(sorted(targets.keys() - changes.keys()))):
            raise StateError(f"The following package(s) failed to update: {failed}", changes)
        return Change("Upgrade ran successfully", changes)

    predicted = Change("System update will be performed", _expected(packages, targets))
    return Plan([Discovery(predicted, upgrade)])
