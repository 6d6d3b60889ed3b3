"""Matching the arguments that a user wrote to a function's parameters.

Parameters annotated `str`, `bool`, `int` or `float` (each optionally `| None`) get that type or a
clear error, since YAML makes numbers of names like `8080`. Those in `registry.types` are parsed.
Any other annotation takes the value as it came.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_origin

from msgspec import NODEFAULT, Struct

from saltern.errors import ArgumentError, did_you_mean
from saltern.registry.reading import ReadContext
from saltern.registry.types import Parsed

_VARARGS, _VARKEYWORDS = 0x04, 0x08  # of `co_flags`; `inspect` is slow to import


class ArgumentGroup(Struct, frozen=True):
    """Arguments that belong together. As a parameter, it is filled from flat keywords.

    A field that is declared with `msgspec.field(name="if")` takes that keyword.
    """

    def given(self) -> dict[str, Any]:
        """The keywords that differ from their defaults, to pass on to another function."""
        values = ((each, getattr(self, each.name)) for each in _members(type(self)))
        return {each.keyword: value for each, value in values if value != each.default}


class Parameter(Struct, frozen=True):
    name: str
    keyword: str
    annotation: Any
    default: Any  # NODEFAULT if it is required

    def convert(self, value: Any) -> Any:
        wanted = self.annotation
        if type(value) is wanted:
            return value
        if get_origin(wanted) in (UnionType, Union) and wanted.__args__[1:] == (NoneType,):
            if value is None:
                return None
            wanted = wanted.__args__[0]
        if type(value) is wanted:
            return value
        if isinstance(parser := getattr(wanted, "__metadata__", [None])[0], Parsed):
            return self._parse(parser, value)
        if wanted is bool:
            return value.lower() not in _FALSE_WORDS if isinstance(value, str) else bool(value)
        if wanted not in _EXPECTED:
            return value
        if value is None and self.default is not NODEFAULT:
            return self.default
        try:
            is_fraction = wanted is int and isinstance(value, float) and not value.is_integer()
            if isinstance(value, str | int | float) and not is_fraction:
                return wanted(value)
        except (ValueError, OverflowError):
            pass
        raise ArgumentError(f"'{self.keyword}' must be {_EXPECTED[wanted]}, not {_shown(value)}")

    def _parse(self, parser: Parsed, value: Any) -> Any:
        if value is None and self.default is not NODEFAULT:
            return self.default
        try:
            return parser.parse(value)
        except ValueError as error:
            raise ArgumentError(f"'{self.keyword}' must be {error}, not {_shown(value)}") from None


def _shown(value: Any) -> str:
    """Content that YAML took for a list or a mapping may be secret."""
    kind = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else ""
    return kind or f"{value!r:.100}"


_FALSE_WORDS = ("", "false", "no", "off")
_EXPECTED = {str: "text", int: "a whole number", float: "a number"}


class Signature:
    """A function's parameters, after the leading context."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code, annotations = function.__code__, function.__annotations__
        names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        positional = code.co_varnames[1 : code.co_argcount]
        defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        self.only_reads = annotations.get(code.co_varnames[0]) is ReadContext
        self.takes_more_args = bool(code.co_flags & _VARARGS)
        self.takes_more_keywords = bool(code.co_flags & _VARKEYWORDS)
        self._positional = positional
        self._groups: dict[str, tuple[type[ArgumentGroup], list[Parameter]]] = {}
        self._plain: list[Parameter] = []
        self.parameters: dict[str, Parameter] = {}
        for name in names:
            annotation = annotations.get(name)
            if isinstance(annotation, type) and issubclass(annotation, ArgumentGroup):
                members = _members(annotation)
                self._groups[name] = (annotation, members)
            else:
                # A trailing underscore lets a parameter be called `from` or `id`.
                default = defaults.get(name, NODEFAULT)
                members = [Parameter(name, name.removesuffix("_"), annotation, default)]
                self._plain += members
            self.parameters |= {member.keyword: member for member in members}
        self._by_position = [p.keyword for p in self._plain if p.name in positional]

    def bind(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Return what to call the function with, or raise ArgumentError."""
        given = dict(zip(self._by_position, args, strict=False))
        surplus = args[len(given) :]
        if surplus and not self.takes_more_args:
            raise ArgumentError(f"takes at most {len(given)} arguments, but got {len(args)}")
        if twice := given.keys() & kwargs.keys():
            raise ArgumentError(f"got two values for '{min(twice)}'")
        given.update(kwargs)
        others = {key: value for key, value in given.items() if key not in self.parameters}
        if others and not self.takes_more_keywords:
            key = next(iter(others))
            raise ArgumentError(f"has no argument '{key}'.{did_you_mean(key, self.parameters)}")
        bound = {p.name: p.default for p in self._plain} | _take(self._plain, given)
        for name, (group, members) in self._groups.items():
            bound[name] = group(**_take(members, given))
        if hidden := others.keys() & bound.keys():
            raise ArgumentError(f"has no argument '{min(hidden)}'")
        return [*(bound.pop(name) for name in self._positional), *surplus], bound | others


def _take(parameters: list[Parameter], given: dict[str, Any]) -> dict[str, Any]:
    taken = {}
    for parameter in parameters:
        if parameter.keyword in given:
            taken[parameter.name] = parameter.convert(given[parameter.keyword])
        elif parameter.default is NODEFAULT:
            raise ArgumentError(f"needs the argument '{parameter.keyword}'")
    return taken


@cache
def _members(group: type[ArgumentGroup]) -> list[Parameter]:
    from msgspec.structs import fields

    if group.__match_args__:  # values that are passed by position can end up one place off
        raise TypeError(f"{group.__name__} must be declared with kw_only=True")
    return [
        Parameter(
            field.name,
            field.encode_name,
            field.type,
            field.default if field.default_factory is NODEFAULT else field.default_factory(),
        )
        for field in fields(group)
    ]
