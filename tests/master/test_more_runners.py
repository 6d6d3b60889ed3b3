"""Runners that need no running master."""

import json
import socket

import pytest
from dulwich import porcelain

from saltern.config import load_master
from saltern.errors import ArgumentError, CommandError, LinkError
from saltern.master.workers.node import context_for_runner
from saltern.registry.context import JobInfo

JID = "20260102030405060708_1"


@pytest.fixture
def settings(site):
    return {key: site.settings[key] for key in ("root_dir", "file_roots", "pillar_roots")}


@pytest.fixture
def run(site, settings):
    def run(name, *args, **kwargs):
        site.write("conf/master", json.dumps(settings | {"id": "boss"}))
        ctx = context_for_runner(load_master(str(site.config_dir)), JobInfo(JID, name))
        return ctx.function(name, "runners").call(ctx, args, kwargs)

    return run


def test_queues(run):
    assert (run("queue.list_items", "q"), run("queue.list_queues")) == ([], [])
    assert run("queue.insert", "q", ["a", "it's", "c", "d"]) is True
    with pytest.raises(CommandError, match="already exists"):
        run("queue.insert", "q", ["new", "a"])
    assert run("queue.delete", "q", "c") is True
    assert (run("queue.list_length", "q"), run("queue.list_queues")) == (3, ["q"])
    assert run("queue.pop", "q", 2) == ["a", "it's"]
    with pytest.raises(LinkError):
        run("queue.process_queue", "q")
    assert run("queue.pop", "q", "all") == ["d"]
    with pytest.raises(ArgumentError, match="cannot name a queue"):
        run("queue.insert", '../q"', "a")


def test_users_queues_renderers_and_engines_are_synced(site, run):
    site.write("states/_queues/own.py", "def list_items(queue): return [queue]")
    assert run("saltutil.sync_queues") == ["queues.own"]
    assert run("queue.list_items", "q", backend="own") == ["q"]
    assert (run("saltutil.sync_renderers"), run("saltutil.sync_engines")) == ([], [])


def test_banks(run):
    assert run("cache.store", "a/b", "key", {"n": 1}) is None
    assert (run("cache.list", "a"), run("cache.fetch", "a/b", "key")) == (["b"], {"n": 1})
    assert (run("cache.flush", "a"), run("cache.fetch", "a/b", "key")) == (True, {})
    with pytest.raises(CommandError, match="not a valid name"):
        run("cache.flush", "..")


@pytest.mark.no_second_run("a soft kill is one order for one run")
def test_pausing_and_ending_an_orchestration(site, run):
    def ran():
        return [tag.split("_|-")[1] for tag in run("state.orch", "o")["data"]["boss"]]

    site.write("states/o.sls", "a: test.nop\nb: test.nop\nc: test.nop")
    assert run("state.pause", JID, duration=0.01) is None
    assert run("state.soft_kill", JID, "b") is None
    assert ran() == ["a", "soft_kill"]
    assert run("state.set_pause", JID, "c") is None
    assert (run("state.rm_pause", JID, "b"), run("state.resume", JID)) == (None, None)
    assert ran() == ["a", "b", "c"]
    assert run("state.graph", "o").startswith("digraph")


def test_waking_hosts(site, run):
    macs = site.write("macs", b"\xef\xbb\xbf02-00-00-00-00-02\r\n\r\n")
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        place = listener.getsockname()
        assert run("network.wol", "02:00:00:00:00:01", *place) is True
        assert run("network.wollist", str(macs), *place) == ["02-00-00-00-00-02"]
        for last in (1, 2):
            assert listener.recv(200) == b"\xff" * 6 + bytes([2, 0, 0, 0, 0, last]) * 16
        with pytest.raises(ArgumentError, match="not a MAC address"):
            run("network.wol", "web1", *place)


def test_fetching_git_pillar(site, settings, run):
    with porcelain.init(remote := site.root / "remote") as repo:
        repo.refs.set_symbolic_ref(b"HEAD", b"refs/heads/main")
        porcelain.commit(repo, b"Start", author=b"A <a@b>", committer=b"A <a@b>")
    named = {f"main {remote}": [{"name": "own"}]}
    settings["ext_pillar"] = [{"git": [named, f"dev {site.root}/gone"]}]
    assert run("git_pillar.update") == {f"main {remote}": True, f"dev {site.root}/gone": False}
    assert run("git_pillar.update", repo="own") == {f"main {remote}": None}
    with pytest.raises(CommandError, match="not found"):
        run("git_pillar.update", branch="qa")


def test_small_ones(run):
    assert (run("error.error"), run("test.metasyntactic", "uk")[0]) == ({}, "wibble")
    with pytest.raises(CommandError, match="Reactor system is not running"):
        run("reactor.list")
