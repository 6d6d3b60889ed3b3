"""The archive that `make bundle` leaves, used as on a host. `make test-bundle` runs these."""

import hashlib
import json
import os
import ssl
import subprocess
import zipfile
from pathlib import Path

import pytest

ARCHIVE = os.environ.get("SALTERN_TEST_BUNDLE")
OLD_GLIBC = os.environ.get("SALTERN_TEST_OLD_GLIBC")
pytestmark = pytest.mark.skipif(not ARCHIVE, reason="SALTERN_TEST_BUNDLE names no archive")

EXTENSION = {
    "greeter/__init__.py": "",
    "greeter/modules/__init__.py": "",
    "greeter/modules/greeter.py": "def hello():\n    return 'hello'\n",
    "greeter-1.dist-info/entry_points.txt": "[salt.loader]\ngreeter = greeter\n",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run(["tar", "-xf", ARCHIVE, "-C", folder], check=True)
    [unpacked] = folder.iterdir()
    return unpacked.rename(folder / "moved to a 'new' place")


class Host:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        self.extras = folder / "extras"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"}
        self.env["SALTERN_EXTRAS"] = str(self.extras)
        (folder / "minion").write_text(f"id: web\nmaster: 127.0.0.1\nroot_dir: {folder}\n")

    def run(self, *command, status=0):
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def call(self, *words, before=()):
        command = *before, self.home / "bin/salt-call", "--local", "-c", self.folder, "--out=json"
        return json.loads(self.run(*command, *words))["local"]

    def python(self, source):
        return self.run(self.home / "python/bin/saltern-python", "-c", source).strip()

    def pip(self, *words, status=0):
        return self.run(self.home / "bin/salt-pip", *words, status=status)

    def break_python_settings(self):
        user_site = self.folder / ".local/lib/python3.11/site-packages"
        user_site.mkdir(parents=True)
        for name in ("yaml.py", "usercustomize.py", "sitecustomize.py"):
            (user_site / name).write_text("import os; os._exit(9)")
        self.env |= {"PYTHONHOME": "/nowhere", "PYTHONPATH": str(user_site)}


@pytest.fixture
def host(home, tmp_path):
    return Host(home, tmp_path)


def make_wheel(folder, name, files):
    metadata = {
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{name}-1.dist-info/RECORD": "",
    }
    path = folder / f"{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in (files | metadata).items():
            wheel.writestr(member, text)
    return path


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_the_checksum_is_the_archives():
    archive = Path(ARCHIVE)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert Path(f"{archive}.sha256").read_text() == f"{digest}  {archive.name}\n"


def test_every_command_starts_through_links_and_writes_nothing_in_the_bundle(host):
    before = snapshot(host.home)
    (host.folder / "current").symlink_to(host.home)
    names = sorted(os.listdir(host.home / "bin"))
    assert {"salt", "salt-api", "salt-minion", "salt-pip", "saltern"} <= set(names)
    for name in names:
        (host.folder / name).symlink_to(f"current/bin/{name}")
        assert "usage" in host.run(f"./{name}", "--help").lower()
    assert snapshot(host.home) == before


def test_the_hosts_python_settings_are_ignored_but_passed_on_to_commands(host):
    host.break_python_settings()
    seen = dict(line.split("=", 1) for line in host.call("cmd.run", "env").splitlines())
    assert seen.items() >= {k: v for k, v in host.env.items() if k != "LANG"}.items()
    added = {name for name in seen.keys() - host.env.keys() if not name.startswith("LC_")}
    assert added <= {"PWD", "SHLVL", "_", "LANGUAGE"}


def test_a_python_started_by_a_daemon_is_isolated_too(host):
    host.break_python_settings()
    python = host.call("grains.get", "pythonexecutable")
    assert host.run(python, "-c", "import yaml; print(yaml.__file__)").startswith(str(host.home))


def test_a_command_can_execute_itself_again(host):
    host.break_python_settings()
    host.env["LC_ALL"] = "C"  # without UTF-8 mode, a command starts again to turn it on
    python = host.home / "python/bin/salt-call", "-I", "-X", "utf8=0"
    # The first -X wins, so the option is hidden from the second start.
    source = (
        "import runpy, sys; del sys.argv[0]; sys.orig_argv[2:] = sys.argv;"
        "assert sys.getfilesystemencoding() == 'ascii'; runpy.run_path(sys.argv[0])"
    )
    assert host.call("test.echo", "é", before=(*python, "-c", source)) == "é"


def test_the_hosts_certificates_are_trusted_unless_others_are_named(host):
    count = "import ssl; print(len(ssl.create_default_context().get_ca_certs()))"
    trusted = ssl.create_default_context(cafile="/etc/ssl/certs/ca-certificates.crt")
    assert int(host.python(count)) == len(trusted.get_ca_certs()) > 0
    host.env["SSL_CERT_FILE"] = os.devnull
    assert host.python(count) == "0"


def test_the_hosts_time_zones_come_first(host):
    assert host.python("import zoneinfo; print(zoneinfo.TZPATH[0])") == "/usr/share/zoneinfo"


def test_salt_pip_keeps_extensions_outside_the_bundle(host):
    host.break_python_settings()
    before = snapshot(host.home)
    host.pip("install", "--no-index", make_wheel(host.folder, "greeter", EXTENSION))
    assert host.call("greeter.hello") == "hello"
    assert snapshot(host.home) == before

    upgraded = host.folder / "upgraded"
    host.run("cp", "-r", host.home, upgraded)
    host.home = upgraded
    assert host.call("greeter.hello") == "hello"
    host.pip("uninstall", "--yes", "greeter")
    assert not list(host.extras.rglob("greeter*"))


def test_salt_pip_builds_from_source(host):
    """pip gives its build a backend through PYTHONPATH."""
    wheel = make_wheel(host.folder, "greeter", EXTENSION)
    build = f"lambda to, *_, **__: os.path.basename(shutil.copy({str(wheel)!r}, to))"
    make_wheel(host.folder, "backend", {"backend.py": f"import os, shutil\nbuild_wheel = {build}"})
    (source := host.folder / "source").mkdir()
    (source / "pyproject.toml").write_text(
        "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n"
    )
    host.break_python_settings()
    host.pip("install", "--no-index", "--find-links", host.folder, source)
    assert host.call("greeter.hello") == "hello"


def test_salt_pip_leaves_the_bundled_libraries_alone(host):
    wheel = make_wheel(host.folder, "msgpack", {"msgpack.py": ""})
    assert "constraint" in host.pip("install", "--no-index", wheel, status=1)
    host.pip("uninstall", "--yes", "msgpack")
    assert host.python("import msgpack; print(msgpack.__file__)").startswith(str(host.home))


def test_a_missing_extra_is_to_be_installed_with_salt_pip(host):
    advice = host.python("from saltern.errors import *; print(how_to_install('devices'))")
    assert advice == f"run {host.home}/bin/salt-pip install 'saltern[devices]'"


def test_the_pip_state_installs_among_the_extras(host):
    wheel = make_wheel(host.folder, "greeter", EXTENSION)
    host.call("state.single", "pip.installed", str(wheel), "no_index=True")
    assert list(host.extras.rglob("greeter.py"))


@pytest.mark.skipif(not OLD_GLIBC, reason="SALTERN_TEST_OLD_GLIBC names no sysroot")
def test_it_runs_on_glibc_2_17(host):
    tools = Path(OLD_GLIBC).resolve()
    [loader] = tools.glob("*-conda-linux-gnu/sysroot/lib64/ld-2.17.so")
    host.run("cp", "-r", host.home, host.folder / "old")
    host.home = host.folder / "old"
    # Run as a command, this loader breaks position-independent programs, so Python must name it.
    python = host.home / "python/bin/python3.11"
    host.run(tools / "bin/patchelf", "--set-interpreter", loader, python)
    for library in loader.parent.glob("*.so.*"):
        if not (link := host.home / "python/lib" / library.name).exists():
            link.symlink_to(library)

    native = "bz2, ctypes, lzma, sqlite3, ssl, cryptography.x509, msgspec, psutil, regex, yaml, zmq"
    mapped = host.python(f"import {native}; print(open('/proc/self/maps').read())").splitlines()
    libraries = {line[line.index("/") :] for line in mapped if ".so" in line}
    assert str(loader.with_name("libc-2.17.so")) in libraries
    assert all(path.startswith((str(host.home), str(loader.parent))) for path in libraries)

    motd = host.folder / "motd"
    host.call("state.single", "file.managed", str(motd), "contents=hello")
    assert motd.read_text() == "hello\n"
    host.run(host.home / "bin/saltern", "demo")
