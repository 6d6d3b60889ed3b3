"""The deb and the rpm around the real bundle. `make test-packages` runs these."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.fleet import poll
from support.installing import (
    BUILD,
    PROJECT,
    REMOVE,
    build_packages,
    host,
    install,
    service,
    shell,
    write_bundle,
)
from support.throwaway import require_tools

from saltern import __version__

ARCHIVE = os.environ.get("SALTERN_TEST_BUNDLE")
pytestmark = [
    pytest.mark.system,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not ARCHIVE, reason="SALTERN_TEST_BUNDLE names no archive"),
]

REMOVE_PYTHON = """
rm -rf /usr/bin/python* /usr/lib/python* /usr/lib/*/libpython* /usr/local/*/*python*
! command -v python3 python python2
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    return build_packages(write_bundle(folder, __version__, Path(ARCHIVE).read_bytes()))


@pytest.fixture(scope="module")
def later_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("later")
    return build_packages(write_bundle(folder, "99.0", Path(ARCHIVE).read_bytes()))


def salt(root, *words):
    done = root.run(["/opt/saltern/bin/salt", "--out=json", "web", *words], check=False)
    return json.loads(done.stdout)["web"] if done.returncode == 0 else None


@pytest.mark.parametrize(
    ("kind", "init"), [("deb", "systemd"), ("rpm", "systemd"), ("rpm", "sysv"), ("deb", "openrc")]
)
def test_a_host_without_python_runs_a_highstate_and_upgrades_itself(
    packages, later_packages, kind, init
):
    with host(init) as root:
        shell(root, REMOVE_PYTHON)
        root.write("/etc/salt/minion", "id: web\nmaster: 127.0.0.1")
        root.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true")
        root.write("/srv/salt/top.sls", "base: {'*': [motd]}")
        root.write("/srv/salt/motd.sls", "/etc/motd: {file.managed: [contents: {{ grains.id }}]}")
        install(root, packages[kind])
        for name in ("saltern-master", "saltern-minion"):
            assert service(root, name, "status", check=False) == 3
            service(root, name, "start")
            service(root, name, "status")
        assert poll(lambda: salt(root, "test.ping"), 60)
        assert salt(root, "state.apply")
        assert root.read("/etc/motd") == "web\n"
        assert shell(root, "sh -lc 'command -v salt-call'") == "/opt/saltern/bin/salt-call"

        later, old = later_packages[kind], shell(root, "readlink -f /opt/saltern")
        root.write(f"/tmp/later.{kind}", later.read_bytes())
        upgrade = "dpkg -i" if kind == "deb" else "rpm -U --nodeps"
        root.write(
            "/srv/salt/upgrade.sls",
            f"{upgrade} /tmp/later.{kind}: cmd.run\n"
            "/etc/after: {ini.options_present: [sections: {a: {b: c}}]}",
        )
        jid = shell(root, "/opt/saltern/bin/salt --async web state.apply upgrade").split()[-1]
        look_up = ["/opt/saltern/bin/salt-run", "--out=json", "jobs.lookup_jid", jid]
        assert poll(lambda: "/etc/after" in root.run(look_up, check=False).stdout, 120, 2)
        results = json.loads(root.run(look_up).stdout)["web"]
        assert [state["result"] for state in results.values()] == [True, True]
        assert f"Kept {old}," in str(results)
        assert poll(lambda: "package-99.0" in str(salt(root, "grains.get", "pythonexecutable")), 60)

        kept = shell(root, "find /etc/salt -type f | grep -v keys.db- | sort")
        root.run([*REMOVE[kind], "saltern"])
        assert shell(root, "find /etc/salt -type f | grep -v keys.db- | sort") == kept
        assert "minion.curve" in kept
        assert poll(lambda: "saltern" not in shell(root, "readlink /proc/[0-9]*/exe || :"), 20)


def test_a_link_that_the_master_has_switched_is_never_taken_back(packages, later_packages):
    with host("sysv") as root:
        install(root, packages["deb"])
        shell(root, "cd /opt; cp -al saltern/ saltern-new; ln -sfn saltern-new saltern")
        assert "stays at saltern-new" in install(root, packages["deb"]).stdout
        root.run([*REMOVE["deb"], "saltern"])
        assert shell(root, "echo /opt/saltern*") == "/opt/saltern /opt/saltern-new"
        install(root, later_packages["deb"])
        assert shell(root, "readlink /opt/saltern").startswith("saltern-package-99.0-")
        assert root.exists("/opt/saltern-new/bin/saltern")


def test_salts_service_is_left_alone_until_ours_is_started(packages):
    with host("systemd") as root:
        root.write("/lib/systemd/system/salt-minion.service", "[Service]\nExecStart=/bin/sleep 1d")
        root.write("/usr/bin/salt-call", "#!/bin/sh", 0o755)
        root.configure(master="127.0.0.1")
        service(root, "salt-minion", "start")
        install(root, packages["deb"])
        assert service(root, "salt-minion", "is-active") == 0
        assert shell(root, "sh -lc 'command -v salt-call'") == "/usr/bin/salt-call"
        service(root, "saltern-minion", "start")
        assert service(root, "salt-minion", "is-active", check=False) == 3


def test_the_linters_find_no_errors(packages):
    require_tools("lintian", "logrotate", "rpmlint", "shellcheck")
    subprocess.run(["lintian", "--fail-on=error", packages["deb"]], check=True)
    files = [*PROJECT.glob("packaging/**/*"), *PROJECT.glob("examples/migration/*/*")]
    scripts = [file for file in files if file.is_file() and file.read_bytes().startswith(b"#!")]
    subprocess.run(["shellcheck", *scripts], check=True)
    with host("sysv") as root:
        # For rpmlint, a package that is not signed with a known key is an error.
        root.write(archive := f"/tmp/signed/{Path(ARCHIVE).name}", Path(ARCHIVE).read_bytes())
        signing = f"""
            cd /tmp/signed && sha256sum {archive} >{archive}.sha256
            export GNUPGHOME=$(mktemp -d)
            gpg --batch --passphrase '' --quick-generate-key tester rsa2048
            gpg --export --armor >key && rpm --import key
            SIGNING_KEY=tester {sys.executable} {BUILD} {archive}
        """
        shell(root, signing)
        assert " 0 errors" in shell(root, "rpmlint /tmp/signed/*.rpm")
        root.write("/var/log/salt/minion", "a line")
        root.write(
            "/tmp/rotation", (BUILD.parent / "files/usr/share/saltern/logrotate").read_text()
        )
        shell(root, "logrotate --force /tmp/rotation")
        assert shell(root, "ls /var/log/salt").split() == ["minion", "minion.1"]
