"""Releases of programs that the tests cannot install. The stand-ins follow their sources."""

import pytest
from support.stand_ins import put_on_path

from saltern.errors import CommandError
from saltern.modules.pkg.interface import Options
from saltern.modules.pkg.rpm.dnf import Dnf
from saltern.modules.service.systemd import Systemd


@pytest.fixture
def stand_in(site, monkeypatch):
    """Install a program, and give the function that lists its command lines."""

    def install(name, script=""):
        calls = site.write(f"{name}.calls", "")
        put_on_path(site, monkeypatch, name, f'echo "$@" >> {calls}\n{script}')
        return lambda: calls.read_text().splitlines()

    return install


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
