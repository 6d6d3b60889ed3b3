"""Several functions in one command: `salt '*' cmd.run,test.echo uptime , hello`.

Each function is a job of its own, so permissions, blackouts and guards judge each by itself.
"""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from saltern.client.master import Following
from saltern.errors import ArgumentError, LinkError, SalternError
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Progress


def split_arguments(functions: list[str], words: list[str], separator: str) -> list[list[str]]:
    """Separators that stand alone divide the words if there are just enough; otherwise all do."""
    if not all(functions) or not separator:
        raise ArgumentError("A compound command needs a separator, and a name for each function")
    stand_alone = words.count(separator) == len(functions) - 1
    groups: list[list[str]] = [[]]
    for word in words:
        if separator not in word or (stand_alone and word != separator):
            groups[-1].append(word)
            continue
        first, *rest = ([part] if part else [] for part in word.split(separator))
        groups[-1] += first
        groups += rest
    if not words:
        return [[] for _ in functions]
    if len(groups) != len(functions):
        raise ArgumentError(
            f"There are {len(functions)} functions, but arguments for {len(groups)}. "
            f"Put ' {separator} ' between the arguments of one and those of the next"
        )
    return groups


class Compound:
    """Like `Following`, for jobs that run in turn. A minion's answers come as one result."""

    def __init__(
        self,
        jobs: list[Job],
        publish: Callable[[Job, list[str] | None], Following],
        only: list[str] | None,
    ) -> None:
        self._jobs, self._publish = jobs, publish
        self._current = publish(jobs[0], only)
        self.minions, self.unjudged = self._current.minions, self._current.unjudged
        self.on_progress: Callable[[Progress], object] = lambda _: None
        self.on_next_job: Callable[[str], object] = lambda _: None
        self._results: dict[str, list[Result]] = {}
        self._not_run = "Not run: the function before it gave no answer."

    @property
    def jid(self) -> str:
        return self._current.jid

    def __iter__(self) -> Iterator[Result]:
        for batch in self.batches():
            yield from batch

    def batches(self) -> Iterator[list[Result]]:
        yield from self._follow()
        for job in self._jobs[1:]:
            if not self._results:
                break
            # By id: an earlier function may have changed the grains that the target tests.
            minions = sorted(self._results)
            try:
                self._current = self._publish(
                    replace(job, target=minions, target_type="list"), minions
                )
            except SalternError as error:  # the answers so far must still be shown
                verdict = "It may have run" if isinstance(error, LinkError) else "Not run"
                self._not_run = f"{verdict}: {error}"
                break
            self.on_next_job(self.jid)
            yield from self._follow()
        yield [self._merged(minion) for minion in sorted(self._results)]

    def _follow(self) -> Iterator[list[Result]]:
        self._current.on_progress = self.on_progress
        for batch in self._current.batches():
            for result in batch:
                self._results.setdefault(result.minion, []).append(result)
            yield [self._merged(result.minion) for result in batch if self._is_last(result)]

    def _is_last(self, result: Result) -> bool:
        return not result.returned or len(self._results[result.minion]) == len(self._jobs)

    def _merged(self, minion: str) -> Result:
        results = self._results.pop(minion)
        if not results[0].returned:
            return results[0]
        values = [result.shown() for result in results]
        values += [self._not_run] * (len(self._jobs) - len(results))
        ok = len(results) == len(self._jobs) and all(result.ok for result in results)
        value = pack(dict(zip(_labels(self._jobs), values, strict=True)))
        return Result(results[0].jid, "succeeded" if ok else "failed", minion, value, int(not ok))


def _labels(jobs: list[Job]) -> Iterator[str]:
    """A function that is repeated is numbered, so that no answer replaces another."""
    names = [job.function for job in jobs]
    for index, name in enumerate(names):
        count = names[: index + 1].count(name)
        yield name if count == 1 else f"{name}#{count}"
