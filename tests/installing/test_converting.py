"""An old Salt master converts its minion. `make test-packages` runs these, with Salt 3000."""

import hashlib
import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.fleet import poll
from support.installing import PROJECT, host, service, shell

from saltern.host.bundles import digest_of

ARCHIVE = os.environ.get("SALTERN_TEST_BUNDLE")
OLD_SALT = os.environ.get("SALTERN_TEST_OLD_SALT")
pytestmark = [
    pytest.mark.system,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not OLD_SALT, reason="SALTERN_TEST_OLD_SALT names no Salt"),
]

WORK = "/var/lib/saltern/convert"
NEW_MASTER = "127.0.0.1:14506"
NOBODY = "127.0.0.1:14999"
SALT_SERVICES = {
    "systemd": "[Service]\nExecStart={bin}/salt-minion\n",
    "sysv": """\
        #!/bin/sh
        case $1 in
            start) {bin}/salt-minion -d ;;
            stop) kill $(cat /var/run/salt-minion.pid) ;;
        esac
    """,
    "openrc": """\
        #!/sbin/openrc-run
        command={bin}/salt-minion
        command_args=-d
        pidfile=/var/run/salt-minion.pid
    """,
}


class Site:
    """Salt's master and minion, and beside them a Saltern master with a copy of the keys."""

    def __init__(self, root, init, old_bin):
        self.root, self.old_bin = root, old_bin
        unit, script = "/lib/systemd/system/salt-minion.service", "/etc/init.d/salt-minion"
        self.service = unit if init == "systemd" else script
        root.write(self.service, SALT_SERVICES[init].format(bin=old_bin), 0o755)
        root.write("/etc/salt/minion", "id: web\nmaster: 127.0.0.1\nacceptance_wait_time: 1")
        root.write("/etc/salt/master", "interface: 127.0.0.1\nauto_accept: true\nworker_threads: 3")
        for file in (PROJECT / "examples/migration/saltern").iterdir():
            root.write(f"/srv/salt/saltern/{file.name}", file.read_bytes())
        root.write(f"/srv/salt/{Path(ARCHIVE).name}", Path(ARCHIVE).read_bytes())
        root.run([f"{old_bin}/salt-master", "-d"])
        service(root, "salt-minion", "start")
        assert poll(lambda: self.old("test.ping") is True, 120)

    def start_new_master(self):
        settings = "interface: 127.0.0.1\nroot_dir: /new\nret_port: 14506\npublish_port: 14505"
        self.root.write("/new/etc/salt/master", settings)
        shell(self.root, "cp -a /etc/salt/pki /new/etc/salt/")
        self.root.run([f"{self.root.bin_dir}/saltern", "migrate", "-c/new/etc/salt", "--no-check"])
        self.root.run([f"{self.root.bin_dir}/salt-master", "-c/new/etc/salt", "-d"])

    def old(self, *words):
        return self._ask(f"{self.old_bin}/salt", *words)

    def new(self, *words):
        return self._ask(f"{self.root.bin_dir}/salt", "-c/new/etc/salt", *words)

    def convert(self, *words, **pillar):
        pillar = {"package": f"salt://{Path(ARCHIVE).name}", "master": NEW_MASTER} | pillar
        option = f"pillar={json.dumps({'saltern': pillar})}"
        return self.old("-t120", "state.apply", "saltern.convert", option, *words)

    def outcome(self):
        assert poll(lambda: not self.root.exists(f"{WORK}/step"), 120, 1)
        return self.root.read(f"{WORK}/log")

    def reboot(self):
        """End the minion and the script that watches it, and start the service as a boot does."""
        if self.root.exists("/run/systemd/system"):
            shell(self.root, "systemctl stop saltern-switch")
        else:
            shell(self.root, "kill -KILL -$(cat /var/run/saltern-switch.pid)")
        service(self.root, "salt-minion", "stop")
        shell(self.root, "rm -f /var/run/saltern-switch*")
        service(self.root, "salt-minion", "start")

    def _ask(self, command, *words):
        options = [word for word in words if word.startswith("-")]
        job = [word for word in words if word not in options]
        said = self.root.run([command, "--out=json", *options, "web", *job], check=False).stdout
        return json.loads(said).get("web") if said.startswith("{") else said


@contextmanager
def salt_site(init):
    old_bin = Path(OLD_SALT).absolute()
    with host(init, share=[old_bin]) as root:
        yield Site(root, init, old_bin)


def failures(results):
    assert isinstance(results, dict), results
    return "\n".join(str(state) for state in results.values() if state["result"] is False)


@pytest.mark.parametrize("init", SALT_SERVICES)
def test_a_minion_converts_with_its_identity_and_reverts(init):
    with salt_site(init) as site:
        site.start_new_master()
        original = site.root.read(site.service)
        assert failures(site.convert("test=True")) == ""
        assert not site.root.exists(WORK)

        assert failures(site.convert()) == ""
        assert "Converted" in site.outcome()
        assert site.new("grains.get", "pythonexecutable").startswith("/opt/saltern-")
        assert shell(site.root, f"pgrep -fc '{site.old_bin}/salt-[m]inion' || :") == "0"
        digest = hashlib.sha256(Path(ARCHIVE).read_bytes()).hexdigest()
        unpacked = shell(site.root, "readlink -f /opt/saltern")
        assert digest_of(site.root.from_outside(unpacked)) == digest
        [again] = site.new("state.apply", "saltern.convert").values()
        assert (again["result"], again["changes"]) == (True, {})

        assert failures(site.new("state.apply", "saltern.revert")) == ""
        assert "Switched back to Salt" in site.outcome()
        assert poll(lambda: site.old("test.ping") is True, 120)
        assert site.root.read(site.service) == original
        assert shell(site.root, "find /etc/salt /etc/systemd -name '*saltern*'") == ""


@pytest.mark.parametrize("init", SALT_SERVICES)
def test_a_minion_that_does_not_link_goes_back_even_after_a_reboot(init):
    with salt_site(init) as site:
        assert failures(site.convert(master=NOBODY, rehearse=False, timeout=20)) == ""
        linked = ["/opt/saltern/bin/saltern", "linked"]
        assert poll(lambda: NOBODY in site.root.run(linked, check=False).stderr, 60)
        site.reboot()
        assert "has not linked within 20 seconds: " in site.outcome()
        assert poll(lambda: site.old("test.ping") is True, 120)
        assert shell(site.root, "pgrep -fc '^/opt/saltern' || :") == "0"


def test_a_minion_that_is_down_can_be_reverted_by_hand():
    with salt_site("systemd") as site:
        site.start_new_master()
        assert failures(site.convert(master=[NEW_MASTER])) == ""
        assert "Converted" in site.outcome()
        service(site.root, "salt-minion", "stop")
        site.root.run(["sh", f"{WORK}/switch-service", "revert"])
        assert "Switched back to Salt" in site.outcome()
        assert poll(lambda: site.old("test.ping") is True, 120)


def test_a_host_stays_on_salt_and_says_why():
    with salt_site("sysv") as site:
        root, pid = site.root, site.root.read("/var/run/salt-minion.pid")
        root.write("/srv/salt/cut.tar.xz", Path(ARCHIVE).read_bytes()[:100_000])
        root.write("/tmp/other/bin/saltern", b"\x7fELF for another processor", 0o755)
        shell(root, "tar -cJf /srv/salt/other.tar.xz -C /tmp other")
        shell(root, "mkdir /small && mount -t tmpfs -o size=1m tmpfs /small")
        for pillar, cause in [
            ({"package": ""}, "Set the pillar saltern:package"),
            ({"package": "salt://cut.tar.xz"}, "Unexpected end of input"),
            ({"package": "salt://other.tar.xz"}, "needs a bundle for Linux"),
            ({"prefix": "/small/saltern"}, "No space left on device"),
            ({"timeout": "5m"}, "number of seconds"),
        ]:
            assert cause in failures(site.convert(**pillar))
            assert shell(root, "ls -A /opt /small | grep saltern || :") == ""
        assert f"No link to the master at {NOBODY}" in failures(site.convert(master=NOBODY))
        shell(root, "rm /etc/init.d/salt-minion")
        assert "looked for systemd, and for /etc/init.d/salt-minion" in failures(site.convert())
        assert (root.exists(f"{WORK}/step"), root.read("/var/run/salt-minion.pid")) == (False, pid)
