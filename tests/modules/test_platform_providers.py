"""Which provider a platform gets, and what a host that has none is told."""

import pytest

from saltern.errors import CommandError
from saltern.modules.pkg import provider as packages
from saltern.modules.service import provider as services


@pytest.mark.parametrize(
    ("grains", "want"),
    [
        ({"os_family": "Suse"}, ["zypperpkg", "systemd", "useradd"]),
        ({"os_family": "RedHat", "init": "sysvinit"}, ["yumpkg", "rh_service", "useradd"]),
        ({"os_family": "Debian", "init": "openrc"}, ["aptpkg", "openrc", "useradd"]),
        ({"os_family": "Arch", "init": "systemd"}, ["pacmanpkg", "systemd", "useradd"]),
        ({"os_family": "Alpine"}, ["apkpkg", "openrc", "busybox"]),
        ({"kernel": "FreeBSD"}, ["pkgng", "freebsdservice", "pw_user"]),
        ({"os_family": "Gentoo", "kernel": "Linux"}, [None, "openrc", "useradd"]),
        ({"os_family": "Windows", "kernel": "Windows"}, [None, None, None]),
        ({}, [None, None, None]),
    ],
)
def test_the_grains_alone_tell_the_providers(site, grains, want):
    found = site.call("providers.for_platform", grains)
    assert [found[subject] for subject in ("pkg", "service", "user")] == want


def test_an_unknown_family_gets_the_tool_that_it_has(site, monkeypatch):
    site.configure(grains={"os_family": "Mageia"})
    monkeypatch.setattr(packages, "which", lambda program: program == "dnf")
    assert site.call("test.provider", "pkg") == "yumpkg"


def test_a_host_with_no_provider_is_told_what_was_looked_for(site, monkeypatch):
    site.configure(grains={"os_family": "Plan9"})
    for module in (packages, services):
        monkeypatch.setattr(module, "which", lambda program: None)
    monkeypatch.setattr(services, "systemd_is_running", lambda: False)
    with pytest.raises(
        CommandError, match=r"'Plan9'.* apt-get, zypper, dnf, dnf5, yum, pacman, apk"
    ):
        site.call("pkg.version", "vim")
    with pytest.raises(CommandError, match=r"looked for .*systemctl, rc-service"):
        site.call("service.status", "sshd")
