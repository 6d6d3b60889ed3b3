"""Build dist/saltern-VERSION-linux-ARCH.tar.xz, which needs only glibc 2.17 and a shell to run.

bin/            the commands
python/         conda-forge's Python, with Saltern and its libraries as manylinux2014 wheels
licenses/       those of the conda-forge packages; a wheel's is in its own metadata
"""

import argparse
import hashlib
import json
import platform
import re
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
PYTHON = "python3.11"
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
EXTRAS = "api,git"
# In place of the pins of requirements-dev.txt that have no manylinux2014 wheel.
OLDER_PINS = {"pyzmq": "26.4.0"}
# Compiled into OpenSSL as the place of its configuration, so only root may be able to create it.
NOMINAL_PREFIX = "/opt/saltern/python"
ZONE_FOLDERS = "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo"
UNUSED = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "config-3.*", "test", "_test*", "idlelib", "lib2to3"),
    *("tkinter", "_tkinter*", "turtle*"),
)


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def create_environment(folder: Path, *arguments: str) -> None:
    channel = "--override-channels", "--channel=conda-forge"
    python = PYTHON.replace("python", "python=")
    run(
        "micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, python, *arguments
    )


def copy_python(conda: Path, home: Path) -> None:
    python, library = home / "python", home / "python/lib" / PYTHON
    shutil.copytree(conda / "lib" / PYTHON, library, ignore=UNUSED)
    shutil.copytree(conda / "include" / PYTHON, python / "include" / PYTHON)
    (python / "bin").mkdir()
    shutil.copy(conda / "bin" / PYTHON, python / "bin")
    # conda-forge's Python looks for certificates and time zones where it was first installed.
    append(library / "ssl.py", (HERE / "host_certificates.py").read_text())
    for settings in library.glob("_sysconfigdata_*.py"):
        append(settings, f"build_time_vars['TZPATH'] = {ZONE_FOLDERS!r}\n")
    for record in conda.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if (licenses := Path(package["extracted_package_dir"], "info/licenses")).is_dir():
            shutil.copytree(licenses, home / "licenses" / package["name"])


def append(file: Path, text: str) -> None:
    file.write_text(f"{file.read_text()}\n\n{text}")


def install_wheels(native: Path, wheel: Path, arch: str, home: Path) -> None:
    packages = home / "python/lib" / PYTHON / "site-packages"
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (PROJECT / "requirements-dev.txt").read_text()))
    constraints = wheel.with_name("constraints.txt")
    constraints.write_text("".join(f"{name}=={pin}\n" for name, pin in (pins | OLDER_PINS).items()))
    run(
        *(native, "-I", "-m", "pip", "install", "--quiet", "--no-compile", "--target", packages),
        *(f"--platform=manylinux2014_{arch}", "--only-binary=:all:", "--constraint", constraints),
        *(f"{wheel}[{EXTRAS}]", "pip", "tzdata"),
    )
    shutil.rmtree(packages / "bin")
    next(packages.glob("saltern-*/direct_url.json")).unlink()  # it names the build folder
    shutil.copy(HERE / "sitecustomize.py", packages)
    bundled = run(native, "-I", "-m", "pip", "freeze", "--all", "--path", packages)
    (home / "python/constraints.txt").write_text(bundled)


def copy_libraries(conda: Path, python: Path, arch: str) -> None:
    """Copy the shared libraries that something in the bundle is linked to, and no others."""
    pending = [python / "bin" / PYTHON, *python.rglob("*.so"), *python.rglob("*.so.*")]
    while pending:
        for name in re.findall(r"NEEDED\s+(\S+)", run("objdump", "-p", pending.pop())):
            source, copy = conda / "lib" / name, python / "lib" / name
            if source.exists() and not copy.exists():
                shutil.copy(source, copy)
                pending.append(copy)
    strip = "strip" if arch == platform.machine() else f"{arch}-linux-gnu-strip"
    modules = python.glob(f"lib/{PYTHON}/lib-dynload/*.so")
    run(strip, "--strip-unneeded", python / "bin" / PYTHON, *python.glob("lib/*.so.*"), *modules)


def write_commands(home: Path) -> None:
    (home / "bin").mkdir()
    scripts = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["scripts"]
    for name, target in scripts.items():
        module, function = target.split(":")
        # The link gives the process the command's name, for `ps` and `pgrep`.
        (home / "python/bin" / name).symlink_to(PYTHON)
        # The shell runs the quoted lines, and Python then takes them for a docstring.
        shell = start(f"python/bin/{name}", '-I "$saltern_script"')
        write_script(
            home / "bin" / name,
            f"''':'\n{shell}'''\n"
            f"from {module} import {function}\n\nraise SystemExit({function}())\n",
        )
    write_script(home / "bin/salt-pip", start(f"python/bin/{PYTHON}", "-I -m pip"))
    write_script(home / "python/bin/saltern-python", start(f"bin/{PYTHON}", "-E -s"))


def start(program: str, arguments: str) -> str:
    """Shell lines that run `program`, which is relative to the folder above the script's own."""
    return (
        'saltern_script=$(command -p readlink -f -- "$0") || exit\n'
        f'exec "${{saltern_script%/*/*}}/{program}" {arguments} "$@"\n'
    )


def write_script(path: Path, text: str) -> None:
    path.write_text(f"#!/bin/sh\n{text}")
    path.chmod(0o755)


def precompile(native: Path, home: Path) -> None:
    """The bytecode does not depend on the files' times, so any kind of copy keeps it valid."""
    options = "-q", "-f", "-j0", "--invalidation-mode=unchecked-hash"
    run(native, "-I", "-m", "compileall", *options, "-s", home, home / "python/lib" / PYTHON)


def pack(home: Path) -> Path:
    archive = PROJECT / "dist" / f"{home.name}.tar.xz"
    archive.parent.mkdir(exist_ok=True)
    partial = home.with_name(archive.name)
    run(
        *("tar", "--create", "--file", partial, "--use-compress-program=xz -3 -T0", "--sort=name"),
        *("--owner=0", "--group=0", "--mode=u+w,go-w,a+rX", "-C", home.parent, home.name),
    )
    shutil.move(partial, archive)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_text(f"{digest}  {archive.name}\n")
    return archive


def build(scratch: Path, arch: str) -> Path:
    # The bundled Python may be for another processor, so one of the same version does the work.
    create_environment(scratch / "native", "pip")
    native, conda = scratch / "native/bin" / PYTHON, scratch / "conda"
    target = f"--platform={CONDA_PLATFORMS[arch]}", f"--relocate-prefix={NOMINAL_PREFIX}"
    create_environment(conda, "libstdcxx", "--no-pyc", *target)
    run(native, "-I", "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, PROJECT)
    [wheel] = scratch.glob("saltern-*.whl")
    home = scratch / f"saltern-{wheel.name.split('-')[1]}-linux-{arch}"
    copy_python(conda, home)
    shutil.copy(PROJECT / "LICENSE", home)
    install_wheels(native, wheel, arch, home)
    copy_libraries(conda, home / "python", arch)
    write_commands(home)
    precompile(native, home)
    return pack(home)


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the self-contained archive in dist/.")
    parser.add_argument("arch", choices=CONDA_PLATFORMS)
    arch = parser.parse_args().arch
    with tempfile.TemporaryDirectory(prefix="saltern-bundle-") as scratch:
        try:
            print(build(Path(scratch), arch))
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"Cannot build the bundle: {error}") from None


if __name__ == "__main__":
    main()
