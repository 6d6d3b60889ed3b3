"""The text of an fstab."""

import re
from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, one_word
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.registry.types import absolute

# One device of these kinds is often mounted in many places, so it identifies no entry.
_SHARED_DEVICES = (
    *("none", "tmpfs", "ramfs", "sysfs", "proc", "fusectl", "debugfs", "securityfs", "devtmpfs"),
    *("cgroup", "cgroup2", "overlay", "nfs", "nfs4", "cifs", "glusterfs", "btrfs", "ceph"),
)


class Entry(Struct, frozen=True):
    """The fields are unescaped. Their names are those that `match_on` takes."""

    device: str
    name: str
    fstype: str
    opts: tuple[str, ...]
    dump: str = "0"
    pass_num: str = "0"

    @property
    def is_bind(self) -> bool:
        return "bind" in self.opts or "rbind" in self.opts

    def line(self) -> str:
        device, name, opts = map(escape, (self.device, self.name, ",".join(self.opts)))
        return f"{device}\t\t{name}\t{self.fstype}\t{opts}\t{self.dump} {self.pass_num}\n"

    def agrees(self, other: "Entry", fields: Any = None) -> bool:
        return all(
            set(self.opts) == set(other.opts)
            if field == "opts"
            else getattr(self, field) == getattr(other, field)
            for field in fields or self.__struct_fields__
        )


def escape(text: str) -> str:
    return re.sub(r"[ \t\\]|^#", lambda found: f"\\{ord(found[0]):03o}", text)


def unescape(text: str) -> str:
    return re.sub(r"\\([0-3][0-7]{2})", lambda found: chr(int(found[1], 8)), text)


def read_field(value: Any, what: str) -> str:
    """A user may write a space as it is, as the fstab does, or as a shell does."""
    return one_line(unescape(str(value)).replace("\\ ", " "), what)


def read_point(name: str) -> str:
    return _trimmed(absolute(read_field(name, "the mount point")))


def read_device(device: Any) -> str:
    text = read_field(device, "the device")
    if not device or text.startswith("-"):
        raise ArgumentError(f"Invalid device {device!r}")
    return text


def read_options(opts: Any) -> tuple[str, ...]:
    return split_options(read_field(",".join(map(str, as_list(opts))), "the options"))


def split_options(text: str) -> tuple[str, ...]:
    """A comma is part of an option between quotes, or doubled in a password."""
    return tuple(re.findall(r'pass(?:word)?=(?:[^,]|,,)*|(?:"[^"]*"|[^,])+', text)) or ("defaults",)


def make_entry(
    name: str, device: str, fstype: str, opts: Any, dump: int = 0, pass_num: int = 0
) -> Entry:
    point = name if name in ("none", "swap") else read_point(name)
    kind = one_word(fstype, "file system type")
    return Entry(read_device(device), point, kind, read_options(opts), str(dump), str(pass_num))


def parse_line(line: str) -> Entry | None:
    fields = line.split()
    if len(fields) < 3 or fields[0].startswith("#"):
        return None
    device, name, fstype, *rest = map(unescape, fields)
    opts = split_options(rest[0] if rest else "")
    numbers = [each for each in rest[1:3] if each.isdecimal()]
    return Entry(device, _trimmed(name), fstype, opts, *numbers)


def parse_fstab(text: str) -> list[Entry]:
    return list(filter(None, map(parse_line, split_lines(text))))


def counterparts(held: list[Entry], wanted: Entry, match_on: Any = "auto") -> list[Entry]:
    """The entries that `wanted` takes the place of."""
    for fields in _ways_to_match(wanted, match_on):
        if found := [each for each in held if each.agrees(wanted, fields)]:
            return found
    return []


def entry_status(old: list[Entry], wanted: Entry) -> str:
    """What an entry is to its counterparts: "new", "change" or "present"."""
    if not old:
        return "new"
    return "present" if any(each.agrees(wanted) for each in old) else "change"


def with_entry(text: str, wanted: Entry, match_on: Any = "auto") -> tuple[str, str]:
    """The new text, and the entry's status."""
    old = counterparts(parse_fstab(text), wanted, match_on)
    status = entry_status(old, wanted)
    if status == "new":
        text = terminated(text) + wanted.line()
    elif status == "change":
        lines = split_lines(text)
        lines[[parse_line(line) for line in lines].index(old[-1])] = wanted.line()
        text = "".join(lines)
    return text, status


def entries_at(held: list[Entry], name: str, device: str | None) -> list[Entry]:
    """The entries for a mount point: all of them, or those of one device."""
    point = _trimmed(read_field(name, "the mount point"))
    wanted = read_device(device) if device else None
    return [each for each in held if each.name == point and wanted in (None, each.device)]


def without_entries(text: str, name: str, device: str | None) -> str:
    unwanted = entries_at(parse_fstab(text), name, device)
    return "".join(line for line in split_lines(text) if parse_line(line) not in unwanted)


def _ways_to_match(wanted: Entry, match_on: Any) -> list[list[str]]:
    if match_on != "auto":
        fields = as_list(match_on)
        if not fields or any(field not in Entry.__struct_fields__ for field in fields):
            raise ArgumentError(f"match_on takes any of {', '.join(Entry.__struct_fields__)}")
        return [fields]
    if wanted.fstype == "swap":
        return [["device"]]
    if wanted.fstype in _SHARED_DEVICES or wanted.is_bind:
        return [["name"]]
    return [["name"], ["device"]]


def _trimmed(path: str) -> str:
    return path.rstrip("/") or "/"
