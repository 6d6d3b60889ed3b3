"""Showing a job's results as they come, and summing them up."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from saltern.cli.command import complain
from saltern.cli.printing import Printer
from saltern.messages.jobs import Result
from saltern.messages.link import Progress

if TYPE_CHECKING:
    from saltern.cli.progress import LiveProgress

_RULE = "-" * 43


class Report:
    def __init__(self, printer: Printer, static: bool, hide_silent: bool, live: bool) -> None:
        self.results: dict[str, str] = {}  # each minion's state
        self._printer, self._static = printer, static
        self._hide_silent, self._live = hide_silent, live
        self._held: list[Result] = []
        self._progress: LiveProgress | None = None
        self._total, self._tenths = 0, -1

    @contextlib.contextmanager
    def expecting(self, total: int) -> Iterator[None]:
        """Count results as they come. However the block ends, those that came are printed."""
        self._total = total
        with contextlib.ExitStack() as stack:
            stack.callback(self._flush)
            if self._live:
                from saltern.cli.progress import LiveProgress

                self._progress = stack.enter_context(LiveProgress(total))
            yield

    def note(self, progress: Progress) -> None:
        if self._progress:
            self._progress.note(progress)

    def remark(self, text: str) -> None:
        with self._screen():
            self._printer.remark(text)

    def add(self, results: Sequence[Result]) -> None:
        if not results:
            return
        self.results.update((result.minion, result.state) for result in results)
        shown = [result for result in results if result.returned or not self._hide_silent]
        with self._screen(results):
            if self._printer.chosen == "progress":
                self._show_count()
            elif self._static:
                self._held += shown
            else:
                for result in shown:
                    self._show([result], failed=not result.ok)

    def _screen(self, results: Sequence[Result] = ()) -> contextlib.AbstractContextManager[None]:
        return self._progress.aside(results) if self._progress else contextlib.nullcontext()

    def _show(self, results: list[Result], failed: bool = False) -> None:
        outputter = next((result.outputter for result in results if result.outputter), None)
        self._printer.show({result.minion: result.shown() for result in results}, outputter, failed)

    def _show_count(self) -> None:
        """A line for each tenth of the targets, so that a large fleet does not flood a log."""
        from saltern.output.progress import Count

        if (tenths := 10 * len(self.results) // self._total) > self._tenths:
            self._tenths = tenths
            returned = sum(state in ("succeeded", "failed") for state in self.results.values())
            self._printer.show(Count(returned, self._total))

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held:
            self._show(sorted(held, key=lambda result: result.minion))

    def finish(self, summary: bool = False) -> int:
        """Sum up, and return the exit status."""
        failed = sorted(m for m, state in self.results.items() if state == "failed")
        silent = sorted(m for m, s in self.results.items() if s not in ("succeeded", "failed"))
        if summary or (self._printer.chosen == "progress" and (failed or silent)):
            self._printer.remark(_summary(len(self.results), silent, failed))
        if failed or silent:
            complain("ERROR: Minions returned with non-zero exit code")
        return int(bool(failed or silent))


def _summary(total: int, silent: list[str], failed: list[str]) -> str:
    lines = ["\n", _RULE, "Summary", _RULE]
    lines += [
        f"# of minions targeted: {total}",
        f"# of minions returned: {total - len(silent)}",
        f"# of minions that did not return: {len(silent)}",
        f"# of minions with errors: {len(failed)}",
    ]
    lines += [f"Minions which did not return: {' '.join(silent)}"] if silent else []
    lines += [f"Minions with failures: {' '.join(failed)}"] if failed else []
    return "\n".join([*lines, _RULE])
