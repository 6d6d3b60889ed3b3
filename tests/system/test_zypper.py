"""pkg and pkgrepo with the real zypper and rpm. ZYPPER_BIN is the folder of `zypper`."""

import os

import pytest
from support.packages import build_rpms, change, changes_of
from support.stand_ins import install_recording, take_calls
from support.throwaway import require_tools, root, unavailable  # noqa: F401

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    if not os.environ.get("ZYPPER_BIN"):
        unavailable("needs ZYPPER_BIN")
    require_tools("rpmbuild", "createrepo_c")
    return build_rpms(tmp_path_factory.mktemp("rpms"))


@pytest.fixture
def host(root, repository):  # noqa: F811
    root.copy_in(repository, "/srv/rpms")
    root.copy_in(os.environ["ZYPPER_BIN"], "/usr/bin")
    root.run(["rm", "-f", "/etc/zypp/systemCheck"])  # it asks for an rpm of glibc
    root.configure(grains={"os_family": "Suse"})
    root.write("/root/.rpmmacros", "%_dbpath /var/lib/rpm\n")  # Debian's rpm has another place
    root.run(["rpm", "--install", "/srv/rpms/noarch/base-1.0-1.noarch.rpm"])  # never empty
    return root


@pytest.fixture
def with_repository(host):
    host.write("/etc/zypp/repos.d/test.repo", "[test]\nbaseurl=file:///srv/rpms\ngpgcheck=0\n")
    return host


def test_a_repository_is_added_and_installed_from(host):
    sls = """
        local:
          pkgrepo.managed:
            - url: file:///srv/rpms
            - gpgcheck: False
            - gpgautoimport: True
            - refresh: True
        alpha: {pkg.installed: [version: '1.0', fromrepo: local, hold: True]}
        'pattern:greek': pkg.installed
    """
    assert changes_of(host.apply(sls)) == {
        "local": {"repo": "local"},
        "alpha": change("alpha", "", "1.0-1\nhold"),
        "pattern:greek": change("beta", "", "1:1.0-1") | change("patterns-greek", "", "1.0-1"),
    }
    assert host.salt_call("pkg.get_repo", "local")["autorefresh"] is True
    assert host.salt_call("pkg.list_patterns")["greek"]["installed"] is True
    assert list(host.salt_call("pkg.list_installed_patterns")) == ["greek"]
    install_recording(host, "zypper", "exit 1")
    assert not any(changes_of(host.apply(sls)).values())
    assert take_calls(host) == []


def test_versions_holds_and_removal(with_repository):
    results = with_repository.apply("""
        file:
          pkg.installed:
            - sources: [alpha: /srv/rpms/noarch/alpha-1.0-1.noarch.rpm]
            - skip_verify: True
            - hold: True
        refused: {pkg.installed: [name: alpha, version: '1.5']}
        held: pkg.uptodate
        moved: {pkg.installed: [name: alpha, version: '1.5', update_holds: True]}
        release: {pkg.unheld: [name: alpha]}
        all: pkg.uptodate
        down: {pkg.installed: [name: alpha, version: '<2']}
        latest: {pkg.latest: [name: alpha]}
        greek(letter): pkg.installed
        gone: {pkg.removed: [name: alpha]}
        nothing: pkg.installed
        test: pkgrepo.absent
    """)
    assert "update_holds" in results.pop("refused")["comment"]
    assert "No provider of 'nothing' found" in results.pop("nothing")["comment"]
    changes = changes_of(results)
    assert changes.pop("release")["alpha"]["changes"] == {"old": "hold", "new": ""}
    assert changes == {
        "file": change("alpha", "", "1.0-1\nhold"),
        "held": {},
        "moved": change("alpha", "1.0-1", "1.5-1"),
        "all": change("alpha", "1.5-1", "2.0-1"),
        "down": change("alpha", "2.0-1", "1.5-1"),
        "latest": change("alpha", "1.5-1", "2.0-1"),
        "greek(letter)": change("beta", "", "1:1.0-1"),
        "gone": change("alpha", "2.0-1", "") | change("beta", "1:1.0-1", ""),
        "test": {"repo": "test"},
    }


def test_downloads_and_patches(with_repository):
    host = with_repository
    host.run(["rpm", "--install", "/srv/rpms/noarch/alpha-1.0-1.noarch.rpm"])
    results = host.apply("""
        beta: pkg.downloaded
        fetch: {pkg.patch_downloaded: [name: TEST-1]}
        TEST-1: pkg.patch_installed
        TEST-2: pkg.patch_installed
    """)
    assert results.pop("TEST-2")["comment"] == 'Advisory id "TEST-2" not found'
    assert changes_of(results) == {
        "beta": change("beta", "", "1:1.0-1"),
        "fetch": change("alpha", "", "2.0-1"),
        "TEST-1": change("alpha", "1.0-1", "2.0-1"),
    }
    assert host.salt_call("pkg.list_installed_patches") == {
        "TEST-1": {"installed": True, "summary": "Mend alpha"}
    }
    cached = host.salt_call("pkg.list_downloaded")["beta"]["1:1.0-1"]["path"]
    assert host.exists(cached)
    assert host.salt_call("pkg.clean") is True
    assert not host.exists(cached)
