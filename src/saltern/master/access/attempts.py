"""Slowing down whoever guesses passwords."""

import ipaddress
import math

from saltern.errors import TooManyLoginsError

WINDOW = 60.0
# Failures allowed in a window. One address cannot reach a user's limit, and so cannot lock that
# user out elsewhere.
_FOR_BOTH, _FOR_AN_ADDRESS, _FOR_A_USER = 5, 20, 30


class Attempts:
    def __init__(self) -> None:
        self._failures: dict[tuple[str | None, str | None], list[float]] = {}

    def check(self, user: str, address: str, now: float) -> None:
        for key, limit in _limits(user, address).items():
            times = self._failures.get(key, [])
            if len(times) >= limit and (wait := times[-limit] + WINDOW - now) > 0:
                raise TooManyLoginsError(f"Too many failed logins; wait {math.ceil(wait)} s")

    def fail(self, user: str, address: str, now: float) -> None:
        for key, limit in _limits(user, address).items():
            self._failures[key] = [*self._failures.get(key, []), now][-limit:]

    def prune(self, now: float) -> None:
        self._failures = {
            k: times for k, times in self._failures.items() if times[-1] > now - WINDOW
        }


def _limits(user: str, address: str) -> dict[tuple[str | None, str | None], int]:
    user, network = user.casefold(), _network(address)
    return {(user, network): _FOR_BOTH, (None, network): _FOR_AN_ADDRESS, (user, None): _FOR_A_USER}


def _network(address: str) -> str:
    """Whoever has one IPv6 address has its whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or int(parsed) >> 64)
