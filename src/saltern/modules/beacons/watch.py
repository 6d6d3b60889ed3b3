"""The process that runs a minion's beacons. One that fails, hangs or floods stops no other."""

import os
import signal
import time
from typing import Any, NoReturn

from msgspec import convert

from saltern.engine.lock import HostLock
from saltern.errors import SalternError, describe_os_error
from saltern.host.files import look_at
from saltern.host.time_limit import time_limit
from saltern.link.pacing import RateLimit
from saltern.logs import Log
from saltern.messages.beacons import AwaitBeaconTurn, BeaconNews, options_of
from saltern.messages.codec import unpack
from saltern.messages.events import MAX_TAG_LENGTH
from saltern.modules.beacons.loading import Beacon, UserBeacon, number, open_beacon
from saltern.registry import Context, execution

log = Log(__name__)

BURST = 500  # events from one beacon at once
_RATE = 10  # and each second after that
_TIME_LIMIT = 30  # seconds for one call of a beacon
_RETRY_AFTER = 10.0
_REPORT_DROPS_EVERY = 60.0

Event = tuple[str, dict[Any, Any]]


@execution("beacons.watch", effect="writes")
def watch(ctx: Context) -> NoReturn:
    """Run the minion's beacons. The minion starts this itself, and refuses it from anyone else.

    Example: salt '*' beacons.watch
    """
    fork_server = os.getppid()
    news = ctx.node.ask(AwaitBeaconTurn(ctx.job.jid))
    _end_with(fork_server)
    poller = Poller(ctx)
    while True:
        if news:
            poller.take(convert(news, BeaconNews))
        news = ctx.node.ask(AwaitBeaconTurn(ctx.job.jid, poller.poll(time.monotonic())))


class Poller:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._beacons: dict[str, PolledBeacon] = {}
        self._code = Stamp(os.path.join(ctx.config.extension_modules, "beacons"))
        self._state_lock = Stamp(ctx.shared(HostLock).path)
        self._state_was_running = False

    def take(self, news: BeaconNews) -> None:
        """Beacons whose config is unchanged keep their memory."""
        ctx = self._ctx
        ctx.grains = unpack(news.grains)
        vars(ctx).pop("pillar", None)
        for name, beacon in list(self._beacons.items()):
            if name not in news.beacons or news.beacons[name] != beacon.config:
                self._beacons.pop(name).close()
        for name, config in news.beacons.items():
            self._beacons.setdefault(name, PolledBeacon(ctx, name, config))

    def poll(self, now: float) -> list[Event]:
        if self._code.has_changed():
            for beacon in self._beacons.values():
                beacon.forget_users_code()
            self._ctx.extensions.reload()
        state_ran = self._state_ran()
        return [event for beacon in self._beacons.values() for event in beacon.poll(now, state_ran)]

    def _state_ran(self) -> bool:
        """At any time since the last poll, by a job or by salt-call, however briefly."""
        is_running = self._ctx.shared(HostLock).holder() is not None
        was_running, self._state_was_running = self._state_was_running, is_running
        return self._state_lock.has_changed() or is_running or was_running


class PolledBeacon:
    """One beacon: when it is due, how much it may still send, and what was last wrong with it."""

    def __init__(self, ctx: Context, name: str, config: Any) -> None:
        self._ctx, self._name, self.config = ctx, name, config
        self._options = options_of(config)
        self._beacon: Beacon | None = None
        self._due, self._problem = 0.0, ""
        self._allowance = RateLimit(_RATE, BURST)
        self._dropped, self._report_drops_at = 0, 0.0

    def poll(self, now: float, state_ran: bool) -> list[Event]:
        try:
            with time_limit(_TIME_LIMIT):
                events = self._events(now, state_ran)
        except (SalternError, OSError) as error:
            self._due = now + _RETRY_AFTER
            problem = describe_os_error(error) if isinstance(error, OSError) else str(error)
            is_new, self._problem = problem != self._problem, problem
            return [self._report(problem)] if is_new else []
        return self._limit_rate(events, now)

    def close(self) -> None:
        beacon, self._beacon = self._beacon, None
        try:
            with time_limit(_TIME_LIMIT):
                if beacon:
                    beacon.close()
        except (SalternError, OSError) as error:
            log.error("The beacon '%s' did not close: %s", self._name, error)

    def forget_users_code(self) -> None:
        if self._beacon is None or isinstance(self._beacon, UserBeacon):
            self.close()
            self._due = 0.0

    def _events(self, now: float, state_ran: bool) -> list[Event]:
        if state_ran and self._options.get("disable_during_state_run"):
            if self._beacon:
                self._beacon.discard_events()
            return []
        if now < self._due:
            return []
        self._beacon = self._beacon or open_beacon(self._ctx, self._name, self.config)
        minion, events = self._ctx.config.id, []
        for found in self._beacon.poll():
            data = {key: value for key, value in found.items() if key != "tag"}
            tag = f"salt/beacon/{minion}/{self._name}/{found.get('tag', '')}"
            events.append((_fit(tag), data | {"id": minion}))
        interval = number("interval", self._options.get("interval") or 0)
        self._due = float("inf") if self._options.get("run_once") else now + interval
        self._problem = ""
        return events

    def _limit_rate(self, events: list[Event], now: float) -> list[Event]:
        sent = [event for event in events if self._allowance.allows(self._name, now)]
        self._dropped += len(events) - len(sent)
        if self._dropped and now >= self._report_drops_at:
            sent.append(self._report(f"{self._dropped} events were dropped, as too many came"))
            self._dropped, self._report_drops_at = 0, now + _REPORT_DROPS_EVERY
        return sent

    def _report(self, problem: str) -> Event:
        """Not under the beacon's own tag, whose reactors expect the beacon's own data."""
        log.error("The beacon '%s' failed: %s", self._name, problem)
        tag = f"salt/minion/{self._ctx.config.id}/beacon_error/{self._name}"
        return _fit(tag), {"beacon": self._name, "error": problem}


class Stamp:
    """Notices that a file or a folder has been written to."""

    def __init__(self, path: str) -> None:
        self._path, self._seen = path, 0
        self.has_changed()

    def has_changed(self) -> bool:
        found = look_at(self._path)
        before, self._seen = self._seen, found.st_mtime_ns if found else 0
        return before != self._seen


def _fit(tag: str) -> str:
    """A tag may end in a file's name, which can hold anything."""
    tag = tag if tag.isprintable() else tag.encode("unicode_escape").decode()
    return tag[:MAX_TAG_LENGTH]


def _end_with(parent: int) -> None:
    """Jobs outlast their minion, but this one must not, even from inside a beacon that hangs."""
    import threading

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()
