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

from saltern import __version__, ops
from saltern.engine.plans.saved import Act, Fingerprints, SavedPlan, SavedPlans, SavedState
from saltern.host.merging import Merge
from saltern.link.trust import Trust
from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result
from saltern.minion.jobs.process import JobFile, _append
from saltern.ops import encoding, in_place, journal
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
DIGEST, ACCESS = "0" * 64, ops.Access(user="www", group=33, mode=0o640)
PARENTS = ops.Parents(create=True, access=ACCESS, error="No folder")
OPS = [
    ops.WriteFile("/a", DIGEST, ACCESS, PARENTS, {"user.note": b"kept"}),
    ops.AppendFile("/a", DIGEST),
    ops.Truncate("/a", 3),
    ops.SetAccess("/a", ACCESS),
    ops.Touch("/a", 1.0, 2.0, PARENTS),
    ops.MakeFolder("/d", ACCESS, PARENTS, {"user.note": b"kept"}),
    ops.MakeNode("/n", "character", (1, 3), ACCESS),
    ops.Link("/l", "/a", True, ACCESS, PARENTS),
    ops.Copy("/b", source="/a", access=ACCESS, parents=PARENTS),
    ops.Move("/c", source="/b", may_copy=False, parents=PARENTS),
    ops.Remove("/caf\udce9", recursive=True),
    ops.MergeFolder("/d", source="/s", merge=Merge(removed=["a"], moved=["b"], modes={"c": 0o700})),
]
KEYS = [
    KeyRecord(b"h" * 32, "hub", "accepted", syndic_grant="*.paris"),
    KeyRecord(b"n" * 32, "new", "pending"),
    KeyRecord(b"w" * 32, "web1", "accepted", {"tier": "gold"}),
]
PLAN = SavedPlan(
    made=Act("ann", JID, 10.0),
    expires=70.0,
    mods=["web"],
    whitelist=[],
    options={"saltenv": "base"},
    states={"key": SavedState("dependent", Fingerprints("h", "s", "o", ""), {"/a": b"new"})},
    applied=Act("bob", RUNNING_JID, 11.0),
)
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
    for item in (RESULT, EVENT):
        ledger.outbox.put(item, [MASTER])
    _close_small(ledger.db)
    (folder / "jobs").mkdir()
    with (folder / "jobs" / RUNNING_JID).open("w") as file:
        for result in (None, Result(RUNNING_JID, "failed", retcode=2)):
            _append(JobFile(4242, 10.0, result), file.fileno())


def write_journal(folder: Path) -> None:
    """One entry for each operation on a path, and the record of a write that was interrupted."""
    entries = [journal.Entry(10.0, op, [op], {DIGEST: b"old"}) for op in OPS]
    header = journal.Header(journal.FORMAT, JID)
    (folder / "journal").write_bytes(b"".join(map(encoding.pack, [header, *entries])))
    access = {"uid": 0, "gid": 0, "mode": 0o644}
    interrupted = in_place.Header(in_place.FORMAT, "/etc/motd", 7, 0, 3, access, access)
    (folder / "recovery").mkdir()
    (folder / "recovery" / "1-7").write_bytes(encoding.pack(interrupted) + b"oldnew")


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
        for write in (write_messages, write_keys, write_store, write_ledger, write_journal):
            write(Path(scratch))
        SavedPlans(scratch).save(PLAN)
        shutil.copytree(scratch, folder)
    folder.chmod(0o755)


if __name__ == "__main__":
    try:
        record(RECORDINGS / __version__)
    except FileExistsError:
        sys.exit(f"{__version__} is recorded already. Raise the version to record another.")
