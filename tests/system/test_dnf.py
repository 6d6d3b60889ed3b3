"""pkg and pkgrepo with the real dnf and rpm."""

import pytest
from support.packages import build_rpms, change, changes_of, use_rpms
from support.throwaway import require_tools, root  # noqa: F401

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    require_tools("dnf", "rpmbuild", "createrepo_c")
    return build_rpms(tmp_path_factory.mktemp("rpms"))


@pytest.fixture
def host(root, repository):  # noqa: F811
    use_rpms(root, repository)
    return root


def test_a_repository_is_added_and_installed_from(host):
    host.run(["rm", "-r", "/etc/yum.repos.d"])
    sls = """
        local: {pkgrepo.managed: [baseurl: 'file:///srv/rpms', gpgcheck: False]}
        alpha.noarch: {pkg.installed: [version: '1.0', fromrepo: local]}
        greek(letter): pkg.installed
    """
    assert changes_of(host.apply(sls)) == {
        "local": {"repo": "local"},
        "alpha.noarch": change("alpha", "", "1.0-1"),
        "greek(letter)": change("beta", "", "1:1.0-1"),
    }
    assert not any(changes_of(host.apply(sls)).values())
    assert host.salt_call("pkg.list_upgrades", refresh=False) == {"alpha": "2.0-1"}
    predicted = host.state("pkg.latest", "alpha", refresh=False, test=True)
    assert (predicted["result"], predicted["changes"]) == (None, change("alpha", "1.0-1", "2.0-1"))


def test_versions_holds_and_removal(host):
    results = host.apply("""
        file: {pkg.installed: [sources: [alpha: /srv/rpms/noarch/alpha-1.0-1.noarch.rpm], hold: 1]}
        refused: {pkg.installed: [name: alpha, version: '1.5']}
        moved: {pkg.installed: [name: alpha, version: '1.5', update_holds: True]}
        release: {pkg.unheld: [name: alpha]}
        all: pkg.uptodate
        down: {pkg.installed: [name: alpha, version: '<2']}
        again: {pkg.installed: [name: alpha, version: '1.5', reinstall: True]}
        rpm -e alpha: cmd.run
        back: {pkg.installed: [name: alpha]}
        purge: {pkg.purged: [name: alpha]}
        nothing: pkg.installed
    """)
    assert "update_holds" in results.pop("refused")["comment"]
    assert "Unable to find a match: nothing" in results.pop("nothing")["comment"]
    changes = changes_of(results)
    assert changes["file"] == change("alpha", "", "1.0-1\nhold")
    assert changes["moved"] == change("alpha", "1.0-1", "1.5-1")
    assert changes["release"]["alpha"]["changes"] == {"old": "hold", "new": ""}
    assert changes["all"] == change("alpha", "1.5-1", "2.0-1")
    assert changes["down"] == change("alpha", "2.0-1", "1.5-1")
    assert changes["again"] == change("alpha", "1.5-1", "1.5-1")
    assert changes["back"] == change("alpha", "", "2.0-1")
    assert changes["purge"] == change("alpha", "2.0-1", "")


def test_a_package_without_files_lists_none(host):
    host.run(["rpm", "--install", "/srv/rpms/noarch/alpha-1.0-1.noarch.rpm"])
    assert host.salt_call("pkg.file_dict", "alpha") == {"errors": [], "packages": {"alpha": []}}


def test_the_functions(host):
    call = host.salt_call
    assert call("pkg.list_repo_pkgs", "alpha") == {"alpha": ["2.0-1", "1.5-1", "1.0-1"]}
    assert call("pkg.install", "beta") == change("alpha", "", "2.0-1") | change(
        "beta", "", "1:1.0-1"
    )
    assert call("pkg.info_installed", "beta")["beta"]["license"] == "MIT"
    assert call("pkg.owner", "/etc/passwd") == ""
    assert call("pkg.refresh_db") is None
    host.run(["rpm", "--erase", "beta"])
    assert call("pkg.autoremove") == change("alpha", "2.0-1", "")


def test_a_repository_with_priority_wins_over_a_newer_version(host):
    host.run(["sh", "-c", "mkdir /srv/own; cp /srv/rpms/noarch/alpha-1.[05]-* /srv/own"])
    host.run(["createrepo_c", "/srv/own"])
    host.write("/etc/yum.repos.d/own.repo", "[own]\nbaseurl=file:///srv/own\npriority=10\n")
    host.write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=0\nbest=True\ncolor=always\n")
    host.run(["rpm", "--install", "/srv/own/alpha-1.0-1.noarch.rpm"])
    assert host.salt_call("pkg.latest_version", "alpha", refresh=False) == "1.5-1"
    assert host.salt_call("pkg.list_upgrades", refresh=False) == {"alpha": "1.5-1"}
    results = host.apply("""
        latest: {pkg.latest: [name: alpha]}
        all: pkg.uptodate
    """)
    assert changes_of(results) == {"latest": change("alpha", "1.0-1", "1.5-1"), "all": {}}
    exact = host.state("pkg.installed", "alpha", version="2.0", refresh=False)
    assert exact["changes"] == change("alpha", "1.5-1", "2.0-1")


def test_groups_and_patches(host):
    host.run(["rpm", "--install", "/srv/rpms/noarch/alpha-1.0-1.noarch.rpm"])
    results = host.apply("""
        TEST-1: pkg.patch_installed
        mandatory: {pkg.group_installed: [name: greek, skip: [alpha]]}
        Greek Letters: pkg.group_installed
        latin: pkg.group_installed
    """)
    assert "cannot be skipped: alpha" in results.pop("mandatory")["comment"]
    assert results.pop("latin")["comment"] == "Group 'latin' not found"
    assert changes_of(results) == {
        "TEST-1": change("alpha", "1.0-1", "2.0-1"),
        "Greek Letters": change("beta", "", "1:1.0-1"),
    }
    assert host.salt_call("pkg.group_list") == {"installed": [], "available": ["Greek Letters"]}
    assert host.salt_call("pkg.list_patches") == {
        "TEST-1": {"installed": True, "summary": ["alpha-1.5-1.noarch"]}
    }
