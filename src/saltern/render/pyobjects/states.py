"""The objects with which a `pyobjects` file declares states."""

from collections.abc import Callable
from typing import Any, NamedTuple

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError

_REQUISITES = {
    f"{kind}{suffix}"
    for kind in ("listen", "onchanges", "onfail", "prereq", "require", "use", "watch")
    for suffix in ("", "_in", "_any", "_all")
}


class Extended(NamedTuple):
    """`extend("id")`, given in place of an ID."""

    id: str


class Declarations:
    """What one file has declared so far."""

    def __init__(self) -> None:
        self.is_open = True
        self.enclosing: list[Reference] = []  # those of the `with` blocks that are open
        self._states: dict[Any, dict[str, Any]] = {}
        self._extends: dict[Any, dict[str, Any]] = {}
        self._includes: list[str] = []

    def include(self, *names: str) -> None:
        if self.is_open:
            self._includes += names

    def add(self, target: Any, function: str, arguments: dict[str, Any]) -> None:
        if not self.is_open:
            return
        is_extension = isinstance(target, Extended)
        state_id = target.id if is_extension else target
        body = (self._extends if is_extension else self._states).setdefault(state_id, {})
        if function in body:
            raise ArgumentError(f"{function} is declared twice with the ID '{state_id}'")
        for outer in self.enclosing:
            arguments[outer.requisite] = [*as_list(arguments.get(outer.requisite)), outer]
        for key in _REQUISITES & arguments.keys():
            named = as_list(arguments[key])
            arguments[key] = [each() if isinstance(each, Reference) else each for each in named]
        body[function] = [{key: arguments[key]} for key in sorted(arguments)]

    def high(self) -> dict[Any, Any]:
        others = {"include": self._includes, "extend": self._extends}
        return self._states | {key: value for key, value in others.items() if value}


class Reference:
    """Names a state. As a `with` block, it is a requisite of every state inside."""

    def __init__(self, declared: Declarations, module: str, state_id: Any, requisite: str) -> None:
        self._declared, self._module, self._id = declared, module, state_id
        self.requisite = requisite

    def __call__(self) -> dict[str, Any]:
        return {self._module: self._id}

    def __enter__(self) -> None:
        self._declared.enclosing.append(self)

    def __exit__(self, *raised: object) -> None:
        self._declared.enclosing.pop()


class StateModule:
    """`File.managed(id, ...)` declares a state, and `File(id)` refers to one."""

    def __init__(self, module: str, declared: Declarations) -> None:
        self._module, self._declared = module, declared

    def __call__(self, id_: Any, requisite: str = "require") -> Reference:
        return Reference(self._declared, self._module, id_, requisite)

    def __getattr__(self, function: str) -> Callable[..., Reference]:
        if function.startswith("_"):
            raise AttributeError(function)

        def declare(id_: Any, **arguments: Any) -> Reference:
            self._declared.add(id_, f"{self._module}.{function}", arguments)
            return self(id_.id if isinstance(id_, Extended) else id_)

        return declare
