"""Small repositories of real packages, and throwaway roots that know of no others."""

import subprocess
from pathlib import Path

DEB_REPOSITORY = "deb [trusted=yes] file:/srv/debs stable main"

# Each is (suite, name, version, further control fields, postinst).
_DEBS = [
    ("stable", "alpha", "1.0-1", "", ""),
    ("stable", "alpha", "1.5-1", "", ""),
    ("stable", "alpha", "2.0-1", "", ""),
    ("edge", "alpha", "3.0-1", "", ""),
    ("stable", "beta", "1:1.0-1", "Depends: alpha\nRecommends: gamma\n", ""),
    ("stable", "gamma", "1.0-1", "Provides: greek-letter, alpha\n", ""),
    ("stable", "broken", "1.0-1", "", "echo the widget is jammed >&2; exit 1"),
    ("stable", "curious", "1.0-1", "", 'read -r _; echo "$DEBIAN_FRONTEND" >/asked'),
]
_RPMS = [
    ("alpha", "1.0", ""),
    ("alpha", "1.5", ""),
    ("alpha", "2.0", ""),
    ("beta", "1.0", "Epoch: 1\nRequires: alpha\nProvides: greek(letter)"),
    ("patterns-greek", "1.0", "Requires: beta\nProvides: pattern() = greek"),
    ("base", "1.0", ""),
]
_ADVISORY = """<updates><update from="test" status="stable" type="security" version="1">
<id>TEST-1</id><title>Mend alpha</title><issued date="1600000000"/><description>None.</description>
<pkglist><collection><package name="alpha" epoch="0" version="1.5" release="1" arch="noarch">
<filename>alpha-1.5-1.noarch.rpm</filename></package></collection></pkglist></update></updates>"""
_GROUPS = """<comps><group><id>greek</id><name>Greek Letters</name><description>Some.</description>
<uservisible>true</uservisible><packagelist><packagereq type="mandatory">alpha</packagereq>
<packagereq type="default">beta</packagereq><packagereq type="optional">patterns-greek</packagereq>
</packagelist></group></comps>"""
# Each is (repository, name, version, further lines of .PKGINFO).
_PACMAN_PACKAGES = [
    ("old", "alpha", "1.0-1", "group = greek"),
    ("new", "alpha", "2.0-1", "group = greek"),
    ("new", "beta", "1:1.0-1", "group = greek\ndepend = alpha\nprovides = greek-letter"),
]


def build_debs(folder: Path) -> Path:
    """Return a repository with the suites `stable` and `edge`, signed by its `key.asc`."""
    repository = folder / "repository"
    for suite, name, version, fields, postinst in _DEBS:
        build_deb(folder, repository / "pool" / suite, name, version, fields, postinst)
    home = folder / "gnupg"
    home.mkdir(mode=0o700)
    gpg = ["gpg", "--batch", f"--homedir={home}", "--passphrase="]
    architecture = _run(["dpkg", "--print-architecture"]).strip()
    try:
        _run([*gpg, "--quick-generate-key", "Test <test@example.test>", "ed25519", "sign"])
        (repository / "key.asc").write_text(_run([*gpg, "--armor", "--export"]))
        for suite, fields in (("stable", ""), ("edge", "NotAutomatic: yes\n")):
            top = repository / "dists" / suite
            index = top / "main" / f"binary-{architecture}" / "Packages"
            index.parent.mkdir(parents=True)
            index.write_text(_run(["apt-ftparchive", "packages", f"pool/{suite}"], repository))
            release = f"Suite: {suite}\n{fields}" + _run(["apt-ftparchive", "release", "."], top)
            (top / "InRelease").write_text(_run([*gpg, "--clearsign"], stdin=release))
    finally:
        _run(["gpgconf", f"--homedir={home}", "--kill", "all"])
    return repository


def build_deb(scratch: Path, pool: Path, name, version, fields="", postinst=""):
    """The package holds one configuration file, /etc/NAME.conf."""
    tree = scratch / f"{name}_{version.split(':')[-1]}"
    for part in (tree / "DEBIAN", tree / "etc", pool):
        part.mkdir(parents=True, exist_ok=True)
    (tree / "DEBIAN/control").write_text(
        f"Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}"
        "Maintainer: Test <test@example.test>\nDescription: a test package\n"
    )
    (tree / "DEBIAN/conffiles").write_text(f"/etc/{name}.conf\n")
    (tree / f"etc/{name}.conf").write_text(f"{version}\n")
    (tree / "DEBIAN/postinst").write_text(f"#!/bin/sh\n{postinst}\n")
    (tree / "DEBIAN/postinst").chmod(0o755)
    _run(["dpkg-deb", "-Znone", "--root-owner-group", "--build", tree, pool / f"{tree.name}.deb"])


def use_debs(root, repository):
    root.copy_in(repository, "/srv/debs")
    gone = "/etc/apt/sources.list.d/* /etc/apt/apt.conf.d/* /var/lib/apt/lists/*"
    root.run(["sh", "-c", f"rm -rf {gone}; chmod -R a+rX /srv/debs"])
    root.write(
        "/etc/apt/sources.list", f"{DEB_REPOSITORY}\n{DEB_REPOSITORY.replace('stable', 'edge')}\n"
    )
    root.write("/etc/apt/apt.conf.d/count", 'APT::Update::Pre-Invoke {"echo >>/refreshes";};\n')


def build_rpms(folder: Path) -> Path:
    for name, version, fields in _RPMS:
        spec = folder / "package.spec"
        spec.write_text(
            f"Name: {name}\nVersion: {version}\nRelease: 1\nSummary: a test package\n"
            f"License: MIT\nBuildArch: noarch\n{fields}\n%description\nNone.\n%files\n"
        )
        places = [f"--define=_topdir {folder}", f"--define=_dbpath {folder}/db"]
        _run(["rpmbuild", *places, "-bb", spec])
    (folder / "comps.xml").write_text(_GROUPS)
    (folder / "updateinfo.xml").write_text(_ADVISORY)
    _run(["createrepo_c", f"--groupfile={folder}/comps.xml", folder / "RPMS"])
    _run(["modifyrepo_c", folder / "updateinfo.xml", folder / "RPMS/repodata"])
    return folder / "RPMS"


def use_rpms(root, repository):
    root.copy_in(repository, "/srv/rpms")
    root.configure(providers={"pkg": "yumpkg"})
    root.write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=0\nbest=True\n")
    root.write("/etc/dnf/vars/releasever", "9\n")
    root.write("/etc/yum.repos.d/test.repo", "[test]\nname=Test\nbaseurl=file:///srv/rpms\n")
    lock_list = "/etc/dnf/plugins/versionlock.list"
    root.write("/etc/dnf/plugins/versionlock.conf", f"[main]\nenabled=1\nlocklist={lock_list}\n")
    root.write(lock_list, "")


def build_pacman_packages(folder: Path) -> Path:
    """Return a folder with the repositories `old` and `new`. A package holds /etc/NAME.conf."""
    for repository, name, version, fields in _PACMAN_PACKAGES:
        tree, place = folder / f"{name}{repository}", folder / "repositories" / repository
        (tree / "etc").mkdir(parents=True)
        place.mkdir(parents=True, exist_ok=True)
        (tree / f"etc/{name}.conf").write_text(version)
        (tree / ".PKGINFO").write_text(
            f"pkgname = {name}\npkgver = {version}\narch = any\npkgdesc = a test package\n"
            f"size = 5\nbuilddate = 1600000000\n{fields}\n"
        )
        package = place / f"{name}-{version}-any.pkg.tar.gz"
        _run(["tar", "-C", tree, "-czf", package, ".PKGINFO", "etc"])
        _run(["repo-add", place / f"{repository}.db.tar.gz", package])
    return folder / "repositories"


def changes_of(results):
    failures = {key: each["comment"] for key, each in results.items() if each["result"] is False}
    assert not failures, failures
    return {key: result["changes"] for key, result in results.items()}


def change(name, old, new):
    return {name: {"old": old, "new": new}}


def _run(argv, cwd=None, stdin=""):
    done = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
