"""Full and damaged disks, one case at a time."""

import resource
from pathlib import Path

import pytest
from chaos.checker import query
from chaos.estate import find_files, store_of
from chaos.faults import damage
from support.driving import Latch, start_job, states, until


def mount_small_disk(node, folder, size):
    """A tmpfs that only this daemon sees. It goes when the daemon's processes do."""
    script = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    node.argv[:0] = ["unshare", "--mount", "sh", "-c", script, str(folder)]


@pytest.mark.system
def test_a_minion_with_a_full_disk_runs_the_job_that_clears_it(fleet):
    master = fleet.master()
    disk = fleet.root / "web1/disk"
    disk.mkdir(parents=True)
    minion = fleet.minion("web1", master, {"cachedir": str(disk / "cache")}, start=False)
    mount_small_disk(minion, disk, "16m")
    minion.start()
    master.wait_for(["web1"])
    inside = Path(f"/proc/{minion.process.pid}/root{disk}")
    assert (inside / "cache/ballast").exists() and not (disk / "cache").exists()
    with pytest.raises(OSError, match="No space left"):
        (inside / "litter").write_bytes(bytes(16 * 2**20))

    cleared = master.salt("web1", "cmd.run", f"rm {disk}/litter && echo cleared")
    assert (cleared.data, cleared.returncode) == ({"web1": "cleared"}, 0)
    assert minion.logged("Gave up the space reserved")


def test_a_job_that_could_not_be_recorded_is_settled_once_there_is_room(fleet, tmp_path):
    master = fleet.master(config={"heartbeat_interval": 0.5})
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(minion.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
    refused = master.salt("web1", "cmd.run", f"touch {tmp_path}/ran", wait=1).data["web1"]
    assert "cannot record it" in refused
    assert not find_files(minion, "ballast")
    jid = refused.split()[-1]
    until(lambda: minion.running and states(master, jid) == {"web1": "unknown"})

    resource.prlimit(minion.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: states(master, jid) == {"web1": "expired"})
    assert not (tmp_path / "ran").exists()


def test_a_device_whose_ledger_is_damaged_under_it_gets_a_new_one(fleet):
    master = fleet.master()
    master.write_pillar("top.sls", "base: {router: [device]}")
    master.write_pillar("device.sls", "proxy: {proxytype: dummy}")
    proxy = fleet.proxy("router", master)
    master.wait_for(["router"])
    (ledger,) = find_files(proxy, "ledger.db")
    query(ledger, "PRAGMA wal_checkpoint(TRUNCATE)", mode="rw")
    with ledger.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * (ledger.stat().st_size - 4096))
    until(lambda: master.salt("router", "test.arg", wait=1).returncode == 0, 60)
    assert proxy.logged("The ledger is damaged")


def test_a_master_sets_a_damaged_store_aside_and_repeats_no_job(fleet, tmp_path):
    master, latch = fleet.master(), Latch(tmp_path)
    fleet.minion("web1", master)
    master.wait_for(["web1"])
    start_job(master, "web1", "cmd.run", latch.command)
    latch.await_starts()
    master.stop()
    damage(store_of(master), "pages")
    assert "store.db: database disk image is malformed" in master.run("jobs.list_jobs").text

    master.start()
    latch.release()
    master.wait_for(["web1"])
    (aside,) = find_files(master, "store.db.damaged-??????????????")
    assert master.logged("The job store is damaged") and master.logged(str(aside))
    assert len(latch.pids) == 1
