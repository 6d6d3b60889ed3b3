"""Programs that take the place of those which would reach the kernel or the network."""

import os

import pytest

from saltern.host.process import which


def install(root, name, script=""):
    """Put a shell script before the real program, and make sure that it is found first."""
    path = f"/usr/local/sbin/{name}"
    root.write(path, f"#!/bin/sh\n{script}\n", mode=0o755)
    assert root.run(["sh", "-c", f"command -v {name}"]).stdout == f"{path}\n"


def install_recording(root, name, script=""):
    """As `install`, for a script whose command lines `take_calls` gives."""
    install(root, name, f'echo {name} "$@" >> /calls\n{script}')


def take_calls(root):
    """The command lines since this was last asked."""
    return root.run(["sh", "-c", "touch /calls; cat /calls; rm /calls"]).stdout.splitlines()


def put_on_path(site, monkeypatch, name, script):
    """As `install`, for a test that runs in this process."""
    program = site.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    assert which(name) == str(program)


@pytest.fixture
def stand_in(site, monkeypatch):
    """Install a program, and give the function that lists its command lines."""

    def install(name, script=""):
        calls = site.write(f"{name}.calls", "")
        put_on_path(site, monkeypatch, name, f'echo "$@" >> {calls}\n{script}')
        return lambda: calls.read_text().splitlines()

    return install
