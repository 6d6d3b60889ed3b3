"""The mine, peer publishing, remote signing and beacons, on real daemons."""

import json
import os
import signal
import subprocess

from support.fleet import poll


def local(minion, *args):
    return minion.call(*args).data.get("local")


def test_the_mine(fleet):
    master = fleet.master()
    master.write_pillar("top.sls", "base: {'*': [seen], db: [db]}")
    master.write_pillar("seen.sls", "seen: {{ salt['mine.get']('*', 'private') | json }}")
    master.write_pillar("db.sls", "role: database\nmine_functions: {test.ping: []}")
    private = {"mine_function": "test.echo", "text": "hush", "allow_tgt": "db"}
    long_id = "web-" + "a" * 40
    web = fleet.minion(long_id, master, {"mine_functions": {"test.ping": [], "private": private}})
    db = fleet.minion("db", master)

    both = {long_id: True, "db": True}
    assert poll(lambda: master.run("mine.get", "*", "test.ping").data == both, 30)
    assert local(db, "mine.get", "*", "private") == {long_id: "hush"}
    assert local(web, "mine.get", "*", "private") == {}
    assert local(db, "pillar.get", "seen") == {long_id: "hush"}
    assert local(web, "pillar.get", "seen") == {}

    assert local(web, "mine.get", "role:database", "test.ping", "pillar") == {"db": True}
    assert local(web, "mine.get", "I@role:d* or J@role:d.*", "test.ping", "compound") == {}
    assert "exact value" in web.call("mine.get", "role:d", "test.ping", "pillar_pcre").text
    assert "too long" in web.call("mine.get", "web-(a+)+b", "test.ping", "pcre").text

    assert local(db, "mine.flush") is True
    assert local(db, "mine.get", "*", "test.ping") == {long_id: True}
    assert master.run("mine.update", "db").data == {"db": True}
    assert local(db, "mine.get", "*", "test.ping") == both


def test_a_host_cannot_claim_its_way_into_the_mine(fleet):
    master = fleet.master()
    db = fleet.minion("db", master)
    web = fleet.minion("web", master, {"grains": {"site": "oslo"}})
    master.wait_for(["db", "web"])
    for rule in ("site:oslo", "role:db", "rack:2"):
        allowed = (f"allow_tgt={rule}", "allow_tgt_type=grain")
        master.salt("db", "mine.send", rule[:4], "mine_function=test.ping", *allowed)

    def read(name):
        return master.salt("web", "mine.get", db.name, name).data["web"]

    assert (read("site"), read("role")) == ({"db": True}, {})
    web.call("grains.setval", "role", "db")
    assert poll(lambda: "salt-run pillar.approve web" in read("role"), 30)
    master.salt("web", "grains.setval", "rack", "2")  # this approves no other grain
    assert poll(lambda: read("rack") == {"db": True}, 30)
    assert "salt-run pillar.approve web" in read("role")
    assert master.run("match.compound_matches", "G@rack:2", "web").data == {"res": "web"}
    refused = master.run("match.compound_matches", "G@role:db", "web")
    assert refused.returncode and "salt-run pillar.approve web" in refused.text
    changes = master.run("pillar.approve", "web").data["web"]["grains"]
    assert changes["role"] == {"old": None, "new": "db"}
    assert read("role") == {"db": True}


def test_peers_and_remote_signing(fleet):
    rules = ["x509.sign_remote_certificate", "who.asks", {"ca": [{"test.echo": {"args": ["h."]}}]}]
    rules.append("ssh_pki.sign_remote_certificate")
    runners = {"leaf": ["manage.up"], "ca": ["match.compound_matches"]}
    master = fleet.master(config={"peer": {"leaf": rules}, "peer_run": runners})
    signer = {"signing_private_key": f"{fleet.root}/ca.key", "signing_cert": f"{fleet.root}/ca.crt"}
    policies = {"web": {**signer, "minions": "G@role:web"}, "db": {**signer, "minions": "db*"}}
    for_ssh = {"hosts": {"signing_private_key": f"{fleet.root}/ssh", "cert_type": "host"}}
    settings = {"x509_signing_policies": policies, "ssh_signing_policies": for_ssh}
    ca = fleet.minion("ca", master, settings)
    leaf = fleet.minion("leaf", master, {"grains": {"role": "web"}})
    master.write_state("_modules/who.py", "def asks(**facts): return facts['__pub_id']")
    root = {"signing_private_key": signer["signing_private_key"], "basicConstraints": "CA:true"}
    states = {
        f"{fleet.root}/ssh": {"ssh_pki.private_key_managed": [{"algo": "ec"}]},
        f"{fleet.root}/ca.key": {"x509.private_key_managed": [{"algo": "ec"}]},
        f"{fleet.root}/leaf.key": {"x509.private_key_managed": [{"algo": "ec"}]},
        f"{fleet.root}/ca.crt": {"x509.certificate_managed": [{"CN": "Root"}, root]},
    }
    master.write_state("ca.sls", json.dumps(states))
    master.wait_for(["ca", "leaf"])
    assert ca.call("state.apply", "ca").returncode == 0
    ca.call("saltutil.sync_modules")

    assert local(leaf, "publish.publish", "ca", "test.echo", "hi") == {"ca": "hi"}
    answer = local(leaf, "publish.full_data", "ca", "who.asks", "arg=[__pub_id=other]")["ca"]
    assert answer["ret"] == "leaf"
    assert "minion:leaf" in master.run("jobs.list_job", answer["jid"]).text
    assert local(leaf, "publish.runner", "manage.up") == ["ca", "leaf"]
    for refused in (
        leaf.call("publish.publish", "ca", "test.echo", "bye"),
        leaf.call("publish.publish", "*", "test.echo", "hi"),
        leaf.call("publish.publish", "nobody", "test.echo", "hi"),
        leaf.call("publish.publish", "ca", "test.echo", "hi", "returner=syslog"),
        leaf.call("publish.runner", "manage.down"),
        ca.call("publish.publish", "leaf", "test.ping"),
    ):
        assert refused.returncode and "does not permit" in refused.text

    def certify(minion=leaf, server="ca", policy="web", name="www.test"):
        arguments = [f"ca_server={server}", f"signing_policy={policy}", f"CN={name}"]
        arguments += [f"name={fleet.root}/leaf.crt", f"private_key={fleet.root}/leaf.key"]
        (result,) = local(minion, "state.single", "x509.certificate_managed", *arguments).values()
        return result["comment"]

    assert certify() == "The certificate has been created"
    verify = ["openssl", "verify", "-CAfile", signer["signing_cert"], f"{fleet.root}/leaf.crt"]
    subprocess.run(verify, check=True)
    assert certify() == "The certificate is in the correct state"
    assert "The CA ca refused: leaf is not permitted" in certify(policy="db")
    assert "may not have the name CN:ca.test" in certify(name="ca.test")
    assert "The CA nobody is unknown" in certify(server="nobody")
    assert "Asking the CA ca is not permitted" in certify(minion=ca)

    def certify_host(name):
        arguments = ["ca_server=ca", "signing_policy=hosts", f"valid_principals={name}"]
        arguments += [f"name={fleet.root}/ssh-cert.pub", f"private_key={fleet.root}/ssh"]
        (result,) = local(leaf, "state.single", "ssh_pki.certificate_managed", *arguments).values()
        return result["comment"]

    assert certify_host("www.test") == "The certificate has been created"
    assert certify_host("www.test") == "The certificate is in the correct state"
    assert "may not pass for the host ca.test" in certify_host("ca.test")
    ca.stop()
    assert "The CA ca is down" in certify()


def test_beacons(fleet):
    master = fleet.master()
    master.write_state("_beacons/pid.py", "import os\ndef beacon(c): return [{'pid': os.getpid()}]")
    events, minion = master.events(), fleet.minion("web", master)
    master.wait_for(["web"])
    minion.call("saltutil.sync_beacons")

    def pids():
        return {event.data["pid"] for event in events.seen("salt/beacon/web/pid/")}

    def state(function, *args):
        (result,) = local(minion, "state.single", function, "pid", *args).values()
        assert result["result"] is True, result
        return result["changes"]

    assert "'percent'" in local(minion, "beacons.add", "memusage", "[]")["comment"]
    assert state("beacon.present", "save=True", "interval=1").keys() == {"added", "saved"}
    assert state("beacon.present", "save=True", "interval=1") == {}
    (first,) = poll(pids, 15)
    assert first != minion.process.pid and first in minion.pids()
    os.kill(first, signal.SIGKILL)
    (second,) = poll(lambda: pids() - {first}, 15)
    assert local(minion, "beacons.disable")["result"]
    assert poll(lambda: second not in minion.pids(), 15)

    master.write_pillar("top.sls", "base: {web: [beacons]}")
    master.write_pillar("beacons.sls", "beacons: {memusage: [percent: 0%]}")
    assert minion.stop() == []
    minion.start()
    assert poll(lambda: events.seen("salt/beacon/web/memusage/") and pids() - {first, second}, 30)
    assert "in pillar" in local(minion, "beacons.delete", "memusage")["comment"]
    assert state("beacon.absent", "save=True").keys() == {"removed", "saved"}
    assert "Only the minion itself" in master.salt("web", "beacons.watch").text
    minion.process.kill()
    assert poll(lambda: not minion.pids(), 15)


def test_every_master_gets_the_mine_at_intervals(fleet):
    first = fleet.master("first")
    second = fleet.master("second", keys_from=first)
    functions = {"luck": [{"mine_function": "random.get_str"}]}
    fleet.minion("web", [first, second], {"mine_functions": functions, "mine_interval": 0.01})
    for master in (first, second):
        seen = set()

        def has_changed(master=master, seen=seen):
            seen.update(master.run("mine.get", "web", "luck").data.values())
            return len(seen) > 1

        assert poll(has_changed, 30)
