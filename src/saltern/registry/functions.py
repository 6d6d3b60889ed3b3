"""Declaring built-in functions, and finding one without importing the rest.

`file.managed` lives in the module `saltern.states.file` or, where that is a package, in any
module directly inside it. One named after the function, or its first word, is tried first.
"""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from saltern.errors import ArgumentError
from saltern.host import release
from saltern.registry.binding import Signature

if TYPE_CHECKING:
    from saltern.registry.context import Context

F = TypeVar("F", bound=Callable[..., Any])

# As in the names of users' folders: `_modules`, `_states` and so on.
Kind = Literal[
    "modules", "states", "runners", "pillar", "returners", "tops", "beacons", "proxy", "sdb",
    "renderers", "engines", "queues",
]  # fmt: skip

# The most that a call can do, whatever its arguments. What a function does through `ctx.call`
# does not count, since that call has an effect of its own.
#   data: the result follows from arguments, grains, pillar, config and the tree.
#   reads: it observes the host, clock, randomness or network, and at most refreshes a cache.
#   writes: anything else, and every user's function.
Effect = Literal["data", "reads", "writes"]

# What a function reads or changes. On a proxy these are three different things: the machine that
# the proxy runs on, Saltern's own affairs for one id (grains, jobs, cache), and the managed device.
Scope = Literal["host", "minion", "device"]

_HOMES: dict[Kind, str] = {
    "modules": "saltern.modules",
    "states": "saltern.states",
    "runners": "saltern.master.runners",
}
_declared: dict[tuple[Kind, str], "BuiltIn"] = {}


class Function(Protocol):
    """A function that a user can name, whether Saltern's or their own."""

    name: str
    doc: str
    outputter: str | None
    effect: Effect

    def call(self, ctx: "Context", args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run it. A state function returns a `Plan` or an `Opaque`."""

    def accepts(self, keyword: str) -> bool: ...

    def lacks(self, keyword: str) -> bool:
        """Whether Salt acts on this argument and Saltern does not."""

    def keywords(self) -> Collection[str]:
        """The arguments that it names."""


class BuiltIn:
    def __init__(
        self,
        name: str,
        code: Callable[..., Any],
        *,
        effect: Effect = "writes",
        on: Scope = "host",
        only_renders: bool = False,
        outputter: str | None = None,
        unsupported: Collection[str] = (),
    ) -> None:
        self.name, self.code, self.outputter = name, code, outputter
        self.effect: Effect = effect
        self.on: Scope = "minion" if effect == "data" else on
        self.only_renders = only_renders
        self.doc = code.__doc__ or ""
        self.unsupported = unsupported

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.code)

    def call(self, ctx: "Context", args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        for keyword in self.unsupported:
            if kwargs.get(keyword):
                raise ArgumentError(f"{self.name}: Saltern does not support '{keyword}'")
        if self.unsupported:  # left at "off", they ask for nothing
            kwargs = {key: value for key, value in kwargs.items() if not self.lacks(key)}
        try:
            bound_args, bound_kwargs = self.signature.bind(args, kwargs)
        except ArgumentError as error:
            raise ArgumentError(f"{self.name}: {error}") from None
        given = ctx.read_only if self.signature.only_reads else ctx
        return self.code(given, *bound_args, **bound_kwargs)

    def accepts(self, keyword: str) -> bool:
        return keyword in self.signature.parameters or self.signature.takes_more_keywords

    def lacks(self, keyword: str) -> bool:
        return keyword in self.unsupported

    def keywords(self) -> Collection[str]:
        return self.signature.parameters


def execution(
    *names: str,
    effect: Effect,
    on: Scope = "host",
    only_renders: bool = False,
    outputter: str | None = None,
    unsupported: Collection[str] = (),
) -> Callable[[F], F]:
    """Declare an execution function under one or more names.

    A proxy refuses a function that is `on` the host, which a `data` function never is.
    `only_renders` marks one that `writes` only because it renders the caller's template, which
    may be Python.
    """
    return _declare(
        "modules",
        names,
        effect=effect,
        on=on,
        only_renders=only_renders,
        outputter=outputter,
        unsupported=unsupported,
    )


def state(*names: str, on: Scope = "host", unsupported: Collection[str] = ()) -> Callable[[F], F]:
    """Declare a state function. `unsupported` lists Salt's arguments that it lacks."""
    return _declare("states", names, on=on, unsupported=unsupported)


def runner(*names: str, effect: Effect, outputter: str | None = None) -> Callable[[F], F]:
    """Declare a function for `salt-run`."""
    return _declare("runners", names, effect=effect, outputter=outputter)


def _declare(kind: Kind, names: Sequence[str], **traits: Any) -> Callable[[F], F]:
    def register(code: F) -> F:
        _declared.update({(kind, name): BuiltIn(name, code, **traits) for name in names})
        return code

    return register


def find_built_in(kind: Kind, name: str) -> BuiltIn | None:
    if (kind, name) not in _declared:
        module, _, function = name.partition(".")
        for path in _sources(kind, module, first=function):
            import_module(path)
            if (kind, name) in _declared:
                break
    return _declared.get((kind, name))


def prepare(kind: Kind, names: Sequence[str]) -> list[Signature]:
    """Do now what a first call of each would, for the processes that fork from this one."""
    return [found.signature for name in names if (found := find_built_in(kind, name))]


def built_in_modules(kind: Kind) -> list[str]:
    return _children(_HOMES[kind]) if kind in _HOMES else []


def built_in_names(kind: Kind, module: str | None = None) -> list[str]:
    """The names of all functions of a kind, or of one module's."""
    modules = [module] if module else built_in_modules(kind)
    for each in modules:
        for path in _sources(kind, each):
            import_module(path)
    return sorted(
        name for known, name in _declared if known == kind and name.partition(".")[0] in modules
    )


def _sources(kind: Kind, module: str, first: str = "") -> Iterator[str]:
    if module in built_in_modules(kind):
        path = f"{_HOMES[kind]}.{module}"
        yield path
        if hasattr(sys.modules[path], "__path__"):
            likely = first, first.partition("_")[0]
            for child in sorted(_children(path), key=lambda c: (c != first, c not in likely)):
                yield f"{path}.{child}"


_listings: dict[str, list[str]] = {}


def _children(package: str) -> list[str]:
    if package not in _listings:
        names = release.children(package, import_module(package).__path__[0])
        _listings[package] = sorted(n for n in names if n.isidentifier() and n[0] != "_")
    return _listings[package]
