"""pkg.installed."""

from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.refreshing import Refreshes
from saltern.modules.pkg.targets import Wanted, spell, wanted_files, wanted_packages
from saltern.modules.pkg.view import PackageView
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states.pkg._calls import (
    Before,
    as_pkgs,
    hold_call,
    hold_outcome,
    package_call,
    plan_refresh,
    same_holds,
    same_packages,
)

_NAMED_AT_MOST = 20


@state("pkg.installed", unsupported=("pkg_verify",))
def installed(
    ctx: ReadContext,
    name: str,
    version: Any = None,
    pkgs: Any = None,
    sources: Any = None,
    *,
    allow_updates: bool = False,
    hold: bool | None = None,
    options: Options,
) -> Plan:
    """Keep a package installed; or those in `pkgs`, each a name or `NAME: VERSION`.

    A version may be exact, `latest`, a glob (`1.*`) or conditions (`>=1.2,<2`). With
    `allow_updates`, a newer one will do. `sources` lists package files as `NAME: URL`. `hold`
    holds or releases the packages. `fromrepo` is a suite on apt and a repository's ID on dnf.
    The package lists are refreshed before a run's first installation, unless `refresh` is False.

    Example:
        web-packages:
          pkg.installed:
            - pkgs:
              - nginx
              - openssl: '>=3.0'
            - install_recommends: False
    """
    if pkgs and sources:
        raise ArgumentError('Only one of "pkgs" and "sources" is permitted.')
    if [] in (pkgs, sources) and not (pkgs or sources):
        return Plan(comment="No packages to install provided")
    view = PackageView(ctx, options)
    urls = wanted_files(view, sources) if sources else {}
    wanted: Wanted = dict.fromkeys(urls) or wanted_packages(view, name, version, pkgs)
    targets = {
        each: goal
        for each, goal in _goals(view, wanted, urls).items()
        if options.reinstall or not _is_met(view, each, goal, allow_updates, bool(urls))
    }
    steps: list[Step] = []
    if targets:
        before = Before.of(ctx, view, targets)
        request = _Request(wanted, targets, bool(urls), before, allow_updates)
        steps += _install(ctx, options, request, urls)
    if hold is not None:
        steps += _switch_holds(ctx, view, wanted, targets, hold)
    comment = "All specified packages are already installed"
    if any(wanted.values()):
        comment += " and are at the desired version"
    return Plan(steps, comment)


class _Request(Struct, frozen=True):
    wanted: Wanted
    targets: Wanted  # the packages that need work
    from_files: bool
    before: Before
    allow_updates: bool

    def spell(self, names: list[str]) -> str:
        versions = self.wanted if self.from_files else self.wanted | self.targets
        return ", ".join(spell(name, versions[name]) for name in names)


def _goals(view: PackageView, wanted: Wanted, urls: dict[str, str]) -> Wanted:
    """What `latest` and package files stand for. A file is fetched only to compare versions."""
    if urls:
        return {
            n: view.file_version(n, url) if view.version(n) else None for n, url in urls.items()
        }
    latest = [name for name, version in wanted.items() if version == "latest"]
    return wanted | dict.fromkeys(latest) | view.newer(latest, view.options.refresh)


def _is_met(
    view: PackageView, name: str, goal: str | None, allow_updates: bool, from_file: bool
) -> bool:
    if from_file:
        return view.has(name, goal)
    return view.has(name, goal, allow_updates) or (goal is None and view.has_virtual(name))


def _install(
    ctx: ReadContext, options: Options, request: _Request, urls: dict[str, str]
) -> list[Step]:
    steps, refresh = plan_refresh(ctx, options)
    targets: dict[str, Any] = {"pkgs": as_pkgs(request.targets)}
    if urls:
        targets = {"sources": [{name: urls[name]} for name in request.targets]}
    installing = Step(
        op=package_call(ctx, "pkg.install", options, refresh=refresh, **targets),
        expect=same_packages(ctx),
        predicted=_would_install(request),
        done=_installed(request, refresh),
    )
    return [*steps, installing]


@reporter
def _would_install(ctx: ReadContext, _: None, request: _Request) -> Change:
    view, targets = request.before.view_now(ctx), request.targets
    newest = {} if request.from_files else view.picks(targets)
    changes = {name: {"old": "", "new": newest.get(name, "installed")} for name in targets}
    again = view.options.reinstall and all(map(view.version, targets))
    verb = "reinstalled" if again else "installed/updated"
    return Change(f"The following packages would be {verb}: {', '.join(changes)}", changes)


@reporter
def _installed(ctx: ReadContext, returned: Any, request: _Request, refreshed: bool) -> Change:
    if refreshed:
        ctx.shared(Refreshes).record()
    view = request.before.view_now(ctx)
    if view.options.downloadonly:
        return Change(f"The following packages were downloaded: {', '.join(request.targets)}")
    changes = request.before.changes(view, returned)
    failed = [
        name
        for name, goal in request.targets.items()
        if not _is_met(view, name, goal, request.allow_updates, request.from_files)
    ]
    if failed:
        comment = f"The following packages failed to install/update: {request.spell(failed)}"
        return Change(comment, changes, result=False)
    return Change("\n".join(_comments(request)), changes)


def _comments(request: _Request) -> list[str]:
    done, count = request.spell(list(request.targets)), len(request.targets)
    if len(done) < _NAMED_AT_MOST:
        comments = [f"The following packages were installed/updated: {done}"]
    else:
        subject = "packages were" if count > 1 else "package was"
        comments = [f"{count} targeted {subject} installed/updated."]
    others = [name for name in request.wanted if name not in request.targets]
    if len(others) > _NAMED_AT_MOST:
        comments.append(f"{len(others)} targeted packages were already installed")
    elif others:
        comments.append(f"The following packages were already installed: {request.spell(others)}")
    return comments


def _switch_holds(
    ctx: ReadContext, view: PackageView, wanted: Wanted, targets: Wanted, hold: bool
) -> list[Step]:
    held = view.held()
    names = [name for name in wanted if (name in held) != hold]
    if not names:
        return []
    old, new = (view.unheld_word, "hold") if hold else ("hold", view.unheld_word)
    predicted = Change(
        "\n".join(f"Package {name} is set {'to' if hold else 'not to'} be held." for name in names),
        {name: {"old": old, "new": new} for name in names if name not in targets},
    )
    before = Before.of(ctx, view, [name for name in names if name in targets])
    step = Step(
        op=hold_call(ctx, names, hold),
        expect=None if targets else same_holds(ctx),
        predicted=predicted,
        done=_holds_switched(names, old, new, before),
    )
    return [step]


@reporter
def _holds_switched(
    ctx: ReadContext, reports: dict[str, Any], names: list[str], old: str, new: str, before: Before
) -> Change:
    view = before.view_now(ctx)
    changes = {name: {"old": old, "new": new} for name in names}
    for name, version in before.versions.items():  # Salt tells both changes, a line each
        changes[name] = {
            "old": f"{version}\n{old}".strip(),
            "new": f"{view.version(name)}\n{new}".strip(),
        }
    return hold_outcome(reports, changes)
