"""pkg.held and pkg.unheld."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.targets import entries, expand_globs, wanted_packages
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states.pkg._calls import hold_call, hold_outcome, same_holds


@state("pkg.held")
def held(
    ctx: ReadContext, name: str, version: Any = None, pkgs: Any = None, replace: bool = False
) -> Plan:
    """Keep a package, or those in `pkgs`, at the installed version. `replace` releases all others.

    Example:
        postgresql-15:
          pkg.held
    """
    view = PackageView(ctx, Options())
    for word, _ in [(name, version)] if pkgs is None else entries("pkgs", pkgs):
        if not expand_globs(word, None, None, view.installed):
            raise StateError(f"No installed package fits '{word}'")
    named = expand_globs(name, version, pkgs, view.installed)
    names, now = wanted_packages(view, None, pkgs=named).keys(), view.held()
    return _plan(ctx, hold=names - now, release=now - names if replace else set())


@state("pkg.unheld")
def unheld(
    ctx: ReadContext, name: str, version: Any = None, pkgs: Any = None, all: bool = False
) -> Plan:
    """Keep a package, those in `pkgs`, or `all`, free to be upgraded.

    Example:
        postgresql-15:
          pkg.unheld
    """
    view = PackageView(ctx, Options())
    names = view.held()
    if not all:
        names &= wanted_packages(view, None, pkgs=expand_globs(name, version, pkgs, names)).keys()
    return _plan(ctx, hold=set(), release=names)


def _plan(ctx: ReadContext, hold: set[str], release: set[str]) -> Plan:
    steps: list[Step] = []
    for word, names in (("held", sorted(hold)), ("unheld", sorted(release))):
        if names:
            lines = (f"The following package would be {word}: {name}" for name in names)
            step = Step(
                op=hold_call(ctx, names, word == "held"),
                expect=None if steps else same_holds(ctx),
                predicted=Change("\n".join(lines)),
                done=_switched(),
            )
            steps.append(step)
    return Plan(steps, "No changes made")


@reporter
def _switched(ctx: ReadContext, reports: dict[str, Any]) -> Change:
    return hold_outcome(reports, reports)
