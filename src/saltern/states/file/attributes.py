"""The `attrs` of file.managed: a file's flags, as `lsattr` shows them."""

from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.modules.file.filesystem import SETTABLE_FLAGS
from saltern.ops import Run
from saltern.registry import Change, ReadContext, Step

_LOCKS = set("ai")  # these forbid replacing the file, or changing its owner or mode


def plan_attributes(ctx: ReadContext, name: str, attrs: str, steps: list[Step]) -> list[Step]:
    """Extend the `steps` that manage a file, so that it ends with just these flags."""
    if unknown := set(attrs) - SETTABLE_FLAGS:
        raise ArgumentError(f"'attrs' has flags that cannot be set: {''.join(sorted(unknown))}")
    found = ctx.host.inspect(name, follow_symlinks=True)
    old = ctx.host.flags(found.path) if found.kind == "file" else ""
    # The file system sets "e" by itself, so that one stays.
    added, removed = set(attrs) - set(old) - {"e"}, set(old) & SETTABLE_FLAGS - set(attrs) - {"e"}
    if not (steps or added or removed):
        return []
    # A file that was replaced has lost its flags, so all are set again.
    flags = _signed("+", set(attrs)) + _signed("-", removed)
    last = Step(op=Run(["chattr", *flags, found.path]) if flags else None)
    if added or removed:
        predicted = {"attrs": attrs} if found.exists else {}
        last = replace(
            last,
            predicted=Change(f"The file {name} is set to be changed", predicted),
            done=Change(f"File {name} updated", {"attrs": {"old": old, "new": attrs}}),
        )
    if not (steps and (locks := _LOCKS & set(old))):
        return [*steps, last]
    unlock = Step(op=Run(["chattr", *_signed("-", locks), found.path]), expect=found)
    # In groups, so that the file is locked again even if changing it fails.
    return [unlock, *(replace(s, group="file") for s in steps), replace(last, group="flags")]


def _signed(sign: str, flags: set[str]) -> list[str]:
    return [sign + "".join(sorted(flags))] if flags else []
