"""What the pkg states know of the host's packages, whichever module provides `pkg`.

Users' functions answer wherever Salt has a function. The platform's manager adds what Salt has
none for, such as virtual packages, unless a user's module has replaced it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.pkg.interface import HasPatches, Options, Versions
from saltern.modules.pkg.packages import Packages
from saltern.modules.pkg.provider import is_replaced
from saltern.modules.pkg.refreshing import Refreshes
from saltern.modules.pkg.versions import satisfies
from saltern.registry import ReadContext
from saltern.registry.overrides import accepted, is_overridden


def installed_versions(ctx: ReadContext) -> Versions:
    """What `pkg.list_pkgs` answers, without the copy that the built-in one would make."""
    if not is_overridden(ctx, "pkg.list_pkgs"):
        return ctx.shared(Packages).inventory.installed
    listed = ctx.call("pkg.list_pkgs", **accepted(ctx, "pkg.list_pkgs", versions_as_list=True))
    return {name: list(map(str, as_list(versions))) for name, versions in listed.items()}


class PackageView:
    """The packages at one moment. Make another after a change."""

    def __init__(self, ctx: ReadContext, options: Options) -> None:
        self._ctx, self.options = ctx, options
        self._platform = None if is_replaced(ctx) else ctx.shared(Packages)
        self.installed = installed_versions(ctx)

    @property
    def unheld_word(self) -> str:
        return self._platform.manager.unheld_word if self._platform else ""

    def is_name(self, name: str) -> bool:
        if self._platform:
            return self._platform.manager.is_name(name)
        return name.split() == [name] and not name.startswith("-")

    def normalize(self, name: str) -> str:
        if is_overridden(self._ctx, "pkg.normalize_name"):
            return str(self._ctx.call("pkg.normalize_name", name))
        return self._platform.manager.normalize(name) if self._platform else name

    def version(self, name: str) -> str:
        return ",".join(self._versions(name))

    def has(self, name: str, condition: str | None, allow_updates: bool = False) -> bool:
        return any(self.fits(each, condition, allow_updates) for each in self._versions(name))

    def has_virtual(self, name: str) -> bool:
        return bool(self._platform and self._platform.has_virtual(name, self.options))

    def is_present(self, name: str, condition: str | None, purge: bool) -> bool:
        """Whether there is anything to remove."""
        if self.has(name, condition):
            return True
        return bool(self._platform and not condition and self._platform.has_traces(name, purge))

    def removable(self, purge: bool) -> set[str]:
        """The names of all packages of which there is anything to remove."""
        names = set(self.installed)
        if self._platform:
            inventory = self._platform.inventory
            names.update(inventory.unfinished, inventory.residual if purge else ())
        return names

    def knows_holds(self) -> bool:
        return self._platform is not None or is_overridden(self._ctx, "pkg.list_holds")

    def held(self) -> set[str]:
        return set(self._ctx.call("pkg.list_holds"))

    def file_version(self, name: str, url: str) -> str | None:
        """None if only a user's module can read the file."""
        return self._platform.fetch(name, url, self.options).version if self._platform else None

    def newer(self, names: Sequence[str], refresh: bool | None) -> dict[str, str]:
        """For those of these packages that can be installed or upgraded, to which version."""
        function = "pkg.latest_version"
        if len(names) > 1 and not is_overridden(self._ctx, function):
            latest = self._ask(function, *names, refresh=refresh)
        else:  # a user's function may take only one name
            latest = {name: self._ask(function, name, refresh=refresh) for name in names}
        return {
            name: str(version)
            for name, version in latest.items()
            if version and all(self._compare(version, v) > 0 for v in self.installed.get(name, ()))
        }

    def upgrades(self, refresh: bool) -> dict[str, str]:
        whole = bool(self.options.dist_upgrade)
        return dict(self._ask("pkg.list_upgrades", refresh=refresh, dist_upgrade=whole))

    def picks(self, wanted: Mapping[str, str | None]) -> dict[str, str]:
        """The version that installing each would bring, where that can be told."""
        if not is_overridden(self._ctx, "pkg.latest_version"):
            return self._platform.picks(wanted, self.options) if self._platform else {}
        latest = self.newer(list(wanted), refresh=False)
        return {name: v for name, v in latest.items() if self.fits(v, wanted[name])}

    def patch_upgrades(self, ids: Sequence[str]) -> dict[str, str]:
        """The versions that these patches would bring, where that can be told."""
        manager = self._platform.manager if self._platform else None
        return manager.patch_upgrades(ids, self.options) if isinstance(manager, HasPatches) else {}

    def _versions(self, name: str) -> list[str]:
        """A pattern or a port's origin stands for a package's name once that is installed."""
        if name not in self.installed and self._platform:
            name = self._platform.manager.normalize(name)
        return self.installed.get(name, [])

    def _ask(self, function: str, *names: str, refresh: bool | None, **more: Any) -> Any:
        ctx, refreshes = self._ctx, self._ctx.shared(Refreshes)
        hints = self.options.given() | more | {"refresh": refreshes.is_due(refresh)}
        keywords = accepted(ctx, function, **hints)
        answer = ctx.call(function, *names, **keywords)
        if keywords.get("refresh"):
            refreshes.record()
        return answer

    def fits(self, version: str, condition: str | None, allow_updates: bool = False) -> bool:
        ignore_epoch = self.options.ignore_epoch
        return not condition or satisfies(
            version, condition, self._compare, ignore_epoch, allow_updates
        )

    def _compare(self, one: str, other: str) -> int:
        return int(self._ctx.call("pkg.version_cmp", one, other))
