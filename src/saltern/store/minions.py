"""What a master remembers of each minion, and of the sites below it."""

from collections.abc import Iterable

from saltern.messages.codec import pack, unpack
from saltern.messages.hierarchy import Member
from saltern.store.database import Database

OWN_LINK = ""  # in place of a syndic's id, for the members on this master's own link


class MinionStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def members(self) -> list[tuple[str, Member]]:
        """Every member, with the syndic that reported it."""
        rows = self._db.rows("SELECT via, member FROM members")
        return [(via, unpack(member, Member)) for via, member in rows]

    def member(self, via: str, name: str) -> Member | None:
        row = self._db.row("SELECT member FROM members WHERE via = ? AND name = ?", via, name)
        return unpack(row[0], Member) if row else None

    def save_member(self, via: str, member: Member) -> None:
        self._db.write(
            "INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT (via, name) "
            "DO UPDATE SET member = ?3",
            via,
            member.name,
            pack(member),
        )

    def remove_members(self, via: str, names: Iterable[str]) -> None:
        rows = [(via, name) for name in names]
        self._db.write_many("DELETE FROM members WHERE via = ? AND name = ?", rows)

    def fact(self, minion: str, name: str) -> bytes | None:
        """One packed thing that is known of a minion, such as its last pillar."""
        row = self._db.row("SELECT value FROM facts WHERE name = ? AND minion = ?", name, minion)
        return row[0] if row else None

    def facts(self, name: str) -> dict[str, bytes]:
        return dict(self._db.rows("SELECT minion, value FROM facts WHERE name = ?", name))

    def set_fact(self, minion: str, name: str, value: bytes | None) -> None:
        if self.fact(minion, name) == value:
            return  # the usual case, and then nothing has to reach the disk
        if value is None:
            self._db.write("DELETE FROM facts WHERE name = ? AND minion = ?", name, minion)
        else:
            self._db.write(
                "INSERT INTO facts VALUES (?1, ?2, ?3) ON CONFLICT (name, minion) "
                "DO UPDATE SET value = ?3",
                name,
                minion,
                value,
            )

    def forget(self, minion: str) -> None:
        self._db.write("DELETE FROM facts WHERE minion = ?", minion)
