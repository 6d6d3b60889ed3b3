# ruff: noqa: F811
"""kernelpkg, over a tree's own pkg module that keeps its packages in a file."""

import json

import pytest
from support.stand_ins import stand_in  # noqa: F401

from saltern.errors import CommandError

PKG = """
import json, pathlib
FILE = pathlib.Path("@WORK@/packages.json")

def list_pkgs(versions_as_list=False):
    return json.loads(FILE.read_text())

def latest_version(name):
    return "" if "3.10.0-1160.el7" in list_pkgs().get(name, []) else "3.10.0-1160.el7"

def install(name, refresh=False):
    FILE.write_text(json.dumps({name: [*list_pkgs()[name], latest_version(name)]}))
    return {name: {"new": "3.10.0-1160.el7"}}

def remove(pkgs):
    kept = [each for each in list_pkgs()["kernel"] if {"kernel": each} not in pkgs]
    FILE.write_text(json.dumps({"kernel": kept}))
"""
SYSTEM = "def reboot(at_time=None):\n    open('@WORK@/rebooted', 'w').write(str(at_time))\n"


def prepare(site, family, release, packages):
    site.configure(grains={"os_family": family, "kernelrelease": release, "cpuarch": "x86_64"})
    site.write("work/packages.json", json.dumps(packages))
    site.write("states/_modules/pkg.py", PKG)
    site.write("states/_modules/system.py", SYSTEM)
    site.call("saltutil.sync_modules")


@pytest.fixture
def rhel(site):
    kernels = {"kernel": ["3.10.0-957.el7", "3.10.0-862.el7"]}
    prepare(site, "RedHat", "3.10.0-957.el7.x86_64", kernels)
    return site


@pytest.mark.no_second_run("the stand-in for a reboot leaves the old kernel running")
def test_the_newest_kernel_is_installed_and_booted(rhel):
    assert rhel.state("kernelpkg.latest_active", "it")["changes"] == {}
    assert rhel.call("kernelpkg.upgrade_available") is True
    assert "kernel" in rhel.state("kernelpkg.latest_installed", "it")["changes"]
    assert rhel.state("kernelpkg.latest_installed", "it")["changes"] == {}
    assert not (rhel.work / "rebooted").exists()
    booted = rhel.state("kernelpkg.latest_active", "it", at_time=5)["changes"]
    assert booted == {"kernel": {"old": "3.10.0-957.el7", "new": "3.10.0-1160.el7"}}
    assert (rhel.work / "rebooted").read_text() == "5"


def test_cleaning_keeps_the_running_kernel_and_the_newest(rhel):
    assert rhel.call("kernelpkg.upgrade")["reboot_required"] is True
    assert rhel.call("kernelpkg.cleanup") == {"removed": ["kernel-3.10.0-862.el7"]}
    assert rhel.call("kernelpkg.list_installed") == ["3.10.0-957.el7", "3.10.0-1160.el7"]
    with pytest.raises(CommandError, match="Active kernel cannot be removed"):
        rhel.call("kernelpkg.remove", "3.10.0-957.el7")


def test_debian_counts_only_the_running_flavour(site, stand_in):
    names = ["amd64", "6.1.0-9-amd64", "6.1.0-17-amd64", "6.1.0-18-cloud-amd64"]
    prepare(site, "Debian", "6.1.0-9-amd64", {f"linux-image-{name}": ["1"] for name in names})
    stand_in("apt-cache", "echo 'Depends: linux-image-6.1.0-20-amd64 (= 6.1.85-1)'")
    assert site.call("kernelpkg.active") == "6.1.0-9-amd64"
    assert site.call("kernelpkg.latest_installed") == "6.1.0-17-amd64"
    assert site.call("kernelpkg.latest_available") == "6.1.0-20-amd64"
    assert site.call("kernelpkg.needs_reboot") is True
