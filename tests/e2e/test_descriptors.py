"""A master with no free descriptor says so, does not spin, and recovers."""

import contextlib
import os
import resource
import socket

import httpx
import pytest
from support.api import start_api
from support.fleet import HOST, poll, read, scaled
from support.peer import knock_on

from saltern.link.keys import KeyPair


@contextlib.contextmanager
def without_descriptors(pid):
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    first_free = min(set(range(len(used) + 1)) - used)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


def is_hung_up_on(connection):
    with contextlib.suppress(ConnectionError):
        while connection.recv(1024):
            pass
    return True


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_master_without_descriptors_turns_callers_away_and_recovers(fleet):
    master = fleet.master()
    fleet.minion("web1", master)
    master.wait_for(["web1"])
    with without_descriptors(master.process.pid):
        refused = master.salt("web1", "test.ping")
        assert refused.returncode != 0
        assert "The master cannot serve this now: Too many open files" in refused.stderr
        for _ in range(20):
            with contextlib.suppress(Exception):  # the reply may be lost to a reset
                reply = knock_on(master, "web2", KeyPair.generate())
        assert (reply.standing, reply.reason) == ("busy", "Too many open files")
        # ZeroMQ would spin for as long as these waited to be accepted.
        address = (HOST, master.publish_port)
        for link in [socket.create_connection(address, scaled(20)) for _ in range(10)]:
            with link:
                assert is_hung_up_on(link)
    assert poll(lambda: master.salt("web1", "test.ping").returncode == 0, scaled(30))
    assert master.logged("Too many open files")
    log = master.log()
    assert "Traceback" not in log
    assert 1 <= log.count("Too many open files") <= 8
    assert "has left" not in log


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_the_api_without_descriptors_turns_callers_away_and_recovers(fleet):
    api = start_api(fleet)
    linked = api.login("admin")
    assert linked.post("/hook").status_code == 200
    with without_descriptors(api.daemon.process.pid):
        assert "Too many open files" in linked.post("/hook").text
        with socket.create_connection((HOST, httpx.URL(api.url).port), scaled(20)) as caller:
            assert caller.recv(1024).startswith(b"HTTP/1.1 503 Too many open files")
    assert api.login("admin").post("/hook").status_code == 200
    assert "Traceback" not in read(api.daemon.console_file)
