import contextlib
import hashlib
import json
import socket

import pytest
from msgspec import Raw
from msgspec.msgpack import Ext
from support.driving import Latch, connected, new_fleet, plain, start_job, states, until
from support.fleet import HOST, scaled
from support.peer import Peer
from support.throwaway import BIN, root  # noqa: F401

from saltern.client.master import socket_path
from saltern.config import load_master
from saltern.errors import LinkError, SalternError
from saltern.messages.base import MAX_MESSAGE_BYTES, Call
from saltern.messages.codec import pack, unpack
from saltern.messages.events import Event
from saltern.messages.files import FetchBlobs, FetchChunk, HashFile, TakeSnapshot, Wanted
from saltern.messages.hierarchy import Roster
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Assign, FetchPillar, Refused
from saltern.messages.operator import Publish, Subscribe


@pytest.fixture(scope="module")
def shared():
    with new_fleet() as fleet:
        master = fleet.master()
        master.write_pillar("top.sls", "base: {'*': [main]}")
        master.write_pillar("main.sls", "owner: {{ grains.id }} {{ opts.id }}")
        fleet.minion("web1", master, {"grains": {"role": "web"}})
        master.wait_for(["web1"])
        yield master


@pytest.fixture
def master(shared):
    """Whatever a test does, the master must go on serving."""
    yield shared
    assert shared.salt("web1", "test.ping").data == {"web1": True}
    assert "Traceback" not in shared.log()


@pytest.fixture
def name(request, master):
    name = "peer-" + "".join(filter(str.isalnum, request.node.name))[-40:]
    yield name
    master.key("-d", name, "-y")


@pytest.fixture
def peer(master, name):
    with Peer(master, name) as peer:
        peer.greet()
        yield peer


def hangs_up(connection, data):
    with connection, contextlib.suppress(ConnectionResetError):
        connection.settimeout(scaled(30))
        connection.sendall(data)
        return connection.recv(1) == b""
    return True


def test_the_door_and_the_unix_socket_hang_up_on_nonsense(master):
    for data in (b"GET / HTTP/1.1\r\n", b"S\xff\xff", b"S\x00\x01\xc1", b"\xff\x00\x00"):
        assert hangs_up(socket.create_connection((HOST, master.ret_port)), data)
    assert master.logged("Dropped a knock") == 1 and master.logged("stock Salt minion")
    for data in (b"\xff\xff\xff\xff", b"\x00\x00\x00\x01\xc1"):
        local = socket.socket(socket.AF_UNIX)
        local.connect(socket_path(load_master(str(master.config_dir))))
        assert hangs_up(local, data)


def test_malformed_messages_are_dropped_and_logged_once(master, peer, name):
    for data in (b"", b"\xc1", b"\x91" * 100_000, pack({"type": "Novel"}), pack(Roster())):
        peer.send(data)
    peer.socket.send_multipart([b"two", b"frames"])
    assert peer.ask(TakeSnapshot())["root"]
    assert master.logged(f"Dropped a message from {name}") == 1


def test_an_oversized_message_is_dropped_and_logged(master, peer, name):
    peer.send(bytes(MAX_MESSAGE_BYTES + 1))
    assert peer.ask(TakeSnapshot())["root"]
    assert master.logged(f"from {name}: {MAX_MESSAGE_BYTES + 1} bytes is over the limit")


def test_an_operators_requests_are_not_on_the_link(master, peer, name):
    for request in (Publish(Job("test.ping", target="*")), Subscribe()):
        with pytest.raises(LinkError, match="does not offer"):
            peer.ask(request)
    assert master.logged(f"Refused a request from {name}")


def test_a_session_needs_a_greeting(master, name):
    with Peer(master, name) as peer:
        peer.send(Call(1, Raw(pack(TakeSnapshot()))))
        assert "greeting" in peer.receive(Refused).reason


def test_a_minion_cannot_call_itself_a_syndic(master, name):
    with Peer(master, name) as peer:
        assert "order_masters" in peer.greet("syndic", expect=Refused).reason


def test_a_key_that_is_not_accepted_cannot_link(fleet):
    master = fleet.master(config={"auto_accept": False})
    with Peer(master, "pending") as peer:
        until(lambda: "Refused a link" in master.log())
        assert not peer.socket.poll(0)
    assert connected(master) == []


def test_pillar_follows_the_key(peer, name):
    request = unpack(pack(FetchPillar(pack({"id": "web1"})))) | {"id": "web1", "minion": "web1"}
    assert unpack(peer.ask(request)["data"]) == {"owner": f"{name} {name}"}


def test_nobody_answers_or_speaks_for_another(master, peer, name, tmp_path):
    latch, events = Latch(tmp_path), master.events()
    jid = start_job(master, "web1", "cmd.run", latch.command)
    forged = pack("forged")
    peer.deliver(Result(jid, "succeeded", "web1", forged))
    peer.deliver(Result(jid, "succeeded", "web1", forged, job=Job("cmd.run")))
    for number, tag in enumerate((f"salt/job/{jid}/ret/web1", "salt/auth", "own/news")):
        peer.deliver(Event(tag, forged, "epoch", number, 0, origin="web1"))
    assert until(lambda: events.seen("own/news"))[0].data["id"] == name
    assert [event.tag for event in events.seen() if "forged" in str(event.data)] == ["own/news"]
    latch.release()
    until(lambda: states(master, jid) == {"web1": "succeeded"})
    assert master.run("jobs.lookup_jid", jid).data == {"web1": "done"}


def test_nothing_outside_the_roots_can_be_read(master, peer):
    secret = master.pillar_root / "main.sls"
    digest = hashlib.sha256(secret.read_bytes()).hexdigest()
    master.write_state("inside", "text")
    peer.ask(TakeSnapshot())
    for saltenv, path in (("base", "../pillar/main.sls"), ("base", str(secret)), ("..", "pillar")):
        for request in (HashFile(saltenv, path, digest), FetchChunk(saltenv, path, digest, 0, 99)):
            with pytest.raises(SalternError):
                peer.ask(request)
        ((data, problem),) = peer.ask(FetchBlobs([Wanted(digest, saltenv, path)]))
        assert problem and not data


def nested(depth):
    return Raw(b"\x81\xa4role" * depth + b"\x01")


@pytest.mark.parametrize(
    "odd",
    [{"ipv4": 5, "ipv6": [None, {}], "role": {1: [b"\xff", Ext(5, b"")]}}, nested(900), [1]],
    ids=["types", "depth", "list"],
)
def test_odd_grains_and_results_spoil_nobody_elses(master, name, odd):
    with Peer(master, name) as peer:
        peer.greet(grains=odd)
        for target in (["-G", "role:web"], ["-P", "role:w"], ["-S", "127.0.0.0/8"]):
            assert master.salt(*target, "--preview-target").documents == [["web1"]]
        jid = start_job(master, name, "test.ping")
        assert peer.receive(Assign).job.jid == jid
        peer.deliver(Result(jid, "succeeded", value=pack(odd), outputter="highstate"))
    for outputter in ("highstate", "json", "yaml"):
        shown = plain(master, "salt-run", "jobs.lookup_jid", jid, "--out", outputter)
        assert name in shown.stdout and not shown.stderr


@pytest.mark.system
def test_a_master_runs_as_its_user_and_other_accounts_get_what_publisher_acl_grants(root):  # noqa: F811
    for account in ("saltd", "deploy", "guest"):
        root.run(["useradd", account])
    root.run(["chmod", "o+x", "/root"])  # where the interpreter may be
    acl = {"deploy": ["test.ping", {"web*": [{"cmd.run": {"args": ["echo \\w+"]}}]}]}
    settings = {"interface": HOST, "auto_accept": True, "publisher_acl": acl}
    root.write("/etc/salt/master", json.dumps(settings))
    root.configure(id="web1", master=HOST, file_client="remote")

    def as_user(account, command, *args):
        argv = ["setpriv", "--reuid", account, "--regid", account, "--init-groups"]
        return root.run([*argv, f"{BIN}/{command}", *args], check=False)

    root.run([f"{BIN}/salt-key", "-F"])  # leaves files that are root's
    root.write("/etc/salt/master.d/user.conf", "user: saltd")
    root.run(["mkdir", "-p", "/var/cache/salt/master"])
    root.run(["ln", "-s", "/etc/passwd", "/etc", "/var/cache/salt/master"])
    root.run([f"{BIN}/salt-master", "-d"])
    assert root.run(["stat", "-c", "%U", "/etc", "/etc/passwd"]).stdout == "root\nroot\n"
    root.run([f"{BIN}/salt-minion", "-d"])
    until(lambda: as_user("deploy", "salt", "*", "test.ping").returncode == 0)
    pid = root.read("/var/run/salt-master.pid").strip()
    assert root.run(["stat", "-c", "%U", f"/proc/{pid}/task"]).stdout == "saltd\n"

    assert as_user("deploy", "salt", "-t30", "web1", "cmd.run", "echo hi").returncode == 0
    for account, *arguments in (
        ("deploy", "salt", "web1", "cmd.run", "echo hi; id"),
        ("deploy", "salt", "web1", "pillar.items"),
        ("deploy", "salt", "-I", "a:b", "test.ping"),
        ("deploy", "salt", "web1", "test.ping", "--return", "syslog"),
        ("deploy", "salt-run", "event.send", "tag"),
        ("deploy", "salt-run", "jobs.list_jobs"),
        ("deploy", "salt-key", "-L"),
        ("deploy", "salt-call", "pillar.items"),
        ("guest", "salt", "web1", "test.ping"),
        ("guest", "salt", "*", "--preview-target"),
    ):
        refused = as_user(account, *arguments)
        assert refused.returncode and not refused.stdout, arguments
        assert refused.stderr.count("\n") == 1, refused.stderr
    jobs = json.loads(root.run([f"{BIN}/salt-run", "jobs.list_jobs", "--out=json"]).stdout)
    assert {job["User"] for job in jobs.values()} == {"deploy"}
    root.run([f"{BIN}/salt-key", "-d", "web1", "-y"])
    assert root.run(["find", "/etc/salt/pki/master", "!", "-user", "saltd"]).stdout == ""
    root.configure(user="guest")
    assert root.salt_call("cmd.run", "id -un") == "guest"
    as_root = [f"{BIN}/salt-call", "--local", "--priv=root", "--out=txt", "cmd.run", "id -un"]
    assert root.run(as_root).stdout == "local: root\n"
