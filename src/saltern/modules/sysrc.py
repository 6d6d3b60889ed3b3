"""Variables in FreeBSD's rc.conf and files like it, through sysrc(8)."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, one_word
from saltern.host.tools import run_tool
from saltern.registry import ArgumentGroup, Context, ReadContext, execution
from saltern.registry.types import AbsolutePath

Variables = dict[str, dict[str, str]]  # by file, and then by name


class Place(ArgumentGroup, frozen=True, kw_only=True):
    file: AbsolutePath | None = None
    jail: str | None = None

    def options(self) -> list[str]:
        jail = ["-j", one_word(self.jail, "jail")] if self.jail else []
        return [*(["-f", self.file] if self.file else []), *jail]


def variable_name(name: str) -> str:
    """sysrc would read anything else as an option, or as a shell's expansion."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ArgumentError(f"{name!r} is not the name of a shell variable")
    return name


def read_value(value: Any) -> str:
    """YAML reads YES and NO as booleans."""
    if isinstance(value, bool):
        return "YES" if value else "NO"
    if value is None or isinstance(value, list | dict):
        raise ArgumentError(f"A sysrc value must be a number or text, not {value!r}")
    # sysrc puts it between double quotes as it is, and a shell reads that at every boot.
    return one_line(value, "the value", '"`$\\')


@execution("sysrc.get", effect="reads")
def get(
    ctx: ReadContext, name: str | None = None, *, place: Place, includeDefaults: bool = False
) -> Variables | None:
    """Give a variable, or all that are set, under the file that sets it; None if none does.

    `includeDefaults` adds those of /etc/defaults/rc.conf to the whole list.

    Example: salt '*' sysrc.get sshd_enable
    """
    asked = ["-i", variable_name(name)] if name else ["-A" if includeDefaults else "-a"]
    said = run_tool("sysrc", "-v", *place.options(), *asked, check=not name).stdout
    found: Variables = {}
    for file, variable, value in re.findall(r"(?m)^(/.*?): (\w+): ?(.*)", said):
        found.setdefault(file, {})[variable] = value
    return found or None


@execution("sysrc.set", effect="writes")
def set_(ctx: Context, name: str, value: Any, *, place: Place) -> Variables | None:
    """Set a variable, and give it as `sysrc.get` does.

    Example: salt '*' sysrc.set sshd_flags '-p 2222'
    """
    with ctx.applier.hold_named("sysrc"):  # it has no lock of its own
        run_tool("sysrc", *place.options(), f"{variable_name(name)}={read_value(value)}")
    return get(ctx, name, place=place)


@execution("sysrc.remove", effect="writes")
def remove(ctx: Context, name: str, *, place: Place) -> str:
    """Remove a variable from every file that sets it.

    Example: salt '*' sysrc.remove sshd_flags
    """
    with ctx.applier.hold_named("sysrc"):
        run_tool("sysrc", *place.options(), "-x", variable_name(name))
    return f"{name} removed"
