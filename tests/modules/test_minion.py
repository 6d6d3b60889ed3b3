"""The minion's own process, and the keys of a master beside it."""

import subprocess
from pathlib import Path

import pytest
from support.stand_ins import stand_in  # noqa: F401 - a fixture

from saltern.errors import CommandError
from saltern.store.keys import KeyRecord, KeyStore

NO_KEYS = {"minions": [], "minions_pre": [], "minions_rejected": [], "minions_denied": []}


def test_list_reads_salts_folders_until_there_is_a_store(site):
    pki_dir = Path(site.context().config.pki_dir).with_name("master")
    assert site.call("minion.list") == NO_KEYS
    assert not pki_dir.exists()
    for name in ("Web", "db", ".hidden"):
        site.write(pki_dir / "minions" / name, "key")
    assert site.call("minion.list") == NO_KEYS | {"minions": ["db", "Web"]}
    store = KeyStore(str(pki_dir))
    store.save(KeyRecord(b"1" * 32, "db", "accepted"))
    store.save(KeyRecord(b"2" * 32, "new", "pending"))
    store.db.commit()
    store.db.close()
    assert site.call("minion.list") == NO_KEYS | {"minions": ["db"], "minions_pre": ["new"]}


def test_kill_and_restart_by_a_command(site):
    with pytest.raises(CommandError, match="does not run under a minion"):
        site.call("minion.kill")
    with subprocess.Popen(["sleep", "60"]) as minion:
        site.configure(grains={"pid": minion.pid})
        assert site.call("minion.kill") == {"killed": minion.pid, "retcode": 0}
    with subprocess.Popen(["sleep", "60"]) as minion:
        site.configure(grains={"pid": minion.pid}, minion_restart_command=["echo", "again"])
        result = site.call("minion.restart")
        assert (result["killed"], result["restart"]["stdout"]) == (minion.pid, "again")


def test_restart_asks_the_service_manager(site, stand_in):  # noqa: F811
    timers = stand_in("systemd-run")
    site.write("states/_modules/service.py", "def restart(name, no_block): return no_block")
    site.call("saltutil.sync_modules")
    result = site.call("minion.restart", schedule_retry=True, retry_delay=9)
    assert result["service_restart"] == {"schedule_retry": {"delay": 9}, "result": True}
    assert timers() == ["--on-active=9 systemctl start salt-minion"]
