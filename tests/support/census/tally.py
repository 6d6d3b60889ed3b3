"""Comparing the calls that were counted with the registry. A call is written "KIND NAME"."""

from collections import defaultdict

from saltern.registry.functions import built_in_names, find_built_in

KINDS = ("modules", "states", "runners")


def uncalled(calls, modules=()):
    """The (kind, name) of each function that was called under none of its names."""
    aliases = defaultdict(list)
    for kind in KINDS:
        for name in built_in_names(kind):
            aliases[find_built_in(kind, name).code].append((kind, name))
    if unknown := set(modules) - {_module(name) for each in aliases.values() for _, name in each}:
        raise SystemExit(f"There is no module {', '.join(sorted(unknown))}")
    missing = []
    for names in aliases.values():
        if calls.isdisjoint(f"{kind} {name}" for kind, name in names):
            missing += [each for each in names if not modules or _module(each[1]) in modules][:1]
    return sorted(missing)


def describe(missing):
    if not missing:
        return "Every function is called by a test that asserts its result."
    grouped = defaultdict(list)
    for kind, name in missing:
        grouped[kind, _module(name)].append(name.partition(".")[2])
    lines = [f"  {kind} {module}: {' '.join(names)}" for (kind, module), names in grouped.items()]
    return "\n".join([f"Not called by a test that asserts the result ({len(missing)}):", *lines])


def _module(name):
    return name.partition(".")[0]
