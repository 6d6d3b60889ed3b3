"""The states of kernel modules."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.kmod.names import module_name
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Names


@state("kmod.present")
def present(ctx: ReadContext, name: str, persist: bool = False, mods: Names | None = None) -> Plan:
    """Keep a kernel module, or the list `mods`, loaded. `persist` loads them at each boot too.

    Example:
        br_netfilter:
          kmod.present:
            - persist: True
    """
    wanted, loaded = _names(name, mods), ctx.call("kmod.mod_list")
    lacking = _lacking(ctx, wanted, loaded, persist)
    if not lacking:
        return Plan(comment=f"{_subject(wanted)} already present")
    known = _spelt([*loaded, *ctx.call("kmod.available")])
    loadable = [mod for mod in lacking if module_name(mod) in known]
    calls = {mod: Call.of("kmod.load", mod, persist) for mod in loadable}
    predicted = Change(f"{_subject(lacking)} set to be loaded")
    summary = Step(predicted=predicted, done=_loaded(loadable, persist), group="/")
    failures = [
        Step(
            done=Change(f"Failed to load kernel module {mod}: it is unavailable", result=False),
            group=mod,
        )
        for mod in lacking
        if mod not in loadable
    ]
    return Plan([*_steps(calls, loaded, "load", "loaded"), summary, *failures])


@state("kmod.absent")
def absent(
    ctx: ReadContext,
    name: str,
    persist: bool = False,
    comment: bool = True,
    mods: Names | None = None,
) -> Plan:
    """Keep a kernel module, or the list `mods`, unloaded.

    `persist` takes them off the boot list too: by commenting them out, unless `comment` is off.

    Example:
        pcspkr:
          kmod.absent:
            - persist: True
    """
    unwanted, loaded = _names(name, mods), ctx.call("kmod.mod_list")
    surplus = _surplus(ctx, unwanted, loaded, persist)
    if not surplus:
        return Plan(comment=f"{_subject(unwanted)} already removed")
    calls = {mod: Call.of("kmod.remove", mod, persist, comment) for mod in surplus}
    predicted = Change(f"{_subject(surplus)} set to be removed")
    summary = Step(predicted=predicted, done=_removed(surplus, persist), group="/")
    return Plan([*_steps(calls, loaded, "remove", "removed"), summary])


def _lacking(ctx: ReadContext, mods: list[str], loaded: list[str], persist: bool) -> list[str]:
    held = _spelt(loaded)
    if persist:
        held &= _spelt(ctx.call("kmod.mod_list", True))
    held |= _spelt(ctx.call("kmod.built_in"))
    return [mod for mod in mods if module_name(mod) not in held]


def _surplus(ctx: ReadContext, mods: list[str], loaded: list[str], persist: bool) -> list[str]:
    held = _spelt([*loaded, *(ctx.call("kmod.mod_list", True) if persist else ())])
    return [mod for mod in mods if module_name(mod) in held]


def _steps(calls: dict[str, Call], loaded: list[str], verb: str, past: str) -> list[Step]:
    """Each module has a group, so that its failure holds back neither the others nor the summary.

    The summary's group is "/", which no module can be called.
    """
    seen = Call.of("kmod.mod_list").answering(loaded)
    steps: list[Step] = []
    for mod, call in calls.items():
        failed = f"Failed to {verb} kernel module {mod}"
        expect, done = None if steps else seen, _changed(past, failed)
        steps.append(Step(op=call, expect=expect, done=done, failed=failed, group=mod))
    return steps


@reporter
def _changed(ctx: ReadContext, mods: Any, past: str, failed: str) -> Change:
    if not isinstance(mods, list):  # Salt's functions return the text of an error
        raise StateError(f"{failed}: {mods}")
    return Change(changes=dict.fromkeys(mods, past))


@reporter
def _loaded(ctx: ReadContext, _: None, mods: list[str], persist: bool) -> Change:
    left = _lacking(ctx, mods, ctx.call("kmod.mod_list"), persist)
    return _summary("Loaded", [mod for mod in mods if mod not in left])


@reporter
def _removed(ctx: ReadContext, _: None, mods: list[str], persist: bool) -> Change:
    left = _surplus(ctx, mods, ctx.call("kmod.mod_list"), persist)
    return _summary("Removed", [mod for mod in mods if mod not in left])


def _summary(verb: str, mods: list[str]) -> Change:
    noun = "module" if len(mods) == 1 else "modules"
    return Change(f"{verb} kernel {noun} {', '.join(mods)}" if mods else "")


def _names(name: str, mods: Names | None) -> list[str]:
    return [name] if mods is None else list(dict.fromkeys(mods))


def _spelt(mods: list[str]) -> set[str]:
    """As the kernel spells them."""
    return {mod.replace("-", "_") for mod in mods}


def _subject(mods: list[str]) -> str:
    if len(mods) == 1:
        return f"Kernel module {mods[0]} is"
    return f"Kernel modules {', '.join(mods)} are"
