"""What the gateway does with good and bad requests, on a real master."""

import random
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.api import start_api
from support.fleet import HOST, Fleet, poll, read, scaled
from support.stock import REFUSED, StockMinion

from saltern.gateway import wire
from saltern.gateway.crypto import SharedKey
from saltern.gateway.jobs import FIND_JOB
from saltern.gateway.signin import REQUESTS_FOR_A_KEY, Node
from saltern.messages.base import MAX_MESSAGE_BYTES

GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x01NULL").ljust(64, b"\0")
READY = b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03REQ"
COMMANDS = (
    *("_return", "_syndic_return", "_minion_event", "_pillar", "_master_tops", "_master_opts"),
    *("_mine", "_mine_get", "_mine_delete", "minion_pub", "pub_ret", "minion_runner"),
    *("_serve_file", "_file_list", "_file_hash_and_stat"),
)


@pytest.fixture(scope="module")
def master():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        settings = {"stock_minions": True, "link_port": fleet.free_port(), "job_lost_after": 1}
        settings |= {"file_recv": True}
        master = fleet.master(config=settings | {"peer": {"fuzz": ["f"]}})
        master.write_pillar("top.sls", "base: {'*': [own]}")
        master.write_pillar("own.sls", "secret: of {{ grains.id }}")
        master.write_state("web/init.sls", "{}")
        master.write_state("webapp.sls", "{}")
        yield master
        assert master.running
        assert "Traceback" not in master.log()


def signed_in(master, id_):
    minion = StockMinion(master, id_)
    assert "aes" in minion.sign_in()
    return minion


def start(master, *words, wait=60):
    return master.salt("--async", *words, wait=wait)


def hangs_up(port, data):
    with socket.create_connection((HOST, port), timeout=scaled(20)) as connection:
        try:
            connection.sendall(data)
            while connection.recv(4096):
                pass
        except ConnectionError:
            pass
    return True


def test_nothing_but_a_sign_in_is_reachable_before_one(master):
    victim, stranger = signed_in(master, "victim"), StockMinion(master, "stranger")
    for command in [*COMMANDS, "_prep_auth_info", "publish", "wheel", "runner", "get_token"]:
        load = {"cmd": command, "id": "victim", "nonce": "0" * 32, "grains": {}, "pub": ""}
        sealed = SharedKey().seal(load)
        for enc, body in (("clear", load), ("aes", load), ("aes", sealed)):
            request = {"enc": enc, "version": 3, "id": "victim", "load": body}
            assert stranger.send(request) == REFUSED
    assert victim.ask("_prep_auth_info") is False


def test_a_pushed_file_appears_with_its_last_chunk(master):
    minion = signed_in(master, "pusher")
    file = Path(master.config["root_dir"], "var/cache/salt/master/minions/pusher/files/etc/motd")
    load = {"path": ["etc", "motd"], "size": 4}
    assert minion.ask("_file_recv", **load, loc=0, data="é") is True
    assert not file.exists()
    assert minion.ask("_file_recv", **load, loc=2, data=b"\xff\0") is True
    assert minion.ask("_file_recv", **load, loc=4, data="grown") is False
    assert file.read_bytes() == b"\xc3\xa9\xff\0"
    assert minion.ask("_file_recv", path=["big"], size=2**40, loc=0, data="x") is False


def test_older_protocols_are_refused(master):
    minion = StockMinion(master, "elder")
    assert minion.send(minion.sign_in_request() | {"version": 2}) == REFUSED
    assert "elder" not in master.key("-L").stdout


def test_the_masters_key_is_sent_in_the_spelling_that_older_minions_demand(master):
    pinned = read(Path(master.config["pki_dir"]) / "master.pub")
    assert StockMinion(master, "victim").sign_in()["pub_key"] == pinned.strip()


def test_identity_comes_from_the_session_key(master):
    _, thief = signed_in(master, "victim"), signed_in(master, "thief")
    assert thief.ask("_pillar", grains={"id": "victim"}) == {"secret": "of thief"}
    assert thief.ask("_pillar", grains={}, id="victim") == REFUSED
    request, _ = thief.request("_pillar", grains={}, id="victim")
    assert thief.send(request | {"id": "victim"}) == REFUSED
    thief.session_key = thief.publish_key
    assert thief.ask("_pillar", grains={}) == REFUSED
    assert StockMinion(master, "victim", key_name="impostor").sign_in()["ret"] is False
    assert StockMinion(master, "alias", key_name="thief").sign_in()["ret"] is False


def test_a_minion_cannot_speak_for_another_or_as_a_syndic(master):
    target, thief = StockMinion(master, "target").attach(), signed_in(master, "thief")
    events = master.events()
    start(master, "target", "test.ping")
    job = target.next_job()
    thief.answer(job, "forged", resource_id="target")
    forged = {"jid": job["jid"], "return": {"target": {"return": "forged"}}}
    assert thief.ask("_syndic_return", load=[forged]) == REFUSED
    for tag in ("salt/auth", "salt/minion/target/start", f"salt/job/{job['jid']}/ret/target"):
        thief.ask("_minion_event", tag=tag, data={"return": "forged"})
    thief.ask("_minion_event", tag="honest", data={"id": "target"})
    target.answer(job, "true")
    assert master.run("jobs.lookup_jid", job["jid"]).data == {"target": "true"}
    assert poll(lambda: events.seen("honest"), 10)[0].data["id"] == "thief"
    assert "forged" not in events.log()


def test_a_peers_text_reaches_no_path(master):
    minion, outside = signed_in(master, "walker"), master.pillar_root / "own.sls"
    for path in ("../pillar/own.sls", str(outside), "web/../../pillar/own.sls", "|../pillar", "\0"):
        assert minion.ask("_serve_file", path=path, saltenv="base", loc=0)["data"] == ""
        assert minion.ask("_file_hash", path=path, saltenv="base") == ""
        assert minion.ask("_file_list", prefix=path + "/", saltenv="base") == []
    assert minion.ask("_serve_file", path="own.sls", saltenv="../pillar", loc=0)["data"] == ""
    assert minion.ask("_serve_file", path="webapp.sls", saltenv="base", loc=-1) == REFUSED
    assert minion.ask("_file_recv", path=["..", "planted"], data="x", loc=0) is False
    assert minion.ask("_return", jid="../../planted") == REFUSED
    assert minion.ask("pub_ret", jid="../../pillar/own.sls") == {}
    assert StockMinion(master, "../planted").sign_in()["ret"] is False
    assert not list(master.fleet.root.rglob("planted"))
    assert minion.ask("_file_list", prefix="web") == ["web/init.sls", "webapp.sls"]
    assert minion.ask("_dir_list", saltenv="base") == [".", "web"]


def test_a_replayed_request_has_no_effect(master):
    minion = signed_in(master, "echo")
    first, _ = minion.request("_mine", data={"n": 1})
    assert minion.send(first) != REFUSED
    minion.ask("_mine", data={"n": 2})
    minion.sign_in()
    assert minion.send(first) == REFUSED
    assert minion.ask("_mine_get", tgt="echo", fun="n") == {"echo": 2}


def test_a_session_key_is_retired_before_its_requests_are_forgotten():
    node = Node("busy", b"")
    key = node.session_key()
    for number in range(REQUESTS_FOR_A_KEY):
        assert node.session_key() is key
        node.check_not_replayed(key.seal(number))
    assert node.session_key() is not key


def test_a_scheduled_return_that_is_sent_again_is_stored_once(master):
    minion = signed_in(master, "clock")
    for _ in range(2):
        job = {"jid": "req", "fun": "test.chime"}
        assert minion.answer(job, 1, schedule="hourly", _stamp="2026-01-02T03:04:05.000006") is True
    assert master.run("jobs.list_jobs").stdout.count("test.chime") == 1


def test_the_mine_keeps_allow_tgt(master):
    owner, other = signed_in(master, "victim"), signed_in(master, "thief")
    owner.ask("_mine", data={"k": {"__saltmine_acl__": 1, "__data__": 5, "allow_tgt": "victim"}})
    assert [m.ask("_mine_get", tgt="*", fun="k") for m in (owner, other)] == [{"victim": 5}, {}]
    owner.ask("_mine_delete", fun="k")
    assert owner.ask("_mine_get", tgt="*", fun="k") == {}


def test_truncated_and_oversized_messages_are_refused(master):
    minion = signed_in(master, "clumsy")
    whole = wire.dumps(minion.request("_file_envs")[0])
    assert {minion.send(whole[:size]) for size in range(len(whole))} == {REFUSED}
    assert minion.send(minion.sign_in_request(token="x" * 2**20)) == REFUSED
    assert minion.ask("_minion_event", tag="big", data="x" * 2**21) is True
    too_long = b"\x02" + (MAX_MESSAGE_BYTES + 1).to_bytes(8)
    for port in (master.ret_port, master.publish_port):
        for rest in (too_long, b"\x01\x00" * 100, b"\xf0"):
            assert hangs_up(port, GREETING + READY + rest)
    assert minion.answer({"jid": "req", "fun": "big"}, "x" * 20 * 2**20) is True
    assert minion.ask("_file_envs") == ["base"]


def test_seeded_fuzzing_of_both_ports_and_every_command(master):
    chance, minion = random.Random(9), signed_in(master, "fuzz")
    knock = b"S\x00\x4a\x84\xa4type\xa5Knock\xa2id\xa1x\xa3key\xc4\x20" + bytes(32)
    knock += b"\xa8protocol\x01"
    sign_in = wire.dumps(StockMinion(master, "victim").sign_in_request())

    def mutated(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(1, 2))
        return bytes(data)

    for _ in range(150):
        stream = GREETING + READY + b"\x01\x00\x02" + len(sign_in).to_bytes(8) + sign_in
        ports = (master.ret_port, master.ret_port, master.publish_port)
        for port, data in zip(ports, (knock, stream, GREETING + READY + b"\0\1\1"), strict=True):
            with socket.create_connection((HOST, port)) as connection:
                connection.sendall(mutated(data))
        minion.send(mutated(sign_in))

    odd = [None, True, -1, 2**63, 0.5, float("nan"), "", "req", "*", b"\xff", [], [[]], ["a"], {}]
    odd += [{"a": {}}, {1: 2}, [{"tag": "t", "data": 1}], "20260102030405000006", "x" * 5000]
    fields = """jid return retcode fun fun_args schedule metadata _stamp out load tag data events
        pretag grains saltenv pillarenv pillar_override opts tgt tgt_type arg tmo ret path prefix
        loc gzip clear"""
    usual = {"jid": "req", "fun": "f", "tag": "t", "data": {}, "grains": {}, "tgt": "f", "load": []}
    for command in COMMANDS * 50:
        changes = {name: chance.choice(odd) for name in chance.sample(fields.split(), 5)}
        minion.ask(command, **usual | changes)
    assert minion.ask("_file_envs") == ["base"]
    assert "Traceback" not in master.log()


def test_only_stock_targets_are_named_on_the_publish_channel(master):
    master.fleet.minion("native", master)
    stock, bystander = (StockMinion(master, id_).attach() for id_ in ("stock", "bystander"))
    master.wait_for(["native"])
    assert master.salt("native", "test.echo", "private").data == {"native": "private"}
    start(master, "-L", "native,stock", "test.echo", "shared")
    job = stock.next_job()
    assert (job["arg"], job["tgt"], job["tgt_type"]) == (["shared"], ["stock"], "list")
    start(master, "bystander", "test.echo", "own")
    assert bystander.next_job()["arg"] == ["own"]


def test_a_job_is_sent_once_and_its_silence_ends_as_lost(master):
    first = StockMinion(master, "flaky").attach()
    events = master.events()
    start(master, "flaky", "cmd.run", "once", wait=60)
    job = first.next_job()
    first.close()
    second = StockMinion(master, "flaky").attach()
    question = second.next_job()
    assert (question["fun"], question["arg"]) == (FIND_JOB, [job["jid"]])
    second.answer(question, {})

    assert "[No response]" in master.salt("flaky", "test.ping", wait=0).text
    unanswered = second.next_job(skipping=[FIND_JOB])
    assert unanswered["fun"] == "test.ping"
    (ended,) = poll(lambda: events.seen(f"salt/job/{unanswered['jid']}/ret/flaky"), 20)
    assert "[Lost]" in ended.data["return"]
    second.answer(unanswered, "after all")
    assert master.run("jobs.lookup_jid", unanswered["jid"]).data == {"flaky": "after all"}

    second.close()
    assert poll(lambda: "Not connected" in master.salt("flaky", "test.ping", wait=1).text, 10)


def test_a_connection_that_a_job_keeps_open_yields_to_the_restarted_minion(master):
    path = master.fleet.relay(master.publish_port)
    job_of_the_old = StockMinion(master, "restarted").attach(path.port)
    path.go_silent()
    with ThreadPoolExecutor() as threads:
        attaching = threads.submit(StockMinion(master, "restarted").attach)
        poll(lambda: job_of_the_old.ask("_file_envs") and attaching.done(), 20)
    assert "restarted is in use twice" not in master.log()
    start(master, "restarted", "test.echo", "again")
    assert attaching.result().next_job()["arg"] == ["again"]


def test_a_clone_does_not_displace_a_minion_that_answers(master):
    original = StockMinion(master, "cloned").attach()
    StockMinion(master, "cloned").attach()
    assert poll(lambda: "cloned is in use twice" in master.log(), 30)
    start(master, "cloned", "test.echo", "first")
    assert original.next_job()["arg"] == ["first"]


def test_deleting_a_stock_key_cuts_it_off_and_rotates_the_publish_key(master):
    gone, kept = (StockMinion(master, id_).attach() for id_ in ("gone", "kept"))
    master.key("-y", "-d", "gone")
    assert gone.ask("_file_envs") == REFUSED
    start(master, "kept", "test.ping")
    sealed = kept.next_sealed()
    assert not gone.publish_key.has_sealed(sealed)
    kept.sign_in()
    assert kept.publish_key.open(sealed)["fun"] == "test.ping"


def test_a_new_stock_key_waits_for_acceptance(fleet):
    settings = {"stock_minions": True, "link_port": fleet.free_port(), "auto_accept": False}
    master = fleet.master(config=settings)
    minion = StockMinion(master, "fresh")
    assert minion.sign_in().keys() == {"ret", "nonce"}
    master.key("-y", "-a", "fresh")
    assert "aes" in minion.sign_in()
    master.key("-y", "-r", "fresh", "--include-accepted")
    assert minion.sign_in()["ret"] is False


def test_both_kinds_of_minion_share_the_job_store_and_the_console(fleet):
    api = start_api(fleet, {"stock_minions": True, "link_port": fleet.free_port()})
    fleet.minion("native", api.master)
    stock = StockMinion(api.master, "stock").attach()
    api.master.wait_for(["native"])
    start(api.master, "*", "test.echo", "hi")
    stock.answer(job := stock.next_job(), "hi")
    both = {"native": "hi", "stock": "hi"}
    assert poll(lambda: api.master.run("jobs.lookup_jid", job["jid"]).data == both, 10)
    console = api.login("admin")
    assert console.get("/console/data/fleet").json()["hosts"]["healthy"] == ["native", "stock"]


def test_without_the_option_the_master_names_it_once_and_loads_no_gateway(fleet):
    master = fleet.master()
    for _ in range(3):
        assert hangs_up(master.ret_port, GREETING)
    assert master.logged("set stock_minions: true") == 1
    loaded = read(Path(f"/proc/{master.process.pid}/maps"))
    assert "/msgspec/" in loaded
    assert "/msgpack/" not in loaded
    assert "/cryptography/" not in loaded
