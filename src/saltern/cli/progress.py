"""A live count of results, and of each minion's states, at the foot of a terminal."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from saltern.logs import printable
from saltern.messages.jobs import Result
from saltern.messages.link import Progress

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_DELAY = 0.4  # a quicker job is over before anyone could read it, and never imports rich
_ROWS = 12


class LiveProgress:
    def __init__(self, total: int) -> None:
        self._total, self._returned, self._failed = total, 0, 0
        self._running: dict[str, Progress] = {}
        self._live: Live | None = None
        self._screen = threading.Lock()
        self._over = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._painter.join()
        self._clear()

    def note(self, progress: Progress) -> None:
        self._running[progress.minion] = progress

    @contextlib.contextmanager
    def aside(self, results: Sequence[Result]) -> Iterator[None]:
        """Step out of the way while these results are printed."""
        with self._screen:
            self._clear()
            self._returned += len(results)
            self._failed += sum(not result.ok for result in results)
            for result in results:
                self._running.pop(result.minion, None)
            yield

    def _clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _paint(self) -> None:
        if self._over.wait(_DELAY):
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        while not self._over.wait(0.1):
            with self._screen:
                if not self._live:
                    self._live = Live(
                        console=console, auto_refresh=False, transient=True, redirect_stdout=False
                    )
                    self._live.start()
                self._live.update(self._picture(), refresh=True)

    def _picture(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        rows = Table.grid(padding=(0, 2))
        for _, run in sorted(self._running.copy().items())[:_ROWS]:
            counts = f"{run.done}/{run.total}, {run.changed} changed, {run.failed} failed"
            state = Text(" ".join(printable(run.state_id).split())[:60], "dim", no_wrap=True)
            bar = ProgressBar(max(run.total, 1), run.done, width=20)
            rows.add_row(Text(run.minion), bar, Text(counts, "red" if run.failed else ""), state)
        failed = f", {self._failed} failed" if self._failed else ""
        return Group(rows, Text(f"{self._returned} of {self._total} returned{failed}", "bold"))
