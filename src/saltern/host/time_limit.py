"""Interrupting a call that waits for too long."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from saltern.errors import CommandError


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise CommandError in the block once its time is up. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def give_up(*_: object) -> None:
        raise CommandError(f"It took more than {seconds:g} s")

    before = signal.signal(signal.SIGALRM, give_up)
    # It repeats, for code that catches the error and waits again.
    outer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *outer)
        signal.signal(signal.SIGALRM, before)
