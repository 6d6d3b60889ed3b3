"""The installed packages as rpm tells them, for dnf, yum and zypper."""

import re
from abc import ABC, abstractmethod
from functools import cached_property, cmp_to_key

from saltern.modules.pkg.interface import Inventory
from saltern.modules.pkg.rpm.architectures import family_of, split_architecture
from saltern.modules.pkg.tools import run_unattended
from saltern.modules.pkg.versions import compare_rpm

BY_VERSION = cmp_to_key(compare_rpm)

# Capabilities count, such as `perl(Net::DNS)` and `/usr/bin/dig`; files and patterns do not.
_NAME = re.compile(r"[A-Za-z0-9_/][A-Za-z0-9_+.:/()-]*(?<!\.rpm)")
_LAYOUT = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"
_DETAILS = ("name", "version", "release", "arch", "packager", "group", "license", "url", "summary")
_DATABASES = ("rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db")


class RpmDatabase(ABC):
    overrides_holds = False
    keeps_residue = False
    unheld_word = ""
    lock_files: tuple[str, ...]

    @abstractmethod
    def locked(self) -> set[str]:
        """The names of the held packages, which `lock_files` list."""

    @cached_property
    def _facts(self) -> list[str]:
        """The database's folder and the host's architecture, as packages spell it."""
        return run_unattended(["rpm", "--eval", "%{_dbpath}\n%{_arch}"]).stdout.splitlines()

    def compare(self, one: str, other: str) -> int:
        return compare_rpm(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        bare, suffix = split_architecture(name)
        is_own = suffix and family_of(suffix[1:]) in ("noarch", family_of(self._facts[1]))
        return bare if is_own else name

    def database_files(self) -> list[str]:
        return [*(f"{self._facts[0]}/{name}" for name in _DATABASES), *self.lock_files]

    def inventory(self) -> Inventory:
        found = Inventory(held=self.locked())
        listing = run_unattended(["rpm", "-qa", "--nodigest", "--nosignature", _LAYOUT]).stdout
        for name, version in map(str.split, listing.splitlines()):
            versions = found.installed.setdefault(self.normalize(name), [])
            versions.append(version.removeprefix("0:"))
            versions.sort(key=BY_VERSION)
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
        """`name-1.2` is not a capability, but the installers take it for a package."""
        queries = (["rpm", "-q", *how, "--", name] for how in (["--whatprovides"], []))
        return any(run_unattended(query, accept=(0, 1)).retcode == 0 for query in queries)

    def identify(self, path: str) -> tuple[str, str]:
        argv = ["rpm", "-qp", "--nosignature", "--nomanifest", _LAYOUT, "--", path]
        name, version = run_unattended(argv).stdout.split()
        return self.normalize(name), version.removeprefix("0:")
