"""How busy disks are, and what they report of themselves."""

import re
from statistics import fmean
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.tools import run_tool
from saltern.registry import ReadContext, execution
from saltern.registry.types import Names

_SMARTCTL_FAILED = 0b11  # the other bits of its status describe the disk


@execution("disk.iostat", effect="reads")
def iostat(
    ctx: ReadContext, interval: int = 1, count: int = 5, disks: Names = ()
) -> dict[str, dict[str, float]]:
    """Give the means of `count` reports of sysstat's `iostat -x`, by disk. `sys` has the CPU's.

    Example: salt '*' disk.iostat 1 5 disks=sda
    """
    if interval < 1 or count < 1:
        raise ArgumentError("'interval' and 'count' must be at least 1")
    chosen = ["-d", *(one_word(disk, "disk") for disk in disks)] if disks else []
    samples: dict[str, dict[str, list[float]]] = {}
    for table in run_tool("iostat", "-x", *chosen, interval, count).stdout.split("\n\n"):
        head, *rows = [line.split() for line in table.strip().splitlines()] or [[]]
        for row in rows:
            name, *values = ["sys", *row] if head[0] == "avg-cpu:" else row
            for column, value in zip(head[1:], values, strict=False):
                samples.setdefault(name, {}).setdefault(column, []).append(float(value))
    return {
        name: {column: round(fmean(values), 2) for column, values in columns.items()}
        for name, columns in samples.items()
    }


@execution("disk.smart_attributes", effect="reads")
def smart_attributes(
    ctx: ReadContext, dev: str, attributes: Names = (), values: Names = ()
) -> dict[int, dict[str, Any]]:
    """Give an ATA disk's SMART attributes by number: all, or these `attributes` and `values`.

    Example: salt '*' disk.smart_attributes sda attributes=5,197 values=raw_value
    """
    device = one_word(dev, "device") if dev.startswith("/") else f"/dev/{one_word(dev, 'device')}"
    done = run_tool("smartctl", "--attributes", device, check=False)
    table = re.search(r"(?m)^ID# (.*)\n((?: *\d.*\n?)*)", done.stdout)
    if done.retcode & _SMARTCTL_FAILED or not table:
        said = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        raise CommandError(f"smartctl gives no attributes for {device}: {said}")
    columns, found = table[1].lower().split(), {}
    for number, *cells in (row.split(None, len(columns)) for row in table[2].splitlines()):
        if not attributes or number in attributes:
            found[int(number)] = {
                column: int(cell) if cell.isdecimal() else cell
                for column, cell in zip(columns, cells, strict=False)
                if not values or column in values
            }
    return found
