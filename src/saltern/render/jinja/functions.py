"""The `salt` variable of a template.

Templates cannot read attributes that start with an underscore, so none of them reaches `ctx`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Undefined

from saltern.errors import UnknownFunctionError, did_you_mean
from saltern.registry import Context
from saltern.registry.functions import Function, built_in_modules


class BoundFunction:
    __slots__ = ("_ctx", "_function")

    def __init__(self, ctx: Context, function: Function) -> None:
        self._ctx, self._function = ctx, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # A command that a template tries is not the job, and does not set its exit status.
        retcode = self._ctx.retcode
        try:
            value = self._function.call(self._ctx, args, kwargs)
        finally:
            self._ctx.retcode = retcode
        if self._function.name.partition(".")[0] in self._ctx.config.secret_stores:
            self._ctx.secrets.add_fetched(value)
        return value

    def __repr__(self) -> str:
        return f"<function {self._function.name}>"


class _Reason:
    """Why a function is missing. Trees often only test for one, so this is worked out late."""

    def __init__(self, ctx: Context, name: str) -> None:
        self._ctx, self._name = ctx, name

    def __str__(self) -> str:
        try:
            if "." in self._name:
                self._ctx.function(self._name)
            else:  # any name will do, to learn why a user's module did not load
                self._ctx.extensions.find("modules", f"{self._name}.any")
        except UnknownFunctionError as error:
            return str(error).replace(f"{self._name}.any", self._name)
        hint = did_you_mean(self._name, built_in_modules("modules"))
        return f"'{self._name}' is not available.{hint}"


class Functions(Mapping[str, Any]):
    """Answers `salt['pkg.version']` and `salt.pkg.version`. What is missing is undefined."""

    def __init__(self, ctx: Context, undefined: type[Undefined]) -> None:
        self._ctx, self._undefined = ctx, undefined

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str) or "." not in name:
            raise KeyError(name)
        if function := self._ctx.find(name):
            return BoundFunction(self._ctx, function)
        return self._missing(name)

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        if module in built_in_modules("modules") or self._ctx.function_names(module=module):
            return _Module(self, module)
        return self._missing(module)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._ctx.find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._ctx.function_names())

    def __len__(self) -> int:
        return len(self._ctx.function_names())

    def __bool__(self) -> bool:
        return True

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 - this is `get`

    def _missing(self, name: str) -> Undefined:
        reason: Any = _Reason(self._ctx, name)
        return self._undefined(hint=reason, name=name)


class _Module:
    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Any:
        if function.startswith("_"):
            raise AttributeError(function)
        return self._functions[f"{self._name}.{function}"]
