"""Clocks, back-off and rate limits, which keep a fleet from overloading its master."""

from saltern.host.kernel import steady_time


def clock() -> float:
    """Seconds on a clock that nobody sets, shared by the processes of one host."""
    return steady_time()


def backoff(failures: int, first: float, most: float, chance: float) -> float:
    """Seconds to wait after `failures` in a row. `chance`, in [0, 1), spreads a fleet out."""
    ceiling = min(most, first * 2.0 ** min(failures, 32))
    return ceiling * (0.25 + 0.75 * chance)


def on_the_second(wait: float, time_of_day: float) -> float:
    """Shorten a long wait so that it ends on a whole second.

    A master that gets a fleet's heartbeats together wakes once for them, and not once for each.
    """
    return wait if wait < 5 else wait - (time_of_day + wait) % 1


class RateLimit:
    """A token bucket for each subject."""

    MAX_SUBJECTS = 100_000

    def __init__(self, per_second: float, burst: float) -> None:
        self._rate, self._burst = per_second, burst
        self._buckets: dict[object, tuple[float, float]] = {}

    def allows(self, subject: object, now: float, cost: float = 1) -> bool:
        tokens, then = self._buckets.pop(subject, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._rate)
        self._buckets[subject] = (tokens - cost if tokens >= cost else tokens, now)
        if len(self._buckets) > self.MAX_SUBJECTS:
            del self._buckets[next(iter(self._buckets))]
        return tokens >= cost
