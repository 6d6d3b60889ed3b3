"""Packages through FreeBSD's pkg."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cmp_to_key
from typing import Any

from saltern.modules.pkg.files import files_below
from saltern.modules.pkg.interface import Inventory, Offer, Options, Versions
from saltern.modules.pkg.tools import chosen, run_unattended, with_suffix
from saltern.modules.pkg.versions import compare_freebsd
from saltern.registry import Context

# A package's name, or a port's origin such as `www/nginx`.
_NAME = re.compile(r"\w[\w+.-]*(/\w[\w+.-]*)?(?<!\.pkg)(?<!\.txz)", re.ASCII)
_DETAILS = {"name": "%n", "version": "%v", "origin": "%o", "arch": "%q", "packager": "%m"}
_DETAILS |= {"url": "%w", "summary": "%c"}
_NO_MATCH = (1, 69, 70)  # releases before 1.17 use the statuses of sysexits.h


class Pkg:
    overrides_holds = False
    keeps_residue = False
    unheld_word = ""

    def __init__(self) -> None:
        self._database = f"{os.environ.get('PKG_DBDIR', '/var/db/pkg')}/local.sqlite"
        self._origins: dict[str, str] | None = None  # of the installed packages

    def compare(self, one: str, other: str) -> int:
        return compare_freebsd(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        """An installed port's origin is its package."""
        if "/" in name and self._origins is None:
            self.inventory()
        return (self._origins or {}).get(name, name)

    def database_files(self) -> list[str]:
        return [self._database, f"{self._database}-wal"]

    def inventory(self) -> Inventory:
        found, self._origins = Inventory(), {}
        # A new host has no database, and there any command would first install pkg itself.
        if not os.path.exists(self._database):
            return found
        listing = run_unattended(["pkg", "query", "-a", "%n %v %o %k"]).stdout
        for name, version, origin, locked in map(str.split, listing.splitlines()):
            found.installed[name] = [version]
            self._origins.setdefault(origin, name)
            if locked == "1":
                found.held.add(name)
        return found

    def details(self) -> dict[str, dict[str, str]]:
        rows = _query("query", "-a", "\t".join(_DETAILS.values()))
        return {row[0]: dict(zip(_DETAILS, row, strict=False)) for row in rows}

    def owner(self, path: str) -> str:
        rows = _query("which", "-q", "--", path)
        return rows[0][0].rpartition("-")[0] if rows else ""

    def files(self, name: str) -> list[str]:
        return [row[0] for row in _query("query", "%Fp", name)]

    def is_provided(self, name: str) -> bool:
        return False

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        every: Versions = {}
        for row in _query("rquery", "-U", *_repos(options), "%n\t%o\t%v", *names):
            for name in {*row[:2]}.intersection(names):
                every.setdefault(name, []).append(row[2])
        newest = cmp_to_key(compare_freebsd)
        return {name: Offer(max(found, key=newest), found) for name, found in every.items()}

    def upgrades(self, options: Options) -> dict[str, str]:
        argv = ["pkg", "upgrade", "--dry-run", "-U", *_repos(options)]
        plan = run_unattended(argv, accept=(0, 1)).stdout  # 1 if there is anything to do
        sections = re.findall(r"to be (?:UP|DOWN)GRADED:\n((?:\t.*\n)*)", plan)
        return dict(re.findall(r"\t(\S+): \S+ -> (\S+)", "".join(sections)))

    def identify(self, path: str) -> tuple[str, str]:
        name, version = run_unattended(["pkg", "query", "-F", path, "%n %v"]).stdout.split()
        return name, version

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        _change(["update", *_repos(options)], options)
        return True

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        flags = chosen({"--force": options.reinstall or downgrade, "-F": options.downloadonly})
        # An origin takes no version. It has only the one that was found to fit.
        names = [f"{n}-{v}" if v and "/" not in n else n for n, v in versions.items()]
        with with_suffix(files, ".pkg") as paths:
            arguments = ["-U", *_repos(options), *flags, "--", *names, *paths]
            _change(["install", *arguments], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        _change(["delete", "--", *versions], options)

    def autoremove(self, purge: bool) -> None:
        _change(["autoremove"], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        flags = ["-U", *_repos(options), *chosen({"-F": options.downloadonly})]
        _change(["upgrade", *flags, "--", *names], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        for name in names:
            _change(["lock" if held else "unlock", "--", name], Options())

    def downloads(self) -> list[str]:
        return [
            path for end in ("pkg", "txz") for path in files_below("/var/cache/pkg", f"*.{end}")
        ]

    def clean(self) -> None:
        _change(["clean", "--all"], Options())


def _repos(options: Options) -> list[str]:
    only = options.fromrepo or options.repo
    return [f"--repository={only}"] if only else []


def _query(*arguments: str) -> list[list[str]]:
    done = run_unattended(["pkg", *arguments], accept=(0, *_NO_MATCH))
    return [line.split("\t") for line in done.stdout.splitlines()]


def _change(arguments: Sequence[str], options: Options) -> None:
    run_unattended(["pkg", *arguments], env={"ASSUME_ALWAYS_YES": "yes", **options.environment()})
