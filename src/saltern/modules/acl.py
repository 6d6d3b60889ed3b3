"""POSIX access control lists, with `getfacl` and `setfacl`."""

import re
from collections.abc import Sequence
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool
from saltern.registry import Context, ReadContext, execution

BITS = {"r": 4, "w": 2, "x": 1}

_KINDS = {name: kind for kind in ("user", "group", "mask", "other") for name in (kind, kind[0])}
_RIGHTS = {"read": "r", "write": "w", "execute": "x"}
_FLAGS = ("suid", "sgid", "sticky")


@execution("acl.version", effect="reads")
def version(ctx: ReadContext) -> str:
    """Give the version of the ACL tools.

    Example: salt '*' acl.version
    """
    return run_tool("getfacl", "--version").stdout.split()[1]


@execution("acl.getfacl", effect="reads")
def getfacl(ctx: ReadContext, *paths: str, recursive: bool = False) -> dict[str, dict[str, Any]]:
    """Give the ACL of each path, with the rights that are in effect under its mask.

    The first entries of `user` and `group` are those of the owner and the owning group.

    Example: salt '*' acl.getfacl /srv/share
    """
    words = ["--absolute-names", *_targets(paths, recursive)]
    said = run_tool(find_tool("getfacl"), *words, errors="surrogateescape").stdout
    acls = (_parse(block.split("\n")) for block in said.split("\n\n") if block)
    return {acl["comment"]["file"]: acl for acl in acls}


@execution("acl.modfacl", effect="writes")
def modfacl(
    ctx: Context,
    acl_type: str,
    acl_name: Any = "",
    perms: Any = "",
    *paths: str,
    recursive: bool = False,
    raise_err: bool = True,
) -> bool:
    """Add or change an entry. `acl_type` is `user`, `group`, `mask` or `other`, or `default:` one.

    Example: salt '*' acl.modfacl group audit rX /var/log/app recursive=True
    """
    entry = f"{_entry(acl_type, acl_name)}:{parse_perms(perms)}"
    run_tool("setfacl", "-m", entry, *_targets(paths, recursive))
    return True


@execution("acl.delfacl", effect="writes")
def delfacl(
    ctx: Context, acl_type: str, acl_name: Any = "", *paths: str, recursive: bool = False
) -> bool:
    """Remove an entry.

    Example: salt '*' acl.delfacl user alice /srv/share
    """
    run_tool("setfacl", "-x", _entry(acl_type, acl_name), *_targets(paths, recursive))
    return True


@execution("acl.wipefacls", effect="writes")
def wipefacls(ctx: Context, *paths: str, recursive: bool = False, raise_err: bool = True) -> bool:
    """Remove all entries but those of the owner, the owning group and others.

    Example: salt '*' acl.wipefacls /srv/share recursive=True
    """
    run_tool("setfacl", "-b", *_targets(paths, recursive))
    return True


def parse_type(acl_type: str) -> tuple[bool, str]:
    """Whether it is a default entry, and its kind."""
    prefix, _, kind = acl_type.rpartition(":")
    if prefix not in ("", "d", "default") or kind not in _KINDS:
        raise ArgumentError(
            f"Invalid acl_type '{acl_type}': give [default:]user, group, mask or other"
        )
    return bool(prefix), _KINDS[kind]


def parse_perms(perms: Any) -> str:
    if re.fullmatch("[0-7]", text := str(perms)):
        return show_bits(int(text))
    if text.strip("rwxX-"):
        raise ArgumentError(f"Invalid perms {perms!r}: give letters of 'rwxX', or one octal digit")
    return text or "-"


def show_bits(bits: int) -> str:
    return "".join(letter if bits & bit else "-" for letter, bit in BITS.items())


def _entry(acl_type: str, acl_name: Any) -> str:
    is_default, kind = parse_type(acl_type)
    name = one_line(acl_name, "acl_name", ":,").replace("\\", "\\\\").replace(" ", "\\040")
    return f"{'default:' if is_default else ''}{kind}:{name}"


def _targets(paths: Sequence[str], recursive: bool) -> list[str]:
    if not paths:
        raise ArgumentError("You need to specify at least one file or directory to work with!")
    return [*(["--recursive"] if recursive else []), "--", *paths]


def _parse(lines: list[str]) -> dict[str, Any]:
    pairs = (line[2:].partition(": ") for line in lines if line.startswith("# "))
    comment = {key: _unescape(value) for key, _, value in pairs}
    acl: dict[str, Any] = {"comment": comment, "user": [], "group": []}
    flags = zip(_FLAGS, comment.get("flags", "---"), strict=True)
    acl |= {flag: True for flag, letter in flags if letter != "-"}
    owners = {"user": comment["owner"], "group": comment["group"]}
    for line in (line for line in lines if not line.startswith("#")):
        kind, name, *_, letters = line.removeprefix("default:").split(":")
        rights = {
            "permissions": {right: letter in letters for right, letter in _RIGHTS.items()},
            "octal": sum(BITS.get(letter, 0) for letter in letters),
        }
        place = acl.setdefault("defaults", {}) if line.startswith("default:") else acl
        place.setdefault(kind, []).append({_unescape(name) or owners.get(kind, ""): rights})
    return acl


def _unescape(text: str) -> str:
    return re.sub(r"\\([0-7]{3}|\\)", lambda m: m[1] if m[1] == "\\" else chr(int(m[1], 8)), text)
