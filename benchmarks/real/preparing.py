"""The cases, and bringing a throwaway root to the point before a formula's first run."""

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from platform import freedesktop_os_release

import yaml

_USE_REPOSITORY = """
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/* /var/lib/apt/lists/*
echo "deb [trusted=yes] file:$0 ./" >/etc/apt/sources.list
echo 'APT::Install-Recommends "false"; APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/99bench
"""
_UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive", "SUDO_FORCE_REMOVE": "yes"}


@dataclass(frozen=True)
class Case:
    repo: str
    commit: str
    sls: str
    pillar: str
    without: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    packages: list = field(default_factory=list)
    prepare: str = ""


def read_cases():
    listed = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())
    return {name: Case(**settings) for name, settings in listed.items()}


def export(case, formulas):
    """The pinned commit as a tar file, from a clone named REPO or OWNER+REPO."""
    for clone in (formulas / case.repo, *formulas.glob(f"*+{case.repo}")):
        for head in (h for place in ("", "*/", "*/.git/") for h in clone.glob(f"{place}HEAD")):
            return _output(["git", f"--git-dir={head.parent}", "archive", case.commit])
    raise SystemExit(f"{formulas} has no clone of saltstack-formulas/{case.repo}")


def fill_repository(folder, packages):
    """Download the packages, and what this machine lacks for them, unless they are there."""
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "Packages"
    offered = re.findall(r"(?m)^Package: (\S+)", index.read_text()) if index.exists() else []
    if missing := sorted(set(packages) - set(offered)):
        simulation = ["apt-get", "--simulate", "--reinstall", "--no-install-recommends", "install"]
        needed = re.findall(r"(?m)^Inst (\S+)", _output([*simulation, *missing]).decode())
        _output(["apt-get", "download", *{*missing, *needed}], cwd=folder)
        index.write_bytes(_output(["apt-ftparchive", "packages", "."], cwd=folder))
    # A formula may ask for this machine's release by name.
    suite = f"APT::FTPArchive::Release::Suite={freedesktop_os_release()['VERSION_CODENAME']}"
    release = _output(["apt-ftparchive", "-o", suite, "release", "."], cwd=folder)
    (folder / "Release").write_bytes(release)


def prepare(root, case, tree, repository):
    root.run(["sh", "-ec", _USE_REPOSITORY, repository])
    root.run(["apt-get", "update"])
    if case.packages:
        root.run(["apt-get", "-y", "purge", *case.packages], env=_UNATTENDED)
    root.run(["ln", "-sf", f"{root.bin_dir}/salt-call", "/usr/local/bin"])  # formulas run it
    root.run(["sh", "-ec", case.prepare])
    root.run(["sh", "-c", "mkdir -p /srv/salt && tar -C /srv/salt -xo"], stdin=tree)
    pillar = root.read(f"/srv/salt/{case.pillar}")
    if case.without:
        pillar = json.dumps(_without(yaml.safe_load(pillar), case.without))
    root.write("/srv/pillar/formula.sls", pillar.encode())
    root.write("/srv/pillar/extra.sls", yaml.safe_dump(case.extra))
    root.write("/srv/pillar/top.sls", "base: {'*': [formula, extra]}")


def _without(pillar, paths):
    for path in paths:
        *parents, last = path.split(":")
        inner = pillar
        for key in parents:
            inner = inner[key]
        del inner[last]
    return pillar


def _output(argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(argv)} failed: {done.stderr.decode().strip()}")
    return done.stdout
