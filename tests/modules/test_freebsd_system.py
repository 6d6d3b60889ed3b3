# ruff: noqa: F811
"""FreeBSD's rc, sysrc, pw and kernel tools, on stand-ins that follow their manuals."""

import pytest
from support.stand_ins import stand_in  # noqa: F401

from saltern.errors import ArgumentError, CommandError
from saltern.modules import timezone
from saltern.modules.kmod.freebsd import FreeBsdModules
from saltern.modules.locale.login_conf import read_lang, with_lang

IN_WORK = 'cd "$(dirname "$0")/../work"; for last; do :; done\n'
SYSRC = r"""
case "$*" in
*-x*) sed -i "/^$last=/d" rc.conf;;
*=*) sed -i "/^${last%%=*}=/d" rc.conf; echo "${last%%=*}=\"${last#*=}\"" >> rc.conf;;
*) sed -n "s|^$last=\"\(.*\)\"|/etc/rc.conf: $last: \1|p" rc.conf | grep . ||
    echo "/etc/defaults/rc.conf: $last: -s";;
esac
"""
SERVICE = r"""
case "$*" in
-l) echo LOGIN; echo salt-api;;
"LOGIN rcvar") echo "# LOGIN";;
"salt-api rcvar") printf '# salt_api\n#\n'; grep salt_api rc.conf || echo 'salt_api_enable="NO"';;
"salt-api onestatus") test -e running || { echo salt_api is not running.; exit 1; };;
"salt-api onestart") mkdir running;;
"salt-api onestop") rmdir running;;
*) exit 1;;
esac
"""
MASTER_PASSWD = """\
# comment
ada:*LOCKED*$6$salt$hash:1001:1001:staff:0:1924992000:Ada:/home/ada:/bin/sh
"""


@pytest.fixture(autouse=True)
def freebsd(site):
    site.write("work/rc.conf", "")
    site.configure(grains={"os_family": "FreeBSD", "kernel": "FreeBSD"})


def test_a_service_is_enabled_by_its_own_variable(site, stand_in):
    stand_in("service", IN_WORK + SERVICE)
    stand_in("sysrc", IN_WORK + SYSRC)
    assert site.state("service.running", "salt-api", enable=True)["changes"] == {"salt-api": True}
    assert (site.work / "rc.conf").read_text() == 'salt_api_enable="YES"\n'
    assert site.call("service.start", "salt-api") is True
    assert site.call("service.get_static") == ["LOGIN"]
    assert site.state("service.dead", "salt-api", enable=False)["changes"] == {"salt-api": True}
    assert site.call("service.get_disabled") == ["salt-api"]
    assert "not available" in site.state("service.running", "nothing")["comment"]


def test_a_variable_is_set_and_falls_back_to_its_default(site, stand_in):
    stand_in("sysrc", IN_WORK + SYSRC)
    changes = site.state("sysrc.managed", "flags", value=True)["changes"]
    assert changes["new"] == {"/etc/rc.conf": {"flags": "YES"}}
    assert site.state("sysrc.absent", "flags")["comment"] == '"flags" was removed!'
    assert site.call("sysrc.get", "flags") == {"/etc/defaults/rc.conf": {"flags": "-s"}}
    assert site.call("sysrc.set", "flags", "-a b: c") == {"/etc/rc.conf": {"flags": "-a b: c"}}
    assert site.call("sysrc.remove", "flags") == "flags removed"


@pytest.mark.parametrize(("name", "value"), [("a+", "x"), ("-a", "x"), ("a", '"'), ("a", "$(id)")])
def test_sysrc_is_given_nothing_that_a_shell_would_act_on(site, stand_in, name, value):
    calls = stand_in("sysrc")
    with pytest.raises(ArgumentError):
        site.call("sysrc.set", name, value)
    assert calls() == []


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (["user.add", "ada", 1001, None, "a,b"], ["useradd -n ada -u 1001 -G a,b -m"]),
        (["user.chloginclass", "ada", "staff"], ["usermod -n ada -L staff"]),
        (["user.chgroups", "ada", "a,b", True], ["groupmod -n a -m ada", "groupmod -n b -m ada"]),
        (["user.delete", "ada", True], ["userdel -n ada -r"]),
        (["group.add", "ops", 900], ["groupadd -n ops -g 900"]),
        (["group.members", "ops", "ada,bob"], ["groupmod -n ops -M ada,bob"]),
        (["shadow.set_password", "ada", "!$6$x"], ["usermod -n ada -H 0", "*LOCKED*$6$x"]),
        (["shadow.del_password", "ada"], ["usermod -n ada -w none"]),
        (["shadow.lock_password", "ada"], ["lock ada"]),
        (["shadow.set_expire", "ada", "2031-01-01"], ["usermod -n ada -e 1924992000"]),
        (["shadow.set_expire", "ada", 1924992000], ["usermod -n ada -e 1924992000"]),
    ],
)
def test_accounts_change_through_pw(site, stand_in, call, want):
    calls = stand_in("pw", f"cat >> {site.root}/pw.calls")
    assert site.call(*call) is True
    assert calls() == want


def test_master_passwd_reads_as_shadow_does(site):
    site.write("work/etc/master.passwd", MASTER_PASSWD)
    entry = site.call("shadow.info", "ada", str(site.work))
    assert [entry[key] for key in ("passwd", "expire", "loginclass")] == [
        "!$6$salt$hash",
        22280,
        "staff",
    ]
    assert site.call("user.get_loginclass", "nobody") == ""
    with pytest.raises(CommandError, match="login classes"):
        site.call("shadow.set_maxdays", "ada", 90)


def test_a_sysctl_is_kept_without_spaces(site, stand_in):
    script = r"""case $1 in -n) cat value;; -ae) printf 'a.b=1\n2\nc.d=\n';;
        *) echo "${1#*=}" > value;; esac"""
    stand_in("sysctl", IN_WORK + script)
    config = site.write("work/sysctl.conf", "kern.other=1 # why\n")
    result = site.state("sysctl.present", "kern.corefile", value="/a b", config=str(config))
    assert result["changes"] == {"kern.corefile": "/a b"}
    assert config.read_text() == 'kern.other=1 # why\nkern.corefile="/a b"\n'
    assert site.call("sysctl.show", str(config))["kern.other"] == "1"
    assert site.call("sysctl.show") == {"a.b": "1\n2", "c.d": ""}


def test_a_module_is_loaded_and_kept(site, stand_in, monkeypatch):
    loader = site.write("work/loader.conf", 'zfs_load="YES"\npf_load="NO"\n')
    monkeypatch.setattr(FreeBsdModules, "boot_list", str(loader))
    site.write("work/loaded", "Id Refs Address Size Name\n 1 9 0xff80 1f3e2d0 kernel\n")
    stand_in("kldstat", IN_WORK + r"test $1 && printf '\t\t 12 pci/em\n' || cat loaded")
    stand_in("kldload", IN_WORK + 'echo " 2    1 0xff82  4a8 $2.ko" >> loaded')
    stand_in("kldunload", IN_WORK + 'sed -i "/ $1.ko/d" loaded')
    assert site.call("kmod.load", "pf", persist=True) == ["pf"]
    assert site.state("kmod.present", "any", mods=["pf", "em"], persist=True)["changes"] == {}
    assert site.state("kmod.absent", "pf", persist=True)["changes"] == {"pf": "removed"}
    assert loader.read_text() == 'zfs_load="YES"\n#pf_load="YES"\n'


def test_a_mount_has_no_defaults(site, stand_in):
    site.write("work/mounts", "zroot/ROOT\t/\tzfs\trw,noatime\t0 0\n")
    script = 'test $1 = -p && exec cat mounts; echo "tmpfs $last tmpfs rw 0 0" >> mounts'
    calls = stand_in("mount", IN_WORK + script)
    point, fstab = site.work / "scratch", site.write("work/fstab", "")
    wanted = {"device": "tmpfs", "fstype": "tmpfs", "opts": "defaults,size=1g", "mkmnt": True}
    assert site.state("mount.mounted", point, **wanted, config=str(fstab))["result"] is True
    assert f"-o rw,size=1g -t tmpfs -- tmpfs {point}" in calls()
    assert fstab.read_text().split()[3] == "rw,size=1g"
    assert site.call("mount.get_mount_from_path", f"{point}/a/b") == str(point)
    assert site.call("mount.get_device_from_path", "/usr") == "zroot/ROOT"


def test_the_zone_is_named_and_the_clock_marked(site, monkeypatch):
    for name in ("_LOCALTIME", "_FREEBSD_NAME", "_FREEBSD_LOCAL_CLOCK", "_OLD_RHEL_NAME"):
        monkeypatch.setattr(timezone, name, str(site.work / name))
    assert site.call("timezone.set_hwclock", "localtime") is True
    changes = site.state("timezone.system", "Europe/Oslo")["changes"]
    assert changes == {"timezone": "Europe/Oslo", "utc": True}
    assert (site.work / "_FREEBSD_NAME").read_text() == "Europe/Oslo\n"
    assert not (site.work / "_FREEBSD_LOCAL_CLOCK").exists()


@pytest.mark.parametrize("lang", ["", "\\\n\t:lang=C.UTF-8:"])
def test_only_the_default_class_gets_the_language(lang):
    other = "\n\nrussian|Russian:\\\n\t:lang=ru_RU.UTF-8:\n"
    text = with_lang(f"default:\\\n\t:umask=022:{lang}{other}", "nb_NO.UTF-8")
    assert text == f"default:\\\n\t:umask=022:\\\n\t:lang=nb_NO.UTF-8:{other}"
    assert read_lang(text) == "nb_NO.UTF-8"
