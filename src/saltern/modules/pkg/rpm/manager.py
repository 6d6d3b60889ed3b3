"""Packages through dnf, or yum where there is no dnf, and rpm."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, cmp_to_key
from typing import Any

from saltern.dialect.values import as_names
from saltern.errors import CommandError
from saltern.host.process import which
from saltern.modules.pkg.files import read_config
from saltern.modules.pkg.interface import Inventory, Offer, Options, Versions
from saltern.modules.pkg.rpm.architectures import family_of, split_architecture
from saltern.modules.pkg.tools import run_unattended, with_suffix
from saltern.modules.pkg.versions import compare_rpm

# Capabilities count, such as `perl(Net::DNS)` and `/usr/bin/dig`; files and patterns do not.
_NAME = re.compile(r"[A-Za-z0-9_/][A-Za-z0-9_+.:/()-]*(?<!\.rpm)")
_LAYOUT = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"
_DETAILS = ("name", "version", "release", "arch", "packager", "group", "license", "url", "summary")
_DATABASES = ("rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db")
_LOCK_LISTS = ("/etc/dnf/plugins/versionlock.list", "/etc/yum/pluginconf.d/versionlock.list")
_DNF5_LOCK_LIST = "/etc/dnf/versionlock.toml"
_UPDATES_EXIST = 100
_DOWNLOADING = ("install", "reinstall", "upgrade", "downgrade")
_BY_VERSION = cmp_to_key(compare_rpm)


class Dnf:
    overrides_holds = False
    keeps_residue = False
    unheld_word = ""

    def __init__(self) -> None:
        self._tool = next(filter(which, ("dnf", "dnf5", "yum")), "dnf")

    @cached_property
    def _is_dnf5(self) -> bool:
        """Where both are installed, `dnf` may be either."""
        return bool(which("dnf5")) and "dnf5" in run_unattended([self._tool, "--version"]).stdout

    @cached_property
    def _facts(self) -> list[str]:
        """The database's folder and the host's architecture, as packages spell it."""
        return run_unattended(["rpm", "--eval", "%{_dbpath}\n%{_arch}"]).stdout.splitlines()

    def compare(self, one: str, other: str) -> int:
        return compare_rpm(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        bare, _, architecture = name.rpartition(".")
        is_own = bare and family_of(architecture) in ("noarch", family_of(self._facts[1]))
        return bare if is_own else name

    def database_files(self) -> list[str]:
        return [*(f"{self._facts[0]}/{name}" for name in _DATABASES), *_LOCK_LISTS, _DNF5_LOCK_LIST]

    def inventory(self) -> Inventory:
        found = Inventory(held=_locked())
        listing = run_unattended(["rpm", "-qa", "--nodigest", "--nosignature", _LAYOUT]).stdout
        for name, version in map(str.split, listing.splitlines()):
            versions = found.installed.setdefault(self.normalize(name), [])
            versions.append(version.removeprefix("0:"))
            versions.sort(key=_BY_VERSION)
        return found

    def details(self) -> dict[str, dict[str, str]]:
        layout = "\t".join(f"%{{{key}}}" for key in _DETAILS)
        rows = run_unattended(["rpm", "-qa", f"--queryformat={layout}\n"]).stdout.splitlines()
        described = (dict(zip(_DETAILS, row.split("\t"), strict=False)) for row in rows)
        return {self.normalize(f"{d['name']}.{d['arch']}"): d for d in described}

    def owner(self, path: str) -> str:
        done = run_unattended(["rpm", "-qf", "--queryformat=%{NAME}\n", "--", path], accept=(0, 1))
        return "" if done.retcode else done.stdout.split()[0]

    def files(self, name: str) -> list[str]:
        query = ["rpm", "-q", "--queryformat=[%{FILENAMES}\n]", "--", name]
        return run_unattended(query).stdout.splitlines()

    def is_provided(self, name: str) -> bool:
        """`name-1.2` is not a capability, but dnf takes it for a package."""
        queries = (["rpm", "-q", *how, "--", name] for how in (["--whatprovides"], []))
        return any(run_unattended(query, accept=(0, 1)).retcode == 0 for query in queries)

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        every = self._list(names, options, "--showduplicates")
        # dnf applies the repositories' `priority` only when it lists one version of each.
        several = [name for name, versions in every.items() if len(set(versions)) > 1]
        preferred = every | (self._list(several, options) if several else {})
        return {
            name: Offer(max(preferred[name], key=_BY_VERSION), versions)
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

    def upgrades(self, options: Options) -> dict[str, str]:
        verb = "check-upgrade" if self._is_dnf5 else "check-update"
        listing = self._run([verb], options, accept=(0, _UPDATES_EXIST))
        return {self.normalize(name): version for name, version in parse_listing(listing)}

    def identify(self, path: str) -> tuple[str, str]:
        argv = ["rpm", "-qp", "--nosignature", "--nomanifest", _LAYOUT, "--", path]
        name, version = run_unattended(argv).stdout.split()
        return self.normalize(name), version.removeprefix("0:")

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
                self._run(["downgrade", *items], options)
            self._run(["install", *items], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        self._run(["remove", *map(_spell, versions, versions.values())], options)

    def autoremove(self, purge: bool) -> None:
        self._run(["autoremove"], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        self._run(["upgrade", *names], options)

    def set_held(self, names: Sequence[str], held: bool) -> None:
        entries = names if held or self._tool != "yum" else [f"*:{name}-[0-9]*" for name in names]
        self._run(["versionlock", "add" if held else "delete", *entries], Options())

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
        argv = [self._tool, "-y", *_flags(options, self._is_dnf5), verb, *only_fetch, *rest]
        return run_unattended(argv, env=options.environment(), accept=accept).stdout


def parse_listing(text: str) -> list[tuple[str, str]]:
    """Read rows of `name.arch version repository`, which yum wraps when they are long."""
    current = re.split(r"(?mi)^Obsoleting packages", text)[0]
    rows = re.findall(r"(?m)^(\S+\.\w+)\s+(\S+-\S+)\s+\S+ *$", current)
    return [(name, version.removeprefix("0:")) for name, version in rows]


def _spell(name: str, version: str | None) -> str:
    if not version:
        return name
    bare, suffix = split_architecture(name)
    return f"{bare}-{version}{suffix}"


def _locked() -> set[str]:
    """dnf writes `name-epoch:version-release.*`, and yum `epoch:name-version-release.*`."""
    lists = "\n".join(map(read_config, _LOCK_LISTS))
    return {
        *re.findall(r"(?m)^(?:\d+:)?([^#!\s]\S*)-[^-\s]+-[^-\s]+$", lists),
        *re.findall(r'(?m)^name = "(.+)"', read_config(_DNF5_LOCK_LIST)),
    }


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
