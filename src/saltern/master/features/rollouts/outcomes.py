"""What the targets of a rollout's job amount to."""

from msgspec import Struct

from saltern.messages.codec import unpack_value
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.schedule.causes import cause_of
from saltern.store.jobs import JobStore


class Outcome(Struct, frozen=True):
    problem: str = ""
    may_have_changed: bool = True


def outcomes_of(
    jobs: JobStore, jid: str, hosts: list[str], silent_before: float
) -> dict[str, Outcome] | None:
    """None while a host is still at work. One is silent if it was `unknown` by `silent_before`."""
    states = {}
    for host, state, updated in jobs.progress(jid):
        if state in OPEN_STATES and not (state == "unknown" and updated <= silent_before):
            return None
        states[host] = state
    # Most succeed, and their results can be large.
    return {
        host: Outcome() if states.get(host) == "succeeded" else _failure(jobs.result(jid, host))
        for host in hosts
    }


def _failure(result: Result | None) -> Outcome:
    if result is None:
        return Outcome("Its result has been pruned.")
    if result.state in ("unreachable", "expired"):
        return Outcome(f"It did not answer in time. {result.cause}".strip(), may_have_changed=False)
    if result.state in ("unknown", "lost"):
        return Outcome(f"It went silent. {result.cause}".strip())
    # A tree that does not compile gives a list of its faults, and then no state has run.
    did_not_compile = result.returned and isinstance(unpack_value(result.value), list)
    return Outcome(cause_of(result) or f"Its job ended as {result.state}.", not did_not_compile)
