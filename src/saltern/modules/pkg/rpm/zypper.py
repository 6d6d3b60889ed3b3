"""Packages through zypper."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from saltern.modules.pkg.files import files_below, read_config
from saltern.modules.pkg.interface import Offer, Options, Patch, Versions
from saltern.modules.pkg.rpm.architectures import split_architecture
from saltern.modules.pkg.rpm.database import BY_VERSION, RpmDatabase
from saltern.modules.pkg.tools import LOCK_TIMEOUT, chosen, run_unattended, with_suffix
from saltern.registry import Context

_LOCKS = "/etc/zypp/locks"
# From 100 on: updates exist, security updates exist, a reboot is needed, zypper was upgraded.
_SUCCESS = (0, 100, 101, 102, 103)
_NOT_FOUND = 104
_REPOSITORY_SKIPPED = 106
_NO_REPOSITORIES = 6


class Zypper(RpmDatabase):
    lock_files = (_LOCKS,)

    def locked(self) -> set[str]:
        """A lock on a range of versions, or on a patch, is not a hold."""
        return {
            name
            for lock in read_config(_LOCKS).split("\n\n")
            if not re.search(r"(?m)^(version:|type: (?!package))", lock)
            for name in re.findall(r"(?m)^solvable_name: *(\S+) *$", lock)
        }

    def normalize(self, name: str) -> str:
        """An installed `pattern:NAME` is the package that provides it."""
        if name.startswith("pattern:"):
            return self.installed_patterns().get(name.removeprefix("pattern:"), name)
        return super().normalize(name)

    def installed_patterns(self) -> dict[str, str]:
        """The package of each."""
        layout = "--queryformat=[%{=NAME} %{PROVIDENAME} %{PROVIDEVERSION}\n]"
        done = run_unattended(["rpm", "-q", layout, "--whatprovides", "pattern()"], accept=(0, 1))
        rows = re.findall(r"(?m)^(\S+) pattern\(\) (\S+)$", done.stdout)
        return {pattern: package for package, pattern in rows}

    def patterns(self) -> dict[str, dict[str, Any]]:
        """zypper's search leaves out the hidden ones, though they may be installed."""
        rows = _query(["search", "--type=pattern"], Options()).iter("solvable")
        summaries = {row.attrib["name"]: row.get("summary", "") for row in rows}
        installed = self.installed_patterns()
        return {
            name: {"installed": name in installed, "summary": summaries.get(name, "")}
            for name in sorted({*summaries, *installed})
        }

    def is_provided(self, name: str) -> bool:
        if name.startswith("patch:"):
            patch = self.patches(Options()).get(name.removeprefix("patch:"))
            return bool(patch and patch.installed)
        return super().is_provided(name)

    def offers(self, names: Sequence[str], options: Options) -> dict[str, Offer]:
        bare = [split_architecture(name)[0] for name in names if ":" not in name]
        search = ["search", "--details", "--match-exact", "--type=package", *_repos(options)]
        every: Versions = {}
        for row in _query([*search, "--", *bare], options).iter("solvable") if bare else ():
            if (name := self._name(row)) in names:
                every.setdefault(name, []).append(row.attrib["edition"])
        preferred = self._preferred([n for n, v in every.items() if len(set(v)) > 1], options)
        return {
            name: Offer(preferred.get(name) or max(versions, key=BY_VERSION), versions)
            for name, versions in every.items()
        }

    def _preferred(self, names: Sequence[str], options: Options) -> dict[str, str]:
        """Only `info` applies the repositories' priorities, and keeps to a package's vendor."""
        if not names:
            return {}
        text = _run(["info", *_repos(options), "--", *names], options, _REPOSITORY_SKIPPED)
        return dict(re.findall(r"(?m)^Name *: (\S+)\nVersion *: (\S+)", text))

    def upgrades(self, options: Options) -> dict[str, str]:
        rows = _query(["list-updates", *_repos(options)], options).iter("update")
        return {self._name(r): r.attrib["edition"] for r in rows}

    def refresh(self, options: Options, failhard: bool = False) -> Any:
        text = _run(["refresh"], options, _NO_REPOSITORIES)
        current = re.findall(r"Repository '(.+)' is up to date", text)
        fetched = re.findall(r"(?:Retrieving|Building) repository '(.+)' (?:metadata|cache)", text)
        return dict.fromkeys(current, False) | dict.fromkeys(fetched, True)

    def install(
        self,
        versions: Mapping[str, str | None],
        files: Sequence[str],
        options: Options,
        downgrade: bool,
    ) -> None:
        flags = chosen({"--oldpackage": downgrade, "--force": options.reinstall})
        # --from, unlike --repo, leaves the other repositories to supply dependencies.
        flags += _repos(options, "--from") if versions else []
        with with_suffix(files, ".rpm") as paths:
            _change("install", [*flags, "--", *_spell(versions), *paths], options)

    def remove(self, versions: Mapping[str, str | None], purge: bool, options: Options) -> None:
        _run(["remove", "--", *_spell(versions)], options, _REPOSITORY_SKIPPED)

    def autoremove(self, purge: bool) -> None:
        table = _run(["packages", "--unneeded"], Options(), _REPOSITORY_SKIPPED)
        if names := set(re.findall(r"(?m)^i *\|[^|]*\| (\S+)", table)):
            _run(["remove", "--clean-deps", "--", *sorted(names)], Options())

    def upgrade(self, names: Sequence[str], options: Options) -> None:
        if options.dist_upgrade and not names:
            flags = chosen({"--no-allow-vendor-change": options.novendorchange})
            _change("dist-upgrade", [*flags, *_repos(options, "--from")], options)
        else:
            _change("update", [*_repos(options), "--", *names], options)

    def set_held(self, ctx: Context, names: Sequence[str], held: bool) -> None:
        _run(["addlock" if held else "removelock", "--", *names], Options())

    def downloads(self) -> list[str]:
        return files_below("/var/cache/zypp/packages", "*.rpm")

    def clean(self) -> None:
        _run(["clean"], Options())

    def patches(self, options: Options) -> dict[str, Patch]:
        found: dict[str, Patch] = {}
        for row in _query(["list-patches", "--all", *_repos(options)], options).iter("update"):
            patch = found.setdefault(row.attrib["name"], Patch(True, row.findtext("summary", "")))
            patch.installed &= row.get("status") in ("applied", "not-needed")
        return found

    def patch_upgrades(self, ids: Sequence[str], options: Options) -> dict[str, str]:
        plan = _query(["install", "--dry-run", "-l", "--type=patch", "--", *ids], options)
        rows = (row for to in ("install", "upgrade") for row in plan.iterfind(f".//to-{to}/*"))
        return {self._name(r): r.attrib["edition"] for r in rows if r.get("type") == "package"}

    def _name(self, row: ElementTree.Element) -> str:
        return self.normalize(f"{row.get('name')}.{row.get('arch')}")

    def install_patches(self, ids: Sequence[str], options: Options) -> None:
        _change("install", ["--type=patch", "--", *ids], options)


def _spell(versions: Mapping[str, str | None]) -> list[str]:
    """A pattern goes by its capability, which a libsolv without SUSE's additions knows too."""
    return [
        f"{name}={version}" if version else re.sub("^pattern:", "pattern()=", name)
        for name, version in versions.items()
    ]


def _repos(options: Options, flag: str = "--repo") -> list[str]:
    only = options.fromrepo or options.repo
    return [f"{flag}={only}"] if only else []


def _change(verb: str, arguments: Sequence[str], options: Options) -> None:
    flags = {
        "--auto-agree-with-licenses": True,
        "--download-only": options.downloadonly,
        "--recommends": options.install_recommends,
        "--no-recommends": options.install_recommends is False or options.no_recommends,
    }
    _run([verb, *chosen(flags), *arguments], options, _REPOSITORY_SKIPPED)


def _query(arguments: Sequence[str], options: Options) -> ElementTree.Element:
    empty = (_NOT_FOUND, _REPOSITORY_SKIPPED, _NO_REPOSITORIES)
    return ElementTree.fromstring(_run(["--xmlout", *arguments], options, *empty))


def _run(arguments: Sequence[str], options: Options, *also_accept: int) -> str:
    flags = {
        "--no-refresh": arguments[0] != "refresh",
        "--no-gpg-checks": options.skip_verify,
        "--gpg-auto-import-keys": options.gpgautoimport,
    }
    argv = ["zypper", "--non-interactive", "--no-color", *chosen(flags), *arguments]
    env = {"ZYPP_LOCK_TIMEOUT": str(LOCK_TIMEOUT), **options.environment()}
    return run_unattended(argv, env=env, accept=(*_SUCCESS, *also_accept)).stdout
