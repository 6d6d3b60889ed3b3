"""A disposable copy of this machine, in which real tools can run as root.

It is an overlay of `/` whose changes go to memory, in private user, mount, PID, network, UTS, IPC
and cgroup namespaces. Only loopback is up, the kernel's settings are read-only, there are no disks,
and root inside can change none of that. The kernel may still load a module that a program needs.
Test files take a fixture with `from support.throwaway import root`, and are marked `system`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import pytest

import saltern
from support import probing

BIN = os.path.dirname(sys.executable)
_KEEPER = Path(__file__).with_suffix(".sh")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Where the state checks look for what a dry run's programs changed.
_WATCHED = "/etc:/home:/var/spool/cron"
# These reach past every namespace: modules, the clock, raw devices, the kernel's logs.
_DENIED = (
    "-sys_module,-sys_time,-sys_boot,-sys_rawio,-sys_pacct,-sys_tty_config,-mknod,-syslog,"
    "-audit_control,-audit_write,-mac_admin,-wake_alarm"
)


class UnavailableError(Exception):
    """This machine cannot provide a throwaway root."""


class ThrowawayRoot:
    """Use it as a context manager. Every path that a method takes is a path inside the root.

    `bin_dir` holds the `salt-call` to run. `share` names folders of the host that must show
    inside even if they are on another file system. With `systemd`, that is process 1.
    """

    def __init__(self, bin_dir=BIN, share=(), systemd=False):
        if os.geteuid() != 0:
            raise UnavailableError("a throwaway root needs root")
        if missing := [t for t in ("unshare", "nsenter", "setpriv", "ip") if not _which(t)]:
            raise UnavailableError(f"a throwaway root needs {', '.join(missing)}")
        self.bin_dir = str(bin_dir)
        self.settings = {}
        self._scratch = tempfile.mkdtemp(prefix="throwaway-")
        init = "systemd" if systemd else "idle"
        script = ["sh", _KEEPER, "keep", self._scratch, init, _DENIED]
        self._keeper = subprocess.Popen(
            ["unshare", "--mount", *script, *_other_mounts([bin_dir, *share])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"PATH": _SYSTEM_PATH},
            start_new_session=True,  # so that Ctrl-C leaves it to clean up
            text=True,
        )
        try:
            self._pid = self._await_start()
            self.configure(id="web01.example.test", file_client="local", enable_fqdns_grains=False)
            if systemd:
                # For Salt: systemd-run finds its scope by its cgroup, which it cannot see here.
                self.configure(**{"systemd.scope": False})
                self._await_systemd()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        """End every process of the root, and drop its files."""
        if self._keeper.returncode is None:
            self._keeper.communicate(timeout=60)
            os.rmdir(self._scratch)

    def run(self, argv, *, check=True, stdin="", env=None, timeout=170):
        """Run a program and return its CompletedProcess, in bytes if `stdin` is bytes."""
        done = subprocess.run(
            self._inside(argv, env),
            input=stdin,
            capture_output=True,
            text=isinstance(stdin, str),
            timeout=timeout,
        )
        probing.collect_faults(self.from_outside)
        if check and done.returncode:
            raise AssertionError(f"{argv} ended with {done.returncode}: {done.stdout}{done.stderr}")
        return done

    def start(self, argv, *, env=None, **popen):
        """Start a program and return its Popen. It ends with the root at the latest."""
        return subprocess.Popen(self._inside(argv, env), **popen)

    def from_outside(self, path):
        """Where this process finds a file of the root. The path must lead through no link."""
        return Path(f"/proc/{self._pid}/root{path}")

    # Files go through programs inside: seen from here, an absolute link would lead to the host.

    def read(self, path):
        return self.run(["cat", "--", path]).stdout

    def exists(self, path):
        return self.run(["test", "-e", path, "-o", "-L", path], check=False).returncode == 0

    def write(self, path, content, mode=None):
        """Write a file, and the folders above it. Text is dedented."""
        data = dedent(content).encode() if isinstance(content, str) else content
        self.run(["sh", "-c", 'mkdir -p "$(dirname "$0")" && cat >"$0"', path], stdin=data)
        if mode is not None:
            self.run(["chmod", f"{mode:o}", path])

    def copy_in(self, host_folder, path):
        """Copy what a folder of the host holds to the folder `path`."""
        packed = subprocess.check_output(["tar", "-C", host_folder, "-c", "."])
        self.run(["sh", "-c", 'mkdir -p "$0" && tar -C "$0" -xo', path], stdin=packed)

    def configure(self, **settings):
        """Add to the minion's config. States are in /srv/salt and pillar in /srv/pillar."""
        self.settings |= settings
        self.write("/etc/salt/minion", json.dumps(self.settings))

    def salt_call(self, function, /, *args, **kwargs):
        """Return what a function returned, or the text of its error."""
        words = [arg if isinstance(arg, str) else json.dumps(arg) for arg in args]
        words += [f"{key}={json.dumps(value)}" for key, value in kwargs.items()]
        command = [f"{self.bin_dir}/salt-call", "--local", "--out=json", "--", function, *words]
        done = self.run(command, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout)["local"] if done.stdout else done.stderr.strip()

    def state(self, function, name, /, test=False, **arguments):
        """Run one state and return its result."""
        listed = [{key: value} for key, value in {"name": str(name), **arguments}.items()]
        return self.apply(json.dumps({"it": {function: listed}}), "yaml", test=test)["it"]

    def apply(self, sls, renderer=None, /, **kwargs):
        """Apply SLS text and return the results by state ID, in the order of the run."""
        self.write("/srv/salt/main.sls", f"#!{renderer}\n{sls}" if renderer else sls)
        results = self.salt_call("state.apply", "main", **kwargs)
        assert isinstance(results, dict), results
        ordered = sorted(results.items(), key=lambda item: item[1]["__run_num__"])
        return {key.split("_|-")[1]: result for key, result in ordered}

    def _inside(self, argv, env):
        variables = {"PATH": _SYSTEM_PATH, "HOME": "/root", "LANG": "C.UTF-8"}
        variables |= probing.environment(PROBE_SCRATCH=_WATCHED) | (env or {})
        spaces = ["--user", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"]
        return [
            *(_which("nsenter"), f"--target={self._pid}", *spaces),
            *(_which("setpriv"), f"--bounding-set={_DENIED}", "--inh-caps=-all"),
            *("env", "-i", *(f"{key}={value}" for key, value in variables.items())),
            *map(str, argv),
        ]

    def _await_start(self):
        said = []
        for line in self._keeper.stdout:
            if line.startswith("ready "):
                return int(line.split()[1])
            if line == "failed\n":
                break
            said.append(line)
        raise UnavailableError(f"cannot make a throwaway root: {''.join(said).strip()}")

    def _await_systemd(self):
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            answer = self.run(["systemctl", "is-system-running"], check=False)
            if answer.stdout.strip() in ("running", "degraded"):
                return
            time.sleep(0.05)
        raise UnavailableError(f"systemd does not boot here: {answer.stdout}{answer.stderr}")


def _which(tool):
    return shutil.which(tool, path=_SYSTEM_PATH)


def _other_mounts(share):
    """The file systems that the root needs besides `/`, outermost first."""
    needed = [__file__, saltern.__file__, sys.executable, sys.prefix, sys.base_prefix, *share]
    paths = [Path(path).resolve() for path in ("/usr", "/etc", "/var", "/opt", *needed)]
    above = {str(folder) for path in paths for folder in (path, *path.parents)}
    return sorted(folder for folder in above - {"/"} if os.path.ismount(folder))


def unavailable(reason):
    """Skip the test; in CI, where nothing may skip, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_tools(*tools):
    if missing := [tool for tool in tools if not _which(tool)]:
        unavailable(f"needs {', '.join(missing)}")


@contextmanager
def throwaway(**options):
    """A ThrowawayRoot for a fixture of any scope."""
    try:
        made = ThrowawayRoot(**options)
    except UnavailableError as error:
        unavailable(str(error))
    with made:
        yield made


@pytest.fixture
def root():
    with throwaway() as made:
        yield made


@pytest.fixture
def systemd_root():
    with throwaway(systemd=True) as made:
        yield made
