"""pkg.latest and pkg.uptodate."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.packages import Changes
from saltern.modules.pkg.targets import expand_globs, wanted_packages
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import set_only
from saltern.states.pkg._calls import Before, as_pkgs, package_call, same_packages

_NAMED_AT_MOST = 10


@state("pkg.latest", unsupported=("sources",))
def latest(
    ctx: ReadContext, name: str, pkgs: Any = None, *, watch_flags: bool = True, options: Options
) -> Plan:
    """Keep a package, or those in `pkgs`, at the newest version that the repositories have.

    Example:
        openssl:
          pkg.latest:
            - fromrepo: bookworm-backports
    """
    if pkgs == []:
        return Plan(comment="No packages to install provided")
    view = PackageView(ctx, options)
    names = list(wanted_packages(view, name, None, pkgs))
    targets = view.newer(names, options.refresh)
    current = sorted(set(names) - targets.keys())
    if unknown := [each for each in current if not (view.version(each) or view.has_virtual(each))]:
        raise StateError(" ".join(f"No information found for '{each}'." for each in unknown))
    if options.only_upgrade:
        targets = {each: version for each, version in targets.items() if view.version(each)}
    if not targets:
        return Plan(comment=_all_current(names))
    comment = f"The following packages would be installed/upgraded: {', '.join(sorted(targets))}"
    step = Step(
        op=package_call(ctx, "pkg.install", options, pkgs=as_pkgs(targets)),
        expect=same_packages(ctx),
        predicted=Change(comment, _expected(view, targets)),
        done=_updated(targets, current, Before.of(ctx, view, targets)),
    )
    return Plan([step])


@reporter
def _updated(
    ctx: ReadContext, returned: Any, targets: dict[str, str], current: list[str], before: Before
) -> Change:
    view = before.view_now(ctx)
    changes = before.changes(view, returned)
    if failed := [name for name, version in targets.items() if not view.has(name, version)]:
        raise StateError(f"The following packages failed to update: {', '.join(failed)}", changes)
    listed = ", ".join(sorted(targets))
    comment = f"The following packages were successfully installed/upgraded: {listed}"
    if len(current) > _NAMED_AT_MOST:
        comment += f" {len(current)} packages were already up-to-date"
    elif current:
        comment += f" The following packages were already up-to-date: {', '.join(current)}"
    return Change(comment, changes)


def _all_current(names: list[str]) -> str:
    if len(names) > _NAMED_AT_MOST:
        return f"All {len(names)} packages are up-to-date."
    if len(names) > 1:
        return f"All packages are up-to-date ({', '.join(sorted(names))})."
    return f"Package {names[0]} is already up-to-date"


def _expected(view: PackageView, targets: dict[str, str]) -> Changes:
    return {name: {"old": view.version(name), "new": new} for name, new in targets.items()}


@state("pkg.uptodate")
def uptodate(ctx: ReadContext, name: str, pkgs: Any = None, *, options: Options) -> Plan:
    """Keep every installed package upgraded, or those in `pkgs`.

    The package lists are refreshed only with `refresh: True`. On apt, `dist_upgrade` allows
    upgrades that add or remove other packages.

    Example:
        everything:
          pkg.uptodate:
            - refresh: True
    """
    view, refresh = PackageView(ctx, options), bool(options.refresh)
    if pkgs is None:
        targets = view.upgrades(refresh)
    else:
        held = view.held() if view.knows_holds() else set()
        names = wanted_packages(view, None, pkgs=expand_globs(name, None, pkgs, view.installed))
        targets = view.newer([n for n in names if view.version(n) and n not in held], refresh)
    if not targets:
        return Plan(comment="System is already up-to-date")
    named = list(targets) if pkgs else []
    step = Step(
        op=package_call(ctx, "pkg.upgrade", options, **set_only(pkgs=named)),
        expect=same_packages(ctx),
        predicted=Change("System update will be performed", _expected(view, targets)),
        done=_upgraded(named, Before.of(ctx, view, targets)),
    )
    return Plan([step])


@reporter
def _upgraded(ctx: ReadContext, returned: Any, named: list[str], before: Before) -> Change:
    changes = before.changes(before.view_now(ctx), returned)
    if failed := ", ".join(sorted(set(named) - changes.keys())):
        raise StateError(f"The following package(s) failed to update: {failed}", changes)
    return Change("Upgrade ran successfully", changes)
