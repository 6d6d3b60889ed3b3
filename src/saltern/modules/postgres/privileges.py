"""What roles may do with objects. Membership of a group counts as a privilege on it."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.modules.postgres.server import (
    Connection,
    Row,
    execute,
    identifier,
    literal,
    select,
)
from saltern.registry import Context, execution
from saltern.registry.types import Names


class _Kind(Struct, frozen=True):
    catalog: str
    prefix: str  # of the catalog's columns
    code: str  # for acldefault()
    privileges: str
    condition: str = "true"
    in_schema: bool = False


_TABLE_PRIVILEGES = "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER MAINTAIN"
_KINDS = {
    "table": _Kind("pg_class", "rel", "r", _TABLE_PRIVILEGES, "relkind ~ '[rpvmf]'", True),
    "sequence": _Kind("pg_class", "rel", "s", "SELECT UPDATE USAGE", "relkind = 'S'", True),
    "function": _Kind("pg_proc", "pro", "f", "EXECUTE", "prokind <> 'p'", True),
    "schema": _Kind("pg_namespace", "nsp", "n", "CREATE USAGE"),
    "database": _Kind("pg_database", "dat", "d", "CREATE CONNECT TEMPORARY"),
    "tablespace": _Kind("pg_tablespace", "spc", "t", "CREATE"),
    "language": _Kind("pg_language", "lan", "l", "USAGE"),
}
_MEMBER = "MEMBER"


class Target(Struct, frozen=True):
    """An object as GRANT writes it, the privileges that it can have, and who holds them."""

    reference: str
    possible: set[str]
    held: dict[str, dict[str, bool]]  # by role and privilege: whether it may be passed on


class Grant(Struct, frozen=True):
    """Some privileges of one role, on the objects that a name stands for."""

    role: str
    kind: str
    privileges: list[str]
    targets: list[Target]

    def is_complete(self, grant_option: bool | None) -> bool:
        enough = (True,) if grant_option else (True, False)
        return all(standing in enough for standing in self._standings())

    def is_absent(self) -> bool:
        return all(standing is None for standing in self._standings())

    def granting(self, grant_option: bool | None) -> list[str]:
        option = f" WITH {'ADMIN' if self.kind == 'group' else 'GRANT'} OPTION"
        return [f"GRANT {each}{option if grant_option else ''}" for each in self._clauses("TO")]

    def revoking(self) -> list[str]:
        return [f"REVOKE {each}" for each in self._clauses("FROM")]

    def _clauses(self, preposition: str) -> list[str]:
        on = f"{', '.join(self.privileges)} ON {self.kind.upper()} " if self.kind != "group" else ""
        return [f"{on}{t.reference} {preposition} {identifier(self.role)}" for t in self.targets]

    def _standings(self) -> list[bool | None]:
        return [
            target.held.get(self.role, {}).get(privilege)
            for target in self.targets
            for privilege in (target.possible if self.privileges == ["ALL"] else self.privileges)
        ]


@execution("postgres.privileges_list", effect="reads")
def privileges_list(
    ctx: Context, name: str, object_type: str, connection: Connection, prepend: str = "public"
) -> dict[str, Any]:
    """Give each role's privileges on an object, each with whether it may be passed on.

    `object_type` is table, sequence, function, schema, database, tablespace, language or group.
    `prepend` is the schema of a table, sequence or function.

    Example: salt db01 postgres.privileges_list orders table maintenance_db=shop
    """
    kind = _read_kind(object_type)
    targets = _find_targets(ctx, connection, name, kind, prepend)
    held = targets[0].held if targets else {}
    return {role: each[_MEMBER] for role, each in held.items()} if kind == "group" else held


@execution("postgres.has_privileges", effect="reads")
def has_privileges(
    ctx: Context,
    name: str,
    object_name: str,
    object_type: str,
    privileges: Names = (),
    grant_option: bool | None = None,
    prepend: str = "public",
    *,
    connection: Connection,
) -> bool:
    """Tell whether a role has been given all these privileges on an object.

    Example: salt db01 postgres.has_privileges app orders table SELECT,INSERT maintenance_db=shop
    """
    grant = _find_grant(ctx, connection, name, object_name, object_type, privileges, prepend)
    exists = bool(grant.targets) or _means_all(object_name, grant.kind)
    return exists and grant.is_complete(grant_option)


@execution("postgres.has_any_privileges", effect="reads")
def has_any_privileges(
    ctx: Context,
    name: str,
    object_name: str,
    object_type: str,
    privileges: Names = (),
    prepend: str = "public",
    *,
    connection: Connection,
) -> bool:
    """Tell whether a role has been given at least one of these privileges on an object.

    Example: salt db01 postgres.has_any_privileges app orders table ALL maintenance_db=shop
    """
    grant = _find_grant(ctx, connection, name, object_name, object_type, privileges, prepend)
    return not grant.is_absent()


@execution("postgres.privileges_grant", effect="writes")
def privileges_grant(
    ctx: Context,
    name: str,
    object_name: str,
    object_type: str,
    privileges: Names = (),
    grant_option: bool | None = None,
    prepend: str = "public",
    *,
    connection: Connection,
) -> bool:
    """Grant privileges; False if the role has them. The object `ALL` is each one in the schema.

    Example: salt db01 postgres.privileges_grant app ALL table SELECT maintenance_db=shop
    """
    grant = _find_grant(ctx, connection, name, object_name, object_type, privileges, prepend)
    if not grant.targets and not _means_all(object_name, grant.kind):
        raise CommandError(f"The {grant.kind} {object_name} does not exist")
    if grant.is_complete(grant_option):
        return False
    return execute(ctx, connection, *grant.granting(grant_option))


@execution("postgres.privileges_revoke", effect="writes")
def privileges_revoke(
    ctx: Context,
    name: str,
    object_name: str,
    object_type: str,
    privileges: Names = (),
    prepend: str = "public",
    *,
    connection: Connection,
) -> bool:
    """Revoke privileges; False if the role has none of them.

    Example: salt db01 postgres.privileges_revoke app orders table DELETE maintenance_db=shop
    """
    grant = _find_grant(ctx, connection, name, object_name, object_type, privileges, prepend)
    return not grant.is_absent() and execute(ctx, connection, *grant.revoking())


def _find_grant(
    ctx: Context,
    connection: Connection,
    role: str,
    name: str,
    object_type: str,
    privileges: Sequence[str],
    schema: str,
) -> Grant:
    kind = _read_kind(object_type)
    wanted = _read_privileges(kind, privileges)
    return Grant(role, kind, wanted, _find_targets(ctx, connection, name, kind, schema))


def _read_kind(object_type: str) -> str:
    if object_type.lower() not in (*_KINDS, "group"):
        raise ArgumentError(f"Invalid object_type: {object_type}. Use group, {', '.join(_KINDS)}")
    return object_type.lower()


def _read_privileges(kind: str, privileges: Sequence[str]) -> list[str]:
    wanted = ["TEMPORARY" if p == "TEMP" else p for p in map(str.upper, privileges)]
    if kind == "group":
        if wanted:
            raise ArgumentError("A group has members, and takes no 'privileges'")
        return [_MEMBER]
    known = ["ALL", *_KINDS[kind].privileges.split()]
    if not wanted or not set(wanted) <= set(known):
        raise ArgumentError(f"The privileges on a {kind} are {', '.join(known)}, not {wanted}")
    return ["ALL"] if "ALL" in wanted else wanted


def _means_all(name: str, kind: str) -> bool:
    return name.upper() == "ALL" and kind in _KINDS and _KINDS[kind].in_schema


def _find_targets(
    ctx: Context, connection: Connection, name: str, kind: str, schema: str
) -> list[Target]:
    query = _members_query(name) if kind == "group" else _access_query(name, kind, schema)
    return _gather(select(ctx, query, connection))


def _gather(rows: list[Row]) -> list[Target]:
    targets: dict[str, Target] = {}
    for row in rows:
        blank = Target(row["reference"], set(row["possible"].split(",")), {})
        target = targets.setdefault(row["reference"], blank)
        if row["privilege"]:
            held = target.held.setdefault(row["role"], {})
            held[row["privilege"]] = held.get(row["privilege"], False) or row["passes"] == "t"
    return list(targets.values())


def _members_query(group: str) -> str:
    return f"""
        SELECT quote_ident(rolname) AS reference, '{_MEMBER}' AS possible,
            pg_get_userbyid(member) AS role, admin_option AS passes,
            CASE WHEN member IS NOT NULL THEN '{_MEMBER}' END AS privilege
        FROM pg_roles g LEFT JOIN pg_auth_members ON roleid = g.oid
        WHERE rolname = {literal(group)}"""


def _access_query(name: str, kind_name: str, schema: str) -> str:
    kind = _KINDS[kind_name]
    owner = "datdba" if kind_name == "database" else f"{kind.prefix}owner"
    defaults = f"acldefault('{kind.code}', {owner})"
    conditions, spellings = [kind.condition], [f"{kind.prefix}name::text"]
    if kind.in_schema:
        found = f"SELECT oid FROM pg_namespace WHERE nspname = {literal(schema)}"
        conditions.append(f"{kind.prefix}namespace IN ({found})")
    if kind_name == "function":
        signature = "proname || '(' || oidvectortypes(proargtypes) || ')'"
        spellings += [signature, "o.oid::regprocedure::text"]
    if not _means_all(name, kind_name):
        conditions.append(f"{literal(name)} IN ({', '.join(spellings)})")
    return f"""
        SELECT (pg_identify_object(o.tableoid, o.oid, 0)).identity AS reference,
            (SELECT string_agg(privilege_type, ',') FROM aclexplode({defaults})) AS possible,
            CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role,
            privilege_type AS privilege, is_grantable AS passes
        FROM {kind.catalog} o
        LEFT JOIN aclexplode(NULLIF(coalesce({kind.prefix}acl, {defaults}), '{{}}')) ON true
        WHERE {" AND ".join(conditions)}"""
