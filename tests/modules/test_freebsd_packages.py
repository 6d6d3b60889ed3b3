# ruff: noqa: F811
"""FreeBSD's pkg, on a stand-in that answers as pkg 2 does."""

import itertools

import pytest
from support.packages import change, changes_of
from support.stand_ins import stand_in  # noqa: F401

from saltern.errors import ArgumentError
from saltern.modules.pkg.freebsd import repositories

PKG = r"""
db=$PKG_DBDIR/local.sqlite
for last; do :; done
case "$*" in
"query -a %n %v %o %k") cat $db;;
"query -a"*) printf 'nginx\t1.24.0_2,3\twww/nginx\n';;
"query %Fp"*) echo /usr/local/sbin/nginx;;
which*) echo nginx-1.24.0_2,3;;
rquery*nginx) printf 'nginx\twww/nginx\t1.26.1,3\n';;
rquery*) exit 1;;
"upgrade --dry-run"*) grep -q '1.24.* 0$' $db || exit 0
    printf 'Installed packages to be UPGRADED:\n\tnginx: 1.24.0_2,3 -> 1.26.1,3 [FreeBSD]\n\n'
    exit 1;;
install*|upgrade*) echo nginx 1.26.1,3 www/nginx 0 > $db;;
delete*) : > $db;;
lock*) sed -i 's/ 0$/ 1/' $db;;
unlock*) sed -i 's/ 1$/ 0/' $db;;
audit*) echo '1 problem(s) in 1 installed package(s) found.'; exit 1;;
esac
"""
SYSTEM = """# To disable: echo "FreeBSD: { enabled: no }" > FreeBSD.conf
FreeBSD: {
  url: "pkg+https://pkg.example.test/${ABI}/quarterly", # enabled: no
  mirror_type: "srv",
  env: { priority: 9 },
  enabled: yes
}
"""


@pytest.fixture
def calls(site, stand_in, monkeypatch):
    site.configure(grains={"os_family": "FreeBSD"})
    site.write("work/local.sqlite", "nginx 1.24.0_2,3 www/nginx 0\n")
    site.write("work/system/FreeBSD.conf", SYSTEM)
    monkeypatch.setenv("PKG_DBDIR", str(site.work))
    monkeypatch.setattr(repositories, "_SYSTEM", str(site.work / "system"))
    monkeypatch.setattr(repositories, "_LOCAL", str(site.work / "local"))
    return stand_in("pkg", PKG)


def test_holds_upgrades_and_removal(site, calls):
    results = site.apply("""
        hold: {pkg.installed: [name: nginx, version: '1.24.0_2,3', hold: True]}
        held: pkg.uptodate
        release: {pkg.unheld: [name: nginx]}
        all: pkg.uptodate
        gone: {pkg.removed: [name: www/nginx]}
        back: {pkg.installed: [name: nginx, version: '>=1.26,3']}
    """)
    changes = changes_of(results)
    assert changes.pop("release")["nginx"]["changes"] == {"old": "hold", "new": ""}
    assert changes == {
        "hold": change("nginx", "", "hold"),
        "held": {},
        "all": change("nginx", "1.24.0_2,3", "1.26.1,3"),
        "gone": change("nginx", "1.26.1,3", ""),
        "back": change("nginx", "", "1.26.1,3"),
    }
    assert "install -U -- nginx-1.26.1,3" in calls()


def test_a_converged_run_asks_once(site, calls):
    assert changes_of(
        site.apply("nginx: pkg.installed\nwww/nginx: pkg.installed\nvim: pkg.removed")
    )
    assert calls() == ["query -a %n %v %o %k"]


def test_the_functions(site, calls):
    assert site.call("pkg.lock", "nginx") is True
    assert site.call("pkg.locked", "www/nginx") is True
    assert site.call("pkg.list_locked") == ["nginx-1.24.0_2,3"]
    assert site.call("pkg.get_selections", "ng*") == {"hold": ["nginx"]}
    assert site.call("pkg.list_locks") == {"nginx": {"type": "package"}}
    assert site.call("pkg.unlock", "nginx") is True
    assert site.call("pkg.audit").startswith("1 problem(s)")
    assert site.call("lowpkg.list_pkgs", "nginx", "vim") == {"nginx": "1.24.0_2,3"}
    assert site.call("lowpkg.info", "nginx")["nginx"]["origin"] == "www/nginx"
    assert site.call("lowpkg.owner", "/usr/local/sbin/nginx") == "nginx"
    assert site.call("lowpkg.file_list", "nginx")["files"] == ["/usr/local/sbin/nginx"]
    assert site.call("lowpkg.file_dict", "vim")["errors"] == ["vim is not installed"]


def test_versions_are_ordered_as_ports_are(site, calls):
    listing = "1.0pl1 1.0alpha2 1.0rc1 1.0 1.0_1 1.0+1 1.0.1 1.0a 1.0a1 1.9 1.10 0.1,1"
    ordered = listing.split()
    for older, newer in itertools.pairwise(ordered):
        assert site.call("lowpkg.version_cmp", older, newer) == -1
    assert site.call("pkg.version_cmp", "1.0", "1.0.0") == 0


def test_the_systems_repository_is_overridden_and_never_edited(site, calls):
    result = site.state("pkgng.update_packaging_site", "https://mirror.example.test/${ABI}")
    assert result["changes"]["mirror_type"] == {"old": "srv", "new": "none"}
    assert site.state("pkgrepo.managed", "FreeBSD", enabled=False, url="file:///x")["result"]
    assert (site.work / "local/FreeBSD.conf").read_text() == (
        'FreeBSD: {\n  url: "file:///x",\n  mirror_type: "none",\n  enabled: false,\n}\n'
    )
    assert (site.work / "system/FreeBSD.conf").read_text() == SYSTEM
    with pytest.raises(ArgumentError, match="enabled: False"):
        site.call("pkg.del_repo", "FreeBSD")


def test_a_repository_is_added_and_removed(site, calls):
    added = site.state("pkgrepo.managed", "own", baseurl="file:///srv/own", priority=5)
    assert added["changes"] == {"repo": "own"}
    assert site.call("pkg.get_repo", "own")["priority"] == "5"
    assert site.state("pkgrepo.absent", "own")["changes"] == {"repo": "own"}
    assert not (site.work / "local/own.conf").exists()
