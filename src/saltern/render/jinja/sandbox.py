"""Jinja's sandbox with Salt's additions, and short cuts for the plain data that templates use."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from types import BuiltinMethodType, MethodDescriptorType
from typing import Any

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.filters import do_pprint
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from saltern.dialect.merging import copy_data
from saltern.dialect.ordering import AsWritten
from saltern.errors import did_you_mean
from saltern.render.filters import FILTERS, GLOBALS, OBSERVING, TESTS
from saltern.render.hosts.grains import RecordedGrains
from saltern.render.inputs import Call, through_recorder
from saltern.render.inputs.mapping import WatchedDict
from saltern.render.jinja import operators
from saltern.render.jinja.functions import BoundFunction
from saltern.render.jinja.options import Options
from saltern.render.jinja.printing import printable

_DICT_ATTRIBUTES = frozenset(dir(dict))
# `format` and `format_map` can reach attributes, so they go through the sandbox's own checks.
_SAFE_METHODS = {
    kind: frozenset(name for name in dir(kind) if not name.startswith(("_", "format")))
    for kind in (dict, AsWritten, list, str)
}


class _Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        message, owner = super()._undefined_message, self._undefined_obj
        if isinstance(owner, Mapping) and not self._undefined_hint:
            for kind in (AsWritten, RecordedGrains, WatchedDict):
                message = message.replace(f"{kind.__module__}.{kind.__name__} ", "dict ")
            keys = (key for key in owner if isinstance(key, str))
            if hint := did_you_mean(str(self._undefined_name), keys):
                return f"{message}.{hint}"
        return message


_MAX_BITS, _MAX_REPEATED = 2**20, 2**26


def _is_too_large(operator: str, left: Any, right: Any) -> bool:
    if isinstance(left, int) and isinstance(right, int):
        bits = max(0, left.bit_length() - 1)
        return (bits * right if operator == "**" else bits + right.bit_length()) > _MAX_BITS
    count, items = (left, right) if isinstance(left, int) else (right, left)
    is_repeat = isinstance(count, int) and isinstance(items, str | bytes | list | tuple)
    return is_repeat and count * len(items) > _MAX_REPEATED


class Sandbox(SandboxedEnvironment):
    # One of these can run for hours in C, where it would stop every thread of a proxy.
    intercepted_binops = frozenset(("*", "**"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if _is_too_large(operator, left, right):
            raise OverflowError(f"the result of '{operator}' is too large")
        return super().call_binop(context, operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        is_dict = kind is dict or kind is AsWritten or kind is RecordedGrains or kind is WatchedDict
        if is_dict and attribute not in _DICT_ATTRIBUTES and attribute in obj:
            return obj[attribute]
        if attribute in _SAFE_METHODS.get(kind, ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        kind = type(function)
        if kind is BoundFunction or (
            kind is BuiltinMethodType and type(function.__self__) in _SAFE_METHODS
        ):
            # Jinja adds these to every call in a loop or a block.
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            return function(*args, **kwargs)
        if kind is MethodDescriptorType and args and isinstance(args[0], WatchedDict):
            # `dict.get(grains, "id")` would read it unnoticed.
            function, args = getattr(args[0], function.__name__), args[1:]
        return super().call(context, function, *args, **kwargs)


@lru_cache(maxsize=32)
def blank_sandbox(options: Options, allow_undefined: bool) -> Sandbox:
    """An environment that compiles templates and is copied to run them. It holds no one's data."""
    sandbox = Sandbox(
        undefined=Undefined if allow_undefined else _Missing,
        finalize=printable,
        cache_size=0,
        optimized=False,  # folding constants costs a sixth of compiling, and trees have few
        **dict(options),
    )
    sandbox.filters |= operators.FILTERS
    for module, names in FILTERS.items():
        sandbox.filters |= {name: _on_demand(module, name) for name in names.split()}
    sandbox.tests |= {name: _on_demand(*home) for name, home in TESTS.items()}
    sandbox.globals |= {name: _on_demand(*home) for name, home in GLOBALS.items()}
    for table in (sandbox.filters, sandbox.globals):
        table |= {name: _observing(name, table[name]) for name in OBSERVING if name in table}
    sandbox.filters["pprint"] = lambda value: do_pprint(copy_data(value))  # with no watched dict
    return sandbox


def _observing(name: str, function: Any) -> Callable[..., Any]:
    """Let a recorder see the calls whose result does not follow from their arguments."""

    @pass_context
    def call(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        given = (context, *args) if hasattr(function, "jinja_pass_arg") else args
        if not OBSERVING[name](*args, **kwargs):
            return function(*given, **kwargs)
        render: Any = context.environment
        observation = Call("filter", f"Jinja's {name}", args, kwargs)
        return through_recorder(render.source.ctx, observation, partial(function, *given, **kwargs))

    return call


def _on_demand(module: str, name: str) -> Callable[..., Any]:
    """Stand for a function of `render.filters`, which is imported when it is first called.

    Asking for the context also stops Jinja from calling it while compiling, which would freeze
    a random value or a fact about the host into cached code.
    """
    function: Any = None

    @pass_context
    def call(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal function
        if function is None:
            home = import_module(f"saltern.render.filters.{module}")
            function = getattr(home, f"{name}_", None) or getattr(home, name)
        if hasattr(function, "jinja_pass_arg"):
            return function(context, *args, **kwargs)
        return function(*args, **kwargs)

    return call
