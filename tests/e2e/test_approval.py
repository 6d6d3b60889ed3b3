"""Approving changed grains, with real daemons."""

import shutil

import pytest
from support.driving import until
from support.stock import StockMinion

SECRET = "hunter2-hunter2"


def test_a_site_refuses_a_hosts_own_change_and_takes_an_operators(fleet):
    top = fleet.master("top", config={"order_masters": True})
    site = fleet.master("site", parent=top)
    fleet.syndic("site1", site, top)
    site.write_pillar("top.sls", "base: {'G@role:db': [db], 'G@role:ca': [ca]}")
    site.write_pillar("db.sls", f"password: {SECRET}")
    site.write_pillar("ca.sls", "private_key: the-key-of-the-ca")
    minion = fleet.minion("web1", site)
    top.wait_for(["web1"])
    assert minion.call("pillar.items").data == {"local": {}}

    def problems(master):
        listed = master.run("fleet.status", "web1").data["minions"]["web1"]["problems"]
        return [each["cause"] for each in listed if each["kind"] == "unapproved_grains"]

    minion.call("grains.setval", "role", "db")
    refused = minion.call("pillar.items")
    assert refused.returncode and "grain 'role'" in refused.text and SECRET not in refused.text
    assert "salt-run pillar.approve web1" in until(lambda: problems(top))[0]
    assert site.run("pillar.explain", "web1", "password").data["unapproved"] == ["grain 'role'"]
    assert "behind a syndic" in top.run("pillar.approve", "web*").data["web1"]
    changes = {"web1": {"grains": {"role": {"old": None, "new": "db"}}}}
    assert site.run("pillar.approve", "web*", "test=True").data == changes
    assert "no longer those" in site.run("pillar.approve", "web*", "expect={}").text
    assert problems(site)
    assert site.run("pillar.approve", "web*").data == changes
    assert site.salt("web1", "pillar.get", "password").data == {"web1": SECRET}
    until(lambda: not problems(top))

    top.salt("web1", "grains.setval", "role", "ca")
    assert minion.call("pillar.items").data == {"local": {"private_key": "the-key-of-the-ca"}}


def write_database_secret(master):
    master.write_pillar("top.sls", "base: {'G@role:db': [db]}")
    master.write_pillar("db.sls", f"password: {SECRET}")


def test_a_stock_minion_needs_approval_too(fleet):
    master = fleet.master(config={"stock_minions": True, "link_port": fleet.free_port()})
    write_database_secret(master)
    stock = StockMinion(master, "web1")
    stock.sign_in()
    assert stock.ask("_pillar", grains={}) == {}
    (problem,) = stock.ask("_pillar", grains={"role": "db"})["_errors"]
    assert "grain 'role'" in problem
    assert list(master.run("pillar.approve", "web1").data) == ["web1"]
    assert stock.ask("_pillar", grains={"role": "db"}) == {"password": SECRET}


@pytest.mark.system
def test_a_cluster_shares_approvals_and_the_memory_of_its_tree(fleet, postgres):
    config = {"store": postgres.new_database()}
    east = fleet.master("east", config)
    write_database_secret(east)
    minion = fleet.minion("web1", east)
    east.wait_for(["web1"])
    minion.call("grains.setval", "role", "db")
    assert "grain 'role'" in minion.call("pillar.items").text
    west = fleet.master("west", config)
    assert list(west.run("pillar.approve", "web1").data) == ["web1"]
    assert minion.call("pillar.items").data == {"local": {"password": SECRET}}

    assert "top file of 'base' has gone" in west.run("pillar.show_pillar", "web1").text
    shutil.rmtree(east.pillar_root)
    assert "pillar.accept_empty" in minion.call("pillar.items").text
    west.run("pillar.accept_empty")
    assert minion.call("pillar.items").data == {"local": {}}
