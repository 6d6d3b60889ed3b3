# ruff: noqa: F811
"""Alpine's apk, on a stand-in that answers as apk 3 does."""

import itertools
import tarfile

import pytest
from support.packages import change, changes_of
from support.stand_ins import stand_in  # noqa: F401

from saltern.modules.pkg.apk import manager, repositories
from saltern.modules.pkg.versions import compare_apk

INSTALLED = "C:Q1\nP:alpha\nV:1.0-r0\nT:a test\np:greek=1 cmd:alpha=1\nF:etc\nR:alpha.conf\n\n"
APK = r"""
cd "$(dirname "$0")/../work"
for last; do :; done
case "$2" in
policy) printf 'alpha policy:\n  1.0-r0:\n    lib/apk/db/installed\n  2.0-r0:\n    /srv/main\n'
    printf '  3.0-r0:\n    @edge /srv/edge\n';;
add) echo "$last" > world
    case $last in *=*) sed -i "s/^V:.*/V:${last#*=}/" installed;; esac;;
upgrade) grep -q V:2 installed || echo '(1/1) Upgrading alpha (1.0-r0 -> 2.0-r0)';;
del) : > installed;;
esac
"""


@pytest.fixture
def calls(site, stand_in, monkeypatch):
    site.configure(grains={"os_family": "Alpine"})
    monkeypatch.setattr(manager, "_DATABASE", str(site.write("work/installed", INSTALLED)))
    monkeypatch.setattr(manager, "_WORLD", str(site.write("work/world", "alpha\n")))
    return stand_in("apk", APK)


def test_only_a_hold_leaves_a_version_in_the_world(site, calls):
    assert site.call("pkg.list_upgrades") == {"alpha": "2.0-r0"}
    assert site.state("pkg.latest", "alpha")["changes"] == change("alpha", "1.0-r0", "2.0-r0")
    assert (site.work / "world").read_text() == "alpha\n"
    assert site.state("pkg.held", "alpha")["result"] is True
    assert (site.work / "world").read_text() == "alpha=2.0-r0\n"
    assert "Held: alpha" in site.state("pkg.removed", "alpha")["comment"]
    results = site.apply("free: {pkg.unheld: [name: alpha]}\nalpha: pkg.removed")
    assert changes_of(results)["alpha"] == change("alpha", "2.0-r0", "")


def test_the_database_is_read_without_a_process(site, calls):
    assert site.state("pkg.installed", "alpha", version="1.0-r0")["changes"] == {}
    assert site.call("pkg.owner", "/etc/alpha.conf") == "alpha"
    assert site.call("pkg.info_installed", "alpha")["alpha"]["summary"] == "a test"
    assert calls() == []


def test_a_package_file_is_identified(site, calls):
    with tarfile.open(site.work / "a.apk", "w:gz") as archive:
        archive.add(site.write("info", "pkgname = alpha\npkgver = 1.5-r2\n"), ".PKGINFO")
    found = site.call("lowpkg.bin_pkg_info", str(site.work / "a.apk"))
    assert found == {"name": "alpha", "version": "1.5-r2"}


def test_versions_are_ordered_as_apk_orders_them():
    listing = "1_alpha 1_rc1 1_rc2 1 1-r1 1-r10 1_git1 1_p1 1a 1.01 1.1 1.9 1.10 2"
    ordered = listing.split()
    assert {compare_apk(*pair) for pair in itertools.combinations(ordered, 2)} == {-1}


def test_repositories_keep_their_neighbours(site, calls, monkeypatch):
    file = site.write("work/repositories", "# ours\n/srv/main\n#https://example.test/community")
    monkeypatch.setattr(repositories, "_FILE", str(file))
    results = site.apply("""
        'https://example.test/community': pkgrepo.managed
        '@edge /srv/edge': pkgrepo.managed
        /srv/main: pkgrepo.absent
        bad: pkgrepo.managed
    """)
    assert "a URL or a folder" in results.pop("bad")["comment"]
    assert all(changes_of(results).values())
    assert file.read_text() == "# ours\nhttps://example.test/community\n@edge /srv/edge\n"
