"""pkg.held and pkg.unheld."""

from typing import Any

from saltern.modules.pkg.packages import Packages
from saltern.modules.pkg.targets import wanted_packages
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states.file.steps import Discovery

_NOTHING = "No changes made"


@state("pkg.held")
def held(
    ctx: Context, name: str, version: Any = None, pkgs: Any = None, replace: bool = False
) -> Plan:
    """Keep a package, or those in `pkgs`, at the installed version. `replace` releases all others.

    Example:
        postgresql-15:
          pkg.held
    """
    packages = ctx.shared(Packages)
    names = wanted_packages(packages.manager, name, version, pkgs).keys()
    now = packages.inventory.held
    steps = _switch(packages, names - now, True)
    return Plan(steps + _switch(packages, now - names if replace else set(), False), _NOTHING)


@state("pkg.unheld")
def unheld(
    ctx: Context, name: str, version: Any = None, pkgs: Any = None, all: bool = False
) -> Plan:
    """Keep a package, those in `pkgs`, or `all`, free to be upgraded.

    Example:
        postgresql-15:
          pkg.unheld
    """
    packages = ctx.shared(Packages)
    names = packages.inventory.held
    if not all:
        names = wanted_packages(packages.manager, name, version, pkgs).keys() & names
    return Plan(_switch(packages, names, False), _NOTHING)


def _switch(packages: Packages, names: set[str], hold: bool) -> list[Step]:
    def switch() -> Change:
        reports = packages.set_held(sorted(names), hold)
        return Change("\n".join(report["comment"] for report in reports.values()), reports)

    word = "held" if hold else "unheld"
    lines = (f"The following package would be {word}: {name}" for name in sorted(names))
    predicted = Change("\n".join(lines))
    return [Discovery(predicted, switch)] if names else []
