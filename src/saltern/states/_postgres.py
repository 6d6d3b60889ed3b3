"""What the PostgreSQL states have in common."""

from collections.abc import Callable
from typing import Any

from saltern.modules.postgres.server import Connection, Login, NoDatabaseError
from saltern.registry import Change
from saltern.registry.legacy import Plan
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action


class Server(Login, frozen=True, kw_only=True):
    maintenance_db: str | None = None

    @property
    def connection(self) -> Connection:
        return self.to(self.maintenance_db)


def one_step(
    predicted: str, done: str, changes: dict[str, Any], work: Callable[[], object]
) -> Plan:
    """Where Salt's dry run gives no changes, this one gives those of the real run."""
    return Plan([Action(Change(predicted, changes), Change(done, changes), work)])


def is_in_database(exists: Callable[[], bool]) -> bool:
    """What was in a database went with it."""
    try:
        return exists()
    except NoDatabaseError:
        return False


def plan_creation(kind: str, name: str, create: Callable[[], object]) -> Plan:
    predicted = f"{kind} {name} is set to be created"
    done = f"The {kind.lower()} {name} has been created"
    return one_step(predicted, done, {name: "Present"}, create)


def plan_removal(
    kind: str, name: str, exists: Callable[[], bool], remove: Callable[[], object]
) -> Plan:
    def plan() -> Plan:
        if not exists():
            return Plan(comment=f"{kind} {name} is not present, so it cannot be removed")
        predicted, done = f"{kind} {name} is set to be removed", f"{kind} {name} has been removed"
        return one_step(predicted, done, {name: "Absent"}, remove)

    return once_ready(plan, f"{kind} {name} is set to be removed, if it is present")
