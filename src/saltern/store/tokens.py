"""The tokens of those who have logged in. Only hashes are stored, so a copy cannot log in."""

import hashlib
import secrets

from msgspec import Struct

from saltern.messages.codec import pack, unpack
from saltern.store.database import Database


class Holder(Struct, omit_defaults=True):
    """Permissions are not here: they come from the config at each use."""

    user: str
    eauth: str
    start: float
    expire: float
    groups: list[str] = []
    is_ticket: bool = False  # good for one login, and for nothing else


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def issue(self, holder: Holder) -> str:
        token = secrets.token_hex(32)
        self._db.write(
            "INSERT INTO tokens VALUES (?, ?, ?)", _hash(token), holder.expire, pack(holder)
        )
        return token

    def holder(self, token: str, now: float) -> Holder | None:
        query = "SELECT holder FROM tokens WHERE hash = ? AND expire > ?"
        row = self._db.row(query, _hash(token), now)
        return unpack(row[0], Holder) if row else None

    def redeem(self, ticket: str, user: str, now: float) -> bool:
        self._db.begin()  # so that two masters cannot both find it unused
        holder = self.holder(ticket, now)
        if is_good := bool(holder and holder.is_ticket and holder.user == user):
            self.revoke(ticket)
        return is_good

    def revoke(self, token: str) -> None:
        self._db.write("DELETE FROM tokens WHERE hash = ?", _hash(token))

    def prune(self, now: float) -> None:
        if self._db.row("SELECT 1 FROM tokens WHERE expire <= ? LIMIT 1", now):
            self._db.write("DELETE FROM tokens WHERE expire <= ?", now)


def _hash(token: str) -> str:
    """A token is 256 random bits, so it needs neither salt nor stretching."""
    return hashlib.sha256(token.encode()).hexdigest()
