import shutil
from pathlib import Path

import pytest
from support.driving import Latch, connected, finish, plain, start_job, started, states, until
from support.fleet import write
from support.peer import knock_on

from saltern.link.keys import KeyPair, fingerprint, to_pem


def keys(master):
    return {section: ids for section, ids in master.key("-L").data.items() if ids}


def standing(master, minion, pair=None):
    return knock_on(master, minion, pair or KeyPair.generate()).standing


def test_listing_accepting_rejecting_and_deleting(fleet):
    master = fleet.master(config={"auto_accept": False})
    events = master.events()
    pairs = {minion: KeyPair.generate() for minion in ("db1", "web1", "web2", "web3")}
    assert {standing(master, *entry) for entry in pairs.items()} == {"pending"}

    assert plain(master, "salt-key", "-a", "web1", "-y").stdout == (
        "The following keys are going to be accepted:\nUnaccepted Keys:\nweb1\n"
        "Key for minion web1 accepted.\n"
    )
    assert master.key("-r", "web2", "-y").data == {"minions_rejected": ["web2"]}
    assert standing(master, "web1") == "denied"
    assert plain(master, "salt-key").stdout == (
        "Accepted Keys:\nweb1\nDenied Keys:\nweb1\nUnaccepted Keys:\ndb1\nweb3\n"
        "Rejected Keys:\nweb2\n"
    )
    assert master.key("-l", "un").data == {"minions_pre": ["db1", "web3"]}
    assert master.key("-f", "db1").data == {
        "minions_pre": {"db1": fingerprint(pairs["db1"].public)}
    }
    assert master.key("-p", "db1").data == {"minions_pre": {"db1": to_pem(pairs["db1"].public)}}
    assert len(master.key("-F").data) == len(master.key("-P").data) == 5

    assert master.key("-A", "-y").data == {"minions": ["db1", "web3"]}
    assert standing(master, "web2", pairs["web2"]) == "rejected"
    master.key("-a", "web2", "-y", "--include-rejected")
    assert {standing(master, *entry) for entry in pairs.items()} == {"accepted"}
    master.key("-R", "-y", "--include-accepted")
    assert standing(master, "web1", pairs["web1"]) == "rejected"
    assert plain(master, "salt-key", "-d", "db1,web1", "-y", "-q").text == ""
    assert keys(master) == {"minions_rejected": ["web2", "web3"]}
    master.key("-D", "-y")
    assert keys(master) == {}

    def acts(tag):
        return [event.data["act"] for event in events.seen(tag) if event.data["id"] == "db1"]

    until(lambda: acts("salt/key") == ["accept", "reject", "delete"])
    assert acts("salt/auth")[0] == "pend"


def test_it_asks_first_and_names_what_is_wrong(fleet):
    master = fleet.master(config={"auto_accept": False})
    standing(master, "web1")
    for option, typed, status, after in (
        ("-a", "n\n", 1, "minions_pre"),
        ("-a", "", 1, "minions_pre"),
        ("-a", "\n", 0, "minions"),
        ("-d", "\n", 1, "minions"),
    ):
        with started(master, "salt-key", option, "web1") as process:
            assert finish(process, typed)[0] == status
        assert keys(master) == {after: ["web1"]}
    assert master.key("-a", "web1", "-y").returncode == 0
    for arguments, words in (
        (["-a", "wbe1", "-y"], "does not match any"),
        (["-l", "sideways"], "--list takes"),
        (["-d", "web1", "web2", "-y"], "put a glob in quotes"),
        (["-A", "-D", "-y"], "one at a time"),
        (["--label", "web1", "role"], "KEY=VALUE"),
        (["--gen-keys", "../up"], "may hold"),
    ):
        result = master.key(*arguments)
        assert result.returncode and words in result.stderr
    assert master.key("--label", "web*", "role=db", "tier=1").returncode == 0
    assert master.key("--label", "web1", "tier=").data == {"web1": {"role": "db"}}
    assert "may be a syndic for *.paris" in master.key("--syndic", "web1", "*.paris").stdout
    assert "no grant" in master.key("--no-syndic", "web1").stdout


def test_lists_of_ids_and_limits_decide_at_the_door(fleet):
    signed = write(fleet.root / "master/signed", "# trusted\r\nweb*\r\ndb\\d+\r\n")
    barred = write(fleet.root / "master/barred", "web13\n")
    files = {"autosign_file": str(signed), "autoreject_file": str(barred)}
    master = fleet.master(config={"auto_accept": False, "max_pending_keys": 4, **files})
    pair = KeyPair.generate()
    assert standing(master, "web1", pair) == standing(master, "db22") == "accepted"
    assert standing(master, "db22x") == "pending"
    assert standing(master, "web13") == "rejected"
    assert standing(master, "web2", pair) == standing(master, "../web3") == "denied"
    barred.chmod(0o666)
    assert standing(master, "web4") == "pending"
    barred.chmod(0o644)
    signed.chmod(0o666)
    assert standing(master, "web5") == "pending"
    assert standing(master, "web6") == "busy"
    assert keys(master)["minions"] == ["db22", "web1"]


def test_a_preseeded_minion_links_only_to_the_master_that_it_was_told_of(fleet):
    master = fleet.master(config={"auto_accept": False})
    assert master.key("--gen-keys", "web1").returncode == 0
    assert master.key("--gen-keys", "web1").returncode == 1
    write(Path(master.config["pki_dir"], "minions/web1"), (fleet.root / "web1.pub").read_text())
    finger = master.key("-f", "master.pub").data["local"]["master.pub"]
    misled = fleet.minion("misled", master, {"master_finger": finger[::-1]})
    minion = fleet.minion("web1", master, {"master_finger": finger}, start=False)
    write(Path(minion.config["pki_dir"], "minion.pem"), (fleet.root / "web1.pem").read_text())
    minion.start()
    master.wait_for(["web1"])
    until(lambda: "which is not master_finger" in misled.log())
    master.key("-a", "misled", "-y")
    assert "master_finger" in misled.call("test.ping").stderr
    assert misled.running and connected(master) == ["web1"]


def test_a_changed_master_key_is_refused_until_the_pin_is_removed(fleet):
    master = fleet.master()
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    master.stop()
    Path(master.config["pki_dir"], "master.curve").unlink()
    master.start()
    until(lambda: "its key has changed" in minion.log())
    assert connected(master) == []
    Path(minion.config["pki_dir"], "minion_master.curve").unlink()
    master.wait_for(["web1"])


@pytest.mark.parametrize("is_clone", [False, True], ids=["second key", "cloned key"])
def test_a_second_host_with_the_same_id_is_reported_and_gets_no_jobs(fleet, is_clone):
    master = fleet.master()
    first = fleet.minion("web1", master, {"grains": {"which": "first"}})
    events = master.events()
    master.wait_for(["web1"])
    second = fleet.minion("other", master, {"id": "web1"}, start=False)
    if is_clone:
        shutil.copytree(first.config["pki_dir"], second.config["pki_dir"])
    second.start()
    act, words = ("clone", "is it a clone?") if is_clone else ("denied", "another key")
    until(lambda: words in second.log())
    until(lambda: any(event.data["act"] == act for event in events.seen("salt/auth")))
    assert master.salt("web1", "grains.get", "which").data == {"web1": "first"}


def test_deleting_a_key_cuts_a_minion_off_and_drops_what_was_known_of_it(fleet, tmp_path):
    master = fleet.master(config={"auto_accept": False})
    minion = fleet.minion("web1", master, {"grains": {"role": "web"}})
    until(lambda: keys(master))
    master.key("-A", "-y")
    master.wait_for(["web1"])
    latch = Latch(tmp_path)
    jid = start_job(master, "web1", "cmd.run", latch.command)
    latch.await_starts()
    with started(master, "salt", "-t", "30", "web1", "cmd.run", latch.command) as waiting:
        latch.await_starts(2)
        master.key("-d", "web1", "-y")
        status, text = finish(waiting)
    assert status == 1 and "The key of web1 was removed" in text
    assert states(master, jid) == {"web1": "lost"}
    until(lambda: keys(master) == {"minions_pre": ["web1"]})
    assert minion.call("pillar.items").returncode != 0
    minion.kill()
    master.key("-A", "-y")
    assert master.salt("-G", "role:web", "--preview-target").returncode == 2
