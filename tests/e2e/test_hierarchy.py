"""Syndics and several masters, on real daemons."""

import json
import signal

from support.driving import frozen
from support.fleet import poll, read
from support.peer import Peer

from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.jobs import Job, Result, new_jid

QUICK = {"heartbeat_interval": 0.5}


def top_master(fleet, name="top", **config):
    return fleet.master(name, {"order_masters": True, **config})


def site_under(fleet, parent, name, **config):
    site = fleet.master(name, config, parent=parent)
    return site, fleet.syndic(f"{name}-hub", site, parent)


def start(master, *call):
    return master.salt("--async", *call).stdout.split()[-1]


def state_of(master, jid, minion):
    return master.run("jobs.list_job", jid).data["States"][minion]


def test_three_levels_act_as_one_fleet(fleet):
    top = top_master(fleet)
    region, _ = site_under(fleet, top, "region", order_masters=True)
    site, site_syndic = site_under(fleet, region, "site")
    site.write_pillar("top.sls", "base: {leaf1: [own]}")
    site.write_pillar("own.sls", "tier: gold")
    site.write_state("hello.sls", "from-the-site: test.nop")
    fleet.minion("near", top)
    leaf = fleet.minion("leaf1", site, {"grains": {"role": "db"}})
    fleet.minion("leaf2", site)
    top.wait_for(["near", "leaf1", "leaf2"])
    buses = [master.events() for master in (top, region, site)]

    everyone = top.salt("*", "test.ping")
    assert (everyone.data, everyone.returncode) == ({"near": True, "leaf1": True, "leaf2": True}, 0)
    assert top.salt("-G", "role:db", "test.ping").data == {"leaf1": True}
    by_pillar = top.salt("-I", "tier:gold", "test.ping")
    assert (by_pillar.data, by_pillar.returncode) == ({"leaf1": True}, 0)
    assert top.salt("-I", "tier:gold", "-b", "1", "test.ping").data == {"leaf1": True}
    assert top.salt("-I", "tier:none", "test.ping").returncode == 2
    assert "from-the-site" in top.salt("leaf2", "state.apply", "hello").stdout

    assert leaf.call("event.send", "deploy/done").returncode == 0
    assert leaf.call("event.send", "deploy/last").returncode == 0
    assert poll(lambda: all(bus.seen("deploy/last") for bus in buses), 20)
    assert [[e.data["id"] for e in bus.seen("*deploy/done")] for bus in buses] == [["leaf1"]] * 3

    tree = top.run("fleet.topology").data
    assert set(tree["syndics"]["region-hub"]["syndics"]["site-hub"]["minions"]) == {
        "leaf1",
        "leaf2",
    }
    assert "`-- site-hub (syndic, up" in top.run("fleet.topology", "--out=topology").stdout

    site_syndic.stop()
    assert poll(lambda: "leaf1" in top.run("manage.down").stdout, 20)
    cut_off = top.salt("*", "test.ping", wait=60)
    assert (cut_off.returncode, cut_off.data["near"]) == (1, True)
    assert "Not connected" in cut_off.data["leaf1"]
    assert "site-hub" in cut_off.data["leaf1"]


def test_a_result_and_an_event_outlast_a_killed_syndic_and_site_master(fleet):
    top = top_master(fleet)
    site, syndic = site_under(fleet, top, "site")
    leaf = fleet.minion("leaf", site)
    top.wait_for(["leaf"])
    bus, runs, go = top.events(), fleet.root / "runs", fleet.root / "go"
    jid = start(top, "leaf", "cmd.run", f"echo ran >> {runs}; until [ -e {go} ]; do sleep .1; done")
    assert poll(lambda: read(runs), 20)

    syndic.kill()
    assert poll(lambda: state_of(top, jid, "leaf") == "unknown", 20)
    go.touch()
    assert leaf.call("event.send", "during/outage").returncode == 0
    assert poll(lambda: state_of(site, jid, "leaf") == "succeeded", 20)
    site.kill()
    syndic.start()
    site.start()

    assert poll(lambda: state_of(top, jid, "leaf") == "succeeded" and bus.seen("during/outage"), 30)
    assert read(runs) == "ran\n"
    assert (len(bus.seen("*during/outage")), len(bus.seen(f"*{jid}/ret/*"))) == (1, 1)


def test_a_job_sent_into_a_silent_link_never_runs_late(fleet):
    top = top_master(fleet, **QUICK)
    link = fleet.link(top)
    site, _ = site_under(fleet, link, "site")
    fleet.minion("leaf", site)
    top.wait_for(["leaf"])
    runs = fleet.root / "runs"

    link.go_silent()
    result = top.salt("--show-jid", "-t", "1", "leaf", "cmd.run", f"echo ran >> {runs}")
    jid = result.stderr.split()[1]
    assert (result.returncode, "did not return" in result.data["leaf"]) == (1, True)
    assert poll(lambda: "leaf" in top.run("manage.down").stdout, 20)

    link.restore()
    assert poll(lambda: state_of(top, jid, "leaf") in ("unreachable", "expired"), 60)
    top.wait_for(["leaf"])
    assert not runs.exists()


def test_a_syndic_needs_a_grant_and_stays_inside_it(fleet):
    top = top_master(fleet, auto_accept=False)
    site, syndic = site_under(fleet, top, "site")
    for name in ("web.paris", "web.london", "vault.paris"):
        fleet.minion(name, site)
    site.wait_for(["web.paris", "web.london", "vault.paris"])
    fleet.minion("direct", top, {"id": "vault.paris", "grains": {"real": True}})
    assert poll(lambda: len(top.key("-L").data["minions_pre"]) == 2, 20)
    top.key("-A", "-y")
    assert poll(lambda: "salt-key --syndic site-hub" in syndic.log(), 20)
    assert syndic.logged(f"No link to the master at 127.0.0.1:{top.ret_port} for site-hub: ")

    top.key("--syndic", "site-hub", "*.paris")
    top.wait_for(["web.paris", "vault.paris"])
    assert top.salt("*", "grains.get", "real").data == {"vault.paris": True, "web.paris": ""}
    assert top.logged("web.london, which is outside its grant")


def test_a_syndic_cannot_pass_for_a_minion_outside_its_grant(fleet):
    top = top_master(fleet)
    bus = top.events()
    with Peer(top, "hub") as hub:
        top.key("--syndic", "hub", "*.paris")
        hub.greet("syndic")
        hub.deliver(Event("own", pack({"id": "vault"}), "e", 1, 0))
        hub.deliver(Event("slash", pack({}), "e", 2, 0, "vault/x.paris"))
        hub.deliver(Event("path", pack({}), "e", 3, 0, "web.paris", ["a\nb"]))
        hub.deliver(Result(new_jid(), "succeeded", "vault/x.paris", job=Job("test.ping")))
        hub.deliver(Event("last", pack({}), "e", 4, 0))
    assert poll(lambda: bus.seen("last"), 20)
    assert [event.tag for event in bus.seen("*own")] == ["syndic/hub/own"]
    assert bus.seen("*slash") + bus.seen("*path") + bus.seen("*/ret/vault*") == []


def test_a_site_whose_master_is_frozen_shows_as_cut_off(fleet):
    top = top_master(fleet)
    site, _ = site_under(fleet, top, "site", **QUICK)
    fleet.minion("leaf", site)
    top.wait_for(["leaf"])
    with frozen(site):
        assert poll(lambda: "leaf" in top.run("manage.down").stdout, 20, interval=1)
    top.wait_for(["leaf"])


def test_a_cycle_of_syndics_is_reported_and_harmless(fleet):
    east = fleet.master("east", {"order_masters": True}, start=False)
    west, _ = site_under(fleet, east, "west", order_masters=True)
    above = {"syndic_master": "127.0.0.1", "syndic_master_port": west.ret_port}
    east.config |= above | {"syndic_log_file": str(fleet.root / "east/log/syndic.log")}
    (east.config_dir / "master").write_text(json.dumps(east.config))
    east.start().wait_listening()
    fleet.syndic("east-hub", east, west)
    leaf = fleet.minion("leaf", west)
    east.wait_for(["leaf"])
    assert poll(lambda: "form a cycle" in east.log() + west.log(), 20)
    buses, runs = [east.events(), west.events()], fleet.root / "runs"

    for master in (east, west):
        assert master.salt("leaf", "cmd.run", f"echo ran >> {runs}").returncode == 0
    for tag in ("once", "last"):
        leaf.call("event.send", tag)
        assert poll(lambda tag=tag: all(bus.seen(tag) for bus in buses), 20)
    assert read(runs) == "ran\nran\n"
    assert [len(bus.seen("*once")) for bus in buses] == [1, 1]


def test_a_site_serves_two_parents(fleet):
    first, second = top_master(fleet, "first"), top_master(fleet, "second")
    parents = [f"127.0.0.1:{master.ret_port}" for master in (first, second)]
    site = fleet.master("site", {"syndic_master": parents}, parent=first)
    fleet.syndic("hub", site, first)
    fleet.minion("leaf", site)
    for master in (first, second):
        master.wait_for(["leaf"])
        assert master.salt("leaf", "test.echo", master.name).data == {"leaf": master.name}


def test_a_minion_serves_all_its_masters_while_one_is_frozen(fleet):
    first, second = fleet.master("first"), fleet.master("second")
    first.process.send_signal(signal.SIGSTOP)
    minion = fleet.minion("web", [first, second])
    second.wait_for(["web"])
    assert minion.call("event.send", "for/both").returncode == 0

    first.process.send_signal(signal.SIGCONT)
    first.wait_for(["web"])
    assert poll(lambda: "event.send" in first.run("jobs.list_jobs").stdout, 20)


def test_a_failover_minion_moves_to_the_next_master_and_back(fleet):
    first, second = fleet.master("first"), fleet.master("second")
    fleet.minion("web", [first, second], {"master_type": "failover"})
    poll(
        lambda: any(master.run("manage.up").documents == [["web"]] for master in (first, second)),
        20,
    )
    current, other = sorted(
        (first, second), key=lambda m: m.run("manage.up").documents != [["web"]]
    )
    assert other.run("manage.up").documents == [[]]
    current.kill()
    other.wait_for(["web"])
    other.kill()
    current.start().wait_for(["web"])
