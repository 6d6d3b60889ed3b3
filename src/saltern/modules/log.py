"""Writing to the minion's log, mostly from templates."""

from typing import Any

from saltern.logs import LEVELS, Log
from saltern.registry import Context, execution

log = Log(__name__)


def _write(level: str, message: Any) -> bool:
    log.emit(LEVELS[level], "%s", message)
    return True


@execution("log.debug", effect="data")
def debug(ctx: Context, message: Any) -> bool:
    """Log a message at the level `debug`.

    Example: salt '*' log.debug 'Rendering the web role'
    """
    return _write("debug", message)


@execution("log.info", effect="data")
def info(ctx: Context, message: Any) -> bool:
    """Log a message at the level `info`.

    Example: salt '*' log.info 'Rendering the web role'
    """
    return _write("info", message)


@execution("log.warning", effect="data")
def warning(ctx: Context, message: Any) -> bool:
    """Log a message at the level `warning`.

    Example: salt '*' log.warning 'Rendering the web role'
    """
    return _write("warning", message)


@execution("log.error", "log.exception", effect="data")
def error(ctx: Context, message: Any) -> bool:
    """Log a message at the level `error`.

    Example: salt '*' log.error 'Rendering the web role'
    """
    return _write("error", message)


@execution("log.critical", effect="data")
def critical(ctx: Context, message: Any) -> bool:
    """Log a message at the level `critical`.

    Example: salt '*' log.critical 'Rendering the web role'
    """
    return _write("critical", message)
