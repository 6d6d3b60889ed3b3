"""The updates on a job that its caller has not read yet."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from saltern.daemon.mailbox import Mailbox
from saltern.daemon.turns import taking_turns
from saltern.errors import LinkError
from saltern.messages.jobs import Result
from saltern.messages.link import Progress
from saltern.messages.operator import Updates
from saltern.store.jobs import JobStore

MAX_UNREAD_BYTES = 128 * 2**20
_COMFORTABLE_BYTES = 16 * 2**20
_BYTES_FOR_A_TARGET = 4096
_BYTES_IN_AN_UPDATE = 4 * 2**20
_RESULTS_IN_AN_UPDATE = 5000


class JobInbox:
    """A slow caller loses no result: past a few megabytes, values wait in the store instead.

    Only values with secrets, which are stored redacted, can fill it.
    """

    def __init__(self, jobs: JobStore, targets: int) -> None:
        self._jobs = jobs
        limit = MAX_UNREAD_BYTES + targets * _BYTES_FOR_A_TARGET
        self._mailbox: Mailbox[Result | Progress] = Mailbox(limit, _weigh)

    def put_progress(self, progress: Progress) -> None:
        if self._mailbox.size < _COMFORTABLE_BYTES:
            self._mailbox.put(progress)

    def put_result(self, result: Result, is_as_stored: bool) -> None:
        if is_as_stored and self._mailbox.size >= _COMFORTABLE_BYTES:
            result = replace(result, value=b"")
        self._mailbox.put(result)

    async def updates(self) -> AsyncIterator[Updates]:
        while True:
            items = await self._mailbox.take()
            batch, size = Updates(progress=[n for n in items if isinstance(n, Progress)]), 0
            async for result in taking_turns(
                self._whole(n) for n in items if isinstance(n, Result)
            ):
                if size > _BYTES_IN_AN_UPDATE or len(batch.results) >= _RESULTS_IN_AN_UPDATE:
                    yield batch
                    batch, size = Updates(), 0
                batch.results.append(result)
                size += _weigh(result)
            yield batch

    def _whole(self, result: Result) -> Result:
        if result.value or not result.returned:
            return result
        if stored := self._jobs.result(result.jid, result.minion):
            return stored
        raise LinkError(f"Job {result.jid} passed keep_jobs_seconds before its results were read")


def _weigh(item: Result | Progress) -> int:
    if isinstance(item, Progress):
        return len(item.state_id)
    return len(item.value) + len(item.kept) + len(item.cause)
