"""The platform's packages for one job: reading them, and changing them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cmp_to_key
from typing import Any

from msgspec import Struct

from saltern.errors import CommandError, StateError
from saltern.modules.pkg.interface import Inventory, Offer, Options, Versions
from saltern.modules.pkg.provider import open_manager, require_platform
from saltern.modules.pkg.refreshing import Refreshes
from saltern.modules.pkg.targets import Wanted, spell
from saltern.modules.pkg.versions import satisfies
from saltern.registry import Context, ReadContext

Changes = dict[str, Any]


class PackageFile(Struct, frozen=True):
    path: str
    version: str


class Packages:
    """Get it with `ctx.shared(Packages)`."""

    def __init__(self, ctx: ReadContext) -> None:
        self._ctx = ctx
        self.manager = open_manager(ctx)
        self._inventory: Inventory | None = None
        self._stamp: object = None

    @property
    def inventory(self) -> Inventory:
        """Read once, and again whenever the database has changed, whoever changed it."""
        stamp = [_stamp(path) for path in self.manager.database_files()]
        if self._inventory is None or stamp != self._stamp:
            self._inventory, self._stamp = self.manager.inventory(), stamp
        return self._inventory

    def has_virtual(self, name: str, options: Options) -> bool:
        """A real package of that name comes first: `vim-nox` provides `vim`, but is not it."""
        if not self.manager.is_provided(name):
            return False
        if self.manager.offers([name], options):
            return False
        return not self.freshen(options) or not self.manager.offers([name], options)

    def version(self, name: str) -> str:
        return ",".join(self.inventory.installed.get(name, ()))

    def newest_first(self, versions: Iterable[str]) -> list[str]:
        return sorted(set(versions), key=cmp_to_key(self.manager.compare), reverse=True)

    def newer(self, names: Sequence[str], options: Options) -> dict[str, str]:
        """For those of these packages that can be installed or upgraded, to which version."""
        if not names:
            return {}
        installed, compare = self.inventory.installed, self.manager.compare
        return {
            name: offer.candidate
            for name, offer in self.manager.offers(names, options).items()
            if offer.candidate
            and all(compare(offer.candidate, version) > 0 for version in installed.get(name, ()))
        }

    def picks(self, wanted: Mapping[str, str | None], options: Options) -> dict[str, str]:
        """The version that installing each would bring, where the repositories have one."""
        pinned = {name: v for name, v in wanted.items() if v and v != "latest"}
        picks = self.newer([name for name in wanted if name not in pinned], options)
        for name, offer in (self.manager.offers(list(pinned), options) if pinned else {}).items():
            # The candidate first: something newer may be from a suite that is not to be used.
            favored = self._best(filter(None, [offer.candidate]), pinned[name], options)
            if best := favored or self._best(offer.versions, pinned[name], options):
                picks[name] = best
        return picks

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        report = self.manager.refresh(options, failhard)
        self._ctx.shared(Refreshes).record()
        return report

    def freshen(self, options: Options) -> bool:
        """Refresh the repositories' lists if that is due, and tell whether it was."""
        due = self._ctx.shared(Refreshes).is_due(options.refresh)
        if due:
            self.refresh(options)
        return due

    def fetch(self, name: str, url: str, options: Options) -> PackageFile:
        from saltern.modules.file.sources import fetch_source

        source = fetch_source(self._ctx, url, skip_verify=True, verify_ssl=options.verify_ssl)
        found, version = self.manager.identify(source.local_path())
        if found != name:
            raise CommandError(f"{source.url} holds the package '{found}', not '{name}'")
        return PackageFile(source.local_path(), version)

    def install(
        self, ctx: Context, wanted: Wanted, files: Mapping[str, PackageFile], options: Options
    ) -> Changes:
        self.freshen(options)
        versions = self._resolve(wanted, options)
        goals = versions | {name: file.version for name, file in files.items()}
        before = self.inventory.installed
        downgrade = any(
            self.manager.compare(goal, version) < 0
            for name, goal in goals.items()
            for version in before.get(name, ())
            if goal
        )
        paths = [file.path for file in files.values()]
        _load_saltern_if_among(goals)
        with self._holds_lifted(ctx, goals, options):
            changes = self.track(lambda: self.manager.install(versions, paths, options, downgrade))
        again = goals.keys() & before.keys() if options.reinstall else ()
        return {n: {"old": self.version(n), "new": self.version(n)} for n in again} | changes

    def remove(self, wanted: Wanted, purge: bool, options: Options) -> Changes:
        """`wanted` holds only what is there."""
        installed, residual = self.inventory.installed, self.inventory.residual
        versions = {
            name: self._best(installed[name], version, options) if version else None
            for name, version in wanted.items()
        }
        changes = self.track(lambda: self.manager.remove(versions, purge, options))
        if purge and self.manager.keeps_residue:
            return {"installed": changes, "removed": difference(residual, self.inventory.residual)}
        return changes

    def is_present(self, name: str, version: str | None, purge: bool, options: Options) -> bool:
        """Whether there is anything to remove."""
        installed = self.inventory.installed.get(name, ())
        if version:
            return bool(self._best(installed, version, options))
        return bool(installed) or self.has_traces(name, purge)

    def has_traces(self, name: str, purge: bool) -> bool:
        """Whether it is half installed or, for a purge, has left its configuration."""
        inventory = self.inventory
        return name in inventory.unfinished or (purge and name in inventory.residual)

    def upgrade(self, names: Sequence[str], options: Options) -> Changes:
        _load_saltern_if_among(names or self.inventory.installed)
        return self.track(lambda: self.manager.upgrade(names, options))

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> dict[str, Any]:
        """Return Salt's report on each package."""
        pending = [name for name in names if (name in self.inventory.held) != held]
        if pending:
            self.track(lambda: self.manager.set_held(ctx, pending, held))
        if missed := [name for name in pending if (name in self.inventory.held) != held]:
            raise CommandError(f"Unable to {'hold' if held else 'release'}: {', '.join(missed)}")
        words = ["hold", self.manager.unheld_word]
        change = dict(zip(("new", "old") if held else ("old", "new"), words, strict=True))
        done = "is now being held" if held else "is no longer being held"
        already = f"is already set {'to be' if held else 'not to be'} held"
        return {
            name: {
                "name": name,
                "changes": dict(change) if name in pending else {},
                "result": True,
                "comment": f"Package {name} {done if name in pending else already}.",
            }
            for name in names
        }

    def track(self, work: Callable[[], None]) -> Changes:
        """Tell how `work` changed the installed versions. If it fails, the error tells."""
        before, failure = self.inventory, None
        try:
            work()
        except CommandError as error:
            failure = error
        self._inventory = None
        after = self.inventory
        gone = before.unfinished.keys() - after.unfinished.keys() - after.installed.keys()
        old = before.installed | {name: before.unfinished[name] for name in gone}
        changes = difference(old, after.installed)
        if failure:
            raise StateError(str(failure), changes)
        return changes

    def _resolve(self, wanted: Wanted, options: Options) -> Wanted:
        asked = {name: version for name, version in wanted.items() if version}
        picks = self.picks(asked, options)
        for name, condition in asked.items():
            if name not in picks and condition != "latest":
                offer = self.manager.offers([name], options).get(name, Offer())
                raise CommandError(
                    f"No version matching '{spell(name, condition)}' could be found "
                    f"(available: {', '.join(self.newest_first(offer.versions)) or 'none'})"
                )
        return {name: picks.get(name) for name in wanted}

    def _best(self, versions: Iterable[str], condition: str, options: Options) -> str | None:
        compare, ignore_epoch = self.manager.compare, options.ignore_epoch
        ordered = self.newest_first(versions)
        return next((v for v in ordered if satisfies(v, condition, compare, ignore_epoch)), None)

    @contextmanager
    def _holds_lifted(self, ctx: Context, names: Iterable[str], options: Options) -> Iterator[None]:
        held = sorted(self.inventory.held.intersection(names))
        if held and not (options.update_holds or self.manager.overrides_holds):
            raise CommandError(f"Held, and 'update_holds' is not set: {', '.join(held)}")
        self.set_held(ctx, held, False)
        try:
            yield
        finally:
            self.set_held(ctx, held, True)


def platform_packages(ctx: ReadContext, function: str) -> Packages:
    """For the built-in `function`, which must not act in the place of a user's package manager."""
    require_platform(ctx, function)
    return ctx.shared(Packages)


def difference(before: Versions, after: Versions) -> Changes:
    return {
        name: {"old": ",".join(before.get(name, ())), "new": ",".join(after.get(name, ()))}
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    }


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _load_saltern_if_among(names: Iterable[str]) -> None:
    """A job imports as it goes, and must not go on with the files of another release."""
    if any("saltern" in name for name in names):
        from importlib import import_module
        from pkgutil import walk_packages

        import saltern

        for module in walk_packages(saltern.__path__, "saltern."):
            with suppress(ImportError):  # it needs an extra that is not installed
                import_module(module.name)
