"""Packages through apk. A hold is an exact version in its list of wanted packages, the world."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cmp_to_key
from typing import Any

from saltern.errors import CommandError
from saltern.modules.pkg.files import files_in, read_config
from saltern.modules.pkg.interface import Inventory, Offer, Options
from saltern.modules.pkg.tools import chosen, run_unattended, with_suffix
from saltern.modules.pkg.versions import compare_apk
from saltern.registry import Context

_NAME = re.compile(r"\w[\w+.:-]*(?<!\.apk)", re.ASCII)
_DATABASE = "/lib/apk/db/installed"
_WORLD = "/etc/apk/world"
_CACHE = "/etc/apk/cache"
_DETAILS = {"name": "P", "version": "V", "arch": "A", "packager": "m", "license": "L"}
_DETAILS |= {"url": "U", "summary": "T"}


class Apk:
    overrides_holds = False
    keeps_residue = False
    unheld_word = ""

    def compare(self, one: str, other: str) -> int:
        return compare_apk(one, other)

    def is_name(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name))

    def normalize(self, name: str) -> str:
        return name

    def database_files(self) -> list[str]:
        return [_DATABASE, _WORLD]

    def inventory(self) -> Inventory:
        rows = re.findall(r"(?m)^P:(.+)\n(?:.+\n)*?V:(.+)", read_config(_DATABASE))
        held = re.findall(r"(?m)^([^\s!@<>=~]+)(?:@[\w-]+)?=", read_config(_WORLD))
        return Inventory({name: [version] for name, version in rows}, held=set(held))

    def details(self) -> dict[str, dict[str, str]]:
        fields = {name: dict(record) for name, record in _records().items()}
        return {
            n: {key: f.get(tag, "") for key, tag in _DETAILS.items()} for n, f in fields.items()
        }

    def owner(self, path: str) -> str:
        return next((name for name, record in _records().items() if path in _paths(record)), "")

    def files(self, name: str) -> list[str]:
        return _paths(_records()[name])

    def is_provided(self, name: str) -> bool:
        provided = " ".join(re.findall(r"(?m)^p:(.+)", read_config(_DATABASE))).split()
        return any(each.partition("=")[0] == name for each in provided)

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        offers = {}
        policy = _run(["policy", "--", *names], options, accept=(0, 1))
        for name, body in re.findall(r"(?m)^(\S+) policy:\n((?: .*\n)*)", policy):
            places = dict(re.findall(r"(?m)^  (\S+):\n((?:    .*\n)*)", body))
            # A repository with an @tag supplies only the packages that ask for that tag.
            usable = [
                version for version, lines in places.items() if re.search(r"    [^@ ]", lines)
            ]
            if name in names and usable:
                offers[name] = Offer(max(usable, key=cmp_to_key(compare_apk)), usable)
        return offers

    def upgrades(self, options: Options) -> dict[str, str]:
        plan = _run(["upgrade", "--simulate", "--no-self-upgrade"], options)
        return dict(re.findall(r"Upgrading ([^\s@]+)\S* \(\S+ -> (\S+)\)", plan))

    def identify(self, path: str) -> tuple[str, str]:
        import tarfile

        try:
            with tarfile.open(path) as archive:
                member = archive.extractfile(".PKGINFO")
                text = member.read().decode() if member else ""
        except (tarfile.TarError, KeyError, EOFError):  # apk 3 has a format of its own
            text = _run(["adbdump", "--", path], Options())
        fields = re.findall(r"(?m)^(?:pkg|  )(name|ver)(?:sion)?(?: =|:) (\S+)", text)
        found = dict(reversed(fields))
        if len(found) < 2:
            raise CommandError(f"{path} is not an apk package")
        return found["name"], found["ver"]

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        text = _run(["update"], options)
        return dict.fromkeys(re.findall(r"(?m)\[(\S+)\]$", text), True)

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        names = [f"{name}={version}" if version else name for name, version in versions.items()]
        if options.downloadonly:
            if not os.path.isdir(_CACHE):
                raise CommandError(f"apk keeps downloads only if {_CACHE} leads to a folder")
            _run(["cache", "--add-dependencies", "download", *names], options)
            return
        again = sorted(self.inventory().installed.keys() & versions) if options.reinstall else []
        with with_suffix(files, ".apk") as paths:
            _run(["add", "--", *names, *paths], options)
        if exact := [name for name, version in versions.items() if version]:
            _run(["add", "--", *exact], options)  # or the version would stay, as a hold
        if again:
            _run(["fix", "--reinstall", "--", *again], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        inventory = self.inventory()
        if held := sorted(inventory.held.intersection(versions)):
            raise CommandError(f"Held: {', '.join(held)}")
        # As with the other tools, what depends on a package goes with it.
        _run(["del", "--rdepends", *chosen({"--purge": purge}), "--", *versions], options)

    def autoremove(self, purge: bool) -> None:
        """apk removes what nothing needs with every change."""

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        if options.downloadonly:
            due = {n: v for n, v in self.upgrades(options).items() if n in names or not names}
            self.install(due, [], options, downgrade=False)
        else:
            _run(["upgrade", "--", *names], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        installed = self.inventory().installed
        if missing := [name for name in names if name not in installed]:
            raise CommandError(f"apk can hold only what is installed: {', '.join(missing)}")
        _run(["add", "--", *(f"{n}={installed[n][0]}" if held else n for n in names)], Options())

    def downloads(self) -> list[str]:
        return files_in(_CACHE, ".apk")

    def clean(self) -> None:
        if os.path.isdir(_CACHE):
            _run(["cache", "--purge", "clean"], Options())


def _records() -> dict[str, list[tuple[str, str]]]:
    """Each installed package's lines, as a one-letter tag and a value."""
    records = (re.findall(r"(?m)^(\w):(.*)", text) for text in read_config(_DATABASE).split("\n\n"))
    return {dict(record)["P"]: record for record in records if record}


def _paths(record: Sequence[tuple[str, str]]) -> list[str]:
    paths, folder = [], ""
    for tag, value in record:
        if tag == "F":
            folder = value
        elif tag == "R":
            paths.append(os.path.join("/", folder, value))
    return paths


def _run(arguments: Sequence[str], options: Options, accept: Sequence[int] = (0,)) -> str:
    flags = chosen({"--allow-untrusted": options.skip_verify})
    if only := options.fromrepo or options.repo:
        flags.append(f"--repository={only}")
    argv = ["apk", "--no-progress", *flags, *arguments]
    return run_unattended(argv, env=options.environment(), accept=accept).stdout
