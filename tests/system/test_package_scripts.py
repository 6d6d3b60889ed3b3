"""The deb and the rpm, around a bundle of a few lines. `make test-packages` uses the real one."""

import io
import subprocess
import sys
import tarfile

import pytest
from support.fleet import poll
from support.installing import BUILD, REMOVE, build_packages, host, install, shell, write_bundle

pytestmark = pytest.mark.system
each_kind = pytest.mark.parametrize("kind", ["deb", "rpm"])


def small_bundle(version, program=None):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz", preset=0) as archive:
        script = program or f"#!/bin/sh\necho {version}\n".encode()
        member = tarfile.TarInfo("saltern/bin/saltern")
        member.size, member.mode = len(script), 0o755
        archive.addfile(member, io.BytesIO(script))
    return packed.getvalue()


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    bundles = {
        "1.0rc1": small_bundle("1.0rc1"),
        "1.0": small_bundle("1.0"),
        "2.0": small_bundle("2.0", b"\x7fELF for another processor"),
    }
    return {key: build_packages(write_bundle(folder, key, data)) for key, data in bundles.items()}


@pytest.fixture
def root():
    with host("sysv") as made:
        yield made


def bundles(root):
    return shell(root, "ls -A /opt | grep saltern | cut -d- -f1-3").split()


@each_kind
def test_an_upgrade_keeps_a_bundle_in_use_and_removal_keeps_keys(root, packages, kind):
    root.write("/etc/salt/pki/minion/minion.curve", "key")
    before = shell(root, "tar -c /etc/salt | sha256sum; ls /etc/init.d")
    install(root, packages["1.0rc1"][kind])
    assert shell(root, "saltern") == "1.0rc1"
    assert "--queue-for" in shell(root, "sh -lc 'man salt'")
    completer = "fpath+=(/usr/share/zsh/site-functions); autoload compinit; compinit -uD"
    assert shell(root, f"zsh -fc '{completer}; echo $_comps[salt]'") == "_saltern"
    assert "__saltern_complete" in shell(root, "fish -c 'complete -c salt-call'")
    assert root.run(["/etc/init.d/saltern-minion", "status"], check=False).returncode == 3
    shell(root, "cp /bin/cat /opt/saltern/job")
    job = root.start(["/opt/saltern/job"], stdin=subprocess.PIPE)
    assert poll(lambda: "/job" in shell(root, "readlink /proc/[0-9]*/exe || :"), 10)

    assert "downgrad" not in install(root, packages["1.0"][kind]).stderr
    assert shell(root, "saltern") == "1.0"
    assert bundles(root) == ["saltern", "saltern-package-1.0", "saltern-package-1.0rc1"]

    job.communicate()
    root.run([*REMOVE[kind], "saltern"])
    assert (bundles(root), root.exists("/etc/logrotate.d/saltern")) == ([], False)
    after = shell(root, "tar -c /etc/salt | sha256sum; ls /etc/init.d")
    assert after == before


@each_kind
def test_a_bundle_that_does_not_run_leaves_the_old_one_in_use(root, packages, kind):
    install(root, packages["1.0"][kind])
    assert "does not run here" in install(root, packages["2.0"][kind], check=False).stderr
    assert (shell(root, "saltern"), bundles(root)) == ("1.0", ["saltern", "saltern-package-1.0"])


@each_kind
def test_a_pip_install_in_the_place_of_the_link_is_refused(root, packages, kind):
    root.write("/opt/saltern/pyvenv.cfg", "mine")
    done = install(root, packages["1.0"][kind], check=False)
    assert (done.returncode, "must be a link" in done.stderr) == (1, True)
    assert (bundles(root), root.exists("/usr/share/saltern")) == (["saltern"], False)


def test_removal_keeps_the_bundle_of_a_converted_minion(root, packages):
    install(root, packages["1.0"]["deb"])
    root.write("/etc/init.d/salt-minion", "command=/opt/saltern/bin/salt-minion")
    assert "Kept /opt/saltern," in root.run([*REMOVE["deb"], "saltern"]).stdout
    assert shell(root, "/opt/saltern/bin/saltern") == "1.0"


def test_logs_are_rotated_only_while_salt_does_not_rotate_them(root, packages):
    control = "Package: salt-common\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
    root.write("/tmp/salt/DEBIAN/control", control)
    root.write("/tmp/salt/DEBIAN/conffiles", "/etc/logrotate.d/salt-common\n")
    root.write("/tmp/salt/etc/logrotate.d/salt-common", "/var/log/salt/minion {\n}\n")
    shell(root, "dpkg-deb --build /tmp/salt && dpkg --install /tmp/salt.deb")
    install(root, packages["1.0"]["deb"])
    assert not root.exists("/etc/logrotate.d/saltern")
    shell(root, "dpkg --purge salt-common")
    assert "/var/log/salt/minion" in root.read("/etc/logrotate.d/saltern")


def test_old_package_managers_can_read_them(packages):
    deb, rpm = packages["1.0rc1"].values()
    listed = subprocess.check_output(["ar", "t", deb], text=True)
    assert listed.split() == ["debian-binary", "control.tar.gz", "data.tar.gz"]
    needs = subprocess.check_output(["rpm", "-qp", "--requires", rpm], text=True).split()
    in_rpm_4_11 = "CompressedFileNames", "FileDigests", "PayloadFilesHavePrefix", "TildeInVersions"
    assert {need[7:-1] for need in needs if need.startswith("rpmlib(")} == set(in_rpm_4_11)
    for package in (deb, rpm):
        subprocess.run(["sha256sum", "-c", f"{package}.sha256"], cwd=package.parent, check=True)


def test_a_damaged_bundle_is_not_packaged(tmp_path):
    archive = write_bundle(tmp_path, "1.0", small_bundle("1.0"))
    archive.write_bytes(archive.read_bytes()[:-9])
    done = subprocess.run([sys.executable, BUILD, archive], capture_output=True, text=True)
    assert done.stderr == f"Cannot build the packages: {archive} does not match its checksum\n"
