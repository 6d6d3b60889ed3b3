"""Privileges of PostgreSQL roles."""

from typing import Any

from saltern.errors import StateError
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Names
from saltern.states._postgres import Client, Server, answer_to
from saltern.states._readiness import once_ready


class Subject(ArgumentGroup, frozen=True, kw_only=True):
    object_name: str
    object_type: str
    privileges: Names = ()
    prepend: str | None = None

    def call(self, client: Client, function: str, role: str, **more: Any) -> Call:
        more |= {"privileges": ",".join(self.privileges) or None, "prepend": self.prepend}
        return client.call(function, role, self.object_name, self.object_type, **more)

    def __str__(self) -> str:
        return f"The privilege(s): {','.join(self.privileges) or self.object_name}"


@state("postgres_privileges.present")
def present(
    ctx: ReadContext, name: str, subject: Subject, server: Server, grant_option: bool = False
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
    client, option = server.client(ctx), grant_option or None
    predicted, changes = f"{subject} are set to be granted to {name}", {name: "Present"}

    def plan() -> Plan:
        question = subject.call(client, "postgres.has_privileges", name, grant_option=option)
        if held := answer_to(ctx, question):
            return Plan(comment="The requested privilege(s) are already set")
        done = Change(f"{subject} have been granted to {name}", changes)
        cause = f"{subject} were not granted: this login may not pass them on"
        step = Step(
            op=subject.call(client, "postgres.privileges_grant", name, grant_option=option),
            expect=question.answering(held),
            predicted=Change(predicted, changes),
            done=_verified(question, True, done, cause),
        )
        return Plan([step])

    return once_ready(plan, predicted)


@state("postgres_privileges.absent")
def absent(ctx: ReadContext, name: str, subject: Subject, server: Server) -> Plan:
    """Revoke whichever of these privileges the role `name` has been granted.

    Example:
        app:
          postgres_privileges.absent:
            - object_name: admins
            - object_type: group
    """
    client = server.client(ctx)
    predicted, changes = f"{subject} are set to be revoked from {name}", {name: "Absent"}

    def plan() -> Plan:
        question = subject.call(client, "postgres.has_any_privileges", name)
        if not (held := answer_to(ctx, question)):
            return Plan(comment="The requested privilege(s) are not set so cannot be revoked")
        done = Change(f"{subject} have been revoked from {name}", changes)
        cause = f"{subject} remain: another role granted them to {name}"
        step = Step(
            op=subject.call(client, "postgres.privileges_revoke", name),
            expect=question.answering(held),
            predicted=Change(predicted, changes),
            done=_verified(question, False, done, cause),
        )
        return Plan([step])

    return once_ready(plan, predicted)


@reporter
def _verified(
    ctx: ReadContext, _: object, question: Call, wanted: bool, done: Change, cause: str
) -> Change:
    """The server only warns of a GRANT or REVOKE that has no effect."""
    if bool(answer_to(ctx, question)) != wanted:
        raise StateError(cause)
    return done
