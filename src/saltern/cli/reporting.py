"""Showing a job's results as they come, and summing them up."""

from saltern.cli.command import complain
from saltern.cli.printing import Printer
from saltern.client.master import Following
from saltern.messages.jobs import Result

_RULE = "-" * 43


class Report:
    def __init__(self, printer: Printer, static: bool = False, hide_silent: bool = False) -> None:
        self.printer = printer
        self.results: dict[str, str] = {}  # each minion's state
        self._static, self._hide_silent = static, hide_silent
        self._held: list[Result] = []

    def follow(self, following: Following, live: bool) -> None:
        if not live:
            for result in following:
                self.add(result)
            return
        from saltern.cli.progress import LiveProgress

        with LiveProgress(len(following.minions)) as progress:
            following.on_progress = progress.note
            for batch in filter(None, following.batches()):
                with progress.aside(batch):
                    for result in batch:
                        self.add(result)

    def add(self, result: Result) -> None:
        self.results[result.minion] = result.state
        if self._hide_silent and not result.returned:
            return
        if self._static:
            self._held.append(result)
        else:
            outputter = result.outputter if result.returned else None
            self.printer.show({result.minion: result.shown()}, outputter, failed=not result.ok)

    def flush(self) -> None:
        held, self._held = sorted(self._held, key=lambda result: result.minion), []
        if held:
            outputter = next((result.outputter for result in held if result.outputter), None)
            self.printer.show({result.minion: result.shown() for result in held}, outputter)

    def finish(self, summary: bool = False) -> int:
        """Print what is left, and return the exit status."""
        self.flush()
        failed = sorted(m for m, state in self.results.items() if state == "failed")
        silent = sorted(m for m, s in self.results.items() if s not in ("succeeded", "failed"))
        if summary:
            self.printer.remark(_summary(len(self.results), silent, failed))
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
