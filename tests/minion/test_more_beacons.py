"""The beacons besides inotify, load, service and the two for usage."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from support.throwaway import require_tools

from saltern.errors import SalternError
from saltern.modules.beacons.loading import open_beacon

PACKAGES = """
import json

def _read(name, kind):
    with open("@WORK@/packages") as file:
        return json.load(file).get(name, {}).get(kind, "")

def version(name): return _read(name, "installed")
def latest_version(name, refresh): return _read(name, "newer")
"""

# It has its own network, mounts and processes, so it changes nothing of this host's.
IN_NAMESPACES = """
import json, os, subprocess, sys
from support.fleet import poll
from saltern.modules.beacons.loading import open_beacon

def sh(command): subprocess.run(command, shell=True, check=True)

sh("mount -t tmpfs none /run && mount -t tmpfs none /var/log")
sh("mkdir -p /run/systemd/journal /run/systemd/journald.conf.d")
with open("/run/systemd/journald.conf.d/quiet.conf", "w") as file:
    file.write("[Journal]\\nReadKMsg=no\\nAudit=\\nStorage=volatile\\n")
with open("/run/machine-id", "w") as file:
    file.write("1" * 32 + "\\n")
sh("mount --bind /run/machine-id /etc/machine-id")
subprocess.Popen(["/lib/systemd/systemd-journald"])
poll(lambda: os.path.exists("/run/systemd/journal/stdout"), 30)

rule = {"app": {"SYSLOG_IDENTIFIER": "app", "PRIORITY": 3}}
journal = open_beacon(CTX, "journald", {"services": rule})
rule = {"^l": {"mtu": None, "carrier": {"onvalue": 0}, "ipaddr": None}}
network = open_beacon(CTX, "network_settings", {"interfaces": rule})
seen = [journal.poll(), network.poll()]
for word in ("one", "two"):
    sh(f"echo no | systemd-cat -t app -p info; echo {word} | systemd-cat -t app -p err")
    seen.append([[e["tag"], e["PRIORITY"], e["MESSAGE"]] for e in poll(journal.poll, 30)])
sh("ip link set lo mtu 1400 up")
print(json.dumps([*seen, journal.poll(), network.poll(), network.poll()]))
"""


@pytest.fixture
def beacon(site):
    opened = []

    def start(name, **options):
        opened.append(open_beacon(site.context(), name, options))
        return opened[-1]

    yield start
    for each in opened:
        each.close()


def test_log_follows_a_file(site, beacon):
    file = site.write("work/log", "error old\n")
    log = beacon("log", file=str(file), tags={"bad": {"regex": "error"}})

    def after(text, mode="a"):
        with open(file, mode) as out:
            out.write(text)
        return [event["raw"] for event in [*log.poll(), *log.poll()]]

    assert log.poll() == []
    assert after("fine\nerror one\r\nerror tw") == ["error one"]
    assert after("o\n") == ["error two"]
    assert after("error cut\n", "w") == ["error cut"]
    with open(file, "a") as old:
        file.rename(site.work / "log.1")
        old.write("error late\n")
    assert after("error new\n") == ["error late", "error new"]


def test_cert_info(site, beacon):
    key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=web1")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 7, now, now + timedelta(30))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("web1")]), False)
    path = str(site.write("cert.pem", draft.sign(key, None).public_bytes(Encoding.PEM)))
    assert beacon("cert_info", files=[{path: {"notify_days": 10}}]).poll() == []
    (event,) = beacon("cert_info", files=[path, f"{path}.gone"]).poll()
    (found,) = event["certificates"]
    assert (found["subject"], found["serial_number"], found["has_expired"]) == (
        'CN="web1"',
        7,
        False,
    )
    assert found["extensions"] == [{"ext_name": "subjectAltName", "ext_data": "DNS:web1"}]
    assert list(event["errors"]) == [f"{path}.gone"]


def test_pkg_reports_changes(site, beacon):
    site.write("sysroot/var/cache/salt/minion/extmods/modules/pkg.py", PACKAGES)
    pkg, seen = beacon("pkg", pkgs=["a"]), []
    for state in ({}, {"installed": "1"}, {"installed": "1"}, {"installed": "1", "newer": "2"}):
        site.write("work/packages", json.dumps({"a": state}))
        seen += [(event["status"], event["version"]) for event in pkg.poll()]
    assert seen == [("installed", "1"), ("upgrade", "2")]


@pytest.mark.linux
def test_watchdog(site, beacon):
    watchdog = beacon("watchdog", directories={str(site.work): {"mask": ["create", "move"]}})
    watchdog.poll()
    site.write("work/a", "text").rename(site.work / "b")
    changes = [(event["path"], event["change"]) for event in watchdog.poll()]
    assert changes == [(f"{site.work}/a", "created"), (f"{site.work}/a", "moved")]


@pytest.mark.linux
def test_those_that_report_what_is_so(beacon):
    me = psutil.Process().name()
    wanted = {me: "running", "no-such-one": "stopped", "nor-this": "running"}
    assert beacon("ps", processes=wanted).poll() == [{me: "Running"}, {"no-such-one": "Stopped"}]
    assert list(beacon("status", loadavg=["1-min"]).poll()[0]["data"]["loadavg"]) == ["1-min"]
    assert len(beacon("status").poll()[0]["data"]) == 5
    assert beacon("swapusage", percent="101%").poll() == []
    (event,) = beacon("network_info", interfaces={"lo": {"errin": 0}}).poll()
    assert (event["interface"], event["network_info"]["errin"]) == ("lo", 0)
    assert beacon("network_info", interfaces={"lo": {"type": "greater", "errin": 0}}).poll() == []


def test_salt_monitor_hides_secrets(site, beacon):
    site.configure(db={"password": "hunter2-hunter2"})
    calls = ["test.false", {"config.get": {"args": ["db"], "kwargs": [{"default": 1}]}}]
    (event,) = beacon("salt_monitor", salt_fun=calls).poll()
    assert (event["salt_fun"], event["kwargs"]) == ("config.get", {"default": 1})
    assert list(event["ret"]) == ["password"] and "hunter2" not in str(event)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("log", {"file": "/a", "tags": {"a": {"regex": "("}}}, "bad regular expression"),
        ("journald", {"services": {"a": {"--file": "b"}}}, "in capitals"),
        ("network_settings", {"interfaces": {"lo": {"mut": None}}}, "mtu"),
        ("network_info", {"interfaces": {"lo": {"type": "less"}}}, "equal or greater"),
        ("ps", {"processes": {"a": "up"}}, "running or stopped"),
        ("status", {"lodavg": ["all"]}, "status.loadavg"),
        ("pkg", {"pkgs": "a"}, "must be a list"),
    ],
)
def test_bad_options_are_named(beacon, name, options, cause):
    with pytest.raises(SalternError, match=cause):
        beacon(name, **options)


@pytest.mark.system
def test_the_real_journal_and_interfaces(site):
    require_tools("unshare", "ip", "journalctl", "systemd-cat")
    start = (
        f"import sys; sys.path[:0] = {sys.path!r}\n"
        "from pathlib import Path; from support.site import Site\n"
        f"CTX = Site(Path({str(site.work)!r})).context()\n"
    )
    unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc"]
    done = subprocess.run(
        [*unshare, sys.executable, "-c", start + IN_NAMESPACES], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *journal, (event,), again = json.loads(done.stdout)
    assert journal == [[], [], [["app", 3, "one"]], [["app", 3, "two"]], []]
    assert (event["interface"], sorted(event["change"]), again) == ("lo", ["ipaddr", "mtu"], [])
