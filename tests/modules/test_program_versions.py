# ruff: noqa: F811
"""Releases of programs that the tests cannot install. The stand-ins follow their sources."""

import pytest
from support.stand_ins import stand_in  # noqa: F401

from saltern.errors import CommandError
from saltern.modules.pkg.apt.manager import Apt
from saltern.modules.pkg.interface import Group, Options
from saltern.modules.pkg.rpm.dnf import Dnf
from saltern.modules.pkg.rpm.listings import parse_advisories, parse_group
from saltern.modules.service.systemd import Systemd


@pytest.mark.parametrize(
    ("host", "own", "foreign"),
    [
        ("x86_64", ["x86_64", "x86_64_v2", "x86_64_v3", "noarch"], ["i686", "src"]),
        ("ppc64le", ["ppc64le"], ["ppc64"]),
        ("ppc64", ["ppc64", "ppc64p7"], ["ppc", "ppc64le"]),
        ("i386", ["i386", "i686"], ["x86_64"]),
        ("arm", ["armv7hl", "armv7hnl"], ["aarch64"]),
        ("s390x", ["s390x"], ["s390"]),
        ("riscv64", ["riscv64"], ["x86_64"]),
    ],
)
def test_only_a_foreign_architecture_stays_in_a_name(stand_in, host, own, foreign):
    stand_in("rpm", f'echo "$2" | sed "s/%{{_arch}}/{host}/"')
    names = [Dnf().normalize(f"app.{each}") for each in own + foreign]
    assert names == ["app"] * len(own) + [f"app.{each}" for each in foreign]


def test_a_version_goes_before_the_architecture(stand_in):
    calls = stand_in("dnf")
    names = ["a.x86_64_v2", "b.ppc", "acme.sh", "python3.11"]
    Dnf().install(dict.fromkeys(names, "1"), [], Options(), downgrade=False)
    assert calls()[-1].endswith("install a-1.x86_64_v2 b-1.ppc acme.sh-1 python3.11-1")


@pytest.mark.parametrize(
    ("version", "given", "want"),
    [
        ("dnf5 version 5.2.6", "all", "--setopt=disable_excludes=*"),
        ("dnf5 version 5.2.6", "main,own", "--setopt=disable_excludes=main,own"),
        ("4.19.0", "all", "--disableexcludes=all"),
    ],
)
def test_excludes_are_disabled_in_each_dnfs_own_way(stand_in, version, given, want):
    stand_in("dnf5")
    calls = stand_in("dnf", f"echo {version}")
    Dnf().upgrade([], Options(disableexcludes=given))
    assert [word for word in calls()[-1].split() if "excludes" in word] == [want]


def test_dnf5_reinstalls_one_package_though_another_is_missing(stand_in):
    stand_in("dnf5")
    refusal = 'echo "available, but not installed." >&2; exit 1'
    calls = stand_in("dnf", f'case "$*" in *reinstall*new*) {refusal};; esac; echo dnf5')
    options = Options(reinstall=True, downloadonly=True)
    Dnf().install({"new": None, "old": None}, [], options, downgrade=False)
    assert calls()[-2].endswith("reinstall --downloadonly old")


def test_a_forced_reload_uses_the_verb_that_systemd_219_has(stand_in):
    status = "LoadState=masked ActiveState=active NeedDaemonReload=no"
    calls = stand_in("systemctl", f"printf '%s\\n' {status}")
    systemd = Systemd()
    systemd.offline = False
    systemd.act("force-reload", "app")
    assert calls()[-1] == "--no-ask-password force-reload -- app.service"


@pytest.mark.parametrize(
    ("version", "want"),
    [("7.4p1", []), ("7.6p1", ["accept-new"]), ("10.0p2", ["accept-new"])],
)
def test_no_openssh_is_told_to_trust_a_changed_host_key(site, stand_in, version, want):
    calls = stand_in("ssh", f"echo OpenSSH_{version} >&2; exit 1")
    with pytest.raises(CommandError):
        site.call("git.remote_refs", "git@127.0.0.1:app", identity=str(site.write("key", "")))
    prefix = "-oStrictHostKeyChecking="
    assert [word.removeprefix(prefix) for word in calls()[-1].split() if prefix in word] == want


def test_yum_3_fails_for_any_missing_name_and_downgrades_by_its_own_verb(stand_in, monkeypatch):
    calls = stand_in("yum")
    monkeypatch.setattr("saltern.modules.pkg.rpm.dnf.which", lambda name: name == "yum")
    Dnf().install({"alpha": "1.0-1"}, [], Options(), downgrade=True)
    assert [call.split()[-2] for call in calls()] == ["downgrade", "install"]
    assert "--setopt=skip_missing_names_on_install=False" in calls()[-1]


def test_yum_3_downgrades_to_a_file_and_leaves_other_packages_alone(stand_in, monkeypatch):
    nothing = 'echo "Error: Nothing to do" >&2; exit 1'
    calls = stand_in("yum", f'case "$*" in *" install "*) {nothing};; esac')
    monkeypatch.setattr("saltern.modules.pkg.rpm.dnf.which", lambda name: name == "yum")
    Dnf().install({"beta": None}, ["/srv/a.rpm"], Options(), downgrade=True)
    assert calls()[0].endswith("downgrade /srv/a.rpm")
    with pytest.raises(CommandError, match="Nothing to do"):
        Dnf().install({}, ["/srv/a.rpm"], Options(), downgrade=False)


def test_yum_3_releases_only_the_package_that_is_named(site, stand_in, monkeypatch):
    calls = stand_in("yum")
    locks = site.write("locks", "# Added\n0:java-1-2.*\n1:java-11-openjdk-11.0-2.el7.*\n")
    monkeypatch.setattr("saltern.modules.pkg.rpm.dnf.which", lambda name: name == "yum")
    monkeypatch.setattr("saltern.modules.pkg.rpm.dnf._LOCK_LISTS", ("", str(locks)))
    Dnf().set_held(None, ["java"], False)
    assert calls()[0].endswith("versionlock delete 0:java-1-2.*")


RPM = r"""
case "$1" in
--eval) printf '/nowhere\nx86_64\n';;
--verify) printf 'S.5....T.  c /etc/a b\nmissing     /bin/a\n.M.......  d /doc\n'; exit 2;;
esac
"""


def test_the_files_that_rpm_finds_changed(site, stand_in):
    site.configure(providers={"pkg": "yumpkg"})
    stand_in("rpm", RPM)
    assert site.call("lowpkg.verify", ignore_types="doc") == {
        "/etc/a b": {"mismatch": ["size", "md5sum", "mtime"], "type": "config"},
        "/bin/a": {"missing": True},
    }
    assert site.call("pkg.modified", config=False) == {"/bin/a": ["missing"], "/doc": ["mode"]}


IOSTAT = """Linux 3.10.0 (web01)\t01/02/24\t_x86_64_\t(2 CPU)

avg-cpu:  %user   %idle
           1.00   99.00

Device:   r/s   %util
sda      4.00    0.50

avg-cpu:  %user   %idle
           2.00   98.00

Device    r/s   %util
sda      0.00    0.00
"""
SMART = """SMART Attributes Data Structure revision number: 16
ID# ATTRIBUTE_NAME        FLAG   VALUE WORST THRESH TYPE     UPDATED WHEN_FAILED RAW_VALUE
  5 Reallocated_Sector_Ct 0x0033 100   100   010    Pre-fail Always      -       8
194 Temperature_Celsius   0x0022 036   045   000    Old_age  Always      -       36 (Min/Max 18/45)
"""


def test_the_load_and_health_of_disks(site, stand_in):
    stand_in("iostat", f"cat {site.write('iostat', IOSTAT)}")
    stand_in("smartctl", f"cat {site.write('smart', SMART)}; exit 32")
    assert site.call("disk.iostat", 1, 2) == {
        "sys": {"%user": 1.5, "%idle": 98.5},
        "sda": {"r/s": 2.0, "%util": 0.25},
    }
    assert site.call("disk.smart_attributes", "sda", values="value,raw_value") == {
        5: {"value": 100, "raw_value": 8},
        194: {"value": 36, "raw_value": "36 (Min/Max 18/45)"},
    }


def test_the_programs_of_systemds_services(site, stand_in, monkeypatch):
    site.configure(providers={"service": "systemd"})
    monkeypatch.setattr(Systemd, "names", lambda self: ["app", "basic.target"])
    start = "ExecStart={ path=/opt/my app ; argv[]=/opt/my app -f ; ignore_errors=no }"
    stand_in("systemctl", f'case "$*" in *app.service) echo "{start}";; esac')
    assert site.call("service.execs") == {"app": "/opt/my app"}


YUM_GROUP = """Loaded plugins: fastestmirror
 * base: mirror.example.test

Group: Web Server
 Group-Id: web-server
 Description: Serves pages: quickly.
 Mandatory Packages:
   =httpd
 Default Packages:
   +crypto-utils
    mod_ssl
"""
DNF5_GROUP = """Id                   : web-server
Name                 : Web Server
Description          : Serves pages: quickly.
Installed            : no
Mandatory packages   : httpd
Default packages     : crypto-utils
                     : mod_ssl
"""


@pytest.mark.parametrize("text", [YUM_GROUP, DNF5_GROUP], ids=["yum", "dnf5"])
def test_a_group_is_read_in_each_releases_layout(text):
    members = {"mandatory": ["httpd"], "default": ["crypto-utils", "mod_ssl"]}
    want = Group("Web Server", "web-server", description="Serves pages: quickly.", **members)
    assert parse_group(text) == want


@pytest.mark.parametrize(
    "row",
    [
        "i RHSA-2024:1 Important/Sec. bash-4.2-35.el7.x86_64",
        "  RHSA-2024:1 bugfix bash-4.2-35.el7.x86_64",
        "RHSA-2024:1 security Important bash-4.2-35.el7.x86_64 2024-05-01 01:02:03",
    ],
)
def test_an_advisory_is_read_in_each_releases_layout(row):
    text = f"Name Type Severity Package Issued\n{row}\nupdateinfo list done\n"
    assert parse_advisories(text) == {"RHSA-2024:1": ["bash-4.2-35.el7.x86_64"]}


def test_apt_1_does_not_install_what_a_name_matches_as_a_pattern(stand_in):
    stand_in("apt-cache", r"printf 'libx1:\n  Candidate: 1\nlibx2:\n  Candidate: 1\n'")
    calls = stand_in("apt-get")
    with pytest.raises(CommandError, match=r"Unable to locate package libx\."):
        Apt().install({"libx.": None}, [], Options(), downgrade=False)
    assert calls() == []


def test_chkconfig_learns_of_a_script_before_it_is_switched(site, stand_in):
    site.configure(providers={"service": "rh_service"})
    calls = stand_in("chkconfig")
    assert site.call("service.enable", "widget") is True
    assert calls() == ["--add widget", "widget on"]


@pytest.mark.parametrize(
    ("family", "program", "said"),
    [
        ("Debian", "checkrestart", r"PROCESSES: 2\nSERVICE:openssh-server,sshd,init\n"),
        ("RedHat", "needs-restarting", r"Updating Subscription Management.\nsshd.service\n"),
        ("Suse", "zypper", r"sshd\n"),
    ],
)
def test_services_that_need_a_restart(site, stand_in, family, program, said):
    site.configure(grains={"os_family": family})
    stand_in(program, f"printf '{said}'")
    assert site.call("pkg.services_need_restart") == ["sshd"]
