"""The `selinux` argument of file.managed."""

from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Change, ReadContext, Step
from saltern.registry.types import Table

# The argument's keys, and the parts of a label that they set, in order.
_PARTS = {"seuser": "user", "serole": "role", "setype": "type", "serange": "range"}


def plan_label(ctx: ReadContext, name: str, selinux: Table) -> list[Step]:
    """The step, to follow those that write the file, that gives it these parts of a label."""
    if unknown := selinux.keys() - _PARTS.keys():
        raise ArgumentError(f"'selinux' takes {', '.join(_PARTS)}, not '{min(map(str, unknown))}'")
    if ctx.call("selinux.getenforce") == "Disabled":
        return []
    wanted = {_PARTS[key]: str(value) for key, value in selinux.items() if value}
    path = ctx.host.real_path(name)
    exists = ctx.host.exists(path)
    label = ctx.call("file.get_selinux_context", path) if exists else ""
    old = dict(zip(_PARTS.values(), label.split(":", 3), strict=False)) if ":" in label else {}
    if not (drift := [part for part in wanted if wanted[part] != old.get(part)]):
        return []
    changes = {"selinux": {"Old": _show(old, drift), "New": _show(wanted, drift)}} if exists else {}
    step = Step(
        op=Call.of("file.set_selinux_context", path, **wanted, persist=True),
        expect=Call.of("file.get_selinux_context", path).answering(label) if exists else None,
        predicted=Change(f"The file {name} is set to be changed", changes),
        done=Change(f"File {name} updated", changes),
        failed="Failed to set selinux attributes",
    )
    return [step]


def _show(label: dict[str, str], parts: list[str]) -> str:
    return " ".join(f"{part.capitalize()}: {label[part]}" for part in parts if part in label)
