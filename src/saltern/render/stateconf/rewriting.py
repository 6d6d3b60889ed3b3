"""What `stateconf` does to the states of one file."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from saltern.dialect.merging import copy_data
from saltern.errors import ArgumentError

High = dict[Any, Any]

_NO_STATES = ("include", "exclude", "extend")
_AFTER = ("require", "watch", "listen", "onchanges", "onfail")
_BEFORE = tuple(f"{kind}_in" for kind in _AFTER)
_REQUISITES = (*_AFTER, *_BEFORE, "use", "use_in")


class _State(NamedTuple):
    id: Any
    module: str
    arguments: list[Any]

    def given(self, *names: str) -> Iterator[Any]:
        for item in self.arguments:
            if isinstance(item, dict):
                yield from (value for key, value in item.items() if key in names)

    def references(self, kinds: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        lists = (each for each in self.given(*kinds) if isinstance(each, list))
        return (item for items in lists for item in items if isinstance(item, dict))


class Rewriter:
    def __init__(self, sls: str, saltenv: str, settings: Mapping[str, Any]) -> None:
        self._sls, self._saltenv = sls, saltenv
        self._function = settings.get("stateconf_state_func", "stateconf.set")
        self._module = self._function.partition(".")[0]
        self._start = settings.get("stateconf_start_state", ".start")
        self._goal = settings.get("stateconf_goal_state", ".goal")

    def rewrite(self, data: Any, flags: set[str]) -> High:
        """Flags: `o` chains the states in order, `s` adds a start, and `G` leaves out the goal."""
        if not isinstance(data, dict):
            raise ArgumentError("the file does not render to a dictionary")
        high = copy_data(data)
        states = _states(high)
        self._resolve_includes(high)
        if "o" in flags:
            _chain(states)
        if "s" in flags and states:
            self._add(high, self._start, {"require_in": [{states[0].module: states[0].id}]})
        if "G" not in flags:
            self._add(high, self._goal, {"require": [{s.module: s.id} for s in _states(high)]})
        if isinstance(high.get("extend"), dict):
            self._qualify_ids(high["extend"], gives_names=False)
        self._qualify_ids(high, gives_names=True)
        return high

    def settings_in(self, high: High) -> Iterator[tuple[Any, dict[str, Any]]]:
        for state in _states(high):
            if state.module == self._module:
                items = (item for item in state.arguments if isinstance(item, dict))
                yield state.id, {key: value for item in items for key, value in item.items()}

    def _add(self, high: High, state_id: str, argument: dict[str, Any]) -> None:
        if state_id in high:
            raise ArgumentError(f"it adds the state '{state_id}', which the file declares too")
        high[state_id] = {self._function: [argument]}

    def _resolve_includes(self, high: High) -> None:
        for at, name in enumerate(high.get("include") or ()):
            if isinstance(name, str) and name.startswith("."):
                high["include"][at] = {self._saltenv: _absolute(name, self._sls)}
        for entry in high.get("exclude") or ():
            if isinstance(entry, dict) and _is_local(entry.get("sls")):
                entry["sls"] = _absolute(entry["sls"], self._sls)

    def _qualify_ids(self, high: High, gives_names: bool) -> None:
        for state in _states(high):
            for reference in state.references(_REQUISITES):
                reference.update({k: self._full_id(v) for k, v in reference.items()})
            is_named = state.module == self._module or list(state.given("name"))
            if gives_names and _is_local(state.id) and not is_named:
                state.arguments.insert(0, {"name": state.id[1:]})
        for state_id in list(filter(_is_local, high)):  # as in Salt, they move to the end
            if (full := self._full_id(state_id)) in high:
                raise ArgumentError(f"'{state_id}' stands for '{full}', which is declared too")
            high[full] = high.pop(state_id)

    def _full_id(self, state_id: Any) -> Any:
        if not _is_local(state_id):
            return state_id
        if "::" in state_id:
            return _absolute(state_id, self._sls)
        name = state_id.lstrip(".")
        sls = _absolute(state_id.removesuffix(name), f"{self._sls}.")
        return f"{sls.removesuffix('.')}::{name}"


def _is_local(name: Any) -> bool:
    return isinstance(name, str) and name.startswith(".")


def _absolute(relative: str, sls: str) -> str:
    name, parts = relative.lstrip("."), sls.split(".")
    if (levels := len(relative) - len(name)) > len(parts):
        raise ArgumentError(f"'{relative}' leads above the top of the tree")
    return ".".join([*parts[:-levels], name])


def _states(high: High) -> list[_State]:
    """Short declarations are written out. The compiler names whatever else is wrong."""
    found = []
    for state_id in [key for key in high if key not in _NO_STATES]:
        if isinstance(body := high[state_id], str):
            body = high[state_id] = {body: []}
        for function, arguments in body.items() if isinstance(body, dict) else ():
            if isinstance(arguments, list):
                found.append(_State(state_id, str(function).partition(".")[0], arguments))
    return found


def _chain(states: list[_State]) -> None:
    places = {(state.module, str(state.id)): at for at, state in enumerate(states)}
    for at, state in enumerate(states):
        if list(state.given("names")):
            raise ArgumentError(f"-o cannot order the 'names' of '{state.id}'. Use a loop")
        for kinds, wrong in ((_AFTER, range(at + 1, len(states))), (_BEFORE, range(at))):
            for module, other in (pair for r in state.references(kinds) for pair in r.items()):
                if places.get((module, str(other)), at) in wrong:
                    raise ArgumentError(f"with -o, '{state.id}' and '{other}' are out of order")
    for previous, state in pairwise(states):
        required = next((each for each in state.given("require") if isinstance(each, list)), None)
        if required is None:
            state.arguments.append({"require": (required := [])})
        required.insert(0, {previous.module: previous.id})
