"""Packages through apt and dpkg."""

import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from saltern.errors import CommandError
from saltern.host.files import look_at
from saltern.modules.pkg.files import files_in, read_config
from saltern.modules.pkg.interface import Inventory, Offer, Options
from saltern.modules.pkg.tools import chosen, run_unattended, with_suffix
from saltern.modules.pkg.versions import compare_debian
from saltern.registry import Context

# Not ending in "-", which tells `apt-get install` to remove the package.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9+._-]*(:[a-z0-9-]+)?(?<!-)")
# Or apt tries an unknown name as a regular expression, and takes whatever matches.
_LITERAL_NAMES = ("-o", "APT::Cmd::Pattern-Only=true")
_ARCHIVES = "/var/cache/apt/archives"
_STATUS = "/var/lib/dpkg/status"
_JOURNAL = "/var/lib/dpkg/updates"
_RECORD = (
    r"\nPackage: (\S+)\n(?:.+\n)*?Status: (\S+) \S+ (\S+)\n"
    r"(?:(?:.+\n)*?Architecture: (\S+)\n)?(?:(?:.+\n)*?Version: (\S+))?"
)
_WORKING = ("installed", "triggers-pending", "triggers-awaited")
_DETAILS = {
    "name": "Package",
    "version": "Version",
    "architecture": "Architecture",
    "packager": "Maintainer",
    "group": "Section",
    "source": "source:Package",
    "url": "Homepage",
    "summary": "binary:Summary",
}


class Apt:
    overrides_holds = True
    keeps_residue = True
    unheld_word = "install"

    @cached_property
    def _architecture(self) -> str:
        return run_unattended(["dpkg", "--print-architecture"]).stdout.strip()

    def compare(self, one: str, other: str) -> int:
        return compare_debian(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        bare, _, suffix = name.partition(":")
        return bare if suffix in ("", "all", "any") or suffix == self._architecture else name

    def database_files(self) -> list[str]:
        return [_STATUS, _JOURNAL]

    def inventory(self) -> Inventory:
        records = _read_status()
        # dpkg's own architecture is the host's, which saves asking for it.
        if own := [architecture for name, _, _, architecture, _ in records if name == "dpkg"]:
            self._architecture = own[0]
        found = Inventory()
        for package, selection, status, architecture, version in records:
            name = self.normalize(f"{package}:{architecture}")
            if selection == "hold":
                found.held.add(name)
            if status in _WORKING:
                found.installed[name] = [version]
            elif status == "config-files":
                found.residual[name] = [version]
            elif status != "not-installed":
                found.unfinished[name] = [version]
        return found

    def details(self) -> dict[str, dict[str, str]]:
        rows = _query("\t".join(f"${{{field}}}" for field in _DETAILS.values()))
        described = (dict(zip(_DETAILS, row, strict=False)) for row in rows)
        return {self.normalize(f"{d['name']}:{d['architecture']}"): d for d in described}

    def owner(self, path: str) -> str:
        listing = run_unattended(["dpkg-query", "--search", "--", path], accept=(0, 1)).stdout
        found = re.search(r"(?m)^(?!diversion |local )([^:,\s]+)", listing)
        return found[1] if found else ""

    def files(self, name: str) -> list[str]:
        listing = run_unattended(["dpkg-query", "--listfiles", "--", name]).stdout
        return re.findall(r"(?m)^/.*", listing)  # the other lines tell of diversions

    def is_provided(self, name: str) -> bool:
        return any(
            provided.split()[:1] == [name]
            for status, provides in _query("${db:Status-Status}\t${Provides}")
            if status in _WORKING
            for provided in provides.split(",")
        )

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        argv = ["apt-cache", *_LITERAL_NAMES, *_release(options), "policy", "--", *names]
        try:
            offers = parse_policy(run_unattended(argv).stdout)
        except CommandError as error:
            if "APT::Default-Release" not in str(error):
                raise
            return {}  # in a dry run, the state that adds that suite has not done so
        return {name: offers[name] for name in names if name in offers and offers[name].versions}

    def upgrades(self, options: Options) -> dict[str, str]:
        verb = "dist-upgrade" if options.dist_upgrade else "upgrade"
        plan = run_unattended(["apt-get", "--simulate", *_release(options), verb]).stdout
        return dict(re.findall(r"(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan))

    def identify(self, path: str) -> tuple[str, str]:
        layout = "--showformat=${Package}:${Architecture} ${Version}"
        name, version = run_unattended(["dpkg-deb", "--show", layout, "--", path]).stdout.split()
        return self.normalize(name), version

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        lists = look_at("/var/lib/apt/lists")
        if lists and 0 <= time.time() - lists.st_mtime < options.cache_valid_time:
            return {}
        done = run_unattended(["apt-get", "-q", "update"], env=options.environment())
        lines = re.findall(r"(?m)^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[[^]]*B\])?$", done.stdout)
        if failhard and (failed := [index for verdict, index in lines if verdict == "Err"]):
            raise CommandError(f"Error getting repos: {', '.join(failed)}\n{done.stderr}".strip())
        return {index: {"Get": True, "Hit": None}.get(verdict, False) for verdict, index in lines}

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        flags = {
            "--allow-downgrades": downgrade,
            "--reinstall": options.reinstall,
            "--only-upgrade": options.only_upgrade,
        }
        names = self._as_arguments(versions)
        with with_suffix(files, ".deb") as paths:
            _apt_get(["install", *chosen(flags), "--", *names, *paths], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        _apt_get(["purge" if purge else "remove", "--", *versions], options)

    def autoremove(self, purge: bool) -> None:
        _apt_get(["autoremove", *chosen({"--purge": purge})], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        if names:
            _apt_get(["install", "--only-upgrade", "--", *names], options)
        else:
            _apt_get(["dist-upgrade" if options.dist_upgrade else "upgrade"], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        run_unattended(["apt-mark", *_LITERAL_NAMES, "hold" if held else "unhold", "--", *names])

    def downloads(self) -> list[str]:
        return files_in(_ARCHIVES, ".deb")

    def prefetch(self, versions: Mapping[str, str | None], options: Options) -> list[str]:
        from saltern.modules.pkg.apt.beside_cache import download_beside

        names = self._as_arguments(versions)

        def download(folder: str) -> None:
            unlocked = ["-oDebug::NoLocking=true", f"-oDir::Cache::Archives={folder}/"]
            _apt_get(["install", "--download-only", *unlocked, "--", *names], options)

        return download_beside(_ARCHIVES, download)

    def clean(self) -> None:
        run_unattended(["apt-get", "clean"])

    def _as_arguments(self, versions: Mapping[str, str | None]) -> list[str]:
        self._refuse_patterns(versions)
        return [f"{name}={version}" if version else name for name, version in versions.items()]

    def _refuse_patterns(self, names: Iterable[str]) -> None:
        """apt before 2.0 lacks Pattern-Only, and would install all that `lib.+` matches."""
        if suspect := [name for name in names if "." in name or "+" in name]:
            argv = ["apt-cache", *_LITERAL_NAMES, "policy", "--", *suspect]
            found = set(map(self.normalize, parse_policy(run_unattended(argv).stdout)))
            if found - set(suspect) and (unknown := set(suspect) - found):
                raise CommandError(f"Unable to locate package {', '.join(sorted(unknown))}")


def parse_policy(text: str) -> dict[str, Offer]:
    """Read the output of `apt-cache policy`."""
    offers = {}
    for name, body in re.findall(r"(?m)^(\S+):\n((?: .*\n)*)", text):
        candidate = re.search(r"Candidate: ([^(\s]+)", body)
        versions = re.findall(r"(?m)^ (?:\*\*\*|   ) (\S+) -?\d+", body)
        offers[name] = Offer(candidate[1] if candidate else "", versions)
    return offers


def _read_status() -> list[tuple[str, ...]]:
    """As apt does, read dpkg's file; but only dpkg can apply a journal that it has left."""
    if os.listdir(_JOURNAL):
        rows = _query(
            "${Package}\t${db:Status-Want}\t${db:Status-Status}\t${Architecture}\t${Version}"
        )
        return [tuple(row) for row in rows]
    return re.findall(_RECORD, f"\n{read_config(_STATUS)}")


def _query(layout: str) -> list[list[str]]:
    listing = run_unattended(["dpkg-query", "--show", f"--showformat={layout}\n"]).stdout
    return [line.split("\t") for line in listing.splitlines()]


def _apt_get(arguments: Sequence[str], options: Options) -> None:
    flags = {
        "-oDPkg::Options::=--force-confnew": options.force_conf_new,
        "-oDPkg::Options::=--force-confold": not options.force_conf_new,
        "-oDPkg::Options::=--force-confdef": not options.force_conf_new,
        "--install-recommends": options.install_recommends is True,
        "--no-install-recommends": options.install_recommends is False,
        "--allow-unauthenticated": options.skip_verify,
        "--allow-downgrades": options.allow_downgrades,
        "--force-yes": options.force_yes,
        "--download-only": options.downloadonly,
    }
    argv = ["apt-get", "-q", "-y", "-oDPkg::Use-Pty=0", *_LITERAL_NAMES, *_release(options)]
    run_unattended([*argv, *chosen(flags), *arguments], env=options.environment())


def _release(options: Options) -> list[str]:
    release = options.fromrepo or options.repo
    return ["-o", f"APT::Default-Release={release}"] if release else []
