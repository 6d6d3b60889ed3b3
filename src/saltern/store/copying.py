"""Copying a master's stores whole: into PostgreSQL, or into files as a backup."""

import re
from collections import Counter
from collections.abc import Sequence

from saltern.errors import StoreError
from saltern.store import keys, master
from saltern.store.database import Database

# A master's keys and its store; one database serves as both in a cluster.
Stores = tuple[Database, Database]


def copy_stores(source: Stores, destination: Stores) -> Counter[str]:
    """Copy every row, and count them by table.

    The store keeps its epoch, so minions deliver the results that they still hold for it.
    """
    for database, table in zip(destination, ("keys", "jobs"), strict=True):
        if database.row(f"SELECT 1 FROM {table} LIMIT 1"):
            raise StoreError(f"There are {table} in {database.name} already; nothing was copied")
    counts: Counter[str] = Counter()
    for reader, writer, part in zip(source, destination, (keys, master), strict=True):
        tables = _tables(part.MIGRATIONS)
        for table in tables:
            writer.write(f"DELETE FROM {table}")
        for table, batch in reader.scan(tables):
            columns, rows = "", batch
            if table == "outbox":  # numbered anew, by the destination's own counter
                columns, rows = "(audience, is_result, born, item)", [row[1:] for row in batch]
            marks = ", ".join("?" * len(rows[0]))
            writer.write_many(f"INSERT INTO {table} {columns} VALUES ({marks})", rows)
            counts[table] += len(rows)
    for writer in destination:
        writer.commit()
    return counts


def _tables(migrations: Sequence[str]) -> list[str]:
    return re.findall(r"CREATE TABLE (\w+)", "\n".join(migrations))
