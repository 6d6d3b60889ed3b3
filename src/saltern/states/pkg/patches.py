"""pkg.patch_installed and pkg.patch_downloaded."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, blocked, reporter, state
from saltern.registry.overrides import accepted
from saltern.registry.types import Names
from saltern.states.pkg._calls import (
    Before,
    cached_versions,
    new_downloads,
    package_call,
    same_packages,
)


@state("pkg.patch_installed")
def patch_installed(
    ctx: ReadContext, name: str, advisory_ids: Names | None = None, *, options: Options
) -> Plan:
    """Keep an advisory's fixes installed, or those of `advisory_ids`, with dnf, yum or zypper.

    Example:
        RHSA-2024:1234:
          pkg.patch_installed
    """
    ids = [name] if advisory_ids is None else list(advisory_ids)
    if not ids:
        return Plan(comment="No advisory ids provided")
    known = _patches(ctx, options, refresh=bool(options.refresh))
    if options.refresh is None and not known.keys() >= set(ids):
        known = _patches(ctx, options, refresh=True)
    verb = "downloaded" if options.downloadonly else "installed"
    needed = [each for each in ids if not known.get(each, {}).get("installed")]
    met = Plan(comment=f"Advisory patch is not needed or related packages are already {verb}")
    if not needed:
        return met
    comment = f"The following advisory patches would be {verb}: {', '.join(needed)}"
    if unknown := [each for each in ids if each not in known]:  # its repository may be yet to come
        return Plan([blocked(Change(comment), f'Advisory id "{unknown[0]}" not found')])
    view = PackageView(ctx, options)
    upgrades = view.patch_upgrades(needed)
    if options.downloadonly:
        cached = cached_versions(ctx, list(upgrades))
        lacking = {each: [v] for each, v in upgrades.items() if v not in cached.get(each, ())}
        if upgrades and not lacking:
            return met
        predicted, done = (
            Change(comment, new_downloads({}, lacking)),
            _fetched(list(upgrades), cached),
        )
    else:
        changes = {each: {"old": view.version(each), "new": v} for each, v in upgrades.items()}
        predicted, done = Change(comment, changes), _patched(needed, Before.of(ctx, view, upgrades))
    call = package_call(ctx, "pkg.install", options, advisory_ids=needed)
    return Plan([Step(op=call, expect=same_packages(ctx), predicted=predicted, done=done)])


@state("pkg.patch_downloaded")
def patch_downloaded(
    ctx: ReadContext, name: str, advisory_ids: Names | None = None, *, options: Options
) -> Plan:
    """As `pkg.patch_installed`, but only fetch the packages into the cache.

    Example:
        RHSA-2024:1234:
          pkg.patch_downloaded
    """
    return patch_installed(ctx, name, advisory_ids, options=replace(options, downloadonly=True))


def _patches(ctx: ReadContext, options: Options, refresh: bool) -> dict[str, Any]:
    hints = accepted(ctx, "pkg.list_patches", **options.given() | {"refresh": refresh})
    return dict(ctx.call("pkg.list_patches", **hints))


@reporter
def _patched(ctx: ReadContext, returned: Any, ids: list[str], before: Before) -> Change:
    view = before.view_now(ctx)
    changes, known = before.changes(view, returned), _patches(ctx, view.options, refresh=False)
    if failed := ", ".join(each for each in ids if not known.get(each, {}).get("installed", True)):
        raise StateError(f"The following advisory patches are still needed: {failed}", changes)
    return Change(f"Advisory patches installed: {', '.join(ids)}", changes)


@reporter
def _fetched(ctx: ReadContext, _: Any, names: list[str], old: dict[str, list[str]]) -> Change:
    changes = new_downloads(old, cached_versions(ctx, names))
    return Change(f"Related packages are {'now' if changes else 'already'} downloaded", changes)
