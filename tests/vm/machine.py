"""A Debian guest in QEMU, for the tests that change a kernel. `guest/build.sh` builds its disk.

    machine.py test [PYTEST-ARGUMENT...]   copy this tree in, and run its tests marked `vm`
    machine.py record [PYTEST-ARGUMENT...] the same, and if they pass update tests/vm/recorded
    machine.py run COMMAND                 copy this tree in, and run a shell command in it
    machine.py stop                        end the guest, and drop all that it has changed

A guest is started unless this tree has one, and is left up. VM_DIR names the folder that holds the
disk, which several trees can share.

The guest has SELinux enforcing, four empty disks (/dev/vdb to /dev/vde), and two network cards
(eth0 and eth1) that are wired to each other and to nothing else.
"""

import compileall
import fcntl
import hashlib
import io
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import uuid
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

TREE = Path(__file__).resolve().parents[2]
IMAGE = Path(os.environ.get("VM_DIR", TREE / "build/vm")).resolve()
# Not beside the disk, since a socket's path must be short.
STATE = Path(tempfile.gettempdir(), f"saltern-vm-{hashlib.sha256(bytes(TREE)).hexdigest()[:12]}")

_DISK_SIZE = 512 << 20
_SILENCE_LIMIT = 1800  # seconds
_KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 security=selinux enforcing=1 net.ifnames=0 mitigations=off "
    "cryptomgr.notests panic=-1"
)


def start():
    if not (IMAGE / "disk.img").exists():
        sys.exit(f"{IMAGE} holds no guest; `make test-vm` builds one")
    (STATE / "copied.json").write_text("{}")
    options = [
        "-nodefaults -no-reboot -display none -daemonize -accel tcg -cpu Nehalem -smp 1 -m 2048",
        "-serial file:console.log -monitor unix:monitor,server=on,wait=off -device virtio-rng",
        "-chardev socket,id=agent,path=agent,server=on,wait=off",
        "-device virtio-serial -device virtserialport,chardev=agent,name=agent",
        "-drive file=disk.img,format=raw,if=virtio,snapshot=on",
    ]
    (STATE / "disk.img").unlink(missing_ok=True)
    (STATE / "disk.img").symlink_to(IMAGE / "disk.img")
    for number in range(4):
        with open(STATE / f"scratch{number}", "wb") as disk:
            disk.truncate(_DISK_SIZE)
        options.append(f"-drive file=scratch{number},format=raw,if=virtio,cache=unsafe,discard=on")
    for number in range(2):
        options.append(f"-netdev hubport,id=net{number},hubid=0")
        options.append(f"-device virtio-net,netdev=net{number},romfile=")
    boot = ["-kernel", IMAGE / "kernel", "-initrd", IMAGE / "initrd", "-append", _KERNEL_OPTIONS]
    subprocess.run(["qemu-system-x86_64", *" ".join(options).split(), *boot], cwd=STATE, check=True)
    print(f"Booting; the console is in {STATE}/console.log", file=sys.stderr)


def connect(name):
    """A connection to one of the guest's sockets; None if it is not running."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_SILENCE_LIMIT)
    try:
        connection.connect(str(STATE / name))
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def stop():
    if monitor := connect("monitor"):
        with monitor, suppress(ConnectionError):
            monitor.sendall(b"quit\n")
            while monitor.recv(4096):
                pass
    shutil.rmtree(STATE)


def run(agent, command, stdin=b"", stdout=sys.stdout.buffer):
    """Pass on a command's output as it comes, and return its exit status."""
    request = {"id": uuid.uuid4().hex, "command": command, "stdin": b64encode(stdin).decode()}
    agent.sendall(f"{json.dumps(request)}\n".encode())
    for line in agent.makefile():
        if request["id"] not in line:  # left from a run that was interrupted
            continue
        answer = json.loads(line)
        if "status" in answer:
            return answer["status"]
        stdout.write(b64decode(answer["output"]))
        stdout.flush()
    sys.exit(f"The guest has stopped; see {STATE}/console.log")


def copy_tree(agent):
    """Bring /opt/tree up to date. Bytecode goes too, since compiling there is slow."""
    for folder in ("src", "tests/support"):
        compileall.compile_dir(TREE / folder, quiet=1)
    paths = [TREE / "pyproject.toml", *TREE.glob("src/**/*"), *TREE.glob("tests/**/*")]
    files = {str(p.relative_to(TREE)): p.stat().st_mtime_ns for p in paths if p.is_file()}
    copied = json.loads((STATE / "copied.json").read_text())
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name in (name for name in files if files[name] != copied.get(name)):
            archive.add(TREE / name, name)
    remove = shlex.join(["rm", "-f", "--", *(copied.keys() - files.keys())])
    unpack = "tar -xo --warning=no-timestamp"
    if run(agent, f"mkdir -p /opt/tree && cd /opt/tree && {remove} && {unpack}", packed.getvalue()):
        sys.exit("The tree could not be copied to the guest")
    (STATE / "copied.json").write_text(json.dumps(files))


def fetch_recordings(agent):
    packed = io.BytesIO()
    run(agent, "tar -C /opt/tree/tests/vm -c recorded", stdout=packed)
    subprocess.run(["tar", "-C", TREE / "tests/vm", "-xom"], input=packed.getvalue(), check=True)


def main(action="", *arguments):
    if action not in ("test", "record", "run", "stop"):
        return __doc__
    STATE.mkdir(mode=0o700, exist_ok=True)
    if STATE.lstat().st_uid != os.geteuid():
        return f"{STATE} belongs to another user"
    if action == "stop":
        return stop()
    command = " ".join(arguments)
    if action != "run":
        command = shlex.join(["pytest", "-m", "vm", "--timeout=1500", *(arguments or ["tests/vm"])])
    with open(STATE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the agent serves one caller at a time
        with connect("agent") or start() or connect("agent") as agent:
            copy_tree(agent)
            status = run(agent, f"cd /opt/tree; {command}")
            if action == "record" and status == 0:
                fetch_recordings(agent)
            return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
