"""Packages through pacman."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from saltern.errors import CommandError
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.pkg.files import files_below, read_config
from saltern.modules.pkg.interface import Group, Inventory, Offer, Options
from saltern.modules.pkg.pacman.config import CONFIG, ignored, with_ignored
from saltern.modules.pkg.tools import chosen, run_unattended
from saltern.modules.pkg.versions import compare_pacman
from saltern.registry import Context

_NAME = re.compile(r"[\w@+][\w@+.-]*", re.ASCII)
_DETAILS = {"name": "NAME", "version": "VERSION", "arch": "ARCH", "packager": "PACKAGER"}
_DETAILS |= {"license": "LICENSE", "url": "URL", "summary": "DESC"}
_UNMET = 127  # of --deptest


class Pacman:
    overrides_holds = False
    keeps_residue = False
    unheld_word = ""

    @cached_property
    def _database(self) -> str:
        found = re.search(r"(?m)^\s*DBPath\s*=\s*(.*\S)", read_config(CONFIG))
        return os.path.join(found[1] if found else "/var/lib/pacman", "local")

    def compare(self, one: str, other: str) -> int:
        return compare_pacman(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        return name

    def database_files(self) -> list[str]:
        return [self._database, CONFIG]

    def inventory(self) -> Inventory:
        """The database has a folder NAME-VERSION-RELEASE for each package."""
        found = Inventory(held=ignored(read_config(CONFIG)))
        for entry in self._entries():
            name, version, release = entry.rsplit("-", 2)
            found.installed[name] = [f"{version}-{release}"]
        return found

    def _entries(self) -> list[str]:
        entries = os.listdir(self._database) if os.path.isdir(self._database) else []
        return sorted(entry for entry in entries if entry.count("-") >= 2)

    def details(self) -> dict[str, dict[str, str]]:
        texts = (read_config(f"{self._database}/{entry}/desc") for entry in self._entries())
        records = (dict(re.findall(r"(?m)^%(\w+)%\n(.*)", text)) for text in texts)
        return {
            r["NAME"]: {key: r.get(field, "") for key, field in _DETAILS.items()} for r in records
        }

    def owner(self, path: str) -> str:
        return "".join(_ask("-Qqo", "--", path).split()[:1])

    def files(self, name: str) -> list[str]:
        return [path.rstrip("/") for path in _ask("-Qql", "--", name).splitlines()]

    def is_provided(self, name: str) -> bool:
        if run_unattended(["pacman", "-T", "--", name], accept=(0, _UNMET)).retcode == 0:
            return True
        members = set(_ask("-Sgq", "--", name).split())  # installing a group installs these
        return bool(members) and members <= self.inventory().installed.keys()

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        """The first repository that has a package supplies it, whatever the others have."""
        only = options.fromrepo or options.repo
        offers: dict[str, Offer] = {}
        for repository, name, version, *_ in map(str.split, _ask("-Sl").splitlines()):
            if name in names and only in (None, repository):
                offers.setdefault(name, Offer(version)).versions.append(version)
        return offers

    def upgrades(self, options: Options) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\S+) \S+ -> (\S+)$", _ask("-Qu")))  # not the "[ignored]"

    def identify(self, path: str) -> tuple[str, str]:
        name, version = run_unattended(["pacman", "-Qp", "--", path]).stdout.split()
        return name, version

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        text = _change(["-Sy"], options)
        rows = re.findall(r"(?m)^ *(\S+) (downloading|is up to date)", text)
        return {repository: word == "downloading" for repository, word in rows}

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        flags = chosen({"--needed": not options.reinstall, "--downloadonly": options.downloadonly})
        if files:
            _change(["-U", *flags, "--", *map(os.path.abspath, files)], options)
        if versions:
            prefix = f"{only}/" if (only := options.fromrepo or options.repo) else ""
            names = [prefix + (f"{n}={v}" if v else n) for n, v in versions.items()]
            _change(["-Su" if options.sysupgrade else "-S", *flags, "--", *names], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        _change(["-Rn" if purge else "-R", "--", *versions], options)

    def autoremove(self, purge: bool) -> None:
        if orphans := _ask("-Qdtq").split():
            _change(["-Rsn" if purge else "-Rs", "--", *orphans], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        flags = chosen({"--downloadonly": options.downloadonly})
        if not names:
            _change(["-Su", *flags], options)
        # -S would also install what is missing, and change what is held.
        elif due := sorted(self.upgrades(options).keys() & names):
            _change(["-S", *flags, "--", *due], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        with SystemFile.locked(ctx, CONFIG) as file:
            file.store(ctx, with_ignored(file.text, names, held))

    def downloads(self) -> list[str]:
        folders = run_unattended(["pacman-conf", "CacheDir"]).stdout.splitlines()
        paths = (path for folder in folders for path in files_below(folder, "*.pkg.tar*"))
        return [path for path in paths if not path.endswith((".sig", ".part"))]

    def clean(self) -> None:
        # --noconfirm would take the default answer, which keeps the packages.
        run_unattended(["pacman", "-Scc"], stdin="y\nn\n")

    def group_names(self, installed: bool) -> list[str]:
        rows = [line.split() for line in _ask("-Sgg").splitlines()]
        present = self.inventory().installed
        lacking = {group for group, member in rows if member not in present}
        return sorted({group for group, _ in rows} - lacking if installed else lacking)

    def group(self, name: str, options: Options) -> Group | None:
        members = _ask("-Sgq", "--", name).split()
        return Group(name, name, default=sorted(set(members))) if members else None


def _ask(*arguments: str) -> str:
    """pacman's status is 1 both when it finds nothing and when it fails."""
    done = run_unattended(["pacman", "--color=never", *arguments], accept=(0, 1))
    if done.retcode and re.search("failed to init|config file", done.stderr):
        raise CommandError(f"pacman failed: {done.stderr.strip()}")
    return done.stdout


def _change(arguments: Sequence[str], options: Options) -> str:
    argv = ["pacman", "--noconfirm", "--color=never", *arguments]
    return run_unattended(argv, env=options.environment()).stdout
