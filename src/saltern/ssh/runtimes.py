"""Choosing a Python for a host, and the libraries to send for it.

Saltern's own source suits any Python. Its libraries are compiled, so the choices are, in order:

1. the host's Python with the controller's libraries, if both are the same kind of Python;
2. the bundle, which has its own Python;
3. the host's Python with the wheels for it, which the controller's pip fetches.
"""

import glob
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from typing import IO

from msgspec import Struct

import saltern
from saltern.config import MasterConfig
from saltern.host.release import PACKAGES
from saltern.ssh.archives import Archive, archive_of, as_roots, cached, stamp_of
from saltern.ssh.causes import HostError

OWN_SUFFIX = EXTENSION_SUFFIXES[0]  # it names the version of Python, the processor and the libc
_ONLY_ON_CONTROLLERS = ("saltern", "dulwich", "rich")
_INDIRECT = ("_cffi_backend", "_yaml", "six", "typing_extensions")
_FOR_USERS_MODULES = ("requests", "certifi", "idna")
_BUNDLES_PYTHON = "python/bin/saltern-python"
_PIP_TIMEOUT = 600


class Python(Struct, frozen=True):
    suffix: str
    version: str
    glibc: str  # "-" with another libc
    path: str


class Runtime(Struct, frozen=True):
    archive: Archive
    python: Python | None  # None for the bundle

    def interpreter(self, folder: str) -> str:
        if self.python:
            return self.python.path
        return f"{folder}/{self.archive.name}/{_BUNDLES_PYTHON}"


def own_code(config: MasterConfig) -> Archive:
    return _own_code(_cache_of(config))


def own_libraries(config: MasterConfig) -> Archive:
    return _own_libraries(_cache_of(config))


def runtimes_for(config: MasterConfig, machine: str, pythons: list[Python]) -> Iterator[Runtime]:
    """Each is made only when those before it have turned out not to work."""
    for python in pythons:
        if python.suffix == OWN_SUFFIX:
            yield Runtime(own_libraries(config), python)
    if bundle := _bundle(config, machine):
        yield Runtime(bundle, None)
    if pythons:
        yield Runtime(_wheels(_cache_of(config), machine, pythons[0]), pythons[0])


def remedy(machine: str) -> str:
    version = ".".join(map(str, sys.version_info[:2]))
    return (
        f"Set ssh_bundle to a bundle for {machine} (`make bundle`), or install Python {version} "
        "on the host, with -r or ssh_pre_flight."
    )


def _cache_of(config: MasterConfig) -> str:
    return os.path.join(config.cachedir, "ssh")


@cache
def _own_code(folder: str) -> Archive:
    return archive_of(folder, "code", {"saltern": saltern.__path__[0]})


@cache
def _own_libraries(folder: str) -> Archive:
    members: dict[str, str] = {}
    for name in (*PACKAGES, *_INDIRECT, *_FOR_USERS_MODULES):
        if name not in _ONLY_ON_CONTROLLERS and (spec := find_spec(name)) and spec.origin:
            path = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
            # A wheel keeps the shared libraries that it needs beside it, as in `pyzmq.libs`.
            beside = glob.glob(f"{glob.escape(os.path.dirname(path))}/*{name}.libs")
            members |= {os.path.basename(each): each for each in (path, *beside)}
    # `requests` needs this too. It works without its compiled parts, which can lie outside it.
    if (spec := find_spec("charset_normalizer")) and spec.origin:
        sources = glob.glob(f"{glob.escape(os.path.dirname(spec.origin))}/*.py")
        members |= {f"{spec.name}/{os.path.basename(each)}": each for each in sources}
    return archive_of(folder, "libraries", members)


def _bundle(config: MasterConfig, machine: str) -> Archive | None:
    if config.ssh_bundle:
        path = _bundle_file(os.path.expanduser(config.ssh_bundle), machine)
        if path:
            inputs = path, stamp_of(os.stat(path))
            return cached(_cache_of(config), "bundle", inputs, lambda to: _repack(path, to))
    home = os.path.dirname(sys.base_prefix)
    if machine == os.uname().machine and os.path.exists(os.path.join(home, _BUNDLES_PYTHON)):
        members = {name: os.path.join(home, name) for name in os.listdir(home)}
        return archive_of(_cache_of(config), "bundle", members, whole=True)
    return None


def _bundle_file(setting: str, machine: str) -> str | None:
    if not os.path.exists(setting):
        raise HostError(f"It needs the bundle, and ssh_bundle names {setting}, which is missing.")
    if os.path.isdir(setting):
        pattern = f"{glob.escape(setting)}/saltern-*-linux-{glob.escape(machine)}.tar.xz"
        return max(glob.glob(pattern), key=os.path.getmtime, default=None)
    named = re.search(r"-linux-(\w+)\.tar", os.path.basename(setting))
    return None if named and named[1] != machine else setting


def _repack(path: str, output: IO[bytes]) -> None:
    """Many hosts lack xz. The folder at the top goes too."""
    import lzma
    import tarfile

    try:
        with tarfile.open(path, "r|*") as source, tarfile.open(fileobj=output, mode="w|") as tar:
            for entry in source:
                content = source.extractfile(entry) if entry.isfile() else None
                entry.name, entry.pax_headers = entry.name.partition("/")[2], {}
                if entry.islnk():
                    entry.linkname = entry.linkname.partition("/")[2]
                if entry.name:
                    tar.addfile(entry, content)
    except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
        raise HostError(f"The bundle {path} is damaged: {error}.") from None


def _wheels(folder: str, machine: str, python: Python) -> Archive:
    """What `pip install` would choose on the host."""
    from importlib import metadata

    from packaging.requirements import Requirement

    needed = (Requirement(line) for line in metadata.requires("saltern") or ())
    wanted = [
        str(each) for each in needed if not (each.marker or each.name in _ONLY_ON_CONTROLLERS)
    ]
    options = [f"--python-version={python.version}", "--only-binary=:all:", "--no-compile"]
    options += [f"--platform={platform}_{machine}" for platform in _platforms(python)]

    def write(output: IO[bytes]) -> None:
        import subprocess
        import tarfile
        import tempfile

        with tempfile.TemporaryDirectory(dir=folder) as target:
            pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
            failure = f"pip could not fetch libraries for its Python {python.version}."
            try:
                done = subprocess.run(
                    [*pip, "--no-input", f"--target={target}", *options, *wanted],
                    capture_output=True,
                    timeout=_PIP_TIMEOUT,
                )
            except subprocess.TimeoutExpired:
                raise HostError(f"{failure} It took too long. {remedy(machine)}") from None
            if done.returncode:
                last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise HostError(f"{failure} {remedy(machine)} ({last:.300})")
            with tarfile.open(fileobj=output, mode="w|") as tar:
                for name in sorted(set(os.listdir(target)) - {"bin"}):
                    tar.add(os.path.join(target, name), name, filter=as_roots)

    return cached(folder, "libraries", (options, wanted), write)


def _platforms(python: Python) -> list[str]:
    if not (found := re.fullmatch(r"2\.(\d{1,3})(\..*)?", python.glibc)):
        return ["musllinux_1_2", "musllinux_1_1"]
    return [*(f"manylinux_2_{minor}" for minor in range(int(found[1]), 16, -1)), "manylinux2014"]
