"""The states that edit a file which can be put in a scratch folder."""

import os

import pytest
from support.converging import converge, refusal

HOSTS = "# local\n127.0.0.1   localhost\n\n127.0.0.1 web01  # this host\n10.0.0.4 old db1"
ALIASES = "# see aliases(5)\nroot:  ada  # for now\n\nops: ada,\n# on leave\n\tgrace\nabuse:root\n"


@pytest.fixture
def hosts(site):
    site.configure(**{"hosts.file": str(site.work / "hosts")})
    return site.write("work/hosts", HOSTS)


@pytest.fixture
def newaliases(site, monkeypatch):
    program = site.write("bin/newaliases", "#!/bin/sh\necho ran >> @WORK@/newaliases\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    return program


@pytest.fixture
def aliases(site, newaliases):
    site.configure(**{"aliases.file": str(site.work / "aliases")})
    return site.write("work/aliases", ALIASES)


def test_a_host_is_added_and_other_lines_stay_as_they_are(site, hosts):
    done = converge(site, "host.present", "db1", ip="10.0.0.5", comment="primary")
    assert done["changes"] == {
        "added": {"10.0.0.5": ["db1"]},
        "comment_added": {"10.0.0.5": ["primary"]},
    }
    assert "10.0.0.4" in done["warnings"][0]
    assert hosts.read_text() == HOSTS + "\n10.0.0.5\t\tdb1\t\t# primary\n"


def test_clean_moves_a_host(site, hosts):
    done = converge(site, "host.present", "db1", ip=["::1"], clean=True)
    assert done["changes"]["removed"] == {"10.0.0.4": ["db1"]}
    assert hosts.read_text().endswith("\n10.0.0.4\t\told\n::1\t\tdb1\n")


def test_an_address_goes_with_its_last_name(site, hosts):
    assert converge(site, "host.absent", "web01", ip="127.0.0.1")["changes"] == {"host": "web01"}
    assert hosts.read_text() == "# local\n127.0.0.1   localhost\n\n10.0.0.4 old db1"


def test_only_leaves_an_address_one_line(site, hosts):
    done = converge(site, "host.only", "127.0.0.1", hostnames=["localhost", "lo"])
    assert done["changes"] == {"127.0.0.1": {"old": "localhost web01", "new": "localhost lo"}}
    assert hosts.read_text() == "# local\n127.0.0.1\t\tlocalhost lo\n\n10.0.0.4 old db1"


def test_hosts_as_data(site, hosts):
    assert site.call("hosts.list_hosts") == {
        "comment-0": ["# local"],
        "127.0.0.1": {"aliases": ["localhost", "web01"], "comment": "this host"},
        "10.0.0.4": {"aliases": ["old", "db1"]},
    }
    assert site.call("hosts.get_ip", "db1") == "10.0.0.4"
    site.call("hosts.add_host", "10.0.0.4", "db")
    site.call("hosts.rm_host", "10.0.0.4", "old")
    site.call("hosts.set_host", "127.0.0.1", "")
    assert site.call("hosts.set_comment", "10.0.0.4", "spare")
    assert hosts.read_text() == "# local\n\n10.0.0.4\t\tdb1 db\t\t# spare\n"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("a\n10.0.0.9 b", {"ip": "10.0.0.5"}, "host name"),
        ("a#b", {"ip": "10.0.0.5"}, "host name"),
        ("a", {"ip": "10.0.0.5\n10.0.0.9"}, "Invalid IP Address"),
        ("a", {"ip": "fe80::1%x\n10.0.0.9"}, "IP address"),
        ("a", {"ip": "10.0.0.5", "comment": "x\n10.0.0.9 b"}, "the comment"),
    ],
)
def test_a_host_cannot_add_a_line(site, hosts, name, arguments, cause):
    assert cause in refusal(site, "host.present", name, **arguments)
    assert hosts.read_text() == HOSTS


def test_an_alias_keeps_its_comment(site, aliases):
    assert converge(site, "alias.present", "root", target=["a", "b"])["changes"] == {
        "alias": "root"
    }
    assert aliases.read_text() == ALIASES.replace("root:  ada", "root: a, b")
    assert (site.work / "newaliases").read_text() == "ran\n"


def test_an_alias_over_several_lines_is_one_entry(site, aliases):
    assert site.call("aliases.list_aliases") == {
        "root": "ada",
        "ops": "ada, grace",
        "abuse": "root",
    }
    converge(site, "alias.absent", "ops")
    converge(site, "alias.present", "log", target='"|/bin/logger #1"')
    assert aliases.read_text().endswith('now\n\n# on leave\nabuse:root\nlog: "|/bin/logger #1"\n')


@pytest.mark.parametrize(("name", "target"), [("a", "b\nroot: c"), ("a: b\nc", "d"), ("a", "")])
def test_an_alias_cannot_add_a_line(site, aliases, name, target):
    refusal(site, "alias.present", name, target=target)
    assert aliases.read_text() == ALIASES


def test_the_words_of_newaliases_reach_the_comment(site, aliases, newaliases):
    newaliases.write_text("#!/bin/sh\necho 'database is locked' >&2; exit 1\n")
    result = site.state("alias.present", "web", target="root")
    assert (result["result"], result["changes"]) == (False, {"alias": "web"})
    assert "database is locked" in result["comment"]


@pytest.fixture
def fstab(site):
    return site.write("work/fstab", "# disks\nUUID=1  /  ext4  defaults  0 1\n/dev/b /srv xfs ro\n")


def test_an_fstab_entry_is_added_changed_and_removed(site, fstab):
    before, where = fstab.read_text(), {"fs_file": "/mnt/a b/", "config": str(fstab)}
    entry = {"fs_vfstype": "ext4", "mount": False, **where}
    assert converge(site, "mount.fstab_present", "/dev/c", **entry)["changes"] == {"persist": "new"}
    assert fstab.read_text() == before + "/dev/c\t\t/mnt/a\\040b\text4\tdefaults\t0 0\n"
    converge(site, "mount.fstab_present", "/dev/d", fs_mntops=["ro", "nodev"], **entry)
    assert site.call("mount.fstab", str(fstab))["/mnt/a\\040b"] == {
        "device": "/dev/d",
        "fstype": "ext4",
        "opts": ["ro", "nodev"],
        "dump": "0",
        "pass": "0",
    }
    converge(site, "mount.fstab_absent", "/dev/d", **where)
    assert fstab.read_text() == before


@pytest.mark.parametrize(
    ("entry", "options", "status"),
    [
        (("/srv", "/dev/b", "xfs", "ro"), {}, "present"),
        (("/data", "/dev/b", "xfs", "ro"), {}, "change"),
        (("/data", "/dev/b", "xfs", "ro"), {"match_on": "name"}, "new"),
        (("/data", "/dev/b", "btrfs", "subvol=x"), {}, "new"),
        (("/srv", "/dev/b", "xfs", "rw"), {"not_change": True}, "present"),
    ],
)
def test_which_fstab_entry_is_the_same_one(site, fstab, entry, options, status):
    assert site.call("mount.set_fstab", *entry, config=str(fstab), **options) == status


@pytest.mark.parametrize(
    "bad",
    [{"opts": "ro\n/dev/x /y ext4"}, {"device": "--all"}, {"device": "a\\012b"}, {"fstype": "a b"}],
)
def test_a_mount_cannot_add_a_line_or_an_option(site, fstab, bad):
    before = fstab.read_text()
    arguments = {"device": "/dev/c", "fstype": "ext4", "mount": False, "config": str(fstab)}
    refusal(site, "mount.mounted", "/mnt/c", **arguments | bad)
    assert fstab.read_text() == before


def test_host_and_alias_states_use_a_trees_own_modules(site, hosts, aliases):
    site.write(
        "states/_modules/hosts.py",
        """\
        def list_hosts():
            return {"::9": {"aliases": ["known"]}}

        def add_host(ip, alias):
            return False
        """,
    )
    site.write("states/_modules/aliases.py", "def has_target(alias, target):\n    return True\n")
    site.call("saltutil.sync_modules", saltenv="base")
    assert site.state("host.present", "known", ip="::9")["changes"] == {}
    assert refusal(site, "host.present", "new", ip="::9") == "hosts.add_host returned False"
    assert site.state("alias.present", "new", target="root")["changes"] == {}
    assert (hosts.read_text(), aliases.read_text()) == (HOSTS, ALIASES)


def test_a_comment_settles_on_an_address_with_several_lines(site, hosts):
    converge(site, "host.present", "localhost", ip="127.0.0.1", comment="loopback")
    assert hosts.read_text() == HOSTS.replace(" web01  # this host", "\t\tweb01\t\t# loopback")
