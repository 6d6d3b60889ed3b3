"""Where two pillars or two low states differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from saltern.migration.compare.records import Low

ABSENT = "<absent>"
Path = tuple[Any, ...]
StateKey = tuple[str, str, str, str]

_REQUISITES = ("require", "watch", "onchanges", "onfail", "prereq", "listen", "use")
# Salt before 3008 sorts states as it runs them, and keeps its notes on that in the low state.
_OF_OLD_ORDERING = ("order", "name_order", "prerequired")


class Difference(Struct, frozen=True):
    path: Path
    salt: Any
    saltern: Any


def differing(salt: Any, saltern: Any, path: Path = ()) -> Iterator[Difference]:
    """1, 1.0 and True differ, as they would in a rendered file."""
    if isinstance(salt, dict) and isinstance(saltern, dict):
        for key in salt | saltern:
            yield from differing(salt.get(key, ABSENT), saltern.get(key, ABSENT), (*path, key))
    elif isinstance(salt, list) and isinstance(saltern, list) and len(salt) == len(saltern):
        for index, pair in enumerate(zip(salt, saltern, strict=True)):
            yield from differing(pair[0], pair[1], (*path, index))
    elif repr(salt) != repr(saltern):
        yield Difference(path, salt, saltern)


def key_of(state: Low) -> StateKey:
    function = f"{state['state']}.{state['fun']}"
    return str(state.get("__sls__")), function, str(state["__id__"]), str(state["name"])


def differing_states(
    salt: Sequence[Low], saltern: Sequence[Low], is_ordered: bool
) -> Iterator[Difference]:
    """A path is an SLS, a function and an argument, or fewer: IDs and names can hold secrets.

    `is_ordered` tells whether Salt's list is in the order of the run.
    """
    theirs, ours = ({key_of(state): state for state in side} for side in (salt, saltern))
    for key in theirs | ours:
        if key not in theirs or key not in ours:
            yield Difference(key[:2], theirs.get(key, ABSENT), ours.get(key, ABSENT))
            continue
        # Either side may turn `watch` into `require` if it finds no `mod_watch` on this host.
        ignores_watch = "watch" not in theirs[key] or "watch" not in ours[key]
        left, right = (_comparable(side[key], ignores_watch, is_ordered) for side in (theirs, ours))
        for found in differing(left, right):
            yield Difference((*key[:2], found.path[0]), found.salt, found.saltern)
    if is_ordered and theirs.keys() == ours.keys():
        pairs = ((left, right) for left, right in zip(theirs, ours, strict=True) if left != right)
        if first := next(pairs, None):
            yield Difference((*first[0][:2], "order"), *first)


def _comparable(state: Low, ignores_watch: bool, is_ordered: bool) -> Low:
    state = {key: value for key, value in state.items() if key == "__env__" or str(key)[:2] != "__"}
    if ignores_watch and isinstance(state.get("watch"), list):
        state["require"] = [*state.get("require", []), *state.pop("watch")]
    for key in _REQUISITES:
        if isinstance(state.get(key), list):  # repeats have no effect
            state[key] = sorted(set(map(repr, state[key])))
    for key in () if is_ordered else _OF_OLD_ORDERING:
        state.pop(key, None)
    return state
