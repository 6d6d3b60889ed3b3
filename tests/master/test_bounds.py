"""A master's queues and its store are bounded in bytes, and no verdict is lost to a limit."""

import asyncio
import contextlib
import os
import shutil
import time
from types import SimpleNamespace

import pytest
from support.small_disk import small_disk

from saltern.config import MasterConfig
from saltern.daemon.outbox_sender import OutboxSender
from saltern.errors import DiskFullError, LinkError, NotPermittedError
from saltern.master import bus
from saltern.master.fleet import storage_quota
from saltern.master.fleet.storage_quota import StorageQuota
from saltern.master.jobs import inbox
from saltern.master.requests.deliveries import Deliveries
from saltern.master.requests.uploads import Uploads
from saltern.master.wiring import Master
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.files import PushChunk
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import Deliver, Progress
from saltern.store.jobs import DIRECT, JobRecord, Route, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore

KIB, MIB = 2**10, 2**20


class Site:
    """A master's real parts, fed with deliveries and no sockets."""

    def __init__(self, folder, **settings):
        config = MasterConfig(
            pki_dir=str(folder), cachedir=str(folder), order_masters=True, **settings
        )
        self.store, self.keys = MasterStore.of(config), KeyStore.of(config)
        self.keys.save(KeyRecord(b"2" * 32, "hub", "accepted", syndic_grant="*"))
        self.master = m = Master(config, self.store, self.keys, contextlib.AsyncExitStack())
        quota = StorageQuota(self.store, m.bus, config.minion_quota_bytes)
        self._deliveries = Deliveries(self.store, m.directory, m.dispatcher, m.bus, None, quota)
        if self.store.shared:
            self.store.shared.on_begin = lambda: None  # reading the feed would need an event loop
        self.store.db.commit()

    def close(self):
        self.store.db.close()
        self.keys.db.close()

    def deliver(self, minion, item, via=DIRECT):
        role = "syndic" if via else "minion"
        session = SimpleNamespace(id=via or minion, role=role, route=(via, minion))
        self._deliveries.receive(session, Deliver(item))
        self.store.db.commit()

    def own_job(self, minion, size, state="succeeded", via=DIRECT, args=()):
        jid, job = new_jid(), Job("cmd.run", list(args), schedule="nightly")
        retcode = 7 * (state == "failed")
        self.deliver(minion, Result(jid, state, minion, pack("x" * size), retcode, job=job), via)
        return jid

    def open_job(self, minion):
        jid, now = new_jid(), time.time()
        self.master.dispatcher.save_job(JobRecord(Job("cmd.run", jid=jid), now, now + 60))
        target = Target(jid, minion, "sent", {DIRECT: Route("sent", "epoch")})
        self.store.jobs.save_targets([(target, Result(jid, "sent"))], now)
        self.store.db.commit()
        return jid

    def answer(self, jid, minion, size):
        self.deliver(minion, Result(jid, "succeeded", value=pack("x" * size)))
        return self.store.jobs.result(jid, minion)


@pytest.fixture
def make_site(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda folder=tmp_path, **settings: stack.enter_context(
            contextlib.closing(Site(folder, **settings))
        )


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def either_store(request):
    is_shared = request.param == "postgres"
    return {"store": request.getfixturevalue("postgres").new_database()} if is_shared else {}


def test_a_stopped_listener_is_dropped_by_bytes_and_one_that_reads_is_not(make_site, monkeypatch):
    monkeypatch.setattr(bus, "MAX_UNREAD_BYTES", 2 * MIB)
    events = make_site().master.bus

    async def scenario():
        with events.subscribed("*") as stopped, events.subscribed("*") as reading:
            for _ in range(3):
                events.fire("large", {"text": "x" * 3 * MIB})  # each is over the limit
                (event,) = await reading.take()
                assert len(unpack(event)["data"]["text"]) == 3 * MIB
            assert stopped.size == 0
            with pytest.raises(LinkError, match="fell more than 2 MiB behind"):
                await stopped.take()

    asyncio.run(scenario())


def test_a_stopped_caller_holds_little_and_loses_no_result(make_site, monkeypatch):
    monkeypatch.setattr(inbox, "_COMFORTABLE_BYTES", MIB)
    monkeypatch.setattr(inbox, "MAX_UNREAD_BYTES", 2 * MIB)
    site = make_site()
    unread = inbox.JobInbox(site.store.jobs, targets=1)
    for size in range(MIB, MIB + 8):
        with site.master.watchers.watching(jid := site.open_job("web1"), unread):
            site.answer(jid, "web1", size)
        unread.put_progress(Progress(jid, 1, 1, "x" * MIB, 0, 0))

    async def read():
        sizes, updates = [], unread.updates()
        while len(sizes) < 8:
            sizes += [len(result.shown()) for result in (await anext(updates)).results]
        return sizes

    assert asyncio.run(read()) == list(range(MIB, MIB + 8))


def test_an_outbox_sends_a_window_of_bytes(make_site):
    outbox, sent = make_site().store.outbox, []
    for _ in range(4):
        outbox.put(Result(new_jid(), "succeeded", value=bytes(9 * MIB)), ["top"])
    sender = OutboxSender(outbox, lambda delivery: sent.append(delivery.number))
    sender.start_over(["top"])
    assert sent == [1, 2]
    sender.confirm([1])
    assert sent == [1, 2, 3]


@pytest.mark.parametrize("via", [DIRECT, "hub"])
def test_a_minion_over_its_quota_keeps_every_verdict_and_its_newest_output(make_site, via):
    site, told = make_site(minion_quota_bytes=MIB), []
    quiet = site.own_job("quiet", 300 * KIB, via=via)
    asked = site.open_job("loud")
    site.answer(asked, "loud", 2 * MIB)
    states = ["failed", "succeeded"] * 5
    with site.master.bus.listening("salt/minion/*/quota", told.append):
        jids = [site.own_job("loud", 200 * KIB, s, via, ["ls", "y" * 50 * KIB]) for s in states]
    results = [site.store.jobs.result(jid, "loud") for jid in jids]
    assert [(r.state, r.retcode) for r in results] == [("failed", 7), ("succeeded", 0)] * 5
    assert ["minion_quota_bytes" in r.shown() for r in results] == [True] * 7 + [False] * 3
    oldest = site.store.jobs.job(jids[0]).job
    assert (oldest.schedule, oldest.args) == ("nightly", ["ls", "TRIMMED"])
    assert len(site.store.jobs.result(quiet, "quiet").shown()) == 300 * KIB
    assert len(site.store.jobs.result(asked, "loud").shown()) == 2 * MIB
    assert [(event.data["id"], event.data["dropped"]) for event in told] == [("loud", "outputs")]


def test_when_verdicts_alone_fill_the_quota_failures_stay(make_site, either_store):
    site = make_site(minion_quota_bytes=10 * KIB, **either_store)
    failure, first = site.own_job("loud", 2 * KIB, "failed"), site.own_job("loud", 1)
    last = [site.own_job("loud", 1) for _ in range(30)][-1]
    assert [bool(site.store.jobs.job(jid)) for jid in (failure, first, last)] == [True, False, True]
    assert 9 * KIB < site.store.own_jobs.usage("loud") <= 10 * KIB
    site.store.jobs.prune(time.time() + 1)
    assert site.store.own_jobs.usage("loud") == 0


def test_events_numbered_out_of_order_take_bounded_space(make_site, either_store, monkeypatch):
    monkeypatch.setattr(storage_quota, "MAX_EVENT_RUNS", 5)
    monkeypatch.setattr(storage_quota, "_EVENTS_BETWEEN_TRIMS", 2)
    site = make_site(**either_store)
    for number in range(0, 60, 2):
        site.deliver("loud", Event("tag", pack(1), "epoch", number, 0))
    assert site.store.db.row("SELECT count(*) FROM seen_events")[0] <= 7


@pytest.mark.system
def test_the_masters_of_a_cluster_share_a_quota_and_bound_their_feed(make_site, postgres):
    url = postgres.new_database()
    one, two = (make_site(store=url, minion_quota_bytes=MIB) for _ in range(2))
    first = one.own_job("loud", 600 * KIB)
    two.own_job("loud", 600 * KIB)
    assert "minion_quota_bytes" in one.store.jobs.result(first, "loud").shown()
    for number in range(30):
        one.deliver("loud", Event("tag", pack("x" * 200 * KIB), "epoch", number, 0))
    assert one.store.db.row("SELECT sum(length(notes)) FROM feed")[0] < 3 * MIB


def test_a_full_spool_takes_from_the_minion_that_filled_it(make_site):
    site = make_site(syndic_master="127.0.0.1", outbox_max_bytes=MIB)
    site.deliver("quiet", Event("kept", pack(1), "epoch", 1, 0))
    site.own_job("quiet", 50 * KIB)
    loud = [site.own_job("loud", 200 * KIB, "failed") for _ in range(12)]
    event, quiet, *rest = (
        each.item
        for each in site.store.outbox.batch(site.master.bus.parents, 0)
        if isinstance(each.item, Result) or each.item.origin
    )
    assert (event.tag, len(quiet.shown())) == ("kept", 50 * KIB)
    assert [(result.jid, result.state) for result in rest] == [(jid, "failed") for jid in loud]
    assert "outbox_max_bytes" in rest[0].shown()
    assert len(rest[-1].shown()) == 200 * KIB


def test_pushed_files_have_a_quota_that_deleting_them_frees(tmp_path):
    settings = {"file_recv": True, "file_recv_max_size": 1, "file_recv_quota": 3.5}
    uploads = Uploads(MasterConfig(cachedir=str(tmp_path), **settings))

    def push(minion, name):
        chunk = PushChunk(upload="u", path=name, size=MIB, offset=0, data=bytes(MIB), is_last=True)
        uploads.store(minion, chunk)

    for name in (b"a", b"b", b"a", b"a", b"c"):
        push("loud", name)
    with pytest.raises(NotPermittedError, match=r"file_recv_quota of 3\.5 MiB"):
        push("loud", b"d")
    push("quiet", b"d")
    (tmp_path / "minions/loud/files/a").unlink()
    push("loud", b"d")
    assert sorted(os.listdir(tmp_path / "minions/loud/files")) == ["b", "c", "d"]


@pytest.mark.parametrize("is_measured", [True, False], ids=["measured", "found by failing"])
def test_a_result_larger_than_the_disk_ends_its_job_with_the_cause(tmp_path, is_measured):
    with small_disk(tmp_path / "disk", 12) as disk, contextlib.closing(Site(disk)) as site:
        jid = site.open_job("web1")
        if not is_measured:
            site.store.db.on_undo = lambda: None  # which would need an event loop
            site.store.reserve_space()
            site.store.db.has_room_for = lambda size: True
            for _ in range(2):
                with pytest.raises(DiskFullError):
                    site.answer(jid, "web1", 16 * MIB)
        result = site.answer(jid, "web1", 16 * MIB)
        assert (result.state, result.retcode) == ("failed", 1)
        assert "ran and succeeded" in result.shown()
        assert "no space is left on the master's disk" in result.shown()
        assert shutil.disk_usage(disk).free > 10 * MIB
        assert len(site.answer(site.open_job("web1"), "web1", 3 * MIB).shown()) == 3 * MIB
