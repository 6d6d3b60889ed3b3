"""Packages and init systems, in throwaway roots."""

import hashlib
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.throwaway import require_tools, throwaway

PROJECT = Path(__file__).parents[2]
BUILD = PROJECT / "packaging/packages/build.py"
# The root's rpm database is empty, so it cannot know that glibc and tar are there.
INSTALL = {"deb": ["dpkg", "--install"], "rpm": ["rpm", "--upgrade", "--nodeps", "--oldpackage"]}
REMOVE = {"deb": ["dpkg", "--purge"], "rpm": ["rpm", "--erase"]}


def write_bundle(folder, version, content):
    archive = folder / f"saltern-{version}-linux-x86_64.tar.xz"
    folder.mkdir(exist_ok=True)
    archive.write_bytes(content)
    Path(f"{archive}.sha256").write_text(f"{hashlib.sha256(content).hexdigest()}  {archive.name}\n")
    return archive


def build_packages(archive):
    require_tools("dpkg-deb", "rpmbuild")
    built = subprocess.check_output([sys.executable, BUILD, archive], text=True).splitlines()
    return {path.rpartition(".")[2]: Path(path) for path in built}


def install(root, package, check=True):
    root.write(f"/tmp/{package.name}", package.read_bytes())
    return root.run([*INSTALL[package.suffix[1:]], f"/tmp/{package.name}"], check=check)


def shell(root, script):
    return root.run(["sh", "-ec", script]).stdout.strip()


@contextmanager
def host(init, share=()):
    """A root with "systemd", "sysv" or "openrc", and none of this machine's services."""
    if init == "openrc":
        require_tools("openrc-run")
    with throwaway(systemd=init == "systemd", share=share) as root:
        shell(root, "rm -rf /etc/init.d/* /etc/runlevels/*/* /usr/sbin/policy-rc.d /opt/saltern*")
        if init == "openrc":
            root.write("/etc/init.d/localmount", "#!/sbin/openrc-run\nstart() { :; }\n", 0o755)
            root.write("/run/openrc/softlevel", "default")
            shell(root, "rc-update --update")  # makes the folders for the services' states
        else:
            shell(root, "rm -f /sbin/openrc-run")
        yield root


def service(root, name, verb, check=True):
    has_systemd = root.exists("/run/systemd/system")
    command = ["systemctl", verb, name] if has_systemd else [f"/etc/init.d/{name}", verb]
    return root.run(command, check=check).returncode
