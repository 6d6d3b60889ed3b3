"""Passwords, sudo, ordinary users and enrolment, in a throwaway root."""

import json

import pytest
from support.sshd import BARE_PYTHON
from support.sshd_inside import PASSWORD, Machine
from support.throwaway import require_tools, throwaway

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def machine():
    require_tools("sshd", "sudo")
    with throwaway() as root:
        yield Machine(root)


def test_sudo_and_logins_work_or_say_why_not(machine):
    machine.root.run(["sh", "-c", "mkdir /small && mount -t tmpfs -o size=300k,mode=755 x /small"])
    bob = {"user": "bob", "port": 2222, "sudo": True, "tty": True}
    machine.roster(
        root={"user": "ada", "sudo": True},
        other={"user": "ada", "sudo": True, "sudo_user": "cy"},
        plain={"user": "cy"},
        asked=bob | {"passwd": PASSWORD},
        unasked=bob,
        wrong=bob | {"passwd": "wrong"},
        no_tty=bob | {"tty": False, "passwd": PASSWORD},
        denied={"user": "dee", "passwd": "wrong", "priv": None},
        full={"user": "ada", "sudo": True, "thin_dir": "/small"},
    )
    answers = machine.ssh("*", "cmd.run", "id -un")
    users = [answers[name] for name in ("root", "other", "plain", "asked")]
    assert users == ["root", "cy", "cy", "root"]
    causes = {
        "unasked": "sudo wants a password",
        "wrong": "sudo refused the password",
        "no_tty": "sudo wants a terminal",
        "denied": "login was denied",
        "full": "disk is full",
    }
    assert {name: answers[name] for name in causes if causes[name] not in answers[name]} == {}


def test_a_password_deploys_a_key_and_shows_nowhere(machine):
    machine.roster(dee={"user": "dee", "priv": None})
    look = "cat /proc/[0-9]*/cmdline"
    first = machine.ssh("dee", "--key-deploy", "--passwd", PASSWORD, "-l", "debug", "-r", look)
    assert "salt-ssh" in first["dee"]["stdout"]
    assert PASSWORD not in first["dee"]["stdout"]
    search = ["grep", "-rlF", PASSWORD, "/var/log/salt", "/var/cache/salt"]
    assert machine.root.run(search, check=False).stdout == ""
    assert machine.ssh("dee", "-r", "id -un")["dee"]["stdout"] == "dee\n"


def test_an_ordinary_user_needs_only_a_project_folder(machine):
    root = machine.root
    saltfile = {"config_dir": ".", "roster": "sshconfig", "ssh_python": BARE_PYTHON}
    root.write("/home/cy/site/Saltfile", json.dumps({"salt-ssh": saltfile}))
    root.write("/home/cy/site/master", "file_roots: {base: [states]}")
    root.write("/home/cy/site/states/note.sls", "/home/cy/note: {file.managed: [contents: hi]}")
    hosts = "Host gate web1\n  HostName 127.0.0.1\nHost web1\n  ProxyJump ada@gate\n"
    root.write("/home/cy/.ssh/config", hosts)
    root.run(["sh", "-c", "cp /srv/ssh/login /home/cy/.ssh/id_ed25519 && chown -R cy /home/cy"])
    script = f"cd site && {root.bin_dir}/salt-ssh web1 state.apply note"
    assert root.run(["su", "-", "cy", "-c", script]).stderr == ""
    assert root.read("/home/cy/note") == "hi\n"


def test_enrolment_gives_a_minion_that_answers_its_master(machine):
    machine.roster(
        web1={"user": "ada", "sudo": True, "grains": {"role": "web"}},
        web2={"user": "ada", "sudo": True},
        unprivileged={"user": "cy"},
    )
    machine.start_master()
    assert machine.ssh("web1", "--enroll=127.0.0.1")["web1"]["service"].startswith("Running")
    assert machine.ask_minion("web1", "grains.get", "role") == "web"
    again = machine.ssh("*", "--enroll=127.0.0.1")
    assert again["web1"]["service"].startswith("Running")
    assert "already sets id to 'web1'" in again["web2"]
    assert "needs root" in again["unprivileged"]
