"""How functions are declared, found, given their arguments and run."""

from saltern.registry.binding import ArgumentGroup
from saltern.registry.context import Context
from saltern.registry.functions import execution, runner, state
from saltern.registry.plan import Change, Opaque, Outcome, Plan, Report, Step, blocked
from saltern.registry.reading import ReadContext
from saltern.registry.reports import reporter

__all__ = [
    "ArgumentGroup",
    "Change",
    "Context",
    "Opaque",
    "Outcome",
    "Plan",
    "ReadContext",
    "Report",
    "Step",
    "blocked",
    "execution",
    "reporter",
    "runner",
    "state",
]
