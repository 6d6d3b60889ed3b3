"""pkg.installed."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.modules.pkg.packages import PackageFile, Packages
from saltern.modules.pkg.provider import Options
from saltern.modules.pkg.targets import Wanted, spell, wanted_files, wanted_packages
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states.file.steps import Discovery

_NAMED_AT_MOST = 20


@state("pkg.installed", unsupported=("pkg_verify",))
def installed(
    ctx: Context,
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
    packages = ctx.shared(Packages)
    urls = wanted_files(packages.manager, sources) if sources else {}
    wanted: Wanted = dict.fromkeys(urls) or wanted_packages(packages.manager, name, version, pkgs)
    request = _Request(packages, wanted, urls, options, allow_updates)
    targets = request.targets()
    steps: list[Step] = [_Install(request, targets)] if targets else []
    comment = "All specified packages are already installed"
    if any(wanted.values()):
        comment += " and are at the desired version"
    if hold is not None:
        steps += _plan_holds(request, targets, hold)
    return Plan(steps, comment)


class _Request(Struct, frozen=True):
    packages: Packages
    wanted: Wanted
    urls: dict[str, str]
    options: Options
    allow_updates: bool

    def targets(self) -> Wanted:
        """The packages that need work."""
        latest = [name for name, version in self.wanted.items() if version == "latest"]
        if latest:
            self.packages.freshen(self.options)
        newer = self.packages.newer(latest, self.options)
        goals = self.wanted | dict.fromkeys(latest) | newer
        return {n: v for n, v in goals.items() if self.options.reinstall or not self.is_met(n, v)}

    def is_met(self, name: str, version: str | None) -> bool:
        packages, options = self.packages, self.options
        if name in self.urls:  # the file is needed only to compare versions
            is_there = packages.has(name, None, options)
            return is_there and packages.has(name, self.file(name).version, options)
        if packages.has(name, version, options, self.allow_updates):
            return True
        return version is None and packages.has_virtual(name, options)

    def file(self, name: str) -> PackageFile:
        return self.packages.fetch(name, self.urls[name], self.options)


class _Install(Struct, frozen=True):
    request: _Request
    targets: Wanted

    def predict(self) -> Change:
        request, packages = self.request, self.request.packages
        newest = {} if request.urls else packages.picks(self.targets, request.options)
        changes = {name: {"old": "", "new": newest.get(name, "installed")} for name in self.targets}
        again = request.options.reinstall and all(map(packages.version, self.targets))
        verb = "reinstalled" if again else "installed/updated"
        return Change(f"The following packages would be {verb}: {', '.join(changes)}", changes)

    def apply(self) -> Change:
        request, packages = self.request, self.request.packages
        files = {name: request.file(name) for name in self.targets if name in request.urls}
        changes = packages.install({} if files else self.targets, files, request.options)
        if request.options.downloadonly:
            return Change(f"The following packages were downloaded: {', '.join(self.targets)}")
        goals = self.targets | {name: file.version for name, file in files.items()}
        check = replace(request, urls={})
        if failed := [name for name, goal in goals.items() if not check.is_met(name, goal)]:
            summary = self._spell(failed)
            raise StateError(f"The following packages failed to install/update: {summary}", changes)
        return Change("\n".join(self._comments()), changes)

    def _comments(self) -> list[str]:
        done, count = self._spell(list(self.targets)), len(self.targets)
        if len(done) < _NAMED_AT_MOST:
            comments = [f"The following packages were installed/updated: {done}"]
        else:
            subject = "packages were" if count > 1 else "package was"
            comments = [f"{count} targeted {subject} installed/updated."]
        others = [name for name in self.request.wanted if name not in self.targets]
        if len(others) > _NAMED_AT_MOST:
            comments.append(f"{len(others)} targeted packages were already installed")
        elif others:
            comments.append(f"The following packages were already installed: {self._spell(others)}")
        return comments

    def _spell(self, names: list[str]) -> str:
        return ", ".join(spell(name, (self.request.wanted | self.targets)[name]) for name in names)


def _plan_holds(request: _Request, targets: Wanted, hold: bool) -> list[Step]:
    packages = request.packages
    names = [name for name in request.wanted if (name in packages.inventory.held) != hold]
    if not names:
        return []
    before = {name: packages.version(name) for name in names}
    words = [packages.manager.unheld_word, "hold"]
    old, new = words if hold else reversed(words)

    def switch() -> Change:
        reports = packages.set_held(names, hold)
        changes = {name: {"old": old, "new": new} for name in names}
        for name in targets.keys() & changes.keys():  # Salt tells both changes, a line each
            changes[name] = {
                "old": f"{before[name]}\n{old}".strip(),
                "new": f"{packages.version(name)}\n{new}".strip(),
            }
        return Change("\n".join(report["comment"] for report in reports.values()), changes)

    predicted = Change(
        "\n".join(f"Package {name} is set {'to' if hold else 'not to'} be held." for name in names),
        {name: {"old": old, "new": new} for name in names if name not in targets},
    )
    return [Discovery(predicted, switch)]
