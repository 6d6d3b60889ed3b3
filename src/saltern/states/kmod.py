"""The states of kernel modules."""

from collections.abc import Callable
from typing import Any

from saltern.errors import CommandError, StateError
from saltern.modules import kmod
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery


@state("kmod.present")
def present(ctx: Context, name: str, persist: bool = False, mods: Any = None) -> Plan:
    """Keep a kernel module, or the list `mods`, loaded. `persist` loads them at each boot too.

    Example:
        br_netfilter:
          kmod.present:
            - persist: True
    """
    wanted = _names(name, mods)
    held = set(kmod.mod_list(ctx))
    if persist:
        held &= set(kmod.mod_list(ctx, only_persist=True))
    held.update(kmod.built_in())
    lacking = [mod for mod in wanted if kmod.module_name(mod) not in held]
    if not lacking:
        return Plan(comment=f"{_subject(wanted)} already present")

    def load(mod: str) -> list[str]:
        if not kmod.is_loaded(ctx, mod) and not kmod.check_available(ctx, mod):
            raise CommandError("it is unavailable")
        return kmod.load(ctx, mod, persist)

    predicted = Change(f"{_subject(lacking)} set to be loaded")
    return Plan([Discovery(predicted, lambda: _each(lacking, load, "load", "loaded"))])


@state("kmod.absent")
def absent(
    ctx: Context, name: str, persist: bool = False, comment: bool = True, mods: Any = None
) -> Plan:
    """Keep a kernel module, or the list `mods`, unloaded.

    `persist` takes them off the boot list too: by commenting them out, unless `comment` is off.

    Example:
        pcspkr:
          kmod.absent:
            - persist: True
    """
    unwanted = _names(name, mods)
    held = {*kmod.mod_list(ctx), *(kmod.mod_list(ctx, only_persist=True) if persist else ())}
    surplus = [mod for mod in unwanted if kmod.module_name(mod) in held]
    if not surplus:
        return Plan(comment=f"{_subject(unwanted)} already removed")

    def remove(mod: str) -> list[str]:
        return kmod.remove(ctx, mod, persist, comment)

    predicted = Change(f"{_subject(surplus)} set to be removed")
    return Plan([Discovery(predicted, lambda: _each(surplus, remove, "remove", "removed"))])


def _each(mods: list[str], act: Callable[[str], list[str]], verb: str, past: str) -> Change:
    """One module's failure does not hold back the others."""
    changes: dict[str, str] = {}
    done, failures = [], []
    for mod in mods:
        try:
            changes |= dict.fromkeys(act(mod), past)
            done.append(mod)
        except CommandError as error:
            failures.append(f"Failed to {verb} kernel module {mod}: {error}")
    noun = "module" if len(done) == 1 else "modules"
    lines = [f"{past.capitalize()} kernel {noun} {', '.join(done)}"] if done else []
    if failures:
        raise StateError("\n".join(lines + failures), changes)
    return Change(lines[0], changes)


def _names(name: str, mods: Any) -> list[str]:
    return list(dict.fromkeys(map(str, mods))) if isinstance(mods, list) else [name]


def _subject(mods: list[str]) -> str:
    if len(mods) == 1:
        return f"Kernel module {mods[0]} is"
    return f"Kernel modules {', '.join(mods)} are"
