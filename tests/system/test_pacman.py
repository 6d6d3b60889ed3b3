"""pkg and pkgrepo with the real pacman."""

import itertools
import subprocess

import pytest
from support.packages import build_pacman_packages, change, changes_of
from support.stand_ins import install_recording, take_calls
from support.throwaway import require_tools, root  # noqa: F401

from saltern.modules.pkg.versions import compare_pacman

pytestmark = pytest.mark.system

CONFIG = "[options]\nArchitecture = auto\nSigLevel = Never\n#IgnorePkg =\n\n"
OLD = "[old]\nServer = file:///srv/arch/old\n"


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    require_tools("pacman", "repo-add")
    return build_pacman_packages(tmp_path_factory.mktemp("arch"))


@pytest.fixture
def host(root, repositories):  # noqa: F811
    root.copy_in(repositories, "/srv/arch")
    root.configure(grains={"os_family": "Arch"})
    root.run(["mkdir", "-p", "/var/lib/pacman", "/var/cache/pacman/pkg"])
    root.write("/etc/pacman.conf", CONFIG + "[new]\nServer = file:///srv/arch/new\n\n" + OLD)
    return root


def test_a_repository_is_added_and_installed_from(host):
    host.write("/etc/pacman.conf", CONFIG + OLD)
    sls = """
        new: {pkgrepo.managed: [baseurl: 'file:///srv/arch/new']}
        alpha: {pkg.installed: [hold: True]}
        beta: pkg.installed
    """
    assert changes_of(host.apply(sls)) == {
        "new": {"repo": "new"},
        "alpha": change("alpha", "", "1.0-1\nhold"),  # the first repository decides
        "beta": change("beta", "", "1:1.0-1"),
    }
    assert host.salt_call("pkg.owner", "/etc/beta.conf", "/etc/passwd") == {
        "/etc/beta.conf": "beta",
        "/etc/passwd": "",
    }
    assert host.salt_call("pkg.info_installed", "beta")["beta"]["summary"] == "a test package"
    install_recording(host, "pacman", "exit 1")
    assert not any(changes_of(host.apply(sls)).values())
    assert take_calls(host) == []


def test_versions_holds_and_removal(host):
    before = host.read("/etc/pacman.conf")
    results = host.apply("""
        file:
          pkg.installed: [sources: [alpha: /srv/arch/old/alpha-1.0-1-any.pkg.tar.gz], hold: True]
        refused: {pkg.latest: [name: alpha]}
        held: pkg.uptodate
        release: {pkg.unheld: [name: alpha]}
        all: pkg.uptodate
        down: {pkg.installed: [name: alpha, version: '<2']}
        latest: {pkg.latest: [name: alpha]}
        fetch: {pkg.downloaded: [name: beta]}
        greek: pkg.group_installed
        greek-letter: pkg.installed
        needed: {pkg.removed: [name: alpha]}
        gone: {pkg.purged: [pkgs: [alpha, beta]]}
        nothing: pkg.installed
        old: pkgrepo.absent
    """)
    assert "update_holds" in results.pop("refused")["comment"]
    assert "required by beta" in results.pop("needed")["comment"]
    assert "target not found: nothing" in results.pop("nothing")["comment"]
    changes = changes_of(results)
    assert changes.pop("release")["alpha"]["changes"] == {"old": "hold", "new": ""}
    assert changes == {
        "file": change("alpha", "", "1.0-1\nhold"),
        "held": {},
        "all": change("alpha", "1.0-1", "2.0-1"),
        "down": change("alpha", "2.0-1", "1.0-1"),
        "latest": change("alpha", "1.0-1", "2.0-1"),
        "fetch": change("beta", "", "1:1.0-1"),
        "greek": change("beta", "", "1:1.0-1"),
        "greek-letter": {},
        "gone": change("alpha", "2.0-1", "") | change("beta", "1:1.0-1", ""),
        "old": {"repo": "old"},
    }
    assert host.read("/etc/pacman.conf") == before.removesuffix(OLD)


def test_versions_are_ordered_as_pacman_orders_them():
    require_tools("vercmp")
    versions = [
        "1.0",
        "1.0-1",
        "1.0-2",
        "1.0a",
        "1.0rc1",
        "1.0.a",
        "1.0.1",
        "1..0",
        "1:0.1",
        "1.10",
    ]
    for pair in itertools.combinations(versions, 2):
        assert compare_pacman(*pair) == int(subprocess.check_output(["vercmp", *pair])), pair


def test_the_functions(host):
    call = host.salt_call
    cached = call("pkg.download", "alpha", refresh=True)["alpha"]
    assert call("lowpkg.bin_pkg_info", cached) == {"name": "alpha", "version": "2.0-1"}
    assert call("pkg.group_info", "greek")["default"] == ["alpha", "beta"]
    assert call("pkg.group_install", "greek", skip="beta") == change("alpha", "", "2.0-1")
    assert call("pkg.group_diff", "greek")["default"]["not installed"] == ["beta"]
