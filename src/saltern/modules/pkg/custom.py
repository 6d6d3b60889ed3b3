"""A package manager made of the functions of a user's own `pkg` module."""

from collections.abc import Mapping, Sequence
from typing import Any

from saltern.dialect.values import as_list
from saltern.dialect.versions import version_key
from saltern.errors import CommandError
from saltern.modules.pkg.provider import Inventory, Offer, Options
from saltern.registry import Context


class Manager:
    overrides_holds = True
    keeps_residue = False
    unheld_word = ""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def compare(self, one: str, other: str) -> int:
        if self._has("version_cmp"):
            return int(self._call("version_cmp", one, other))
        left, right = version_key(one), version_key(other)
        return (left > right) - (left < right)

    def is_name(self, name: str) -> bool:
        return bool(name) and not name.startswith("-") and name.split() == [name]

    def normalize(self, name: str) -> str:
        return str(self._call("normalize_name", name)) if self._has("normalize_name") else name

    def database_files(self) -> list[str]:
        return []

    def inventory(self) -> Inventory:
        listed = self._call("list_pkgs", versions_as_list=True)
        return Inventory({name: list(map(str, as_list(found))) for name, found in listed.items()})

    def details(self) -> dict[str, dict[str, str]]:
        return dict(self._call("info_installed"))

    def owner(self, path: str) -> str:
        return str(self._call("owner", path))

    def files(self, name: str) -> list[str]:
        return list(self._call("file_list", name)["files"])

    def is_provided(self, name: str) -> bool:
        return False

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        latest = {name: self._call("latest_version", name, refresh=False) for name in names}
        return {name: Offer(str(found), [str(found)]) for name, found in latest.items() if found}

    def upgrades(self, options: Options) -> dict[str, str]:
        return dict(self._call("list_upgrades", refresh=False))

    def identify(self, path: str) -> tuple[str, str]:
        raise CommandError("'sources' cannot be used with a pkg module of your own")

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        return self._call("refresh_db") if self._has("refresh_db") else None

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        pkgs = [{name: version} if version else name for name, version in versions.items()]
        self._call("install", pkgs=pkgs, fromrepo=options.fromrepo or options.repo)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        self._call("purge" if purge else "remove", pkgs=list(versions))

    def autoremove(self, purge: bool) -> None:
        self._call("autoremove", purge=purge)

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        if names:
            self.install(dict.fromkeys(names), (), options, downgrade=False)
        else:
            self._call("upgrade", refresh=False)

    def set_held(self, names: Sequence[str], held: bool) -> None:
        raise CommandError("Holds cannot be managed with a pkg module of your own")

    def _has(self, function: str) -> bool:
        return self._ctx.extensions.find("modules", f"pkg.{function}") is not None

    def _call(self, function: str, *args: Any, **wishes: Any) -> Any:
        """Saltern's function of that name would only come back here."""
        found = self._ctx.extensions.find("modules", f"pkg.{function}")
        if found is None:
            raise CommandError(f"Your own pkg module has no function '{function}'")
        given = {key: value for key, value in wishes.items() if value is not None}
        if not found.accepts("versions_as_list"):
            given.pop("versions_as_list", None)
        if not found.accepts("refresh"):
            given.pop("refresh", None)
        return found.call(self._ctx, args, given)
