"""Modules of a few functions each, and the parts of at and keyboard that need no root."""

from pathlib import Path

import pytest
from support.converging import converge
from support.stand_ins import stand_in  # noqa: F401 - a fixture

from saltern.errors import ArgumentError, CommandError
from saltern.modules.at import parse_entry


def test_data(site):
    assert site.call("data.load") == {}
    assert site.call("data.update", "a", [1]) is True
    assert site.call("data.cas", "a", 3, 2) is False
    assert site.call("data.cas", "a", 2, [1]) is True
    assert site.call("data.items") == {"a": 2}
    assert site.call("data.dump", {"b": 1, "c": None}) is True
    assert (site.call("data.keys"), site.call("data.values")) == (["b", "c"], [1, None])
    assert site.call("data.get", ["a", "b"]) == [1]
    assert site.call("data.get", "a", 0) == 0
    assert site.call("data.pop", "b") == 1
    assert site.call("data.has_key", "b") is False
    Path(site.context().config.cachedir, "datastore").write_bytes(b"\x81")
    with pytest.raises(CommandError, match="is damaged"):
        site.call("data.update", "a", 1)
    assert site.call("data.clear") is True
    assert site.call("data.load") == {}


def test_temp(site):
    folder = site.call("temp.dir", prefix="build-", parent=str(site.work))
    assert [str(each) for each in site.work.glob("build-*")] == [folder]
    assert Path(site.call("temp.file", parent=folder)).stat().st_mode == 0o100600


def test_netaddress(site):
    assert site.call("netaddress.list_cidr_ips", "192.0.2.1/31") == ["192.0.2.0", "192.0.2.1"]
    assert site.call("netaddress.list_cidr_ips_ipv6", "192.0.2.1") == ["::ffff:192.0.2.1"]
    assert site.call("netaddress.cidr_netmask", "192.0.2.0/20") == "255.255.240.0"
    assert site.call("netaddress.cidr_broadcast", "192.0.2.0/28") == "192.0.2.15"
    with pytest.raises(ArgumentError, match="too many"):
        site.call("netaddress.list_cidr_ips", "2001:db8::/64")


@pytest.mark.system
def test_rsync(site):
    for name in ("states/www/a", "states/www/b.tmp", "states/one", "work/old"):
        site.write(name, name)
    done = site.call("rsync.rsync", "salt://www", str(site.work), delete=True, exclude="*.tmp")
    assert done["retcode"] == 0
    site.call("rsync.rsync", "salt://one", str(site.work))
    assert sorted(each.name for each in site.work.iterdir()) == ["a", "one"]
    assert site.call("rsync.config", str(site.work / "a")) == "states/www/a"
    assert site.call("rsync.version").startswith("3.")


def test_freebsds_queue_is_read():
    entry = parse_entry("Fri Jan  2 03:05:00 UTC 2037\tada             c\t7")
    assert list(entry.values()) == [7, "2037-01-02", "03:05:00", "c", "ada"]


def test_the_layout_under_x(site, stand_in):  # noqa: F811
    file = site.write("layout", "us")
    stand_in("setxkbmap", f'[ $1 = -query ] && echo "layout:  $(cat {file})" || echo $1 > {file}')
    assert converge(site, "keyboard.xorg", "de")["changes"] == {"layout": "de"}
    assert site.call("keyboard.set_x", "fr") == "fr"
    assert site.call("keyboard.get_x") == "fr"


def test_sqlite(site):
    db = str(site.work / "a?b #1.db")
    with pytest.raises(CommandError, match="unable to open"):
        site.call("sqlite3.tables", db)
    for statement in ("CREATE TABLE t (a)", "CREATE INDEX i ON t (a)", "INSERT INTO t VALUES (7)"):
        assert site.call("sqlite3.modify", db, statement) is True
    assert [str(each) for each in site.work.iterdir()] == [db]
    assert site.call("sqlite3.fetch", db, "SELECT a, 'x' FROM t") == [[7, "x"]]
    assert site.call("sqlite3.tables", db) == [["t"]]
    assert site.call("sqlite3.indices", db) == site.call("sqlite3.indexes", db) == [["i"]]
    assert site.call("sqlite3.sqlite_version").startswith("3.")


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_an_xml_file_keeps_what_is_not_edited(site, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<!-- mine -->\n<a xmlns:p="urn:p">\n'
    text += '  <p:b>é</p:b><!-- why -->\n  <c id="1"/>\n  <c id="2">old</c>\n</a>\n'
    file = site.write("work/a.xml", text.encode(encoding))
    assert site.call("xml.set_value", str(file), "c[@id='2']", "<€>") is True
    assert site.call("xml.set_attribute", str(file), "c", "on", 1) is True
    assert site.call("xml.get_value", str(file), "c[2]") == "<€>"
    assert site.call("xml.get_value", str(file), "{urn:p}b") == "é"
    assert site.call("xml.get_attribute", str(file), "c") == {"id": "1", "on": "1"}
    assert site.call("xml.get_value", str(file), "d") is False
    with pytest.raises(CommandError, match="Not well-formed"):
        site.call("xml.set_attribute", str(file), "c", "two words", 1)
    edited = text.replace('"1"', '"1" on="1"').replace("old", "&lt;€&gt;")
    assert file.read_text(encoding).replace("&#8364;", "€").replace("&#233;", "é") == edited


def test_pam(site):
    text = "# a\nauth [success=1 default=ignore] pam_unix.so \\\n nullok # b\n@include common\n"
    assert [
        list(rule.values()) for rule in site.call("pam.read_file", str(site.write("a", text)))
    ] == [
        ["auth", "success=1 default=ignore", "pam_unix.so", ["nullok"]],
        ["@include", "", "common", []],
    ]


def test_names_come_and_go_in_a_hosts_file(site):
    file = site.write("hosts", "# mine\n192.0.2.7  a")
    assert site.call("dnsutil.hosts_append", str(file), "192.0.2.7", "a,b,c").endswith("7 b c")
    assert "No additional" in site.call("dnsutil.hosts_append", str(file), "192.0.2.7", "b")
    assert site.call("dnsutil.hosts_remove", str(file), "b,c") is None
    assert file.read_text() == "# mine\n192.0.2.7  a\n"


def test_chosen_figures(site):
    site.configure(**{"status.loadavg.custom": ["1-min", "1-day"]})
    figures = site.call("status.custom")
    assert (figures["1-min"] >= 0, figures["1-day"], len(figures)) == (True, "UNKNOWN", 2)
