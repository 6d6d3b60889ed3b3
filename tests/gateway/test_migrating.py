"""`saltern migrate`, and Saltern minions that find Salt's keys."""

import asyncio
import json
import socket
from pathlib import Path

import pytest
from support.fleet import HOST, poll, read, write
from support.stock import StockMinion, public_pem, write_key_pair

from saltern.config import load_minion
from saltern.link.door import knock
from saltern.link.keys import KeyPair, der_of, fingerprint
from saltern.link.salt_keys import SaltKeys
from saltern.messages.door import UNPROVEN, Knock


@pytest.fixture
def master(fleet):
    """A Salt master's folders, with nothing running."""
    settings = {"stock_minions": True, "link_port": fleet.free_port(), "auto_accept": False}
    master = fleet.master(config=settings | {"order_masters": True}, start=False)
    pki = pki_of(master)
    write_key_pair(pki, "master", "master")
    for folder, name in (("minions", "web"), ("minions", "hub"), ("minions_pre", "waiting")):
        write(pki / folder / name, public_pem(name))
    write(pki / "minions_rejected/barred", public_pem("barred"))
    write(Path(master.config["root_dir"]) / "var/cache/salt/master/syndics/hub", "")
    return master


def pki_of(node):
    return Path(node.config["pki_dir"])


def migrate(master, *words):
    return master.fleet.cli("saltern", "migrate", "-c", str(master.config_dir), *words)


def files_of(master):
    root = Path(master.config["root_dir"])
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def former_salt_minion(master, pinned="master", **settings):
    minion = master.fleet.minion("web", master, settings, start=False)
    write_key_pair(pki_of(minion), "minion", "web")
    if pinned:
        write(pki_of(minion) / "minion_master.pub", public_pem(pinned))
    return minion


def test_migrate_imports_once_and_changes_none_of_salts_files(master):
    write(pki_of(master) / "minions/damaged", "not a key")
    write(pki_of(master) / "minions/web-clone", public_pem("web"))
    write(master.config_dir / "master.d/more.conf", "minionfs_env: base")
    before = files_of(master)
    dry = migrate(master, "--dry-run", "--no-check")
    assert "Would import 2 accepted, 1 pending and 1 rejected" in dry.stdout
    assert files_of(master) == before

    done = migrate(master)
    assert done.returncode == 0, done.text
    for finding in ("'minionfs_env'", "damaged is left out", "same key as web", "Granted hub"):
        assert finding in done.stdout
    assert before.items() <= files_of(master).items()
    assert master.key("-L").data == {
        "minions": ["hub", "web"],
        "minions_pre": ["waiting"],
        "minions_rejected": ["barred"],
        "minions_denied": [],
    }

    master.key("-y", "-d", "web")
    (pki_of(master) / "minions_pre/waiting").rename(pki_of(master) / "minions/waiting")
    again = migrate(master, "--no-check")
    assert "web was revoked here" in again.stdout
    assert "Granted" not in again.stdout
    assert master.key("-l", "acc").data == {"minions": ["hub", "waiting"]}


def test_migrate_names_the_modules_that_settings_ask_for_and_saltern_lacks(master):
    own = Path(master.config["root_dir"]) / "var/cache/salt/master/extmods/pillar"
    write(own / "cmdb.py", "def ext_pillar(minion_id, pillar):\n    return {}\n")
    write(own / "broken.py", "import no_such_library\n")
    settings = {
        "fileserver_backend": ["roots", "s3fs"],
        "ext_pillar": [{"cmd_yaml": "true"}, {"cmdb": {}}, {"broken": {}}, {"vault": "secret"}],
        "master_tops": {"ext_nodes": "true", "mongo": {}},
        "event_return": ["syslog", "kafka"],
        "external_auth": {"django": {}, "sharedsecret": {}},
        "renderer": "genshi|yaml",
        "engines": ["reactor", "slack"],
    }
    write(master.config_dir / "master.d/more.conf", json.dumps(settings))
    before = files_of(master)
    report = migrate(master, "--dry-run", "--no-check")
    assert (report.returncode, report.stderr, files_of(master)) == (1, "", before)
    errors = [line for line in report.stdout.splitlines() if "error: " in line]
    lacking = ("s3fs", "sharedsecret is empty", "genshi", "no_such_library", "vault", "mongo")
    assert all(name in line for name, line in zip(lacking, errors, strict=True)), errors
    for warning in ("event_return: 'kafka' is neither", "external_auth: Saltern lacks 'django'"):
        assert f"warning: {warning}" in report.stdout
    assert "warning: engines: 'slack' is neither" in report.stdout
    assert "syslog" not in report.stdout


def test_migrate_reads_a_config_that_is_all_in_master_d(master):
    settings = master.config_dir / "master"
    text = settings.read_text()
    settings.unlink()
    refused = migrate(master)
    assert refused.returncode and "There is no master's config" in refused.text
    write(master.config_dir / "master.d/site.conf", text)
    assert "Imported 2 accepted" in migrate(master, "--no-check").stdout


def test_migrate_reports_every_obstacle_and_the_faults_of_the_tree(master):
    extra = write(master.config_dir / "master.d/more.conf", "sudo_acl: true\nssl: {a: b}")
    refused = migrate(master)
    assert (refused.returncode, refused.stdout.count("restricts access")) == (1, 2)
    assert not (pki_of(master) / "keys.db").exists()

    write(extra, "transport: tcp")
    master.write_state("site.sls", "x:\n  nosuch.function: []")
    checked = migrate(master)
    assert checked.returncode == 1
    assert "over ZeroMQ only" in checked.stdout
    assert "nosuch.function" in checked.stdout


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        pytest.param("", "web", id="Salt's file, far from the config"),
        pytest.param("append_domain: example.test", "web.example.test", id="kept without domain"),
        pytest.param("id: db\nappend_domain: example.test", "db.example.test", id="set"),
        pytest.param("id: db.example.test\nappend_domain: example.test", "db.example.test"),
    ],
)
def test_a_minion_has_the_id_that_it_had_under_salt(tmp_path, settings, expected):
    write(tmp_path / "etc/salt/minion_id", "web")
    write(tmp_path / "conf/minion", f"root_dir: {tmp_path}\n{settings}")
    assert load_minion(str(tmp_path / "conf")).id == expected


def test_a_minion_converts_without_acceptance_and_can_go_back(master):
    migrate(master, "--no-check")
    master.key("--label", "web", "role=front")
    master.start().wait_listening()
    stock = StockMinion(master, "web")
    stock.sign_in()
    stock.ask("_mine", data={"kept": 1})
    finger = fingerprint(der_of(public_pem("master").encode()))
    minion = former_salt_minion(master, pinned=None, master_finger=finger).start()
    master.wait_for(["web"])
    assert master.salt("-C", "A@role:front", "mine.get", "web", "kept").data == {"web": {"web": 1}}
    assert "/cryptography/" not in read(Path(f"/proc/{minion.process.pid}/maps"))
    assert master.key("-l", "den").data == {"minions_denied": []}

    minion.stop()
    assert stock.attach().ask("_pillar", grains={}) == {}
    master.key("-y", "-d", "web")
    assert "aes" not in stock.sign_in()


def test_a_converted_minion_follows_the_link_when_the_gateway_is_turned_off(master):
    migrate(master, "--no-check")
    master.start().wait_listening()
    minion = former_salt_minion(master)
    linked = "saltern", "linked", "-c", str(minion.config_dir)
    answer = master.fleet.cli(*linked)
    assert (answer.returncode, "needs a running salt-minion" in answer.text) == (1, True)
    minion.start()
    master.wait_for(["web"])
    assert master.fleet.cli(*linked).stdout == "web is linked to a master\n"
    master.stop()
    assert poll(lambda: "No link to the master" in master.fleet.cli(*linked).text, 30)
    write(master.config_dir / "master.d/saltern.conf", "stock_minions: false")
    master.start().wait_listening()
    master.wait_for(["web"])
    with socket.socket() as probe:
        assert probe.connect_ex((HOST, master.config["link_port"]))


def test_a_converted_minion_believes_no_master_without_the_old_key(master):
    migrate(master, "--no-check")
    master.start().wait_listening()
    minion = former_salt_minion(master, pinned="another master")
    assert "does not hold the RSA key in" in minion.call("cp.envs").text
    write(minion.config_dir / "minion.d/finger.conf", "master_finger: 'aa:bb'")
    assert "is not master_finger" in minion.call("cp.envs").text


def test_a_proof_serves_one_key_at_one_master_once(master):
    migrate(master, "--no-check")
    master.start().wait_listening()
    salt_keys = SaltKeys(str(pki_of(former_salt_minion(master))), "minion_master")

    def offer(key, proof=b"", id_="web"):
        return Knock(id_, key, 1, salt_keys.own_key(), proof)

    def reply_to(offered):
        return asyncio.run(knock(HOST, master.ret_port, offered))[0]

    def proof_for(key, master_key, id_="web"):
        return asyncio.run(salt_keys.prove(offer(key, id_=id_), master_key))

    own, other, third = (KeyPair.generate().public for _ in range(3))
    first = reply_to(offer(own))
    proof = proof_for(own, first.master_key)
    assert first.standing == UNPROVEN
    assert reply_to(offer(own, proof_for(own, master_key=other))).standing == "denied"
    assert reply_to(offer(other, proof)).standing == "denied"
    as_hub = offer(third, proof_for(third, first.master_key, "hub"), "hub")
    assert reply_to(as_hub).standing == "denied"
    assert reply_to(offer(own, proof)).standing == "accepted"
    assert reply_to(offer(other, proof_for(other, first.master_key))).standing == "denied"
    assert poll(lambda: "A false proof" in master.log(), 5)

    # The endorsement is public, but it is for one key.
    first.master_key = other
    assert not asyncio.run(salt_keys.vouches_for(first, [fingerprint(first.endorsement.rsa_key)]))
