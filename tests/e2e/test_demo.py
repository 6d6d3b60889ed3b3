"""`saltern demo`, as a newcomer runs it."""

import re
import signal
from urllib.parse import parse_qs

import httpx
import psutil
import pytest
from support.fleet import Daemon, poll, scaled


def processes_of(folder):
    """Every daemon names the folder in its arguments, and its forks inherit those."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if any(str(folder) in word for word in process.info["cmdline"] or ())
    ]


@pytest.fixture
def scratch(fleet):
    """The folder in which the demo makes its own. What a failing test leaves is killed."""
    fleet.env["TMPDIR"] = str(fleet.root)
    yield fleet.root
    for process in processes_of(fleet.root):
        process.kill()


def assert_nothing_is_left(scratch):
    assert poll(lambda: not processes_of(scratch), 5), processes_of(scratch)
    assert not list(scratch.glob("saltern-demo-*"))


def test_the_demo_converges_reports_health_and_leaves_nothing(fleet, scratch):
    demo = fleet.cli("saltern", "demo")

    assert (demo.returncode, demo.stderr) == (0, "")
    assert re.search(r"^web1 +up +\S+ +ok +\S+$", demo.stdout, re.M)
    assert re.search(r"^web3.paris +up +\S+ +ok, 5 changed", demo.stdout, re.M)
    assert re.search(r"^router1 .* up$", demo.stdout, re.M)
    assert re.search(r"^router2 .* down$", demo.stdout, re.M)
    assert "6 minions, 1 unwell, 1 device" in demo.stdout
    assert re.search(r"^ +\+ +listen 88;$", demo.stdout, re.M)
    assert "Wave 1 (web1): 1 undone" in demo.stdout
    assert "Wave 2 (web2): 1 waiting" in demo.stdout
    assert len(demo.stdout.splitlines()) < 100
    assert_nothing_is_left(scratch)


def test_a_kept_demo_has_a_console_until_it_is_stopped(fleet, scratch):
    demo = fleet.cli("saltern", "demo", "--keep")
    assert demo.returncode == 0, demo.text
    (folder,) = re.findall(r"saltern demo --stop (\S+)", demo.stdout)
    ((root, ticket),) = re.findall(r"(http://\S+)/console/#/ticket\?(\S+)", demo.stdout)

    ping = fleet.cli("salt", "-c", f"{folder}/master", "--out=json", "router*", "test.ping")
    assert ping.data == {"router1": True, "router2": False}
    login = {"eauth": "ticket", "username": "demo", "password": parse_qs(ticket)["code"][0]}
    with httpx.Client(base_url=root, trust_env=False) as browser:
        assert browser.post("/login", json=login).status_code == 200
        assert browser.get("/console/data/fleet").json()["hosts"]["failing"] == ["router2"]
        assert browser.post("/login", json=login).status_code == 401
        another = fleet.cli("saltern", "demo", "--login", folder).stdout.split("code=")[1].strip()
        assert browser.post("/login", json=login | {"password": another}).status_code == 200

    assert len(processes_of(scratch)) >= 10
    assert fleet.cli("saltern", "demo", "--stop", folder).returncode == 0
    assert_nothing_is_left(scratch)


def test_a_closed_terminal_leaves_nothing(fleet, scratch):
    demo = Daemon(fleet, "demo", [str(fleet.bin_dir / "saltern"), "demo", "--keep"]).start()
    assert poll(lambda: "offered its key" in demo.log(), 60, interval=0.05)

    demo.process.send_signal(signal.SIGHUP)

    assert demo.process.wait(scaled(30)) == 130
    assert_nothing_is_left(scratch)


@pytest.mark.parametrize("option", ["--stop", "--login"])
def test_only_the_folder_of_a_demo_is_taken(fleet, tmp_path, option):
    refusal = fleet.cli("saltern", "demo", option, str(tmp_path))

    assert refusal.returncode == 1
    assert "not the folder of a demo" in refusal.stderr
    assert tmp_path.exists()
