"""A master's record of which key belongs to which id.

It is kept in `pki_dir`, apart from jobs, because operators back that up and wipe the cache.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from saltern.config import Config
from saltern.config.identity import is_valid_id
from saltern.link.keys import is_cut_short, is_rsa, read_pem
from saltern.messages.codec import pack, unpack
from saltern.store.database import SCAN_BATCH
from saltern.store.key_file import check_size, open_key_file
from saltern.store.shared import shared_database

if TYPE_CHECKING:
    from saltern.store.postgres import PostgresDatabase

MIGRATIONS = [
    """
    CREATE TABLE keys (
        key BLOB PRIMARY KEY,
        id TEXT NOT NULL,
        standing TEXT NOT NULL,
        labels BLOB NOT NULL,
        syndic_grant TEXT,
        since REAL NOT NULL,
        converted_key BLOB UNIQUE
    );
    CREATE TABLE imports (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE key_changes (count INTEGER NOT NULL);
    INSERT INTO key_changes VALUES (0);
    CREATE INDEX keys_by_id ON keys (id);
    CREATE INDEX keys_by_standing ON keys (standing);
    CREATE UNIQUE INDEX one_key_for_an_id ON keys (id) WHERE standing != 'denied'
    """
]

Standing = Literal["accepted", "pending", "rejected", "denied"]
# Salt's name for each standing, in listings.
SECTIONS: dict[Standing, str] = {
    "accepted": "minions",
    "pending": "minions_pre",
    "rejected": "minions_rejected",
    "denied": "minions_denied",
}


class KeyRecord(Struct, frozen=True):
    key: bytes
    id: str
    standing: Standing
    labels: dict[str, str] = {}
    syndic_grant: str | None = None  # a glob of the ids that it may speak for as a syndic
    # The X25519 key that `key`, which is RSA, has vouched for. Both work, to allow a rollback.
    converted_key: bytes | None = None

    @property
    def keys(self) -> list[bytes]:
        return [self.key, self.converted_key] if self.converted_key else [self.key]

    @property
    def rsa_key(self) -> bytes | None:
        return self.key if is_rsa(self.key) else None


class KeyStore:
    def __init__(self, pki_dir: str, shared: "PostgresDatabase | None" = None) -> None:
        self._preseed_dir = os.path.join(pki_dir, "minions")
        self._own_changes = 0
        if shared:
            shared.migrate("keys", MIGRATIONS)
        self._is_shared = shared is not None
        self.db = shared or open_key_file(os.path.join(pki_dir, "keys.db"), MIGRATIONS)

    @classmethod
    def of(cls, config: Config) -> "KeyStore":
        return cls(config.pki_dir, shared_database(config))

    def all(self) -> list[KeyRecord]:
        return self._select("ORDER BY id, since")

    def batches(self) -> Iterator[list[KeyRecord]]:
        """All keys. They are of one moment only if `changes` is the same before and after."""
        last = b""
        while batch := self._select("WHERE key > ? ORDER BY key LIMIT ?", last, SCAN_BATCH):
            yield batch
            last = batch[-1].key

    def by_key(self, key: bytes) -> KeyRecord | None:
        return next(iter(self._select("WHERE key = ? OR converted_key = ?", key, key)), None)

    def by_id(self, minion: str) -> list[KeyRecord]:
        return self._select("WHERE id = ?", minion)

    def count(self, *standings: Standing) -> int:
        query = "SELECT count(*) FROM keys WHERE standing = ?"
        return sum(self.db.row(query, standing)[0] for standing in standings)

    def save(self, record: KeyRecord) -> None:
        """Unless it is denied, a key displaces the one that its id had."""
        self.delete(record)
        if record.standing != "denied":
            self.db.write("DELETE FROM keys WHERE id = ? AND standing != 'denied'", record.id)
        self.db.write(
            "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)",
            record.key,
            record.id,
            record.standing,
            pack(record.labels),
            record.syndic_grant,
            time.time(),
            record.converted_key,
        )

    def delete(self, record: KeyRecord) -> None:
        self.db.write("DELETE FROM keys WHERE key = ?", record.key)
        self.db.write("UPDATE key_changes SET count = count + 1")
        self._own_changes += 1

    def imports(self) -> dict[str, str]:
        """What `saltern migrate` has taken from Salt, so that it never undoes a later decision."""
        return dict(self.db.rows("SELECT name, value FROM imports"))

    def note_import(self, name: str, value: str) -> None:
        self.db.write(
            "INSERT INTO imports VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            name,
            value,
        )

    def changes(self) -> int:
        """Counts every process's writes."""
        return int(self.db.row("SELECT count FROM key_changes")[0])

    def revision(self) -> int:
        """Changes whenever another process has committed."""
        return self.changes() - self._own_changes

    def check_file(self) -> None:
        """Raise if the file was cut short while open, which SQLite's cache would hide."""
        if not self._is_shared:
            check_size(self.db.name)

    def damaged_preseed(self, minion: str) -> str | None:
        """The path of a key that was put in `minions/` for this id, if it is incomplete."""
        path = os.path.join(self._preseed_dir, minion)
        return path if is_cut_short(path) else None

    def take_preseeded(self, only: str | None = None) -> bool:
        """Accept public keys that were put in `minions/`, as one does with Salt.

        Each file moves into the store, so that deleting the key later is final. Salt's own RSA
        keys there are left alone.
        """
        if not os.path.isdir(self._preseed_dir):
            return False
        taken = False
        for minion in [only] if only else filter(is_valid_id, os.listdir(self._preseed_dir)):
            path = os.path.join(self._preseed_dir, minion)
            if key := read_pem(path):
                known = self.by_key(key)
                if not known or (known.id, known.standing) != (minion, "accepted"):
                    self.save(KeyRecord(key, minion, "accepted"))
                    self.db.commit()
                with contextlib.suppress(FileNotFoundError):  # `salt-key` took it first
                    os.unlink(path)
                taken = True
        return taken

    def _select(self, clause: str, *values: object) -> list[KeyRecord]:
        query = f"SELECT key, id, standing, labels, syndic_grant, converted_key FROM keys {clause}"
        return [
            KeyRecord(key, minion, standing, unpack(labels), grant, converted)
            for key, minion, standing, labels, grant, converted in self.db.rows(query, *values)
        ]
