"""Telling a database from a copy of it, by facts that copying does not carry along."""

import os
from typing import Protocol

from saltern.errors import StoreError, describe_os_error
from saltern.host.kernel import boot_id
from saltern.store.database import Database


class Place(Protocol):
    def boot(self) -> str:
        """This changes when the database's host starts again, as it does from a disk snapshot."""

    def files(self) -> str:
        """This is different for a copy."""

    def claim(self) -> str:
        """Make `files` differ from that of every earlier copy, if possible, and return it."""


class FilePlace:
    """Uses the change time of an empty file beside the database, which no program can set."""

    def __init__(self, database: Database) -> None:
        self._path = f"{database.name}-opened"

    def boot(self) -> str:
        try:
            return boot_id()
        except OSError:
            return os.urandom(16).hex()  # then any start may be a reboot

    def files(self) -> str:
        try:
            return str(os.stat(self._path).st_ctime_ns)
        except OSError:
            return "missing"

    def claim(self) -> str:
        try:
            with open(self._path, "wb", opener=lambda path, how: os.open(path, how, 0o600)) as file:
                os.utime(file.fileno())
                os.fsync(file.fileno())
        except OSError as error:
            raise StoreError(f"Cannot write {describe_os_error(error)}") from None
        return self.files()


class PostgresPlace:
    """Loading a dump makes its tables anew, and so gives them other object ids."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def boot(self) -> str:
        return str(self._db.row("SELECT extract(epoch FROM pg_postmaster_start_time())")[0])

    def files(self) -> str:
        query = (
            "SELECT oid, 'place'::regclass::oid FROM pg_database WHERE datname = current_database()"
        )
        return " ".join(map(str, self._db.row(query)))

    def claim(self) -> str:
        return self.files()
