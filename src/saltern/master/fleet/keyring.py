"""Which keys a running master accepts, and how it answers a key that is offered at the door."""

import asyncio
import os
import stat
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.daemon.hang_guard import HangGuard
from saltern.daemon.turns import taking_turns
from saltern.dialect.patterns import id_matches
from saltern.errors import ConfigError, StoreError, TimeLimitError
from saltern.link.keys import to_pem
from saltern.link.pacing import RateLimit, clock
from saltern.link.salt_keys import node_statement
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus
from saltern.messages.door import UNPROVEN, Knock
from saltern.store.keys import KeyRecord, KeyStore, Standing

log = Log(__name__)

_ACTS = {"accepted": "accept", "pending": "pend", "rejected": "reject", "denied": "denied"}
_DENIED_KEYS_FOR_ONE_ID = 5
_READ_AT_ONCE = 5000  # keys; more are compared in slices


class KeyRing:
    def __init__(self, config: MasterConfig, store: KeyStore, bus: Bus) -> None:
        self._config, self._store, self._bus = config, store, bus
        self._unaccepted_rate = RateLimit(per_second=500, burst=2000)
        self._reminder_rate = RateLimit(per_second=1 / 60, burst=1)
        self._list_files = HangGuard("its file system")
        self._throttled_log = Throttled(log)
        self._known: dict[bytes, KeyRecord] = {}
        self._converted: dict[bytes, KeyRecord] = {}
        self._revision = 0
        self._catching_up = asyncio.Lock()
        self.fires_key_events = True  # in a cluster, only the leader does
        self.accepted: dict[str, KeyRecord] = {}
        # Called with the old and the new record when an accepted key is added, changed or removed.
        self.listeners: list[Callable[[KeyRecord | None, KeyRecord | None], None]] = []
        store.take_preseeded()
        self._load()

    def count_pending(self) -> int:
        return self._store.count("pending")

    def identify(self, key: bytes) -> KeyRecord | None:
        record = self._known.get(key) or self._converted.get(key)
        return record if record and record.standing == "accepted" else None

    def syndic_grant(self, syndic: str) -> str | None:
        """A glob of the ids that a node may speak for; None if it may not be a syndic."""
        record = self.accepted.get(syndic)
        if not record or not self._config.order_masters:
            return None
        return record.syndic_grant or ("*" if self._config.auto_accept else None)

    def missing_for_syndic(self, node_id: str) -> str:
        """The setting or command that a node needs in order to be a syndic; "" if none."""
        if self.syndic_grant(node_id) is not None:
            return ""
        return f"salt-key --syndic {node_id}" if self._config.order_masters else "order_masters"

    def reload_if_changed(self) -> None:
        if self._is_behind():
            self.reload()

    async def catch_up(self) -> None:
        """As `reload_if_changed`, but the loop turns while many keys are read."""
        if len(self._known) > _READ_AT_ONCE:
            async with self._catching_up:
                if self._is_behind():
                    await self._reload_in_slices()
        self.reload_if_changed()

    async def _reload_in_slices(self) -> None:
        """It does nothing if any key is written meanwhile."""
        self._store.db.commit()
        count, revision = self._store.changes(), self._store.revision()
        changed, gone = list[KeyRecord](), set(self._known)
        async for batch in taking_turns(self._store.batches()):
            changed += [record for record in batch if self._known.get(record.key) != record]
            gone.difference_update(record.key for record in batch)
        if (self._store.changes(), self._store.revision()) == (count, revision):
            self._revision = revision
            self._apply(changed, gone)

    def _is_behind(self) -> bool:
        """If the store is damaged, the keys in memory stay in use and no new one is admitted."""
        try:
            self._store.check_file()
        except StoreError as error:
            self._throttled_log.error(StoreError, "%s", error)
            raise
        return self._store.revision() != self._revision

    def delete(self, record: KeyRecord) -> None:
        self._store.delete(record)
        self._store.db.commit()
        self.reload()

    def reload(self) -> None:
        """Read the changes of `salt-key`, which edits the store directly."""
        known, accepted = self._known, self.accepted
        self._load()
        self._report_changes(known, accepted, self._known, self.accepted)

    def _apply(self, changed: list[KeyRecord], gone: Iterable[bytes]) -> None:
        new = {record.key: record for record in sorted(changed, key=lambda record: record.id)}
        old = {key: self._known.pop(key) for key in (*gone, *new) if key in self._known}
        for record in old.values():
            self._converted.pop(record.converted_key or b"", None)
        was_accepted, accepted = _accepted(old), _accepted(new)
        for minion in was_accepted:
            self.accepted.pop(minion, None)
        self._known |= new
        self._converted |= {r.converted_key: r for r in changed if r.converted_key}
        self.accepted |= accepted
        self._report_changes(old, was_accepted, new, accepted)

    def _report_changes(
        self,
        known: dict[bytes, KeyRecord],
        accepted: dict[str, KeyRecord],
        now_known: dict[bytes, KeyRecord],
        now_accepted: dict[str, KeyRecord],
    ) -> None:
        for minion in accepted.keys() | now_accepted.keys():
            if accepted.get(minion) != now_accepted.get(minion):
                self._notify(accepted.get(minion), now_accepted.get(minion))
        for key, record in (known | now_known).items() if self.fires_key_events else ():
            if key not in now_known:
                self._bus.fire("salt/key", {"result": True, "act": "delete", "id": record.id})
            elif key not in known or known[key].standing != record.standing:
                act = _ACTS[record.standing]
                self._bus.fire("salt/key", {"result": True, "act": act, "id": record.id})

    async def admit(self, knock: Knock, address: str, master_key: bytes = b"") -> tuple[str, str]:
        """Give a key's standing (accepted, pending...) and the reason, once that is on disk."""
        record = self.identify(knock.key)
        if record and record.id == knock.id:
            return "accepted", ""
        if not self._unaccepted_rate.allows(address, clock()):
            return "busy", "too many unaccepted keys knock from this address"
        if not is_valid_id(knock.id):
            self._throttled_log.warning(address, "Denied the id %r from %s", knock.id[:80], address)
            return "denied", f"an id may hold {ID_RULE}"
        await self.catch_up()
        if self._store.take_preseeded(knock.id):
            self.reload()
        record = self._store.by_key(knock.key)  # the store also has keys that are not committed yet
        if record and record.id != knock.id:
            self._throttled_log.warning(
                knock.key, "%s at %s offered the key of %s", knock.id, address, record.id
            )
            return "denied", f"it is the key of '{record.id}'; delete that one, or make a new key"
        if not record and (stock := self._stock_record(knock)):
            return await self._convert(stock, knock, master_key)
        return await self._register(
            replace(knock, key=record.key) if record else knock, record, address
        )

    def _stock_record(self, knock: Knock) -> KeyRecord | None:
        """An RSA key may sign only one new key, so an old proof can never replace a newer key."""
        record = self._store.by_key(knock.rsa_key) if knock.rsa_key else None
        is_its_own = record and record.rsa_key and record.id == knock.id
        return record if record and is_its_own and not record.converted_key else None

    async def _convert(self, record: KeyRecord, knock: Knock, master_key: bytes) -> tuple[str, str]:
        if not knock.proof:
            return UNPROVEN, ""
        from saltern.link.rsa import verify

        if not verify(record.key, knock.proof, node_statement(knock, master_key)):
            self._throttled_log.warning(
                record.key, "A false proof came for the key of %s", record.id
            )
            return "denied", "its RSA key did not sign the new one"
        self._store.save(replace(record, converted_key=knock.key))
        self.reload()
        log.info("The RSA key of %s has vouched for its new key", record.id)
        return record.standing, ""

    async def _register(
        self, knock: Knock, record: KeyRecord | None, address: str
    ) -> tuple[str, str]:
        others = [other for other in self._store.by_id(knock.id) if other.key != knock.key]
        standing = self._standing(knock.id, record, others)
        reason = "another key is registered for this id" if standing == "denied" else ""
        if record and record.standing == standing:
            await self._store.db.committed()
            # Repeat the event, for a reactor that has started since the key was first offered.
            if standing != "accepted" and self._reminder_rate.allows(knock.key, clock()):
                self.announce(record)
            return standing, reason
        if standing == "accepted" and 0 < self._config.max_minions <= len(self.accepted):
            return "busy", "it has reached max_minions"
        if standing != "accepted" and not record:
            if len(others) > _DENIED_KEYS_FOR_ONE_ID:
                return standing, reason
            if len(self._known) - len(self.accepted) >= self._config.max_pending_keys:
                self._throttled_log.warning("full", "Turned %s away: max_pending_keys", knock.id)
                return "busy", "it holds too many unaccepted keys (max_pending_keys)"
        updated = KeyRecord(knock.key, knock.id, standing)
        if record:
            updated = replace(record, standing=standing, syndic_grant=None)
        self._store.save(updated)
        self._store.db.after_commit(lambda: self._remember(updated, address))
        await self._store.db.committed()
        return standing, reason

    def _standing(self, minion: str, record: KeyRecord | None, others: list[KeyRecord]) -> Standing:
        if record and record.standing in ("accepted", "rejected"):
            return record.standing
        if any(other.standing != "denied" for other in others):
            return "denied"
        is_rejected = self._is_listed(minion, self._config.autoreject_file)
        if is_rejected is not False:  # an unusable file might have listed it
            return "rejected" if is_rejected else "pending"
        if path := self._store.damaged_preseed(minion):
            self._throttled_log.error(path, "%s is empty or cut short, so its id must wait", path)
            return "pending"
        is_signed = self._config.auto_accept or self._is_listed(minion, self._config.autosign_file)
        return "accepted" if is_signed else "pending"

    def _remember(self, record: KeyRecord, address: str) -> None:
        self._known[record.key] = record
        if record.converted_key:
            self._converted[record.converted_key] = record
        if record.standing == "accepted":
            self.accepted[record.id] = record
            self._notify(None, record)
            return  # `salt/auth` is fired later, when the node proves that it holds the key
        if record.standing == "denied":
            log.warning("Denied a second key for %s, from %s", record.id, address)
        self._reminder_rate.allows(record.key, clock())
        self.announce(record)

    def announce(self, record: KeyRecord) -> None:
        result, act = record.standing in ("accepted", "pending"), _ACTS[record.standing]
        self._bus.fire(
            "salt/auth",
            lambda: {"result": result, "act": act, "id": record.id, "pub": to_pem(record.key)},
        )

    def _is_listed(self, minion: str, path: str | None) -> bool | None:
        """Whether a line is this id, or a glob or regex for it; None if the file is unusable."""
        if not path:
            return False
        try:
            patterns = self._list_files.call(partial(_read_list, path))
            return any(id_matches(minion, pattern) for pattern in patterns)
        except OSError as error:
            self._throttled_log.warning(path, "Cannot read %s: %s", path, error.strerror)
        except (ConfigError, TimeLimitError) as error:
            self._throttled_log.warning(path, "Ignored %s: %s", path, error)
        return None

    def _notify(self, old: KeyRecord | None, new: KeyRecord | None) -> None:
        for listener in self.listeners:
            listener(old, new)

    def _load(self) -> None:
        self._store.db.commit()
        self._revision = self._store.revision()
        self._known = {record.key: record for record in self._store.all()}
        self._converted = {r.converted_key: r for r in self._known.values() if r.converted_key}
        self.accepted = _accepted(self._known)


def _accepted(known: dict[bytes, KeyRecord]) -> dict[str, KeyRecord]:
    return {record.id: record for record in known.values() if record.standing == "accepted"}


def _read_list(path: str) -> list[str]:
    if not os.path.exists(path):
        return []
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        if _others_can_write(os.fstat(file.fileno())):
            raise ConfigError("others can write to it")
        return [line for line in map(str.strip, file) if line and not line.startswith("#")]


def _others_can_write(file: os.stat_result) -> bool:
    by_group = file.st_mode & stat.S_IWGRP and file.st_gid != os.getegid()
    return bool(by_group or file.st_mode & stat.S_IWOTH)
