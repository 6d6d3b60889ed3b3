"""`salt.utils.decorators`, `salt.utils.context` and `salt.utils.functools`."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from saltern.compat.adapters import files
from saltern.compat.adapters.exceptions import CommandNotFoundError

Code = Callable[..., Any]


def depends(
    *dependencies: str | bool, fallback_function: Code | None = None
) -> Callable[[Code], Code]:
    """Hide a function unless each dependency is True, an imported module or a program."""

    def decorate(function: Code) -> Code:
        imported = sys._getframe(1).f_globals
        if all(_is_met(dependency, imported) for dependency in dependencies):
            return function
        substitute = _forwarding(function, fallback_function or function)
        vars(substitute)["__unavailable__"] = fallback_function is None
        return substitute

    return decorate


def _is_met(dependency: str | bool, imported: dict[str, Any]) -> bool:
    if not isinstance(dependency, str):
        return bool(dependency)
    return dependency in imported or files.which_bin([dependency]) is not None


def which(exe: str) -> Callable[[Code], Code]:
    return which_bin([exe])


def which_bin(exes: list[str]) -> Callable[[Code], Code]:
    def decorate(function: Code) -> Code:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if not files.which_bin(exes):
                raise CommandNotFoundError(f"This needs the program {' or '.join(exes)}")
            return function(*args, **kwargs)

        return checked

    return decorate


def memoize(function: Code) -> Code:
    results: dict[str, Any] = {}

    @functools.wraps(function)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))  # lists and dicts cannot be hashed
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return remembered


def alias_function(fun: Code, name: str, doc: str | None = None) -> Code:
    alias = _forwarding(fun, fun)
    alias.__name__, alias.__doc__ = name, doc or fun.__doc__
    return alias


def namespaced_function(function: Code, global_dict: dict[str, Any]) -> Code:
    """Make another module's function one of this module's. It has the same dunders already."""
    adopted = _forwarding(function, function)
    adopted.__module__ = global_dict["__name__"]
    return adopted


def _forwarding(model: Code, target: Code) -> Code:
    @functools.wraps(model)
    def forward(*args: Any, **kwargs: Any) -> Any:
        return target(*args, **kwargs)

    return forward


@contextmanager
def func_globals_inject(func: Code, **overrides: Any) -> Iterator[None]:
    """Change a function's globals for a while. A built-in function reads none, so it is spared."""
    own = inspect.unwrap(func).__globals__
    own = {} if own["__name__"].startswith("saltern.") else own
    previous = {name: own[name] for name in overrides if name in own}
    own.update(overrides)
    try:
        yield
    finally:
        for name in overrides:
            del own[name]
        own.update(previous)
