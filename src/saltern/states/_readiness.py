"""Planning for a host that earlier states have yet to prepare."""

from collections.abc import Callable

from saltern.host.readiness import NotReadyError
from saltern.registry import Change, Plan, blocked


def once_ready(plan: Callable[[], Plan], prediction: str) -> Plan:
    """Make the plan. If something that it needs is missing, only a real run fails.

    A dry run has not installed git or started PostgreSQL, so it gives `prediction` and the reason.
    """
    try:
        return plan()
    except NotReadyError as missing:
        predicted = Change(f"{prediction}\nIt needs an earlier state: {missing}")
        return Plan([blocked(predicted, str(missing))])
