"""Flattening high data into low chunks."""

from collections.abc import Callable, Iterator
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.engine.low import High, Low, as_list, modules_of, states_of

_INHERITED = ("__sls__", "__env__", "__sls_included_from__")


def flatten(high: High) -> Iterator[Low]:
    """One chunk for each module of each ID, or for each of its `names`."""
    for state_id, body in states_of(high):
        inherited = {key: body[key] for key in _INHERITED if key in body}
        for module, items in modules_of(body):
            low = {"state": module, "name": state_id, **inherited, "__id__": state_id}
            names: list[Any] = []
            for item in items:
                if isinstance(item, dict):
                    low.update(item)
                    names += low.pop("names", ())
            low["state"] = module
            low["fun"] = next(item for item in items if isinstance(item, str))
            if not isinstance(low["name"], str):
                low["name"] = state_id
            yield from _expand(low, names) if names else (low,)


def _expand(low: Low, names: list[Any]) -> Iterator[Low]:
    distinct = {repr(entry): entry for entry in names}
    for position, entry in enumerate(distinct.values(), 1):
        name, overrides = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
        named = copy_data(low) | {"name": name}
        for override in as_list(overrides or []):
            named.update(override)
        yield named | {"name_order": position, "fun": low["fun"]}


def demote_watches(low: Low, can_watch: Callable[[str], bool]) -> None:
    """For a module without `mod_watch`, to watch is to require."""
    for watch, require in (("watch", "require"), ("watch_any", "require_any")):
        if watch in low and not can_watch(low["state"]):
            low[require] = [*as_list(low.get(require, [])), *as_list(low.pop(watch))]
