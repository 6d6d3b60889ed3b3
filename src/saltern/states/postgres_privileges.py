"""Privileges of PostgreSQL roles."""

from typing import Any

from saltern.errors import StateError
from saltern.host.inputs import listed
from saltern.modules.postgres.privileges import Grant, find_grant, require_object
from saltern.modules.postgres.server import execute
from saltern.registry import ArgumentGroup, Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import Server, one_step
from saltern.states._readiness import once_ready


class Subject(ArgumentGroup, frozen=True, kw_only=True):
    object_name: str
    object_type: str
    privileges: Any = None
    prepend: str = "public"

    def find(self, ctx: Context, server: Server, role: str) -> Grant:
        what = (self.object_name, self.object_type, self.privileges, self.prepend)
        return find_grant(ctx, server.connection, role, *what)

    def __str__(self) -> str:
        return f"The privilege(s): {','.join(listed(self.privileges)) or self.object_name}"


@state("postgres_privileges.present")
def present(
    ctx: Context, name: str, subject: Subject, server: Server, grant_option: bool = False
) -> Plan:
    """Grant the role `name` privileges on an object, or make it a member of a group.

    `object_type` is table, sequence, function, schema, database, tablespace, language or group.
    The first three are in the schema `prepend`, and for them the `object_name` ALL means each one.

    Example:
        app:
          postgres_privileges.present:
            - object_name: orders
            - object_type: table
            - privileges: [SELECT, INSERT]
            - maintenance_db: shop
    """
    predicted = f"{subject} are set to be granted to {name}"

    def plan() -> Plan:
        grant = subject.find(ctx, server, name)
        require_object(grant, subject.object_name)
        if grant.is_complete(grant_option):
            return Plan(comment="The requested privilege(s) are already set")

        def work() -> None:
            execute(ctx, server.connection, *grant.granting(grant_option))
            # The server only warns of a grant that has no effect.
            if not subject.find(ctx, server, name).is_complete(grant_option):
                raise StateError(f"{subject} were not granted: this login may not pass them on")

        return one_step(
            predicted, f"{subject} have been granted to {name}", {name: "Present"}, work
        )

    return once_ready(plan, predicted)


@state("postgres_privileges.absent")
def absent(ctx: Context, name: str, subject: Subject, server: Server) -> Plan:
    """Revoke whichever of these privileges the role `name` has been granted.

    Example:
        app:
          postgres_privileges.absent:
            - object_name: admins
            - object_type: group
    """
    predicted = f"{subject} are set to be revoked from {name}"

    def plan() -> Plan:
        grant = subject.find(ctx, server, name)
        if grant.is_absent():
            return Plan(comment="The requested privilege(s) are not set so cannot be revoked")

        def work() -> None:
            execute(ctx, server.connection, *grant.revoking())
            if not subject.find(ctx, server, name).is_absent():
                raise StateError(f"{subject} remain: another role granted them to {name}")

        done = f"{subject} have been revoked from {name}"
        return one_step(predicted, done, {name: "Absent"}, work)

    return once_ready(plan, predicted)
