import pytest

from saltern.errors import ArgumentError
from saltern.link.keys import to_pem
from saltern.master.fleet import keys
from saltern.store.keys import KeyRecord, KeyStore

ONE, TWO, THREE = (bytes([n]) * 32 for n in (1, 2, 3))


@pytest.fixture
def store(tmp_path):
    store = KeyStore(str(tmp_path))
    store.save(KeyRecord(ONE, "web1", "accepted", {"role": "web"}))
    store.save(KeyRecord(TWO, "web1", "denied"))
    store.db.commit()
    return store


def test_an_impostor_gets_in_only_on_request_and_inherits_nothing(store):
    assert keys.candidates(store, "accept", "*") == []
    assert keys.candidates(store, "reject", "*", ["denied"]) == []
    keys.apply(store, "accept", keys.candidates(store, "accept", "web1", ["denied"]))
    assert store.all() == [KeyRecord(TWO, "web1", "accepted")]


def test_nobody_guesses_between_two_claims(store):
    store.save(KeyRecord(THREE, "web1", "denied"))
    with pytest.raises(ArgumentError, match="Several keys claim"):
        keys.candidates(store, "accept", "web1", ["denied"])


def test_preseeded_keys_move_into_the_store_and_salts_stay(store, tmp_path):
    (folder := tmp_path / "minions").mkdir()
    (folder / "web1").write_text(to_pem(ONE))
    (folder / "web2").write_bytes(to_pem(THREE).replace("\n", "\r\n").encode())
    (folder / "old").write_text("-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n")
    assert store.take_preseeded()
    assert store.by_key(ONE).labels == {"role": "web"}
    assert store.by_key(THREE) == KeyRecord(THREE, "web2", "accepted")
    assert [file.name for file in folder.iterdir()] == ["old"]


def test_anothers_commit_changes_the_revision(store, tmp_path):
    before = store.revision()
    keys.set_labels(KeyStore(str(tmp_path)), "web1", {"role": ""})
    assert store.revision() != before and store.by_key(ONE).labels == {}
