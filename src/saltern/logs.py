"""Logging that costs a command nothing until it logs.

Importing `logging` takes a tenth of a `salt-call test.ping`, so modules hold a `Log`, and the
standard library is loaded and set up by the first record that passes the level.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

LEVELS = {
    "all": 1,
    "garbage": 1,
    "trace": 5,
    "debug": 10,
    "profile": 15,
    "info": 20,
    "warning": 30,
    "error": 40,
    "critical": 50,
    "quiet": 1000,
}

_threshold = LEVELS["warning"]
_pending: "list[Sink] | None" = None
_censors: list[Callable[[str], str]] = []


class Sink:
    """One destination: standard error if `path` is None, a file, or a syslog URL."""

    def __init__(self, level: str, fmt: str, datefmt: str, path: str | None = None) -> None:
        self.level, self.fmt, self.datefmt, self.path = LEVELS[level], fmt, datefmt, path


class Log:
    """A module's logger: `log = Log(__name__)`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def debug(self, message: str, *args: object) -> None:
        self.emit(10, message, *args)

    def info(self, message: str, *args: object) -> None:
        self.emit(20, message, *args)

    def warning(self, message: str, *args: object) -> None:
        self.emit(30, message, *args)

    def error(self, message: str, *args: object) -> None:
        self.emit(40, message, *args)

    def exception(self, message: str, *args: object) -> None:
        """Log a bug, with the traceback of the exception being handled."""
        self.emit(40, message, *args, exc_info=True)

    def emit(
        self,
        level: int,
        message: str,
        *args: object,
        exc_info: bool | BaseException = False,
        depth: int = 3,  # of the caller whose line the record names
    ) -> None:
        if level >= _threshold:
            activate().getLogger(self.name).log(
                level, message, *args, exc_info=exc_info, stacklevel=depth
            )


class Throttled:
    """Warnings that a peer can provoke: one for each subject and interval, then a count."""

    MAX_SUBJECTS = 1000

    def __init__(self, log: Log, interval: float = 60) -> None:
        self._log, self._interval = log, interval
        self._window_ends = 0.0
        self._seen: set[object] = set()
        self._suppressed = 0

    def warning(self, subject: object, message: str, *args: object) -> bool:
        """Return whether it was logged."""
        return self._emit(30, subject, message, args)

    def error(self, subject: object, message: str, *args: object) -> bool:
        return self._emit(40, subject, message, args)

    def _emit(self, level: int, subject: object, message: str, args: tuple[object, ...]) -> bool:
        now = time.monotonic()
        if now >= self._window_ends:
            if self._suppressed:
                self._log.warning("%d repeated warnings were not logged", self._suppressed)
            self._window_ends, self._seen, self._suppressed = now + self._interval, set(), 0
        if subject in self._seen or len(self._seen) >= self.MAX_SUBJECTS:
            self._suppressed += 1
            return False
        self._seen.add(subject)
        self._log.emit(level, message, *args, depth=4)
        return True


def configure(sinks: list[Sink], granular: dict[str, str] | None = None) -> None:
    """Choose where records go. `granular` sets the level of single loggers."""
    global _threshold, _pending
    _threshold = min(sink.level for sink in sinks)
    _pending = sinks
    for name, level in (granular or {}).items():
        activate().getLogger(name).setLevel(LEVELS[level])


def censor(hide: Callable[[str], str]) -> None:
    """Pass the text of every later record of this process through `hide`."""
    _censors.append(hide)


def activate() -> Any:
    """Set up and return `logging`. Call it before running code that uses that directly."""
    import logging

    global _pending
    if _pending is not None:
        sinks, _pending = _pending, None
        handlers = [handler for sink in sinks if (handler := _open(sink))]
        logging.basicConfig(level=_threshold, handlers=handlers, force=True)
    return logging


def _open(sink: Sink) -> Any:
    import logging

    if sink.level == LEVELS["quiet"]:
        return logging.NullHandler()
    try:
        handler = _handler_for(sink.path) if sink.path else logging.StreamHandler()
    except (OSError, ValueError, OverflowError) as error:  # the last two for a URL's port
        reason = getattr(error, "strerror", None) or error
        print(f"Cannot log to {sink.path}: {reason}", file=sys.stderr)
        return None
    handler.setLevel(sink.level)
    handler.setFormatter(logging.Formatter(sink.fmt, sink.datefmt))
    handler.addFilter(_make_printable)
    return handler


def _handler_for(path: str) -> Any:
    import socket
    from logging.handlers import SysLogHandler, WatchedFileHandler

    scheme, is_url, rest = path.partition("://")
    if not is_url:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o640))
        return WatchedFileHandler(path, encoding="utf-8", errors="backslashreplace")
    address, _, last = rest.rpartition("/")
    if not last.startswith("LOG_"):
        address, last = rest, "LOG_USER"
    facility = getattr(SysLogHandler, last, SysLogHandler.LOG_USER)
    if scheme == "file":
        return SysLogHandler(address, facility)
    host, _, port = address.partition(":")
    kind = socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM
    return SysLogHandler((host, int(port or 514)), facility, kind)


_CONTROLS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def printable(text: str) -> str:
    """Spell out control characters, so that a peer's text cannot drive a terminal."""
    return text.translate(_CONTROLS)


def is_usable_format(fmt: str) -> bool:
    import logging

    record = logging.makeLogRecord({"levelname": "INFO", "levelno": 20, "name": __name__})
    _make_printable(record)
    try:
        logging.Formatter(fmt).format(record)
    except (ValueError, TypeError):
        return False
    return True


def _whole_text(record: Any) -> str:
    """With its traceback, which can quote a secret or a peer as well."""
    try:
        text: str = record.getMessage()
    except (TypeError, ValueError, KeyError):  # a slip in a user's log call must not fail a job
        text = f"{record.msg} {record.args}"
    if not record.exc_info:
        return text
    import traceback

    return "".join([text, "\n", *traceback.format_exception(*record.exc_info)]).rstrip()


def _make_printable(record: Any) -> bool:
    text = _whole_text(record)
    for hide in _censors:
        text = hide(text)
    record.msg, record.args, record.exc_info = printable(text), None, None
    # Salt's console formats name these.
    record.colorlevel, record.colorname = f"[{record.levelname:<8}]", f"[{record.name:<17}]"
    record.colorprocess, record.colormsg = f"[{record.process:5}]", record.msg
    record.jid = ""
    return True
