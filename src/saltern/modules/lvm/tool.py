"""Running `lvm`. It has no input, so it answers "no" to each question that `--yes` does not."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word, operand
from saltern.host.process import Finished
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool

_NOT_THERE = re.compile(r"not found|Failed to find|Cannot use|excluded by a filter")


def lvm(*arguments: object, yes: bool = False, check: bool = True) -> Finished:
    return run_tool(find_tool("lvm"), *arguments, *(["--yes"] if yes else []), check=check)


def display(command: str, name: str, fields: Sequence[str], more: int = 0) -> dict[str, Any]:
    """A report by its first field. Each line ends with `more` fields that are left out."""
    said = lvm(command, "--colon", *([operand(name, "name")] if name else []), check=False)
    if said.retcode and not (name and _NOT_THERE.search(said.stderr)):
        raise CommandError(f"{command} failed: {said.stderr.strip()}")
    width = len(fields) + more
    rows = (line.strip().rsplit(":", width - 1) for line in said.stdout.splitlines())
    return {row[0]: dict(zip(fields, row, strict=False)) for row in rows if len(row) == width}


def options(given: Mapping[str, Any], valued: str, switches: str = "") -> list[str]:
    """Keywords as options. `valued` and `switches` list those that are allowed."""
    words = []
    for key, value in given.items():
        if key in switches.split():
            words += [f"--{key}"] if value else []
        elif key not in valued.split():
            raise ArgumentError(f"'{key}' is not one of: {valued} {switches}".strip())
        elif value is not None:
            words += [f"--{key}", {"True": "y", "False": "n"}.get(str(value), str(value))]
    return words


def device_list(devices: Collection[str]) -> list[str]:
    if not devices:
        raise ArgumentError("At least one device is required")
    return [operand(device, "device") for device in devices]


def name_of(value: Any, what: str) -> str:
    """A group's or a volume's name. With a slash, or empty, it would mean something else."""
    return one_word(value, what, "/")
