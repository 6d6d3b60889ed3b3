"""Reaching a server, and quoting for it. SQL and passwords never appear on a command line."""

import os
import re

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import run, which
from saltern.host.readiness import NotReadyError, find_tool, require_user
from saltern.host.readings import read_once
from saltern.registry import ArgumentGroup, Context, execution

Row = dict[str, str]

_MAX_NAME_BYTES = 63
_NO_CONNECTION = 2  # psql's exit status


class NoDatabaseError(NotReadyError):
    """The server answers, but lacks the database to connect to."""


class Connection(ArgumentGroup, frozen=True, kw_only=True):
    """How functions name a server. The settings `postgres.user` and so on fill the gaps."""

    user: str | None = None
    host: str | None = None
    port: str | None = None
    maintenance_db: str | None = None
    password: str | None = None
    runas: str | None = None


class Login(ArgumentGroup, frozen=True, kw_only=True):
    """How states and the schema functions name a server. Here `user` is the one who runs psql."""

    user: str | None = None
    db_user: str | None = None
    db_password: str | None = None
    db_host: str | None = None
    db_port: str | None = None

    def to(self, database: str | None) -> Connection:
        return Connection(
            user=self.db_user,
            host=self.db_host,
            port=self.db_port,
            maintenance_db=database,
            password=self.db_password,
            runas=self.user,
        )


def literal(value: object) -> str:
    """Quote text so that it means the same whatever `standard_conforming_strings` is."""
    text = str(value)
    if "\0" in text:
        raise ArgumentError("PostgreSQL cannot take a null character")
    quoted = text.replace("'", "''").replace("\\", "\\\\")
    return f"E'{quoted}'" if "\\" in text else f"'{quoted}'"


def identifier(name: object) -> str:
    text = str(name)
    # The server would cut a longer name short, and so act on another object.
    if not 0 < len(text.encode(errors="replace")) <= _MAX_NAME_BYTES or "\0" in text:
        raise ArgumentError(f"{text!r} is not a PostgreSQL name of 1 to {_MAX_NAME_BYTES} bytes")
    return '"' + text.replace('"', '""') + '"'


def execute(ctx: Context, connection: Connection, *statements: str, atomic: bool = True) -> bool:
    """Run statements, in one transaction if they are `atomic`."""
    if statements:
        _psql(ctx, connection, ["BEGIN", *statements, "COMMIT"] if atomic else [*statements])
    return True


def by_name(rows: list[Row], key: str) -> dict[str, Row]:
    return {row.pop(key): row for row in rows}


@execution("postgres.psql_query", effect="writes")
def select(ctx: Context, query: str, connection: Connection, write: bool = False) -> list[Row]:
    """Run a query, and give each row as a mapping of texts. NULL is "".

    `write` is for a change with a RETURNING clause, on a server where sessions start read-only.
    Every postgres function takes `user`, `password`, `host`, `port`, `maintenance_db` and `runas`.

    Example: salt db01 postgres.psql_query 'select * from pg_stat_activity'
    """
    import csv
    import io

    copy = f"COPY ({query.strip().rstrip(';')}\n) TO STDOUT WITH CSV HEADER"
    if write:
        output = _psql(ctx, connection, ["BEGIN READ WRITE", copy, "COMMIT"])
    else:
        output = read_once(("psql", repr(connection), copy), lambda: _psql(ctx, connection, [copy]))
    csv.field_size_limit(max(csv.field_size_limit(), len(output)))
    header, *rows = [*csv.reader(io.StringIO(output, newline=""))] or [[]]
    return [dict(zip(header, row or [""], strict=False)) for row in rows]


@execution("postgres.version", effect="reads")
def version(ctx: Context, connection: Connection) -> str:
    """Give the server's version.

    Example: salt db01 postgres.version
    """
    return select(ctx, "SELECT current_setting('server_version') AS v", connection)[0]["v"]


def _psql(ctx: Context, connection: Connection, statements: list[str]) -> str:
    def setting(name: str) -> str:
        return str(ctx.call("config.option", f"postgres.{name}") or "")

    host = connection.host or setting("host")
    runas = connection.runas or ("postgres" if not host or host.startswith("/") else None)
    folder = setting("bins_dir")
    psql = (folder and which(os.path.join(folder, "psql"))) or find_tool("psql")
    require_user(runas)
    # In the environment, a database's name cannot be read as a connection string.
    variables = {
        "PGHOST": host,
        "PGPORT": connection.port or setting("port"),
        "PGUSER": connection.user or setting("user"),
        "PGPASSWORD": connection.password or setting("pass"),
        "PGDATABASE": connection.maintenance_db or setting("maintenance_db") or "postgres",
        "PGCLIENTENCODING": "UTF8",
        "PGDATESTYLE": "ISO,MDY",
        "PATH": os.environ.get("PATH", os.defpath),
    }
    # With \gexec, a statement goes to the server as it is: psql finds no commands of its own in it.
    script = "".join(f"SELECT {literal(statement)} \\gexec\n" for statement in statements)
    timeout = setting("timeout") or "0"
    if not timeout.isdecimal():
        raise ArgumentError(f"postgres.timeout must be a number of seconds, not {timeout!r}")
    finished = run(
        [psql, "--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1"],
        stdin=script,
        env={name: value for name, value in variables.items() if value},
        clean_env=True,
        runas=runas,
        cwd="/",
        timeout=int(timeout) or None,
    )
    if finished.timed_out:
        raise CommandError(f"psql timed out after {timeout} seconds")
    if finished.retcode:
        # The excerpt of the statement could hold a password's hash.
        words = re.sub(r"(?m)^(LINE \d+:.*| *\^)$\n?", "", finished.stderr).strip()
        if re.search(r'FATAL: +database ".*" does not exist', words):
            raise NoDatabaseError(words)
        raise (NotReadyError if finished.retcode == _NO_CONNECTION else CommandError)(words)
    return finished.stdout
