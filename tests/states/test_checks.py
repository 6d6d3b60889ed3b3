"""The states that look at disks, load, processes and certificates."""

import subprocess
import sys
import uuid

import pytest
from support.converging import refusal


def fake_module(site, name, source):
    site.write(f"states/_modules/{name}.py", source)
    site.call("saltutil.sync_modules")


@pytest.mark.parametrize(
    ("limits", "result", "words"),
    [
        ({"maximum": "90%"}, True, "in acceptable range"),
        ({"maximum": 50}, False, "used space is above maximum of 50 % at 75 %"),
        ({"minimum": 30, "free": True}, False, "available space is below minimum of 30 % at 25"),
        ({"minimum": "100KB", "free": True, "absolute": True}, True, "in acceptable range"),
        ({"maximum": 101}, False, "range [0, 100]"),
        ({"maximum": "1G", "absolute": True}, False, "whole number of KB"),
        ({"maximum": 5, "minimum": 9}, False, "must be less than"),
    ],
)
def test_disk_status(site, limits, result, words):
    usage = {"/data": {"used": "300", "available": "100", "capacity": "75%"}}
    fake_module(site, "disk", f"def usage(): return {usage}")
    found = site.state("disk.status", "/data", **limits)
    assert (found["result"], words in found["comment"]) == (result, True), found


def test_disk_status_of_a_folder(site):
    found = site.state("disk.status", site.work, minimum=1, absolute=True, free=True)
    assert (found["result"], list(found["data"])) == (True, [str(site.work)])
    assert "neither a mount point" in refusal(site, "disk.status", site.work / "none")


def test_loadavg(site):
    fake_module(site, "status", "def loadavg(): return {'1-min': 2.5}")
    assert site.state("status.loadavg", "1-min", maximum=3)["data"] == 2.5
    assert "above maximum of 0" in refusal(site, "status.loadavg", "1-min", maximum=0)
    assert "not available" in refusal(site, "status.loadavg", "2-min")


@pytest.mark.no_second_run("a process takes a moment to exit")
def test_processes(site):
    mark = uuid.uuid4().hex
    assert "not found" in refusal(site, "status.process", mark)
    assert site.state("process.absent", mark)["comment"] == "No matching processes running"
    script = "print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-Ic", script, mark], **pipes) as child:
        child.stdout.readline()
        assert site.state("status.process", mark)["data"] == str(child.pid)
        assert site.state("process.absent", mark, signal=9)["changes"] == {"killed": [child.pid]}
        assert child.wait() == -9


def test_valid_certificate(site):
    key = site.call("x509.create_private_key", algo="ec")

    def issue(**dates):
        text = site.call("x509.create_certificate", signing_private_key=key, CN="shop", **dates)
        return site.write("work/shop.crt", text)

    path = issue(days_valid=10)
    assert site.state("tls.valid_certificate", path, weeks=1)["result"] is True
    assert "less than 14 days" in refusal(site, "tls.valid_certificate", path, weeks=2)
    issue(not_before="2001-01-01 00:00:00", not_after="2002-01-01 00:00:00")
    assert refusal(site, "tls.valid_certificate", path) == "Certificate is expired"
    issue(not_before="2101-01-01 00:00:00", not_after="2102-01-01 00:00:00")
    assert refusal(site, "tls.valid_certificate", path) == "Certificate is not yet valid"
