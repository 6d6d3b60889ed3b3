"""The process of one engine."""

import contextlib
import os
import signal
import socket
import threading
from importlib import import_module
from typing import NoReturn

from saltern import logs
from saltern.daemon.engines.settings import Engine
from saltern.errors import SalternError, UnknownFunctionError, describe_os_error, did_you_mean
from saltern.registry import Context
from saltern.registry.functions import BuiltIn, Function

BUILT_IN = ("script", "test", "webhook")  # each is a module of this package, with a `start`


def run_engine(ctx: Context, engine: Engine, daemon: socket.socket) -> str:
    """Run it to its end, and say why that came. It ends too when `daemon` hangs up."""
    threading.Thread(target=_end_with, args=(daemon.dup(),), daemon=True).start()
    ctx.secrets.add_named(engine.options)
    try:
        _find(ctx, engine.module).call(ctx, [], engine.options)
    except (SalternError, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else str(error)
        return ctx.secrets.redact(cause)
    return "its function start() returned"


def end_with_children() -> NoReturn:
    """The programs that an engine has started must not pile up as it is restarted."""
    logs.flush()
    os.killpg(os.getpid(), signal.SIGKILL)
    raise SystemExit


def _find(ctx: Context, module: str) -> Function:
    if own := ctx.extensions.find("engines", f"{module}.start"):
        return own
    if module not in BUILT_IN:
        hint = did_you_mean(module, BUILT_IN) or " Run saltutil.sync_engines if it is your own."
        raise UnknownFunctionError(f"'{module}' is not available.{hint}")
    return BuiltIn(module, import_module(f"saltern.daemon.engines.{module}").start)


def _end_with(daemon: socket.socket) -> None:
    """A daemon sends nothing to an engine that runs, so anything at all means the end."""
    with contextlib.suppress(OSError):
        daemon.recv(1, socket.MSG_PEEK)
    end_with_children()
