"""Clones, and minions, sites and masters that go back to a copy of their disk."""

import shutil
from pathlib import Path

import pytest
from support.driving import Latch, connected, plain, start_job, states, until


def cache_of(node):
    return Path(node.config["root_dir"], "var/cache")


def snapshot(node):
    """Copy a stopped node's cache, and give the function that puts the copy back."""
    copy = shutil.copytree(cache_of(node), node.fleet.root / f"{node.name}-snapshot")

    def restore():
        node.kill()
        shutil.rmtree(cache_of(node))
        shutil.copytree(copy, cache_of(node))
        node.start()

    return restore


def queue(master, latch, time="1h"):
    return start_job(master, "--queue-for", time, "web1", "cmd.run", latch.command)


def becomes(master, jid, state):
    until(lambda: states(master, jid) == {"web1": state})
    return master.run("jobs.lookup_jid", jid).data.get("web1")


def test_a_restored_minion_repeats_no_job_and_is_still_heard(fleet, tmp_path):
    master, latch = fleet.master(), Latch(tmp_path)
    minion, bus = fleet.minion("web1", master), master.events()
    master.wait_for(["web1"])
    minion.stop()
    restore, jid = snapshot(minion), queue(master, latch)
    minion.start()
    latch.await_starts()
    minion.call("event.send", "before")
    until(lambda: bus.seen("before"))

    restore()
    assert "restored" in becomes(master, jid, "lost")
    assert master.salt("web1", "event.send", "after").data == {"web1": True}
    until(lambda: bus.seen("after"))
    assert (len(latch.pids), len(bus.seen("before"))) == (1, 1)


def test_a_clone_is_shown_until_it_goes_and_does_not_repeat_the_originals_job(fleet, tmp_path):
    master, latch = fleet.master(), Latch(tmp_path)
    link = fleet.link(master)
    original = fleet.minion("web1", link)
    master.wait_for(["web1"])
    clone = fleet.minion("clone", master, {"id": "web1"}, start=False)
    shutil.copytree(original.config["pki_dir"], clone.config["pki_dir"])
    shutil.copytree(cache_of(original), cache_of(clone))
    clone.start()

    def status():
        return master.run("fleet.status").data["minions"]["web1"]

    assert until(lambda: status().get("contested")) == ["127.0.0.1", "127.0.0.1"]
    text = plain(master, "salt-run", "fleet.status")
    assert "contested: Two hosts use its key, at 127.0.0.1 and at 127.0.0.1." in text.stdout
    assert text.returncode == 1

    jid = queue(master, latch)
    latch.await_starts()
    link.cut()
    assert "cloned" in becomes(master, jid, "lost")
    clone.kill()
    link.restore()
    latch.release()
    assert (becomes(master, jid, "succeeded"), len(latch.pids)) == ("done", 1)
    until(lambda: status()["problems"] == [])


def test_a_restored_site_neither_repeats_nor_denies_a_job_and_is_still_heard(fleet, tmp_path):
    top, latch = fleet.master("top", {"order_masters": True}), Latch(tmp_path)
    site, bus = fleet.master("site", parent=top), top.events()
    fleet.syndic("hub", site, top)
    minion = fleet.minion("web1", site)
    top.wait_for(["web1"])
    site.stop()
    restore, jid = snapshot(site), queue(top, latch)
    site.start()
    latch.await_starts()
    site.run("event.send", "before", "{}")
    until(lambda: bus.seen("*before"))

    minion.kill()
    restore()
    assert "no longer has the records" in becomes(top, jid, "lost")
    site.run("event.send", "after", "{}")
    until(lambda: bus.seen("*after"))
    assert len(latch.pids) == 1


def run_the_queued_job(master, minion, latch, jid):
    minion.start()
    latch.release()
    becomes(master, jid, "succeeded")
    minion.stop()


def expect_the_ledgers_answer(master, minion, latch, jid):
    becomes(master, jid, "unknown")
    assert "store was restored" in master.run("jobs.trace", jid).stdout
    minion.start()
    assert (becomes(master, jid, "succeeded"), len(latch.pids)) == ("done", 1)


def test_a_restored_master_asks_about_a_job_that_was_queued_in_its_backup(fleet, tmp_path):
    master, latch = fleet.master(), Latch(tmp_path)
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    minion.stop()
    jid = queue(master, latch)
    master.stop()
    restore = snapshot(master)
    master.start().wait_listening()
    assert states(master, jid) == {"web1": "queued"}  # a plain restart changes nothing
    run_the_queued_job(master, minion, latch, jid)
    restore()
    expect_the_ledgers_answer(master, minion, latch, jid)


@pytest.mark.system
@pytest.mark.parametrize("how", ["dump", "files"])
def test_so_does_a_running_master_whose_postgresql_is_restored(fleet, postgres, tmp_path, how):
    url, latch = postgres.new_database(), Latch(tmp_path)
    master = fleet.master(config={"store": url})
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    minion.stop()
    until(lambda: connected(master) == [])
    jid = queue(master, latch)
    with postgres.backed_up(url, how) as restore:
        run_the_queued_job(master, minion, latch, jid)
        restore()
    until(lambda: "gone back in time" in master.log())
    expect_the_ledgers_answer(master, minion, latch, jid)
    assert master.salt("web1", "test.echo", "new").data == {"web1": "new"}
