"""Fixed copies of a master's state tree and pillar sources, and who may still ask for each."""

from collections.abc import Collection, Iterable

from saltern.store.database import Database

MAX_COPIED_FILE = 8 * 2**20  # of a larger state file, only the digest is kept

MIGRATION = """
    CREATE TABLE revisions (id TEXT PRIMARY KEY, states BLOB NOT NULL, pillar BLOB NOT NULL);
    CREATE TABLE revision_files (
        revision TEXT NOT NULL,
        digest TEXT NOT NULL,
        PRIMARY KEY (digest, revision)
    );
    CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE revision_grants (
        revision TEXT NOT NULL,
        minion TEXT NOT NULL,
        expires REAL NOT NULL,
        PRIMARY KEY (revision, minion)
    )"""


class RevisionStore:
    """To save one: `grant`, `list_files`, `add_contents`, `finish`. Pruning spares it all along."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def has(self, revision: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM revisions WHERE id = ?", revision))

    def states(self, revision: str) -> bytes | None:
        return self._value("SELECT states FROM revisions WHERE id = ?", revision)

    def pillar(self, revision: str) -> bytes | None:
        """Sealed for the masters."""
        return self._value("SELECT pillar FROM revisions WHERE id = ?", revision)

    def content(self, digest: str) -> bytes | None:
        return self._value("SELECT data FROM contents WHERE digest = ?", digest)

    def list_files(self, revision: str, digests: Iterable[str]) -> list[str]:
        """Note what a revision holds, and give the digests whose content has yet to be added."""
        self._db.write_many(
            "INSERT INTO revision_files VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(revision, digest) for digest in digests],
        )
        rows = self._db.rows(
            "SELECT digest FROM revision_files WHERE revision = ? AND NOT EXISTS "
            "(SELECT 1 FROM contents WHERE contents.digest = revision_files.digest)",
            revision,
        )
        return [digest for (digest,) in rows]

    def add_contents(self, contents: dict[str, bytes]) -> None:
        statement = "INSERT INTO contents VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.write_many(statement, contents.items())

    def finish(self, revision: str, states: bytes, pillar: bytes) -> None:
        statement = "INSERT INTO revisions VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.write(statement, revision, states, pillar)

    def grant(self, revision: str, minion: str, until: float) -> None:
        self._db.write(
            "INSERT INTO revision_grants VALUES (?1, ?2, ?3) ON CONFLICT (revision, minion) "
            "DO UPDATE SET expires = ?3 WHERE revision_grants.expires < ?3",
            revision,
            minion,
            until,
        )

    def is_granted(self, revision: str, minion: str, now: float) -> bool:
        query = "SELECT 1 FROM revision_grants WHERE revision = ? AND minion = ? AND expires > ?"
        return bool(self._db.row(query, revision, minion, now))

    def prune(self, now: float, pinned: Collection[str]) -> None:
        """Drop the revisions that are neither granted to anyone nor `pinned`."""
        known = self._db.rows("SELECT id FROM revisions UNION SELECT revision FROM revision_grants")
        live = self._db.rows("SELECT DISTINCT revision FROM revision_grants WHERE expires > ?", now)
        if unused := [row for row in {*known} - {*live} if row[0] not in pinned]:
            self._db.write_many("DELETE FROM revisions WHERE id = ?", unused)
            self._db.write_many("DELETE FROM revision_files WHERE revision = ?", unused)
            self._db.write_many("DELETE FROM revision_grants WHERE revision = ?", unused)
            self._db.write(
                "DELETE FROM contents WHERE NOT EXISTS "
                "(SELECT 1 FROM revision_files WHERE revision_files.digest = contents.digest)"
            )

    def _value(self, query: str, key: str) -> bytes | None:
        row = self._db.row(query, key)
        return row[0] if row else None
