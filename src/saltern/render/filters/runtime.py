"""Filters and global functions that act on the render itself."""

import time
from collections import OrderedDict
from typing import Any, NoReturn

from jinja2 import TemplateError, Undefined, pass_context
from jinja2.runtime import Context

from saltern.errors import ArgumentError
from saltern.logs import LEVELS, Log

log = Log(__name__)

odict = OrderedDict


def raise_(msg: object) -> NoReturn:
    raise TemplateError(str(msg))


@pass_context
def show_full_context(context: Context) -> Any:
    return _simple(context.get_all())


def _simple(value: Any) -> Any:
    if isinstance(value, dict):
        return {_simple(key): _simple(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_simple(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


@pass_context
def ifelse(context: Context, /, *args: Any, **options: Any) -> Any:
    """Take `target, value` pairs and a default; give the first value whose target matches."""
    if len(args) % 2 == 0:
        raise ArgumentError("ifelse takes pairs of a target and a value, and then a default")
    targets = ("*" if target is True else target for target in args[:-1:2])
    lookup = {
        target: value
        for target, value in zip(targets, args[1::2], strict=True)
        if target is not False
    }
    unmatchable = "no-minion-has-this-id"
    lookup[unmatchable] = args[-1]
    return _call(context, "match.filter_by", lookup, default=unmatchable, **options)


@pass_context
def http_query(context: Context, /, url: str, method: str = "GET", **options: Any) -> Any:
    return _call(context, "http.query", url, method=method, **options)


def _call(context: Context, function: str, /, *args: Any, **kwargs: Any) -> Any:
    render: Any = context.environment
    return render.source.ctx.call(function, *args, **kwargs)


@pass_context
def method_call(context: Context, value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    sandbox: Any = context.environment
    if not hasattr(value, name):
        return None
    method = sandbox.getattr(value, name)
    if isinstance(method, Undefined):
        method._fail_with_undefined_error()
    return sandbox.call(context, method, *args, **kwargs)


def _start_timer(label: object) -> tuple[object, float]:
    return label, time.monotonic()


def _stop_timer(timer: tuple[object, float]) -> None:
    label, started = timer
    message = "Time (in seconds) to render profile block '%s': %s"
    log.emit(LEVELS["profile"], message, label, time.monotonic() - started)
