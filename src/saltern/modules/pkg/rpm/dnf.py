"""Packages through dnf, or yum where there is no dnf."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from saltern.dialect.values import as_names
from saltern.errors import CommandError
from saltern.host.process import which
from saltern.modules.pkg.files import files_below, read_config
from saltern.modules.pkg.interface import Group, Offer, Options, Patch, Versions
from saltern.modules.pkg.rpm.architectures import split_architecture
from saltern.modules.pkg.rpm.database import BY_VERSION, RpmDatabase
from saltern.modules.pkg.rpm.listings import (
    parse_advisories,
    parse_group,
    parse_group_names,
    parse_listing,
)
from saltern.modules.pkg.tools import run_unattended, with_suffix
from saltern.registry import Context

_LOCK_LISTS = ("/etc/dnf/plugins/versionlock.list", "/etc/yum/pluginconf.d/versionlock.list")
_LOCK_ENTRY = r"(?m)^(?:\d+:)?([^#!\s]\S*)-[^-\s]+-[^-\s]+$"
_DNF5_LOCK_LIST = "/etc/dnf/versionlock.toml"
_UPDATES_EXIST = 100
_DOWNLOADING = ("install", "reinstall", "upgrade", "downgrade")


class Dnf(RpmDatabase):
    lock_files = (*_LOCK_LISTS, _DNF5_LOCK_LIST)

    def __init__(self) -> None:
        self._tool = next(filter(which, ("dnf", "dnf5", "yum")), "dnf")

    @cached_property
    def _is_dnf5(self) -> bool:
        """Where both are installed, `dnf` may be either."""
        return bool(which("dnf5")) and "dnf5" in run_unattended([self._tool, "--version"]).stdout

    def locked(self) -> set[str]:
        """dnf writes `name-epoch:version-release.*`, and yum `epoch:name-version-release.*`."""
        lists = "\n".join(map(read_config, _LOCK_LISTS))
        return {
            *re.findall(_LOCK_ENTRY, lists),
            *re.findall(r'(?m)^name = "(.+)"', read_config(_DNF5_LOCK_LIST)),
        }

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        every = self._list(names, options, "--showduplicates")
        # dnf applies the repositories' `priority` only when it lists one version of each.
        several = [name for name, versions in every.items() if len(set(versions)) > 1]
        preferred = every | (self._list(several, options) if several else {})
        return {
            name: Offer(max(preferred[name], key=BY_VERSION), versions)
            for name, versions in every.items()
        }

    def _list(self, names: Sequence[str], options: Options, *flags: str) -> Versions:
        """The versions that are installed or available."""
        try:
            listing = self._run(["list", *flags, *names], options)
        except CommandError as error:
            if "no matching packages" not in str(error).lower():
                raise
            return {}
        found: Versions = {}
        for name, version in parse_listing(listing):
            if (name := self.normalize(name)) in names:
                found.setdefault(name, []).append(version)
        return found

    def upgrades(self, options: Options, *flags: str) -> dict[str, str]:
        verb = "check-upgrade" if self._is_dnf5 else "check-update"
        listing = self._run([verb, *flags], options, accept=(0, _UPDATES_EXIST))
        return {self.normalize(name): version for name, version in parse_listing(listing)}

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        self._run(["clean", "expire-cache"], options)
        return bool(self.upgrades(options)) or None

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        with with_suffix(files, ".rpm") as paths:
            items = [*map(_spell, versions, versions.values()), *paths]
            if options.reinstall:
                self._reinstall(items, options)
            if downgrade and self._tool == "yum":  # dnf's `install` goes either way
                exact = [_spell(name, version) for name, version in versions.items() if version]
                self._run(["downgrade", *exact, *paths], options)
            try:
                self._run(["install", *items], options)
            except CommandError as error:  # yum 3 fails for files that it has just installed
                if not ((downgrade or options.reinstall) and "Nothing to do" in str(error)):
                    raise

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        self._run(["remove", *map(_spell, versions, versions.values())], options)

    def autoremove(self, purge: bool) -> None:
        self._run(["autoremove"], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        self._run(["upgrade", *names], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        entries = names
        if self._tool == "yum" and not held:  # older plugins match only whole entries
            rows = re.finditer(_LOCK_ENTRY, read_config(_LOCK_LISTS[1]))
            entries = [row[0] for row in rows if row[1] in names]
        self._run(["versionlock", "add" if held else "delete", *entries], Options())

    def downloads(self) -> list[str]:
        return files_below(f"/var/cache/{'libdnf5' if self._is_dnf5 else self._tool}", "*.rpm")

    def clean(self) -> None:
        self._run(["clean", "packages"], Options())

    def group_names(self, installed: bool) -> list[str]:
        hidden = "hidden" if self._tool == "yum" else "--hidden"
        states = parse_group_names(self._run(["group", "list", hidden], Options()))
        return [name for name, is_installed in states.items() if is_installed == installed]

    def group(self, name: str, options: Options) -> Group | None:
        found = parse_group(self._run(["group", "info", name], options, accept=(0, 1)))
        if found is None and self._is_dnf5:
            return parse_group(self._run(["environment", "info", name], options, accept=(0, 1)))
        return found

    def patches(self, options: Options) -> dict[str, Patch]:
        def listed(which: str) -> dict[str, list[str]]:
            scope = which if self._tool == "yum" else f"--{which}"
            return parse_advisories(self._run(["updateinfo", "list", scope], options))

        needed = listed("updates" if self._tool == "yum" else "available")
        return {name: Patch(name not in needed, builds) for name, builds in listed("all").items()}

    def patch_upgrades(self, ids: Sequence[str], options: Options) -> dict[str, str]:
        return self.upgrades(options, self._advisories(ids))

    def install_patches(self, ids: Sequence[str], options: Options) -> None:
        self._run(["upgrade", self._advisories(ids)], options)

    def _advisories(self, ids: Sequence[str]) -> str:
        return f"{'--advisories' if self._is_dnf5 else '--advisory'}={','.join(ids)}"

    def _reinstall(self, items: Sequence[str], options: Options) -> None:
        """Pass over what is not installed. dnf5 refuses a whole list for one such package."""
        for group in [[item] for item in items] if self._is_dnf5 else [list(items)]:
            try:
                self._run(["reinstall", *group], options)
            except CommandError as error:
                if not re.search("not installed|Nothing to do", str(error)):
                    raise

    def _run(self, arguments: Sequence[str], options: Options, accept: Sequence[int] = (0,)) -> str:
        verb, *rest = arguments
        only_fetch = ["--downloadonly"] * (options.downloadonly and verb in _DOWNLOADING)
        # Or yum succeeds if it finds any one of the names.
        strict = [f"--setopt=skip_missing_names_on_{each}=False" for each in ("install", "update")]
        argv = [
            self._tool,
            "-y",
            *(strict if self._tool == "yum" else ()),
            *_flags(options, self._is_dnf5),
            verb,
            *only_fetch,
            *rest,
        ]
        return run_unattended(argv, env=options.environment(), accept=accept).stdout


def _spell(name: str, version: str | None) -> str:
    if not version:
        return name
    bare, suffix = split_architecture(name)
    return f"{bare}-{version}{suffix}"


def _flags(options: Options, is_dnf5: bool) -> list[str]:
    only = options.fromrepo or options.repo
    values = {
        "--disablerepo": "*" if only else options.disablerepo,
        "--enablerepo": only or options.enablerepo,
        "--disableexcludes": None if is_dnf5 else options.disableexcludes,
        "--exclude": options.exclude,
        "--setopt": options.setopt,
    }
    flags = [f"{flag}={item}" for flag, value in values.items() for item in as_names(value)]
    if is_dnf5 and options.disableexcludes:
        places = ("*" if each == "all" else each for each in as_names(options.disableexcludes))
        flags.append(f"--setopt=disable_excludes={','.join(places)}")
    if options.install_recommends is not None:
        flags.append(f"--setopt=install_weak_deps={options.install_recommends}")
    fixed = ["--setopt=exit_on_lock=False", "--setopt=color=never"]
    return [*fixed, *flags, *["--nogpgcheck"] * options.skip_verify]
