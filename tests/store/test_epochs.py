"""When a ledger vouches for a past session, and what a master makes of a store that went back."""

import asyncio
import shutil
from types import SimpleNamespace

import pytest
import zmq

from saltern.config import MinionConfig
from saltern.errors import StoreError
from saltern.link.address import Address
from saltern.link.keys import KeyPair
from saltern.link.trust import Trust
from saltern.link.upstream import Credentials, Retry, Upstream
from saltern.master.fleet.session_log import SessionLog
from saltern.master.jobs.dispatch import REBOOT_GRACE, Dispatcher
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Assign, Deliver, Hello, Inquire, Review, Welcome
from saltern.minion.agent import Agent
from saltern.minion.jobs.intake import Intake
from saltern.store import epochs
from saltern.store.jobs import DIRECT, JobRecord
from saltern.store.ledger import Ledger
from saltern.store.master import MasterStore
from saltern.store.place import FilePlace

JID = "20260101000000000000_1"
JOB = Job("cmd.run", jid=JID)


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "live/ledger.db")


def reboot(monkeypatch):
    monkeypatch.setattr(FilePlace, "boot", lambda _: "another boot")


def intake_of(ledger):
    """An intake, the master that it hears from, and all that it does, as a list."""
    done = []
    runner = SimpleNamespace(run_inline=lambda _: None, start=lambda *_: done.append("started"))
    source = SimpleNamespace(store="s", epoch="now", send=lambda d: done.append(d.item.state))
    return Intake(ledger, runner, lambda: 0), source, done


@pytest.mark.parametrize(
    ("is_closed", "is_rebooted", "is_copied", "want"),
    [
        pytest.param(True, False, False, "expired", id="restart"),
        pytest.param(False, False, False, "expired", id="killed"),
        pytest.param(True, True, False, "expired", id="clean reboot"),
        pytest.param(False, True, False, "lost", id="power cut or live snapshot"),
        pytest.param(True, False, True, "lost", id="copy"),
        pytest.param(False, False, True, "lost", id="copy of a running minion"),
    ],
)
def test_it_denies_a_job_only_if_it_has_the_whole_session(
    path, tmp_path, monkeypatch, is_closed, is_rebooted, is_copied, want
):
    ledger = Ledger.open(path)
    epoch = ledger.epochs.begin("master").epoch
    (ledger.close if is_closed else ledger.db.close)()
    if is_rebooted:
        reboot(monkeypatch)
    if is_copied:
        path = str(shutil.copytree(tmp_path / "live", tmp_path / "copy") / "ledger.db")
    Ledger.open(path).close()  # a later clean stop proves nothing about that session
    ledger = Ledger.open(path)
    intake, source, done = intake_of(ledger)
    intake.inquire(Inquire(JID, epoch), source)
    assert done + [each.item.state for each in ledger.outbox.batch(["s"], 0)] == [want]


def test_a_snapshot_is_found_out_however_much_it_has_done_since(path):
    ledger = Ledger.open(path)
    shared = ledger.epochs.begin("first").epoch
    for _ in range(20):
        ledger.epochs.begin("second")
    now = ledger.epochs.begin("first").epoch
    assert not ledger.epochs.review("first", Review(now, "s", 2, [shared]))
    review = Review(now, "s", 3, [shared, "of the original"])
    assert ledger.epochs.review("first", review)
    assert [bool(ledger.epochs.doubt(e)) for e in (shared, "of the original", now)] == [1, 1, 0]
    assert not ledger.epochs.review("first", review)
    assert ledger.epochs.begin("first").serials == {"s": 3}


def test_old_epochs_are_dropped_for_each_master_alone(path):
    ledger = Ledger.open(path)
    ledger.db.rows("PRAGMA synchronous = OFF")
    quiet, oldest, kept = (ledger.epochs.begin(name).epoch for name in ("quiet", "busy", "busy"))
    for _ in range(epochs.KEPT_FOR_A_MASTER - 1):
        ledger.epochs.begin("busy")
    assert [bool(ledger.epochs.doubt(e)) for e in (quiet, oldest, kept)] == [False, True, False]


def test_a_minion_with_a_full_disk_links_and_forgets_no_verdict(path):
    ledger = Ledger.open(path)
    before = ledger.epochs.begin("master").epoch
    ledger.db.rows("PRAGMA query_only = ON")
    now = ledger.epochs.begin("master").epoch
    assert not ledger.epochs.review("master", Review("later", "s", 2, [before, now]))
    assert ledger.epochs.review("master", Review(now, "s", 3, ["of a clone"]))
    with pytest.raises(StoreError):
        ledger.epochs.doubt(before)
    ledger.db.rows("PRAGMA query_only = OFF")
    assert (bool(ledger.epochs.doubt(before)), ledger.epochs.doubt(now)) == (True, "")


def test_a_copy_made_in_mid_job_leaves_the_result_to_the_original(path, tmp_path):
    ledger = Ledger.open(path)
    ledger.add(JID, JOB, ["s"], keep_for=60)
    ledger.close()
    copy = Ledger.open(str(shutil.copytree(tmp_path / "live", tmp_path / "copy") / "ledger.db"))
    for each, want in ((copy, "lost"), (Ledger.open(path), "interrupted")):
        intake_of(each)[0].finish(Result(JID, "interrupted"))
        assert each.find(JID).result.state == want


@pytest.mark.parametrize(
    ("has_several_masters", "published", "want"),
    [(True, -60, "lost"), (True, 1, "started"), (True, None, "started"), (False, -60, "started")],
)
def test_a_job_from_before_a_restore_may_have_run_by_another_master(
    path, has_several_masters, published, want
):
    ledger = Ledger.open(path)
    ledger.review("first", Review("now", "s", 2, ["forgotten"]))
    intake, source, done = intake_of(ledger)
    intake.has_several_masters = has_several_masters
    intake.assign(Assign(JOB, "now", 10, published=published), source)
    ledger.db.commit()
    assert done == [want]


def test_a_process_that_is_rolled_back_with_its_memory_is_found_out(fleet, path, tmp_path):
    master, ledger = fleet.master(), Ledger.open(path)

    async def scenario(context):
        reviews, receipts = asyncio.Queue(), asyncio.Queue()

        async def begin_session(_):
            return ledger.epochs.begin("master")

        owner = SimpleNamespace(
            packed_grains=pack({}),
            begin_session=begin_session,
            linked=lambda _, review: reviews.put_nowait(review),
            received=lambda _, message: receipts.put_nowait(message),
        )
        who = Credentials("web1", "minion", KeyPair.generate(), Trust(str(tmp_path / "pin")))
        door = [Address("127.0.0.1", master.ret_port)]
        upstream = Upstream(context, door, who, owner, Retry(0.01, 0.01))
        running = asyncio.ensure_future(upstream.run())

        async def talk_and_link_again(goes_back):
            session = await upstream.ensure_linked()
            snapshot = session.heard
            for number in (1, 2):
                session.send(Deliver(ledger.events.event("app/tick", pack({})), number))
                await receipts.get()
            session.heard = snapshot if goes_back else session.heard
            session.close("cut")
            return await reviews.get()

        await reviews.get()
        found = [await talk_and_link_again(False), await talk_and_link_again(True)]
        running.cancel()
        await asyncio.wait([running])
        return found

    with zmq.Context() as context:
        cut, rolled_back = asyncio.run(scenario(context))
    waiting = ledger.events.event("app/new", pack({}))
    ledger.outbox.put(waiting, ["master"])
    ledger.review("master", cut)
    assert (ledger.epochs.doubt(cut.epoch), ledger.outbox.batch(["master"], 0)[0].item) == (
        "",
        waiting,
    )
    ledger.review("master", rolled_back)
    (renamed,) = (each.item for each in ledger.outbox.batch(["master"], 0))
    assert "restored" in ledger.epochs.doubt(cut.epoch)
    assert (renamed.tag, renamed.epoch != waiting.epoch) == ("app/new", True)


def test_hosts_that_take_turns_are_rivals_and_a_restart_is_not(tmp_path):
    log = SessionLog(MasterStore(str(tmp_path / "store.db")))

    def rival_of(process, address):
        hello = Hello("minion", "", 0, 1, "", "epoch", process=process)
        return log.opened("web1", address, hello, Welcome("", 1, 1, "")).rival

    turns = [("a", "10.0.0.1"), ("a", "10.0.0.1"), ("b", "10.0.0.2"), ("a", "10.0.0.1")]
    assert [rival_of(*turn) for turn in turns] == [None, None, None, "10.0.0.2"]


class Rebooted:
    """A master whose host has rebooted while a job was queued."""

    def __init__(self, folder, monkeypatch):
        self.now, self.store = 0, MasterStore(str(folder / "store.db"))
        self.store.epochs = epochs.Epochs(self.store.db, lambda: self.now)
        self.dispatcher = Dispatcher(self.store, lambda *_: None, lambda: self.now, 1000)
        self.dispatcher.resume()
        self.dispatcher.publish(JobRecord(JOB, 0, 30, queue=True), {"web1": [DIRECT]})
        self.now = 100
        reboot(monkeypatch)
        self.dispatcher.resume()

    def state_after(self, seconds):
        self.now += seconds
        list(self.dispatcher.check_deadlines_in_steps())
        return self.store.jobs.states(JID)["web1"]


def test_after_a_reboot_a_minion_has_time_to_show_a_rollback_and_may_do_so_late(
    tmp_path, monkeypatch
):
    master = Rebooted(tmp_path, monkeypatch)
    assert [master.state_after(1), master.state_after(REBOOT_GRACE)] == ["queued", "unreachable"]
    master.dispatcher.restored((DIRECT, "another"))
    assert master.state_after(0) == "unreachable"
    master.dispatcher.restored((DIRECT, "web1"))
    assert master.state_after(0) == "unknown"


def test_after_a_reboot_stock_salt_does_not_get_a_job_that_was_queued(tmp_path, monkeypatch):
    master = Rebooted(tmp_path, monkeypatch)
    master.dispatcher.withhold_jobs_from_before_reboot(DIRECT, "web1")
    assert master.state_after(0) == "lost"


@pytest.mark.parametrize("is_rewound", [False, True])
def test_a_process_that_was_rolled_back_gives_up_its_queue(path, tmp_path, is_rewound):
    ledger = Ledger.open(path)
    ledger.add(JID, JOB, ["s"], keep_for=60)
    config = MinionConfig(id="web1", master=["127.0.0.1"], pki_dir=str(tmp_path))

    async def link():
        agent = Agent(config, "call", None, ledger, executor=None)
        agent.empty_queues = lambda: [Result(JID, "expired")]
        agent.linked(agent.masters.pick().upstream, Review("now", "s", 2, [], is_rewound))

    asyncio.run(link())
    result = ledger.find(JID).result
    assert (result and result.state) == ("lost" if is_rewound else None)
