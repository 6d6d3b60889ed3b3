"""Calling functions: `salt.utils.args`, `salt.client` and `salt.loader`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from saltern.compat.adapters.exceptions import SaltInvocationError
from saltern.compat.runtime import calling_runtime

_MATCHERS = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar")


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def get_function_argspec(func: Callable[..., Any]) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(inspect.unwrap(func))[:4])


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Iterable[str], raise_exc: bool = True) -> str:
    message = f"These keyword arguments are not valid: {', '.join(invalid_kwargs)}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def split_input(val: Any, mapper: Callable[[Any], Any] | None = None) -> list[Any]:
    items = val if isinstance(val, list) else [item.strip() for item in str(val).split(",")]
    return [mapper(item) if mapper else item for item in items]


class Caller:
    """Runs functions on the minion whose code made it. It reads no other config."""

    def __init__(self, c_path: str | None = None, mopts: Any = None) -> None:
        self._functions = minion_mods()

    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        return self._functions[fun](*args, **kwargs)


def minion_mods(*_: Any, **__: Any) -> Any:
    return calling_runtime().importer.dunders("modules")["__salt__"]


def utils(*_: Any, **__: Any) -> Any:
    return calling_runtime().importer.dunders("modules")["__utils__"]


def grains(*_: Any, **__: Any) -> dict[str, Any]:
    return calling_runtime().ctx.grains


def matchers(opts: Any, **_: Any) -> dict[str, Callable[..., bool]]:
    """Matchers for the minion that `opts` describes, which need not be this one."""
    from saltern.targeting.expression import Facts, parse_target

    def matcher(kind: str) -> Callable[..., bool]:
        def match(
            tgt: Any, delimiter: str = ":", opts: Any = opts, minion_id: str | None = None
        ) -> bool:
            data = opts.get("grains", {}), opts.get("pillar", {})
            target = parse_target(tgt, kind, opts.get("nodegroups"), delimiter)
            return target.matches(Facts(minion_id or opts["id"], *data, {}))

        return match

    return {f"{kind}_match.match": matcher(kind) for kind in (*_MATCHERS, "pillar_pcre")}
