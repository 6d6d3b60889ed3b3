"""A master's real parts without its sockets, for faults that a daemon cannot be made to time."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest
from msgspec import Raw
from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import NotLoggedInError, NotPermittedError, StoreError
from saltern.master.access.operators import Operator
from saltern.master.cluster import single_master
from saltern.master.features.site_jobs import SiteJobs
from saltern.master.fleet.directory import Selection
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.relay import Relay
from saltern.master.wiring import Master
from saltern.messages.access import LogInVerified
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member, Roster
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import Assign, Recheck
from saltern.messages.operator import BusEvent, Publish
from saltern.messages.peers import peer_user
from saltern.store.jobs import DIRECT, JobRecord, Route, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore

SLOW_ID, SLOW_PATTERN = "web-" + "a" * 60, "web-(a+)+b"


@pytest.fixture
def master(tmp_path):
    config = MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path), order_masters=True)
    config.syndic_master = "127.0.0.1"
    store, keys = MasterStore.of(config), KeyStore.of(config)
    keys.save(KeyRecord(b"1" * 32, SLOW_ID, "accepted"))
    keys.save(KeyRecord(b"2" * 32, "hub", "accepted", syndic_grant="*"))
    master = Master(config, store, keys, contextlib.AsyncExitStack())
    store.db.commit()
    yield master
    store.db.close()
    keys.db.close()


def open_job(master, minion, routes):
    jid = new_jid()
    (state,) = {route.state for route in routes.values()}
    master.dispatcher.save_job(JobRecord(Job("cmd.run", jid=jid), time.time(), time.time() + 60))
    master.store.jobs.save_targets([(Target(jid, minion, state, routes), Result(jid, state))], 0)
    return lambda: master.store.jobs.target(jid, minion).state


def test_a_departure_that_could_not_be_stored_is_stored_later(master, monkeypatch):
    monkeypatch.setattr(single_master, "_REPAIR_DELAY", 0)
    linked = Member(SLOW_ID, connected=True)
    state = open_job(master, SLOW_ID, {DIRECT: Route("running", "e")})
    master.directory.update(linked)
    master.store.db.commit()

    async def depart_on_a_full_disk():
        master.directory.update(replace(linked, connected=False))
        master.dispatcher.unlinked(DIRECT, SLOW_ID)
        master.store.db.abandon(StoreError("The disk is full"))
        assert state() == "running"
        while len(master.tasks):
            await asyncio.sleep(0)

    asyncio.run(depart_on_a_full_disk())
    assert (state(), master.store.minions.member(DIRECT, SLOW_ID).connected) == ("unknown", False)


def test_a_syndic_that_drops_its_own_minion_still_loses_its_jobs_with_its_key(master):
    master.directory.take_roster("hub", Roster([Member("hub"), Member("leaf")]))
    master.directory.take_roster("hub", Roster(gone=["hub"]))
    state = open_job(master, "leaf", {"hub": Route("queued")})
    del master.keyring.accepted["hub"]
    master.membership.forget_revoked(["hub"])
    assert state() == "unreachable"


def test_a_revocation_that_was_cut_short_is_done_again(master):
    state = open_job(master, SLOW_ID, {DIRECT: Route("queued")})
    del master.keyring.accepted[SLOW_ID]
    master.membership.forget_revoked()
    master.store.db.on_undo = lambda: None  # as in a crash
    master.store.db.abandon(StoreError("The master was killed"))
    master.membership.forget_revoked()
    assert state() == "unreachable"


@pytest.mark.parametrize(("target", "kind"), [(SLOW_PATTERN, "pcre"), ("x", "of_a_later_release")])
def test_a_target_that_a_site_cannot_apply_ends_with_the_cause(master, target, kind):
    relay = Relay(master.store, master.dispatcher, master.directory, time.time, 0)
    job = Job("test.ping", jid=new_jid(), target=target, target_type=kind, user=peer_user("web"))
    relay.assign(Assign(job, "e", 60, [SLOW_ID], False, Recheck({}, ":")), "top", "e", 0)
    (told,) = master.store.outbox.batch(["top"], 0)
    assert (told.item.state, "cannot apply the target" in told.item.cause) == ("unreachable", True)


def test_a_target_that_was_matched_already_is_not_matched_again(master):
    async def publish():
        master.store.db.defer = asyncio.get_running_loop().call_soon
        order = Publish(Job("test.ping", target="no-such-minion"))
        stream = master.publisher.publish(order, found=Selection([SLOW_ID]))
        async with contextlib.aclosing(stream):
            return await anext(stream)

    assert asyncio.run(publish()).minions == [SLOW_ID]


def test_an_event_that_no_parent_could_read_does_not_block_the_rest(master):
    for tag in ("x" * 2000, "next"):
        master.bus.fire(tag, {})
    assert [each.item.tag for each in master.store.outbox.batch(master.bus.parents, 0)] == ["next"]


@pytest.mark.system
def test_in_a_cluster_a_failed_send_does_not_prove_that_a_job_will_not_run(postgres):
    url, sent, job = postgres.new_database(), [], Job("cmd.run", jid=new_jid())
    stores = [MasterStore.of(MasterConfig(store=url)) for _ in range(2)]
    dead = SimpleNamespace(epoch="e", deadline=float, send=lambda _: False)
    live = SimpleNamespace(epoch="e", deadline=float, send=sent.append)
    old = Dispatcher(stores[0], lambda *_: dead, time.time, 60)
    new = Dispatcher(stores[1], lambda *_: live, time.time, 60)

    stores[0].db.begin()
    stores[0].db.after_commit(lambda: new.linked(DIRECT, "web"))  # it moves just then
    old.publish(JobRecord(job, time.time(), time.time() + 60), {"web": [DIRECT]})
    stores[0].db.commit()
    assert (len(sent), stores[0].jobs.target(job.jid, "web").state) == (1, "sent")
    for store in stores:
        store.db.close()


def test_a_syndic_below_one_that_is_down_names_that_one(master):
    master.directory.update(Member("hub", syndic=True, since=5))
    master.directory.take_roster("hub", Roster([Member("deep", syndic=True, connected=True)]))

    deep = master.directory.member("deep/syndic")

    assert (deep.since, deep.cause) == (5, "The link to hub, above it, is down.")


def test_a_sites_highstate_is_stored_but_never_joins_another_job(master):
    def report(jid, minion, state, value):
        data = {"cmd": "_return", "id": minion, "jid": jid, "fun": "state.apply", "retcode": 1}
        data |= {"fun_args": [], "state": state, "return": value, "_stamp": "2026-01-01T00:00:00Z"}
        event = BusEvent(f"syndic/hub/salt/job/{jid}/ret/{minion}", data)
        SiteJobs(master.store, master.directory).take(event)

    master.directory.take_roster("hub", Roster([Member("a"), Member("b")]))
    jobs, ours, theirs = master.store.jobs, new_jid(), new_jid()
    jobs.save_job(JobRecord(Job("cmd.run", jid=ours), 0, 0))

    report(ours, "a", "failed", ["No top file"])
    report(theirs, "a", "failed", ["No top file"])
    report(theirs, "b", "unreachable", "Minion did not return. [Not connected] It is away.")
    report(theirs, "stranger", "failed", [])

    assert (jobs.states(ours), jobs.states(theirs)) == ({}, {"a": "failed", "b": "unreachable"})
    assert jobs.result(theirs, "b").cause == "It is away."


def test_only_the_owner_can_vouch_for_a_login(tmp_path):
    rules = {"oidc": {"ann": [".*"]}}
    config = MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path), external_auth=rules)
    store, keys = MasterStore.of(config), KeyStore.of(config)
    request = Raw(pack(LogInVerified("bob", [], "")))

    async def ask(uid):
        master = Master(config, store, keys, contextlib.AsyncExitStack())
        master._add_logins(pillar=None)
        return await master.operator_requests.dispatch(Operator(uid), request)

    with contextlib.closing(store.db), contextlib.closing(keys.db):
        with pytest.raises(NotLoggedInError, match="no rules for 'bob'"):
            asyncio.run(ask(0))
        with pytest.raises(NotPermittedError, match="Only root"):
            asyncio.run(ask(4242))
