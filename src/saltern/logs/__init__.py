"""Logging that costs a command nothing until it logs.

Importing `logging` takes a tenth of a `salt-call test.ping`, so modules hold a `Log`, and the
standard library is loaded and set up by the first record that passes the level. Only a
command's console is written directly. Everything else goes through a queue (see `writer`).
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saltern.logs.writer import QueuedHandler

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
_emitted = 0
_pending: "list[Sink] | None" = None
_queued: "list[QueuedHandler]" = []
_console: "QueuedHandler | None" = None  # a daemon's
_is_silenced = ContextVar("is_silenced", default=False)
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
        global _emitted
        if level >= _threshold:
            _emitted += 1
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


def threshold() -> int:
    """The lowest level that any destination takes."""
    return _threshold


def records_emitted() -> int:
    """How many records of this process have reached that level."""
    return _emitted


def censor(hide: Callable[[str], str]) -> None:
    """Pass the text of every later record of this process through `hide`."""
    if hide not in _censors:
        _censors.append(hide)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the records that this thread logs inside."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def never_wait_for_console() -> None:
    """For a daemon, before `activate`. A command does wait, or a pager would lose it records."""
    from saltern.logs.writer import QueuedHandler

    global _console
    _console = QueuedHandler(None, _warn_in_files)
    _manage(_console)


def activate() -> Any:
    """Set up and return `logging`. Call it before running code that uses that directly."""
    import logging

    global _pending
    if _pending is not None:
        sinks, _pending = _pending, None
        handlers = [handler for sink in sinks if (handler := _open(sink))]
        logging.basicConfig(level=_threshold, handlers=handlers, force=True)
    return logging


def flush() -> None:
    """Wait briefly for what is queued. Call it before `os._exit` or `exec`, which would not."""
    for handler in reversed(_queued):  # the console is last, as the others may complain to it
        handler.finish()


def reopen() -> None:
    for handler in _queued:
        handler.reopen()


def _open(sink: Sink) -> Any:
    import logging

    if sink.level == LEVELS["quiet"]:
        return logging.NullHandler()
    try:
        handler = _handler_for(sink.path) if sink.path else _console or logging.StreamHandler()
    except ValueError as error:
        _complain(f"Cannot log to {sink.path}: {error}")
        return None
    handler.setLevel(sink.level)
    handler.setFormatter(logging.Formatter(sink.fmt, sink.datefmt))
    handler.addFilter(lambda _: not _is_silenced.get())
    handler.addFilter(_make_printable)
    return handler


def _handler_for(path: str) -> "QueuedHandler":
    from saltern.logs.writer import QueuedHandler

    handler = QueuedHandler(path if "://" in path else os.path.abspath(path), _complain)
    _manage(handler)
    handler.writer.put()
    return handler


def _manage(handler: "QueuedHandler") -> None:
    import atexit

    if not _queued:
        atexit.register(flush)
    _queued.append(handler)
    os.register_at_fork(after_in_child=handler.after_fork)


def _complain(text: str) -> None:
    if _console:
        _console.put(text)
    else:
        print(text, file=sys.stderr)


def _warn_in_files(text: str) -> None:
    for handler in _queued:
        if handler is not _console:
            handler.warn(text)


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
