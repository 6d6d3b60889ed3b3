"""Reaching a site's own PostgreSQL database, by the settings that Salt's plugins take."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from saltern.errors import CommandError, how_to_install

_USUAL = {"host": "localhost", "port": 5432, "db": "salt", "user": "salt", "connect_timeout": 10}
_FOR_TLS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl")
_LIBPQ_NAMES = {"db": "dbname", "pass": "password", "passwd": "password"}
SETTINGS = (*_USUAL, *_FOR_TLS, "pass", "passwd")


@contextmanager
def transaction(settings: Mapping[str, Any], read_only: bool = False) -> Iterator[Any]:
    """Give a cursor. The database's errors are raised as CommandError."""
    try:
        import psycopg
    except ImportError:
        raise CommandError(f"This needs psycopg: {how_to_install('postgresql')}") from None
    given = {name: settings[name] for name in SETTINGS if settings.get(name) is not None}
    arguments = {_LIBPQ_NAMES.get(name, name): str(v) for name, v in (_USUAL | given).items()}
    try:
        with psycopg.connect(psycopg.conninfo.make_conninfo(**arguments)) as connection:
            connection.read_only = read_only
            yield connection.cursor()
    except psycopg.Error as error:
        raise CommandError(f"PostgreSQL: {' '.join(str(error).split())}") from None
