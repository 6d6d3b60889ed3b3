"""Only `host` knows Linux from FreeBSD. `make test-portable` runs the whole suite as on FreeBSD."""

import os
import re
import subprocess
import sys
from pathlib import Path

import portable_probe
import pytest
from support import probing

import saltern
from saltern.host import freebsd

SOURCES = Path(saltern.__file__).parent
NAMES = "|".join(" ".join(portable_probe.LINUX_ONLY.values()).split())
CALLS = re.compile(
    rf"""[."]({NAMES}|O_PATH|memfd_create|eventfd|prctl|malloc_trim|renameat2|inotify_\w+)\b"""
    r"""|\bos\.(unshare|setns)\b|CDLL\(None|(bind|connect)\(f?b?"\\0"""
)
PATHS = re.compile(r"""["']/(proc|sys)\b""")


def faults(part, text):
    if part == "host":
        return []
    patterns = [CALLS] if part in portable_probe.READS_KERNEL_TABLES else [CALLS, PATHS]
    return [found[0] for pattern in patterns for found in pattern.finditer(text)]


def test_no_linux_only_name_is_used_outside_host():
    files = (path.relative_to(SOURCES) for path in SOURCES.rglob("*.py"))
    found = {str(file): faults(file.parts[0], (SOURCES / file).read_text()) for file in files}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize("line", ["os.setxattr(p)", 'getattr(os, "O_PATH")', 'open("/proc/1")'])
def test_such_a_name_is_noticed(line):
    assert faults("daemon", line)


def test_the_calls_for_freebsd_give_what_those_for_linux_do(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("""
import os, socket
from saltern.host import attributes, files, kernel, sockets

assert not kernel.IS_LINUX
print(kernel.boot_id(), kernel.resident_bytes(os.getpid()) > 2**20)
os.mkdir(deep := "d" * 120)
with socket.socket(socket.AF_UNIX) as server, sockets.socket_address(f"{deep}/s") as address:
    server.bind(address)
print(os.listdir(deep), sockets.peer_uid(socket.socketpair()[0]))
files.replace_file("file", b"new")
files.set_access("file", mode=0o640)
print(attributes.read_attributes("file"))
""")
    (file := tmp_path / "file").touch()
    os.setxattr(file, "user.one", b"1")
    os.setxattr(file, "user.empty", b"")
    env = os.environ | {"PROBE_PORTABLE": "1", "PYTHONPATH": str(probing.FOLDER)}
    said = subprocess.check_output([sys.executable, program], cwd=tmp_path, env=env, text=True)
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
    assert said.splitlines()[:2] == [f"{boot} True", f"['s'] {os.getuid()}"]
    assert "'user.one': b'1'" in said and "'user.empty': b''" in said
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o640)


@pytest.mark.parametrize(("flags", "appends"), [("wa", True), ("w", False), ("", False)])
def test_freebsds_fuser_tells_whether_a_file_is_appended_to(tmp_path, monkeypatch, flags, appends):
    (fuser := tmp_path / "fuser").write_text(f'#!/bin/sh\nprintf "%s:{flags}\\n" "$1" >&2\n')
    fuser.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert freebsd.is_open_for_appending("/var/log/mail") is appends
