"""Record this version's messages and files, for every later version to read.

    PYTHONPATH=tests python -m formats.record

A recording never changes once its version is released. Until then, delete it and record again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from formats.samples import JID, all_kinds, variants

from saltern import __version__
from saltern.link.trust import Trust
from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result
from saltern.minion.jobs.process import JobFile, _append
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.ledger import Ledger
from saltern.store.master import MasterStore

RECORDINGS = Path(__file__).with_name("recorded")

# What every recording holds. The tests expect these of the old ones too, so only add to them.
RUNNING_JID = "20260101000000000000_2"
JOB = Job("cmd.run", ["uptime"], {"cwd": "/"}, JID, "root", "web*")
RUNNING_JOB = Job("state.apply", jid=RUNNING_JID, user="root", target=["web1"], target_type="list")
RESULT = Result(JID, "succeeded", "web1", pack("up 3 days"), started=10.0, finished=11.0)
EVENT = Event("deploy/done", pack({"ok": True}), "epoch", 1, 12.0, "web1")
MEMBER = Member("web1", connected=True, grains=pack({"os": "Debian"}))
OPEN_TARGET = Target(RUNNING_JID, "web1", "sent", {"hub": Route("sent", "epoch")}, 70.0)
KEYS = [
    KeyRecord(b"h" * 32, "hub", "accepted", syndic_grant="*.paris"),
    KeyRecord(b"n" * 32, "new", "pending"),
    KeyRecord(b"w" * 32, "web1", "accepted", {"tier": "gold"}),
]
MASTER, MASTER_KEY = "master.example.com:4506", b"m" * 32


def write_messages(folder: Path) -> None:
    messages = {
        name: list(dict.fromkeys(pack(variant).hex() for variant in variants(kind)))
        for name, kind in all_kinds().items()
    }
    (folder / "messages.json").write_text(json.dumps(messages, indent=1) + "\n")


def write_keys(folder: Path) -> None:
    store = KeyStore(str(folder))
    for key in KEYS:
        store.save(key)
    _close_small(store.db)
    Trust(str(folder / "minion_master.curve")).pin(MASTER, MASTER_KEY)


def write_store(folder: Path) -> None:
    store = MasterStore(str(folder / "store.db"))
    for job in (JOB, RUNNING_JOB):
        store.jobs.save_job(JobRecord(job, 10, 70))
    done = Target(JID, "web1", "succeeded", {"": Route("succeeded", "epoch")})
    store.jobs.save_targets([(done, RESULT), (OPEN_TARGET, Result(RUNNING_JID, "sent"))], 11)
    store.minions.save_member("hub", MEMBER)
    store.minions.set_fact("web1", "pillar", pack({"tier": "gold"}))
    store.first_sight(EVENT, 12)
    for item in (RESULT, EVENT):
        store.outbox.put(item, [MASTER])
    _close_small(store.db)


def write_ledger(folder: Path) -> None:
    ledger = Ledger(str(folder / "ledger.db"))
    for job in (JOB, RUNNING_JOB):
        ledger.add(job.jid, job, ["store"], keep_for=60)
    ledger.set_result(RESULT)
    ledger.set_note("note", b"kept")
    ledger.next_event_number()
    for item in (RESULT, EVENT):
        ledger.outbox.put(item, [MASTER])
    _close_small(ledger.db)
    (folder / "jobs").mkdir()
    with (folder / "jobs" / RUNNING_JID).open("w") as file:
        for result in (None, Result(RUNNING_JID, "failed", retcode=2)):
            _append(JobFile(4242, 10.0, result), file.fileno())


def _close_small(database) -> None:
    database.commit()
    for statement in ("journal_mode = DELETE", "page_size = 512"):
        database.rows(f"PRAGMA {statement}")
    database.rows("VACUUM")
    database.rows("PRAGMA journal_mode = WAL")
    database.close()


def record(folder: Path) -> None:
    """Raises FileExistsError rather than touch a recording."""
    with tempfile.TemporaryDirectory() as scratch:
        for write in (write_messages, write_keys, write_store, write_ledger):
            write(Path(scratch))
        shutil.copytree(scratch, folder)
    folder.chmod(0o755)


if __name__ == "__main__":
    try:
        record(RECORDINGS / __version__)
    except FileExistsError:
        sys.exit(f"{__version__} is recorded already. Raise the version to record another.")
