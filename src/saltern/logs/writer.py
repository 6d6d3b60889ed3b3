"""A log handler that never waits: a thread does the writing, from a queue that is bounded."""

import _thread
import contextlib
import logging
import threading
import time
from collections.abc import Callable

from saltern.logs.destinations import Destination, destination_for

MAX_QUEUED_BYTES = 4 * 2**20
PATIENCE = 1.0  # the longest wait for a destination, when a process ends


class Writer:
    """Its thread exists only while there is something to write."""

    def __init__(
        self,
        destination: Destination,
        format_notice: Callable[[str], str],
        complain: Callable[[str], None],
    ) -> None:
        self.destination, self._format_notice, self._complain = destination, format_notice, complain
        self._changed = threading.Condition()
        self._queue: list[bytes] = []
        self._size = 0  # including the batch that is being written
        self._in_batch = 0  # records, and the dropped ones that it tells of
        self._busy_since: float | None = None
        self._is_in_trouble = False
        self.dropped = 0

    def put(self, *records: bytes) -> None:
        """With no records, this only opens the destination."""
        with self._changed:
            for record in records:
                if self._size < MAX_QUEUED_BYTES:
                    self._queue.append(record := _shortened(record))
                    self._size += len(record)
                else:
                    self.dropped += 1
            is_full = self._size >= MAX_QUEUED_BYTES and self.dropped
            if self._busy_since is None:
                with contextlib.suppress(RuntimeError):  # no thread now; the next record asks again
                    _thread.start_new_thread(self._drain, ())
                    self._busy_since = time.monotonic()
        if is_full:
            self._report_trouble("it does not keep up, so records are being dropped")

    def take_queue(self) -> list[bytes]:
        with self._changed:
            records, self._queue = self._queue, []
        return records

    def flush(self) -> int:
        """Return how many records are not written. A destination that has hung costs no wait."""
        with self._changed:
            if self._busy_since is not None:
                left = self._busy_since + PATIENCE - time.monotonic()
                self._changed.wait_for(lambda: self._busy_since is None, left)
            return len(self._queue) + self._in_batch + self.dropped

    def _drain(self) -> None:
        while True:
            with self._changed:
                batch, dropped, self.dropped = self.take_queue(), self.dropped, 0
                self._busy_since, self._in_batch = time.monotonic(), len(batch) + dropped
            is_written = self._write(batch, dropped)
            with self._changed:
                self._size -= sum(map(len, batch))
                self.dropped += 0 if is_written else self._in_batch
                self._in_batch = 0
                if not self._queue and not (is_written and self.dropped):
                    self._is_in_trouble &= not is_written
                    self._busy_since = None
                    self._changed.notify_all()
                    return

    def _write(self, batch: list[bytes], dropped: int) -> bool:
        if dropped:
            notice = self._format_notice(f"{dropped} log records were dropped")
            batch = [*batch, self.destination.encode(notice, "WARNING")]
        for _ in range(2):  # an open connection may be to a collector that has since restarted
            try:
                self.destination.write(batch)
                return True
            except (OSError, ValueError, MemoryError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                with contextlib.suppress(OSError):
                    self.destination.close()
        self._report_trouble(reason)
        return False

    def _report_trouble(self, reason: str) -> None:
        if not self._is_in_trouble:
            self._is_in_trouble = True
            self._complain(f"Cannot log to {self.destination.name}: {reason}")


def _shortened(record: bytes) -> bytes:
    """Its last byte marks its end, so that stays."""
    return record if len(record) <= MAX_QUEUED_BYTES else record[:MAX_QUEUED_BYTES] + record[-1:]


class QueuedHandler(logging.Handler):
    """`complain` is told when the destination stops taking records, once for each outage."""

    def __init__(self, path: str | None, complain: Callable[[str], None]) -> None:
        self._path, self._complain = path, complain
        self.writer = self._new_writer()
        super().__init__()

    def emit(self, record: logging.LogRecord) -> None:
        self.put(self.format(record), record.levelname)

    def put(self, text: str, level: str = "WARNING") -> None:
        self.writer.put(self.writer.destination.encode(text, level))

    def warn(self, text: str) -> None:
        self.put(self._format_notice(text))

    def reopen(self) -> None:
        """With a new writer, since the old one's thread may hang for ever."""
        old, self.writer = self.writer, self._new_writer()
        waiting = old.take_queue()
        self.writer.dropped, old.dropped = old.dropped, 0
        self.writer.put(*waiting)

    def after_fork(self) -> None:
        """The parent writes what is queued, and keeps its connection to itself."""
        self.writer = self._new_writer()

    def finish(self) -> None:
        if unwritten := self.writer.flush():
            self._complain(f"{unwritten} log records did not reach {self.writer.destination.name}")

    def _new_writer(self) -> Writer:
        return Writer(destination_for(self._path), self._format_notice, self._complain)

    def _format_notice(self, text: str) -> str:
        record = logging.LogRecord("saltern.logs", logging.WARNING, __file__, 0, text, None, None)
        self.filter(record)
        return self.format(record)
