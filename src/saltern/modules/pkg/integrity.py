"""The pkg functions that compare installed files with their packages."""

import re
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.modules.pkg.packages import platform_packages
from saltern.modules.pkg.provider import provider_name
from saltern.modules.pkg.targets import package_name
from saltern.modules.pkg.tools import run_unattended
from saltern.registry import ReadContext, execution
from saltern.registry.types import Names

# dpkg prints as rpm does. Each has a command for some packages, and one for all.
_RPM = ("rpm", "--verify", "--nodeps", "--noscripts"), ("--all",)
_VERIFIERS = {"aptpkg": (("dpkg", "--verify"), ()), "yumpkg": _RPM, "zypperpkg": _RPM}
_ROW = r"(?m)^(missing|[SM5DLUGTP.?]{8,9}) +(?:([a-z]) )?(/.*)"
_TYPES = {"c": "config", "d": "doc", "g": "ghost", "l": "license", "r": "readme"}
# For each of rpm's letters, the words of `pkg.verify` and of `pkg.modified`.
_DIFFERENCES = {
    "S": ("size", "size"),
    "M": ("mode", "mode"),
    "5": ("md5sum", "checksum"),
    "D": ("device major/minor number", "device"),
    "L": ("readlink path", "symlink"),
    "U": ("user", "owner"),
    "G": ("group", "group"),
    "T": ("mtime", "time"),
    "P": ("capabilities", "capabilities"),
}


@execution("pkg.verify", effect="reads", unsupported=("verify_options",))
def verify(ctx: ReadContext, *names: Any, ignore_types: Names = ()) -> dict[str, Any]:
    """List the files of these packages, or of all, that are `missing` or have a `mismatch`.

    `ignore_types` may hold config, doc, ghost, license and readme. dpkg compares only content.

    Example: salt '*' pkg.verify httpd ignore_types=config,doc
    """
    found = {}
    for letters, kind, path in _differing_files(ctx, names):
        entry: dict[str, Any] = {"missing": True}
        if letters != "missing":
            entry = {
                "mismatch": [words[0] for key, words in _DIFFERENCES.items() if key in letters]
            }
        if _TYPES.get(kind) not in ignore_types:
            found[path] = entry | ({"type": _TYPES[kind]} if kind in _TYPES else {})
    return found


@execution("pkg.modified", effect="reads")
def modified(ctx: ReadContext, *names: Any, **flags: Any) -> dict[str, list[str]]:
    """As `pkg.verify`, with a list of words for each file. A word as a keyword filters by it.

    The words are size, mode, checksum, device, symlink, owner, group, time, capabilities, missing
    and config.

    Example: salt '*' pkg.modified checksum=True config=False
    """
    known = {"missing", "config", *(words[1] for words in _DIFFERENCES.values())}
    if unknown := flags.keys() - known:
        raise ArgumentError(f"'{min(unknown)}' is not one of: {', '.join(sorted(known))}")
    found = {}
    for letters, kind, path in _differing_files(ctx, names):
        words = [both[1] for key, both in _DIFFERENCES.items() if key in letters]
        words += ["missing"] * (letters == "missing") + ["config"] * (kind == "c")
        if all((word in words) == bool(wanted) for word, wanted in flags.items()):
            found[path] = words
    return found


def _differing_files(ctx: ReadContext, names: tuple[Any, ...]) -> list[tuple[str, str, str]]:
    packages = platform_packages(ctx, "verify")
    if provider_name(ctx) not in _VERIFIERS:
        raise CommandError("Only dpkg and rpm can verify installed files")
    wanted = [package_name(packages.manager, name) for name in names]
    if missing := [name for name in wanted if name not in packages.inventory.installed]:
        raise CommandError(f"Not installed: {', '.join(missing)}")
    command, everything = _VERIFIERS[provider_name(ctx)]
    # rpm's status counts the packages that differ.
    done = run_unattended([*command, *(wanted or everything)], accept=range(256))
    rows = re.findall(_ROW, done.stdout)
    if done.retcode and not rows:
        raise CommandError(f"{command[0]} could not verify: {done.stderr.strip()}")
    return rows
