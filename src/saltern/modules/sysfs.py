"""The kernel's attributes under /sys. A key is a path, with or without that prefix."""

import os
import re
import stat
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.paths import is_below
from saltern.registry import Context, ReadContext, execution

_ROOT = "/sys"
_ACCESS = {stat.S_IRUSR: "r", stat.S_IWUSR: "w", stat.S_IRUSR | stat.S_IWUSR: "rw"}


@execution("sysfs.target", effect="reads")
def target(ctx: ReadContext, key: str, full: bool = True) -> str | bool:
    """Give the path that a key leads to or, without `full`, its last part; False if it is missing.

    Example: salt '*' sysfs.target class/net/eth0/device/driver full=False
    """
    path = _path(key)
    return os.path.exists(path) and (path if full else os.path.basename(path))


@execution("sysfs.interfaces", effect="reads")
def interfaces(ctx: ReadContext, root: str) -> dict[str, list[str]] | bool:
    """List the attributes below a folder as `r`, `w` and `rw`; False if it is no folder.

    Example: salt '*' sysfs.interfaces block/sda/queue
    """
    return os.path.isdir(path := _path(root)) and _attributes(ctx, path)


@execution("sysfs.read", effect="reads")
def read(ctx: ReadContext, key: Any, root: str = "") -> Any:
    """Give an attribute, all below a folder, or each of a list; False for what cannot be read.

    Example: salt '*' sysfs.read block/sda/queue/scheduler
    """
    if isinstance(key, list):
        values = {each: read(ctx, each, root) for each in key}
        return {each: value for each, value in values.items() if value is not False}
    if not os.path.isdir(path := _path(os.path.join(root, str(key)))):
        return _value(path)
    found, tree = _attributes(ctx, path), dict[str, Any]()
    for name, value in read(ctx, found["r"] + found["rw"], path).items():
        *folders, last = name.split("/")
        branch = tree
        for folder in folders:
            branch = branch.setdefault(folder, {})
        branch[last] = value
    return tree


@execution("sysfs.write", effect="writes")
def write(ctx: Context, key: str, value: Any) -> bool:
    """Set an attribute until the next boot.

    Example: salt '*' sysfs.write block/sda/queue/scheduler none
    """
    try:
        with open(os.open(_path(key), os.O_WRONLY | os.O_TRUNC), "w") as attribute:
            attribute.write(f"{as_text(value)}\n")
    except OSError as error:
        raise CommandError(f"Cannot set {key} to {value}: {error.strerror}") from None
    return True


@execution("sysfs.attr", effect="writes")
def attr(ctx: Context, key: str, value: Any = None) -> Any:
    """Read an attribute or, given a value, set it. For a folder, give its path.

    Example: salt '*' sysfs.attr kernel/mm/transparent_hugepage/enabled never
    """
    if os.path.isdir(path := _path(key)):
        return path
    return _value(path) if value is None else write(ctx, key, value)


def as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _path(key: str) -> str:
    path = os.path.realpath(os.path.join(_ROOT, key))
    if path != _ROOT and not is_below(path, _ROOT):
        raise ArgumentError(f"{key} is not under {_ROOT}")
    return path


def _attributes(ctx: ReadContext, folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {"r": [], "w": [], "rw": []}
    for each in ctx.host.walk(folder):
        if each.kind == "file" and (access := _ACCESS.get(each.mode & 0o600)):
            found[access].append(os.path.relpath(each.path, folder))
    return found


def _value(path: str) -> str | float | bool:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as attribute:
            text = attribute.read().strip()
    except (OSError, UnicodeError):
        return False
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):  # with leading zeros it is a mask or an id
        return float(text) if "." in text else int(text)
    return text
