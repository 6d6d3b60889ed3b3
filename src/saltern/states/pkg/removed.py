"""pkg.removed and pkg.purged."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.targets import Wanted, entries, expand_globs, wanted_packages
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states.pkg._calls import Before, as_pkgs, only_name, package_call, same_packages


@state("pkg.removed")
def removed(
    ctx: ReadContext, name: str, version: Any = None, pkgs: Any = None, *, options: Options
) -> Plan:
    """Keep a package, or those in `pkgs`, uninstalled. With a version, only if it matches.

    A name may be a glob.

    Example:
        telnet:
          pkg.removed
    """
    view = PackageView(ctx, options)
    wanted, warnings = _targets(view, name, version, pkgs, purge=False)
    scope = " (matching specified versions)" if _has_pinned(view, wanted) else ""
    comment = f"All specified packages{scope} are already absent"
    return replace(_plan(ctx, view, wanted, "remove", comment), warnings=warnings)


@state("pkg.purged")
def purged(
    ctx: ReadContext, name: str, version: Any = None, pkgs: Any = None, *, options: Options
) -> Plan:
    """As `pkg.removed`, but on apt the configuration goes too.

    Example:
        old-web-server:
          pkg.purged:
            - pkgs: [apache2, apache2-bin]
    """
    view = PackageView(ctx, options)
    wanted, warnings = _targets(view, name, version, pkgs, purge=True)
    comment = "None of the targeted packages are installed or partially installed"
    return replace(_plan(ctx, view, wanted, "purge", comment), warnings=warnings)


def _targets(
    view: PackageView, name: str, version: Any, pkgs: Any, purge: bool
) -> tuple[Wanted, list[str]]:
    """As in Salt, what cannot be a package's name is absent already."""
    named, warnings = [], []
    for package, value in entries("pkgs", expand_globs(name, version, pkgs, view.removable(purge))):
        if package.startswith("-") or view.is_name(package.partition("=")[0]):
            named.append({package: value})
        else:
            warnings.append(f"{package!r} is not a package name, so it removes nothing")
    return wanted_packages(view, None, pkgs=named), warnings


def _has_pinned(view: PackageView, wanted: Wanted) -> bool:
    return any(version and view.version(name) for name, version in wanted.items())


def _plan(ctx: ReadContext, view: PackageView, wanted: Wanted, verb: str, comment: str) -> Plan:
    if not (names := _present(view, wanted, verb)):
        return Plan(comment=comment)
    # A version is needed only to pick one of several that are installed.
    pkgs = as_pkgs({n: wanted[n] if len(view.installed.get(n, ())) > 1 else None for n in names})
    expected = {name: {"old": "", "new": f"{verb}d"} for name in names}
    step = Step(
        op=package_call(ctx, f"pkg.{verb}", view.options, name=only_name(names), pkgs=pkgs),
        expect=same_packages(ctx),
        predicted=Change(f"The following packages will be {verb}d: {', '.join(names)}.", expected),
        done=_uninstalled(wanted, verb, Before.of(ctx, view, names)),
    )
    return Plan([step])


def _present(view: PackageView, wanted: Wanted, verb: str) -> list[str]:
    return sorted(name for name in wanted if view.is_present(name, wanted[name], verb == "purge"))


@reporter
def _uninstalled(
    ctx: ReadContext, returned: Any, wanted: Wanted, verb: str, before: Before
) -> Change:
    view, listed = before.view_now(ctx), ", ".join(before.versions)
    changes = before.changes(view, returned)
    if left := ", ".join(_present(view, wanted, verb)):
        raise StateError(f"The following packages failed to {verb}: {left}.", changes)
    if others := ", ".join(sorted(wanted.keys() - before.versions.keys())):
        absent = f"The following packages were not installed: {others}"
        return Change(f"{absent} The following packages were {verb}d: {listed}.", changes)
    return Change(f"All targeted packages were {verb}d.", changes)
