"""The state machine of one target, which may be reachable by several routes.

A minion's ledger gives one final result, and the first route to bring it ends the target. Any other
report is about one route only, so a target is "not run" only if every route says so.
"""

from saltern.messages.jobs import LEDGER_STATES, OPEN_STATES, Result, State
from saltern.store.jobs import Route, Target

# No node vouches for these epochs, so it answers from its record of the job, or says `lost`.
ACKNOWLEDGED = "acknowledged"  # the node has said that it has the job, and must not forget it
FORGOTTEN = "forgotten"  # this store was restored, so it cannot tell when the job was sent, or if
INQUIRE_ONLY = (ACKNOWLEDGED, FORGOTTEN)

# The one route of a large job's target until its turn comes. No node has this name.
HELD_ROUTE = "(held)"
HELD_SECONDS = 300.0  # after this, whoever was sending the job is taken to have stopped
# Not "unreachable": the store may be a snapshot from the middle of sending.
_ABANDONED = "Its master was interrupted while sending the job, and has no record of sending it."

_NEVER_SENT = "It did not come back in time; the job was never sent."
_RESTORED = "Its master's store was restored, and cannot tell whether the job was sent."

# The target is in the first of these states that any of its routes is in.
_PRECEDENCE: tuple[State, ...] = (
    "running",
    "sent",
    "unknown",
    "queued",
    "lost",
    "unreachable",
    "unmatched",
)


def summarize(target: Target) -> Result:
    """The state of a target that has no final result, taking all its routes together."""
    routes = list(target.routes.values())
    state = min((route.state for route in routes), key=_PRECEDENCE.index)
    causes = dict.fromkeys(route.cause for route in routes if route.state == state and route.cause)
    return Result(target.jid, state, target.minion, cause=" ".join(causes))


def apply_report(target: Target, via: str, report: Result) -> Result | None:
    """Apply a node's report to the target. Return what to record, or None if nothing is new."""
    route = target.routes.get(via)
    if target.state in LEDGER_STATES or not route or not route.epoch:
        return None  # a repeat, or from a path that the job was never sent down
    if report.state in LEDGER_STATES:
        route.state, route.cause = report.state, ""
        return report
    # A site takes back "not sent" if it finds that it was restored from a backup.
    may_change = route.state in OPEN_STATES or (route.state, report.state) == (
        "unreachable",
        "lost",
    )
    if not may_change or (route.state, route.cause) == (report.state, report.cause):
        return None
    is_forgotten = route.epoch == FORGOTTEN and report.state == "lost"
    route.state, route.cause = report.state, _RESTORED if is_forgotten else report.cause[:1000]
    if report.state in ("running", "queued"):
        route.epoch = ACKNOWLEDGED
    return summarize(target)


def is_waiting(route: Route) -> bool:
    """Whether the job is held for a node that is away.

    Such a route is "sent" if the node is only restarting, so that the caller goes on waiting.
    """
    return route.state in ("queued", "sent") and not route.epoch


def after_restore(route: Route) -> Route:
    """What a route becomes when the store turns out to be an older copy."""
    if route.state in OPEN_STATES or route.cause == _NEVER_SENT:
        return Route("unknown", FORGOTTEN, _RESTORED)
    return route


def next_deadline(state: State, start_by: float, now: float, lost_after: float) -> float | None:
    """The time at which a target's state changes if no report has come; None if it never does."""
    if state in ("sent", "queued"):
        return start_by
    return max(start_by, now) + lost_after if state == "unknown" else None


def after_deadline(via: str, route: Route, target_state: State) -> Route:
    """What a route becomes when its target's deadline passes without a report."""
    if via == HELD_ROUTE:
        return Route("lost", cause=_ABANDONED)
    if is_waiting(route):
        return Route("unreachable", cause=_NEVER_SENT)
    if route.state in ("sent", "queued"):
        return Route("unknown", route.epoch, "It did not answer in time.")
    if route.state == "unknown" == target_state:
        return Route("lost", route.epoch, f"{route.cause} It never said whether the job ran.")
    return route
