"""A device's status, and the time until the next attempt to connect."""

import time
from typing import Literal

from msgspec import Struct

from saltern.config.proxy import ProxyConfig
from saltern.link.pacing import backoff

State = Literal["connecting", "up", "down", "auth_failed", "misconfigured"]

_MAX_LOGIN_BACKOFF = 16  # times `proxy_login_backoff`


class Status(Struct, frozen=True):
    """The data of a `salt/proxy/ID/device` event. Times are Unix seconds."""

    state: State
    cause: str
    since: float
    next_attempt: float | None = None

    def describe(self, device: str) -> str:
        text = f"Device {device} is {self.state} since {_moment(self.since)}"
        text += f": {self.cause.rstrip('.')}." if self.cause else "."
        return text + (f" Next attempt: {_moment(self.next_attempt)}." if self.next_attempt else "")


def pause_after(state: State, failures: int, config: ProxyConfig, chance: float) -> float:
    """Seconds until the next attempt, after `failures` earlier ones that ended in `state`."""
    if state == "auth_failed":
        # Jitter only lengthens this pause: earlier attempts could lock the account.
        doubled = min(2 ** min(failures, 32), _MAX_LOGIN_BACKOFF)
        return float(config.proxy_login_backoff * doubled * (1 + chance / 4))
    if state == "misconfigured":  # each attempt renders pillar
        return backoff(failures, 240, 3600, chance)
    # A tenth is left for the attempt itself, so that a device is up again within the cap.
    return backoff(failures, 2, config.proxy_backoff_max * 0.9, chance)


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
