"""The objects behind `__grains__`, `__salt__` and the other globals of users' modules."""

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from copy import deepcopy
from typing import Any

from saltern.errors import UnknownFunctionError


class Live(MutableMapping[Any, Any]):
    """A mapping that is fetched at each use: never too early, and never out of date.

    Salt's dunders are no dicts either, and `value()` is its way to get at the real one.
    """

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self.value = fetch

    def __getitem__(self, key: Any) -> Any:
        return self.value()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.value()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.value()[key]

    def __iter__(self) -> Iterator[Any]:
        yield from self.value()

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __or__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**self, **other}

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return deepcopy(self.copy(), memo)

    def copy(self) -> dict[Any, Any]:
        return dict(self)

    __copy__ = copy


class Opts(Live):
    """The settings. As in Salt, `grains` and `pillar` among them are the minion's whole ones."""

    def __init__(self, fetch: Callable[[], Any], **extras: Live) -> None:
        super().__init__(fetch)
        self._extras = extras

    def __getitem__(self, key: Any) -> Any:
        return self._extras[key].value() if key in self._extras else self.value()[key]

    def copy(self) -> dict[Any, Any]:
        return dict(self.value())


class MasterOpts(Opts):
    """Code asks whether `grains` is in them to learn if it acts for a minion. Here it does not."""

    def __init__(self, opts: Opts) -> None:
        super().__init__(opts.value, **opts._extras)

    def __contains__(self, key: object) -> bool:
        return key not in self._extras and key in self.value()


def unwrap(value: Any) -> Any:
    return value.value() if isinstance(value, Live) else value


def plain(value: Any) -> Any:
    """A copy of users' data in which every mapping is a dict, as messages and outputters need."""
    if isinstance(value, dict | Live):
        return {key: plain(each) for key, each in unwrap(value).items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    return tuple(map(plain, value)) if type(value) is tuple else value


class MissingFunctionError(KeyError):
    """A KeyError, as users' code expects, that reads as a sentence."""

    def __str__(self) -> str:
        return str(self.args[0])


class Functions(MutableMapping[str, Callable[..., Any]]):
    """Functions by name: `__salt__["cmd.run"]`, or `__salt__.cmd.run`."""

    def __init__(
        self, resolve: Callable[[str], Callable[..., Any]], names: Callable[[], Iterable[str]]
    ) -> None:
        self._resolve, self._names = resolve, names
        self._assigned: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        try:
            return self._assigned.get(name) or self._resolve(str(name))
        except UnknownFunctionError as error:
            raise MissingFunctionError(str(error)) from None

    def __setitem__(self, name: str, function: Callable[..., Any]) -> None:
        self._assigned[name] = function

    def __delitem__(self, name: str) -> None:
        del self._assigned[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._names(), *self._assigned}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:  # counting them would import every module
        return True

    def __getattr__(self, module: str) -> "_Module":
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def value(self) -> "Functions":
        return self


class _Module:
    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Callable[..., Any]:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError as error:
            raise AttributeError(str(error)) from None
