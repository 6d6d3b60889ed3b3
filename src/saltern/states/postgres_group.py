"""PostgreSQL roles that gather others."""

from saltern.modules.postgres.roles import Traits
from saltern.registry import Plan, ReadContext, state
from saltern.states._postgres import Server
from saltern.states.postgres_user import Passwords, plan_role, plan_role_removal


@state("postgres_group.present")
def present(
    ctx: ReadContext, name: str, traits: Traits, passwords: Passwords, server: Server
) -> Plan:
    """Do as postgres_user.present, for a role that cannot log in unless `login` says so.

    Example:
        readers:
          postgres_group.present
    """
    return plan_role(server.client(ctx), "group", name, traits, passwords)


@state("postgres_group.absent")
def absent(ctx: ReadContext, name: str, server: Server) -> Plan:
    """Drop a group.

    Example:
        interns:
          postgres_group.absent
    """
    return plan_role_removal(server.client(ctx), "group", name)
