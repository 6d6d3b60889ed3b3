"""Reading and editing what the system's tools print and keep, from samples."""

import pytest

from saltern.errors import ArgumentError, CommandError
from saltern.modules.alternatives.provider import Choices, parse_display
from saltern.modules.file.edits.settings import with_setting
from saltern.modules.kmod.linux import LinuxModules
from saltern.modules.locale.names import read_locale, with_locale
from saltern.modules.mount.entries import make_entry
from saltern.modules.mount.functions import mount_arguments
from saltern.modules.mount.kernel import holds_device, parse_mountinfo
from saltern.modules.mount.options import IgnoredDifferences, stale_options
from saltern.modules.sysctl.linux import path_of
from saltern.modules.timezone import with_clock

MOUNTS = parse_mountinfo(
    "30 1 0:26 / /a\\040b rw,nosuid,relatime shared:5 - tmpfs none rw,size=2048k,mode=755\n"
    "31 1 0:27 / /nfs ro,relatime - nfs4 files:/x rw,vers=4.2,proto=tcp,hard\n"
)


def test_accounts_of_another_root(site):
    site.write("work/etc/passwd", "+\nada:x:7:8:Ada,1,,,a,b:/home/ada:/bin/sh\n")
    site.write("work/etc/group", "own:x:8:\nadm:x:4:ada,bob\nmail:x:9:bob\n")
    site.write("work/etc/shadow", "ada:!:19000:0:99999:7:::\n")
    root = str(site.work)
    user = site.call("user.info", "ada", root=root)
    assert (user["groups"], user["roomnumber"], user["other"]) == (["adm", "own"], "1", "a,b")
    assert site.call("group.info", "adm", root=root)["members"] == ["ada", "bob"]
    assert site.call("shadow.info", "ada", root=root)["expire"] == -1
    assert site.call("user.info", "root", root=root) == {}


def test_red_hats_display_of_alternatives():
    output = (
        "java - status is manual.\n link currently points to /jvm/17/java\n"
        "/jvm/17/java - family java-17-openjdk.x86_64 priority 1700\n slave jre: /jvm/17\n"
        "/opt/my java - priority 5\nCurrent `best' version is /jvm/17/java.\n"
    )
    assert parse_display(output) == Choices(False, ["/jvm/17/java", "/opt/my java"])
    assert parse_display("java - status is auto.\n").is_auto


def test_an_unknown_provider_is_named(site):
    site.configure(providers={"locale": "gentoo"})
    with pytest.raises(CommandError, match="no provider 'gentoo'"):
        site.call("locale.get_locale")


@pytest.mark.parametrize(
    ("point", "opts", "former", "stale"),
    [
        ("/a b", "defaults,size=2M,mode=0755,uid=root,nofail,x-systemd.automount,exec", (), []),
        ("/a b", "size=4m,noexec,suid", (), ["noexec", "size=4m", "suid"]),
        ("/a b", "defaults", ("nosuid",), ["nosuid"]),
        ("/nfs", "ro,tcp,nfsvers=4,_netdev,password=x", (), []),
        ("/nfs", "rw", (), ["rw"]),
    ],
)
def test_which_options_call_for_a_remount(point, opts, former, stale):
    wanted = make_entry(point, "x", MOUNTS[point].fstype, opts)
    assert stale_options(wanted, MOUNTS[point], former, IgnoredDifferences()) == stale
    assert stale_options(wanted, MOUNTS[point], former, IgnoredDifferences(hidden_opts=stale)) == []


def test_a_device_is_known_under_its_other_names():
    assert holds_device(MOUNTS["/a b"], make_entry("/a b", "tmpfs", "tmpfs", "rw"))
    assert holds_device(MOUNTS["/nfs"], make_entry("/nfs", "files:/x/", "nfs", "rw"))
    assert not holds_device(MOUNTS["/nfs"], make_entry("/nfs", "files:/y", "nfs", "rw"))


def test_the_password_of_a_share_stays_off_the_command_line():
    arguments, env = mount_arguments("/mnt", "//h/s", "cifs", "user=a,password=se,,cret,ro")
    assert arguments == ["-o", "user=a,ro", "-t", "cifs", "--", "//h/s", "/mnt"]
    assert env == {"PASSWD": "se,cret"}


@pytest.mark.parametrize(
    "name", ["net.ipv4.conf.eth0/5.rp_filter", "net/ipv4/conf/eth0.5/rp_filter"]
)
def test_both_spellings_of_a_sysctl(name):
    assert path_of(name) == "/proc/sys/net/ipv4/conf/eth0.5/rp_filter"


@pytest.mark.parametrize("name", ["net/../../x", "net.//.//.x", "/etc/passwd", "-p", "a=1\nb"])
def test_a_sysctl_stays_among_the_sysctls(name):
    with pytest.raises(ArgumentError):
        path_of(name)


def test_a_setting_is_changed_wherever_it_is_set():
    assert with_setting("#a=0\na = 1\nab=2\n a=3", "a", "4") == "#a=0\na=4\nab=2\na=4\n"
    assert with_setting("; a=0", "a", "4") == "; a=0\na=4\n"


def test_the_list_of_modules_for_boot():
    text = "# at boot\n#br-netfilter\nloop\nloop_x"
    kmod = LinuxModules(has_systemd=True)
    assert kmod.with_module(text, "br_netfilter") == "# at boot\nbr_netfilter\nloop\nloop_x"
    assert kmod.without_module(text, "loop", True) == "# at boot\n#br-netfilter\n#loop\nloop_x"
    assert kmod.without_module(text, "loop", False) == "# at boot\n#br-netfilter\nloop_x"


def test_a_locale_is_listed_once():
    text = with_locale(
        "# de_DE ISO-8859-1\n# de_DE.UTF-8 UTF-8\n", read_locale("de_DE.UTF-8 UTF-8")
    )
    assert text.split("\n")[:2] == ["# de_DE ISO-8859-1", "de_DE.UTF-8 UTF-8"]
    assert with_locale(text, read_locale("de_DE.utf8")) == text


def test_the_hardware_clock_keeps_its_drift():
    assert with_clock("0.1 5 0.0\n5\nLOCAL\n", "UTC") == "0.1 5 0.0\n5\nUTC\n"
    assert with_clock("", "localtime") == "0.0 0 0.0\n0\nLOCAL\n"
