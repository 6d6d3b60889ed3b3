"""Naming the functions that word a step's result, so that a plan holds no code."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, Concatenate, ParamSpec

from msgspec import convert

from saltern.ops.encoding import plain
from saltern.registry.plan import Change, Report
from saltern.registry.reading import ReadContext

P = ParamSpec("P")

_reporters: dict[str, Callable[..., Change]] = {}


def reporter(code: Callable[Concatenate[ReadContext, Any, P], Change]) -> Callable[P, Report]:
    """Declare `code(ctx, value, ...)`. Calling it with just the further arguments gives a Report.

    Those are stored as data, and come back as the types that they are annotated with.
    """
    name = f"{code.__module__}:{code.__name__}"
    _reporters[name] = code

    @wraps(code)
    def describe(*args: P.args, **kwargs: P.kwargs) -> Report:
        given = dict(zip(code.__code__.co_varnames[2:], args, strict=False)) | kwargs
        return Report(name, plain(given))

    return describe


def work_out(ctx: ReadContext, report: Change | Report, value: Any) -> Change:
    if isinstance(report, Change):
        return report
    if report.function not in _reporters and report.function.startswith("saltern.states."):
        import_module(report.function.partition(":")[0])
    code = _reporters[report.function]
    arguments = {
        name: convert(argument, code.__annotations__[name])
        for name, argument in report.arguments.items()
    }
    return code(ctx, value, **arguments)
