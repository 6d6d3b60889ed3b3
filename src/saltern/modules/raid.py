"""Software RAID, with `mdadm`."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_word, operand
from saltern.host.process import Finished, which
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool
from saltern.modules.disk.devices import require_empty
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Names

MISSING = "missing"  # stands for a member that is to be added later

# The first whose folder exists is used.
_CONFIGS = ("/etc/mdadm/mdadm.conf", "/etc/mdadm.conf")
_INITRAMFS_BUILDERS = {"update-initramfs": "-u", "dracut": "--force"}
# Lines that start with a space continue an entry.
_ARRAY_ENTRY = re.compile(r"^ARRAY\s+(\S+).*(?:\n[ \t]+\S.*)*\n?", re.MULTILINE)
_MEMBER = re.compile(
    r"\s*(?P<number>\d+)\s+(?P<major>\d+)\s+(?P<minor>\d+)\s+(?P<raiddevice>\S+)"
    r"\s+(?P<state>.*?)\s+(?P<device>/dev/\S+)"
)


@execution("raid.list", effect="reads")
def list_(ctx: ReadContext) -> dict[str, dict[str, str]]:
    """Describe each array that is running.

    Example: salt '*' raid.list
    """
    arrays = {}
    for device, line in _scan().items():
        pairs = (word.partition("=") for word in line.split()[2:])
        arrays[device] = {"device": device} | {key.lower(): value for key, _, value in pairs}
    return arrays


@execution("raid.detail", effect="reads")
def detail(ctx: ReadContext, device: str = "/dev/md0") -> dict[str, Any]:
    """Give the state of an array and of its `members`.

    Example: salt '*' raid.detail /dev/md0
    """
    facts: dict[str, Any] = {"members": {}}
    for line in _mdadm("--detail", operand(device, "device")).stdout.splitlines():
        key, colon, value = line.partition(" : ")
        if colon:
            facts[key.strip().lower().replace(" ", "_")] = value.strip()
        elif member := _MEMBER.match(line):
            facts["members"][member["number"]] = member.groupdict()
    return facts


@execution("raid.examine", effect="reads")
def examine(ctx: ReadContext, device: str, quiet: bool = False) -> dict[str, str]:
    """Give the RAID superblock of a device; nothing if it has none.

    Example: salt '*' raid.examine /dev/sdb1
    """
    said = _mdadm("--examine", "--export", operand(device, "device"), check=False)
    return dict(line.split("=", 1) for line in said.stdout.splitlines() if "=" in line)


@execution("raid.create", effect="writes")
def create(
    ctx: Context,
    name: str,
    level: Any,
    devices: Names,
    metadata: Any = "default",
    test_mode: bool = False,
    **kwargs: Any,
) -> str:
    """Create an array. A device that holds data is refused unless `force` is set.

    Further keywords are options of `mdadm`, such as `chunk` and `spare-devices`. `test_mode` only
    gives the command.

    Example: salt 'db1' raid.create /dev/md0 level=1 devices='[/dev/sdb, /dev/sdc]'
    """
    words = create_arguments(name, level, devices, metadata, **kwargs)
    if test_mode:
        return shlex.join(["mdadm", *words])
    if not kwargs.get("force"):
        require_empty(ctx, (device for device in devices if device != MISSING))
    return _mdadm(*words).stderr.strip()


def create_arguments(
    name: str, level: Any, devices: Names, metadata: Any = "default", **kwargs: Any
) -> list[str]:
    active = len(devices) - int(kwargs.get("spare-devices", 0))
    words = ["-C", operand(name, "array"), "-R", "-v", "-l", str(level), *_options(kwargs)]
    return [*words, "-e", str(metadata), "-n", str(active), *_members(devices)]


@execution("raid.assemble", effect="writes")
def assemble(
    ctx: Context, name: str, devices: Names, test_mode: bool = False, **kwargs: Any
) -> str | list[str]:
    """Start an array from its members. Further keywords are options of `mdadm`.

    Example: salt 'db1' raid.assemble /dev/md0 '[/dev/sdb, /dev/sdc]'
    """
    words = ["-A", operand(name, "array"), "-v", *_options(kwargs), *_members(devices)]
    return ["mdadm", *words] if test_mode else _mdadm(*words).stderr.strip()


@execution("raid.add", effect="writes")
def add(ctx: Context, name: str, device: str, force: bool = False) -> bool:
    """Add a device to an array. One that holds other data is refused unless `force` is set.

    Example: salt 'db1' raid.add /dev/md0 /dev/sdd
    """
    if not force and examine(ctx, device).get("MD_UUID") != detail(ctx, name)["uuid"]:
        require_empty(ctx, [device])
    _mdadm("--manage", operand(name, "array"), "--add", operand(device, "device"))
    return True


@execution("raid.stop", effect="writes")
def stop(ctx: Context) -> bool:
    """Stop every array that is not in use, and tell whether all have stopped.

    Example: salt 'db1' raid.stop
    """
    return _mdadm("--stop", "--scan", check=False).retcode == 0


@execution("raid.destroy", effect="writes")
def destroy(ctx: Context, device: str) -> bool:
    """Stop an array, erase its members' superblocks and take it out of `mdadm.conf`.

    Its data is lost. An array that is in use is refused. False if there is no such array.

    Example: salt 'db1' raid.destroy /dev/md0
    """
    if not (array := find_array(list_(ctx), device)):
        return False
    members = [member["device"] for member in detail(ctx, device)["members"].values()]
    _mdadm("--stop", device)
    _mdadm("--zero-superblock", *members)
    with SystemFile.locked(ctx, _config()) as config:
        config.store(ctx, _without(config.text, array))
    return True


@execution("raid.save_config", effect="writes")
def save_config(ctx: Context) -> str:
    """Record the running arrays in `mdadm.conf`, and build the initramfs again with that.

    Example: salt 'db1' raid.save_config
    """
    with SystemFile.locked(ctx, _config()) as config:
        text, lines = config.text, _scan()
        for device, array in list_(ctx).items():
            if lines[device] not in text.splitlines():
                text = _without(text, array)
                text += ("\n" if text and not text.endswith("\n") else "") + f"{lines[device]}\n"
        config.store(ctx, text)
    for builder, option in _INITRAMFS_BUILDERS.items():
        if which(builder):
            return run_tool(builder, option).stdout.strip()
    return ""


def find_array(arrays: Mapping[str, dict[str, str]], name: str) -> dict[str, str] | None:
    """An array has several names, such as /dev/md/data and /dev/md127."""
    path = os.path.realpath(name)
    return next((each for key, each in arrays.items() if os.path.realpath(key) == path), None)


def _mdadm(*arguments: str, check: bool = True) -> Finished:
    return run_tool(find_tool("mdadm"), *arguments, check=check)


def _scan() -> dict[str, str]:
    lines = _mdadm("--detail", "--scan").stdout.splitlines()
    return {line.split()[1]: line for line in lines if line.startswith("ARRAY ")}


def _config() -> str:
    return next(path for path in _CONFIGS if os.path.isdir(os.path.dirname(path)))


def _without(config: str, array: Mapping[str, str]) -> str:
    def kept(entry: re.Match[str]) -> str:
        return "" if entry[1] == array["device"] or array["uuid"] in entry[0] else entry[0]

    return _ARRAY_ENTRY.sub(kept, config)


def _members(devices: Names) -> list[str]:
    if not devices:
        raise ArgumentError("At least one device is required")
    return [operand(device, "device") for device in devices]


def _options(keywords: Mapping[str, Any]) -> list[str]:
    return [
        f"--{one_word(key, 'option')}" + ("" if value is True else f"={value}")
        for key, value in keywords.items()
        if value is not False and value is not None
    ]
