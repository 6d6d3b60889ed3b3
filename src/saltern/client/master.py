"""Running jobs and following events on a master."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Raw

from saltern.client.channel import Channel
from saltern.config import Config
from saltern.errors import LinkError, NotPermittedError, SalternError
from saltern.messages.base import Request
from saltern.messages.codec import pack
from saltern.messages.jobs import OPEN_STATES, Job, Result
from saltern.messages.link import Progress
from saltern.messages.operator import (
    BusEvent,
    CheckPublish,
    Publish,
    Published,
    Resolve,
    Resolved,
    Subscribe,
    Updates,
)

# How long to wait, at least, for a minion that drops off in mid-job: a state may be restarting it.
RETURN_GRACE = 15.0
PUBLISH_PATIENCE = 60.0


class MasterDownError(LinkError):
    """Nothing listens on the master's socket."""


def socket_path(config: Config) -> str:
    return os.path.join(config.sock_dir, "saltern-master.sock")


def _await_published(answer: Callable[[float], Published]) -> Published:
    try:
        return answer(PUBLISH_PATIENCE)
    except TimeoutError:
        raise LinkError(
            f"The master did not answer within {PUBLISH_PATIENCE:g} s. It may still take the job: "
            "look in `salt-run jobs.list_jobs` before you publish it again"
        ) from None


class Following:
    """A published job. Iterating gives each target's last word as it comes, once."""

    def __init__(self, channel: Channel, request: Publish, timeout: float) -> None:
        self._channel = channel
        try:
            self._next = channel.start(request, Published | Updates)
            published = _await_published(self._next)
        except SalternError:
            channel.close()
            raise
        self.jid, self.minions = published.jid, published.minions
        self.unjudged = published.unjudged
        self.on_progress: Callable[[Progress], object] = lambda _: None
        self._timeout = timeout
        self._waiting = dict.fromkeys(self.minions, time.monotonic() + timeout)
        self._latest: dict[str, Result] = {}

    def __iter__(self) -> Iterator[Result]:
        for batch in self.batches():
            yield from batch

    def batches(self) -> Iterator[list[Result]]:
        try:
            while self._waiting:
                soonest = min(self._waiting.values())
                try:
                    wait = None if soonest == float("inf") else soonest - time.monotonic()
                    updates: Updates = self._next(wait)
                except TimeoutError:
                    yield self._give_up()
                    continue
                for progress in updates.progress:
                    self.on_progress(progress)
                yield [result for result in updates.results if self._is_last_word(result)]
        finally:
            self.close()

    def close(self) -> None:
        """Stop following. The job goes on."""
        self._channel.close()

    def _is_last_word(self, result: Result) -> bool:
        minion = result.minion
        if minion not in self._waiting:
            return False
        if result.state not in OPEN_STATES or result.state == "queued":
            del self._waiting[minion]
            return result.state != "unmatched"
        self._latest[minion] = result
        if result.state == "running":
            self._waiting[minion] = float("inf")
        elif self._waiting[minion] == float("inf"):
            self._waiting[minion] = time.monotonic() + max(self._timeout, RETURN_GRACE)
        return False

    def _give_up(self) -> list[Result]:
        now = time.monotonic()
        silent = [minion for minion, deadline in self._waiting.items() if deadline <= now]
        results = []
        for minion in silent:
            del self._waiting[minion]
            latest = self._latest.get(minion)
            cause = latest.cause if latest and latest.cause else "It did not answer in time."
            advice = f"To see whether it ran: salt-run jobs.lookup_jid {self.jid}"
            results.append(Result(self.jid, "unknown", minion, cause=f"{cause} {advice}"))
        return results


class MasterClient:
    def __init__(self, config: Config, token: str | None = None) -> None:
        """With a token, the master grants only what its holder may do."""
        self._path, self._token = socket_path(config), token

    @property
    def has_token(self) -> bool:
        return self._token is not None

    def connect(self) -> Channel:
        try:
            channel = Channel.connect(self._path, "master")
        except PermissionError:
            raise NotPermittedError(
                f"Permission denied on {self._path}. Run this as the master's user or as root, or "
                "add a publisher_acl or external_auth."
            ) from None
        except (FileNotFoundError, ConnectionRefusedError):
            raise MasterDownError(
                f"The master is not running: nothing listens on {self._path}"
            ) from None
        channel.wrap = self.signed
        return channel

    def signed(self, request: Request) -> Request:
        if self._token is None:
            return request
        from saltern.messages.access import OnBehalf

        return OnBehalf(self._token, Raw(pack(request)))

    def ask(self, request: Request, kind: Any = Any) -> Any:
        channel = self.connect()
        try:
            return channel.ask(request, kind)
        finally:
            channel.close()

    def resolve(
        self, target: str | list[str], target_type: str = "glob", delimiter: str = ":"
    ) -> Resolved:
        """Which minions a target means. Sites are asked about those that only they can judge."""
        found: Resolved = self.ask(Resolve(target, target_type, delimiter), Resolved)
        if found.undecided:
            ping = Job("test.ping", target=target, target_type=target_type)
            answers = list(self.run(ping, 10, delimiter, only=found.undecided))
            found.matched += [answer.minion for answer in answers]
            found.connected += [answer.minion for answer in answers if answer.returned]
        return Resolved(
            sorted(found.matched), sorted(found.connected), [], found.unjudged, found.unknown
        )

    def run(
        self,
        job: Job,
        timeout: float,
        delimiter: str = ":",
        only: list[str] | None = None,
        queue_for: float | None = None,
    ) -> Following:
        """Publish a job and follow it.

        `timeout` is how long a minion has to start the job. Once it is running, it is awaited for
        as long as it takes.
        """
        timeout = max(timeout, 1)
        request = Publish(job, delimiter, queue_for or timeout, bool(queue_for), only=only)
        return Following(self.connect(), request, timeout)

    def check(self, job: Job, delimiter: str = ":", only: list[str] | None = None) -> None:
        """Raise what publishing the job would raise."""
        self.ask(CheckPublish(job, delimiter, only=only), Published)

    def start(
        self,
        job: Job,
        delimiter: str = ":",
        only: list[str] | None = None,
        queue_for: float | None = None,
        timeout: float | None = None,
    ) -> Published:
        """Publish a job and leave it to run. A minion has `timeout` seconds, or 60, to start it."""
        start_within = queue_for or max(timeout or 60, 1)
        request = Publish(job, delimiter, start_within, bool(queue_for), False, only)
        with contextlib.closing(self.connect()) as channel:
            return _await_published(channel.start(request, Published))

    def events(self, pattern: str = "*", timeout: float | None = None) -> Iterator[BusEvent]:
        """Listen from this call on, for `timeout` seconds or for ever."""
        channel = self.connect()
        next_event = channel.start(Subscribe(pattern), BusEvent | None)
        next_event()
        deadline = None if timeout is None else time.monotonic() + timeout

        def stream() -> Iterator[BusEvent]:
            try:
                while deadline is None or time.monotonic() < deadline:
                    yield next_event(deadline and deadline - time.monotonic())
            except TimeoutError:
                return
            finally:
                channel.close()

        return stream()
