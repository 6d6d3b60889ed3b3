"""pkg.downloaded."""

from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.targets import Wanted, spell, wanted_packages
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states.pkg._calls import (
    Before,
    as_pkgs,
    cached_versions,
    new_downloads,
    package_call,
    plan_refresh,
    same_packages,
)


@state("pkg.downloaded")
def downloaded(
    ctx: ReadContext, name: str, version: Any = None, pkgs: Any = None, *, options: Options
) -> Plan:
    """Keep packages in the package manager's cache, ready to be installed.

    The arguments are those of `pkg.installed`. What is installed already needs no download.

    Example:
        postgresql-15:
          pkg.downloaded
    """
    if pkgs == []:
        return Plan(comment="No packages to download provided")
    view = PackageView(ctx, options)
    wanted = wanted_packages(view, name, version, pkgs)
    cached = cached_versions(ctx, list(wanted))
    targets = _lacking(view, wanted, cached)
    if not targets:
        return Plan(comment="All specified packages are already downloaded")
    steps, refresh = plan_refresh(ctx, options)
    fetching, before = replace(options, downloadonly=True), Before.of(ctx, view, ())
    step = Step(
        op=package_call(ctx, "pkg.install", fetching, refresh=refresh, pkgs=as_pkgs(targets)),
        expect=same_packages(ctx),
        predicted=_would_download(targets, before),
        done=_downloaded(targets, cached, before),
    )
    return Plan([*steps, step])


def _lacking(view: PackageView, wanted: Wanted, cached: dict[str, list[str]]) -> Wanted:
    lacking: Wanted = {}
    for name, goal in wanted.items():
        if goal == "latest" or (goal is None and view.version(name) and name not in cached):
            goal = view.newer([name], view.options.refresh).get(name)
        is_cached = any(view.fits(version, goal) for version in cached.get(name, ()))
        if not is_cached and not view.has(name, goal):
            lacking[name] = goal
    return lacking


@reporter
def _would_download(ctx: ReadContext, _: None, targets: Wanted, before: Before) -> Change:
    picks = before.view_now(ctx).picks(targets)
    changes = {name: {"old": "", "new": picks.get(name, "downloaded")} for name in targets}
    return Change(f"The following packages would be downloaded: {', '.join(targets)}", changes)


@reporter
def _downloaded(
    ctx: ReadContext, _: Any, targets: Wanted, old: dict[str, list[str]], before: Before
) -> Change:
    cached = cached_versions(ctx, list(targets))
    changes = new_downloads(old, cached)
    if failed := _lacking(before.view_now(ctx), targets, cached):
        names = ", ".join(map(spell, failed, failed.values()))
        raise StateError(f"The following packages failed to download: {names}", changes)
    return Change(f"Packages downloaded: {', '.join(targets)}", changes)
