"""An emptied or truncated key file is named, and never passes for a missing one."""

import asyncio
import contextlib
import os
import shutil

import pytest

from saltern.config import MasterConfig
from saltern.errors import ConfigError, StoreError
from saltern.gateway.crypto import MasterKey
from saltern.link.keys import KeyPair, fingerprint, own_key, to_pem
from saltern.link.salt_keys import SaltKeys
from saltern.link.trust import Trust
from saltern.master.wiring import Master
from saltern.messages.door import DoorReply, Knock
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore

ONE, TWO, STRANGER = (bytes([n]) * 32 for n in (1, 2, 3))


def test_a_pin_file_cut_within_any_line_admits_no_stranger(tmp_path):
    path = tmp_path / "minion_master.curve"
    trust = Trust(str(path), masters=2)
    trust.pin("a:1", ONE)
    after_first_pin = path.stat().st_size
    trust.pin("b:1", TWO)
    whole = path.read_bytes()
    for size in set(range(len(whole) - len("b:1"))) - {after_first_pin}:
        path.write_bytes(whole[:size])
        with pytest.raises(ConfigError, match=r"minion_master\.curve is empty or damaged"):
            trust.check("b:1", STRANGER)
    path.unlink()
    trust.check("b:1", STRANGER)


def test_a_pin_file_that_an_editor_saved_still_counts(tmp_path):
    (path := tmp_path / "pins").write_bytes(f"\ufeff# mine\r\n\r\n{ONE.hex()} a:1".encode())
    Trust(str(path)).check("a:1", ONE)


def test_with_a_fingerprint_an_emptied_pin_file_is_written_again(tmp_path):
    (path := tmp_path / "pins").touch()
    Trust(str(path), [fingerprint(ONE)]).pin("a:1", ONE)
    assert ONE.hex() in path.read_text()


def test_an_emptied_pin_of_salts_admits_no_stranger(tmp_path):
    (tmp_path / "syndic_master.pub").touch()
    trust, salt_keys = Trust(str(tmp_path / "pins")), SaltKeys(str(tmp_path), "syndic_master")
    with pytest.raises(ConfigError, match=r"syndic_master\.pub is empty"):
        asyncio.run(trust.check_or_migrate("a:1", DoorReply("accepted", ONE, 1, 1), salt_keys))


@pytest.mark.parametrize("name", ["minion.curve", "minion.pem"])
@pytest.mark.parametrize("size", [0, 60])
def test_a_cut_key_gives_no_new_identity(tmp_path, name, size):
    (tmp_path / name).write_text(to_pem(KeyPair.generate().secret, "PRIVATE KEY")[:size])
    with pytest.raises(ConfigError, match=f"{name} is damaged"):
        own_key(str(tmp_path), "minion")
    assert os.listdir(tmp_path) == [name]


def test_the_gateway_makes_no_key_in_place_of_an_emptied_one(tmp_path):
    (tmp_path / "master.pem").touch()
    with pytest.raises(ConfigError, match=r"master\.pem is not an RSA private key"):
        MasterKey(str(tmp_path))


@pytest.fixture
def crashed(tmp_path):
    """The pki_dir of a master that was killed, with its journal left behind."""
    store = KeyStore(str(tmp_path / "live"))
    for number in range(200):
        store.save(KeyRecord(number.to_bytes(32), f"web{number}", "accepted"))
    store.db.commit()
    shutil.copytree(tmp_path / "live", tmp_path / "pki")
    store.db.close()
    return tmp_path / "pki"


@pytest.mark.parametrize("size", [0, 1, 100, 5000])
def test_a_cut_key_store_is_refused_and_its_journal_is_kept(crashed, size):
    journal = (crashed / "keys.db-wal").read_bytes()
    os.truncate(crashed / "keys.db", size)
    with pytest.raises(StoreError, match=r"keys\.db: it is (empty|cut short).*Restore it"):
        KeyStore(str(crashed))
    assert (crashed / "keys.db-wal").read_bytes() == journal != b""


def test_a_key_store_cut_between_pages_is_refused(crashed):
    (crashed / "keys.db-wal").unlink()
    os.truncate(crashed / "keys.db", 3 * 4096)
    with pytest.raises(StoreError, match=r"keys\.db: it is cut short"):
        KeyStore(str(crashed))


def test_a_journal_without_its_key_store_is_refused(crashed):
    (crashed / "keys.db").unlink()
    with pytest.raises(StoreError, match=r"it is missing, but .*keys\.db-wal is there"):
        KeyStore(str(crashed))


def test_an_emptied_journal_loses_no_key(crashed):
    os.truncate(crashed / "keys.db-wal", 0)
    with contextlib.closing((store := KeyStore(str(crashed))).db):
        assert store.count("accepted") == 200


@pytest.fixture
def admit(tmp_path):
    config = MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path), auto_accept=True)
    store, keys = MasterStore.of(config), KeyStore.of(config)
    keys.save(KeyRecord(ONE, "web1", "accepted"))
    keyring = Master(config, store, keys, contextlib.AsyncExitStack()).keyring

    async def knock(minion, key):
        keys.db.defer = asyncio.get_running_loop().call_soon
        return (await keyring.admit(Knock(minion, key, 1), "127.0.0.1"))[0]

    yield lambda minion, key: asyncio.run(knock(minion, key))
    store.db.close()
    keys.db.close()


def test_a_running_master_whose_keys_are_emptied_admits_only_those_it_knows(admit, tmp_path):
    os.truncate(tmp_path / "keys.db", 0)
    assert admit("web1", ONE) == "accepted"
    with pytest.raises(StoreError, match=r"keys\.db: it is empty"):
        admit("web1", STRANGER)


def test_an_emptied_preseeded_key_does_not_leave_its_id_to_anyone(admit, tmp_path):
    (tmp_path / "minions").mkdir()
    (tmp_path / "minions" / "db1").touch()
    assert (admit("db1", STRANGER), admit("db2", TWO)) == ("pending", "accepted")
