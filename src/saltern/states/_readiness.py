"""Planning for a host that earlier states have yet to prepare."""

from collections.abc import Callable
from typing import NoReturn

from saltern.host.handover import NotReadyError
from saltern.registry import Change
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery


def once_ready(plan: Callable[[], Plan], prediction: str) -> Plan:
    """Make the plan. If something that it needs is missing, only a real run fails.

    A dry run has not installed git or started PostgreSQL, so it gives `prediction` and the reason.
    """
    try:
        return plan()
    except NotReadyError as error:
        missing = error

    def fail() -> NoReturn:
        raise missing

    return Plan([Discovery(Change(f"{prediction}\nIt needs an earlier state: {missing}"), fail)])
