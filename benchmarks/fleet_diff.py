"""Time a preview of 1,000 hosts in 20 roles, each a public formula, with one template edited.

    python benchmarks/fleet_diff.py FOLDER [--hosts N]

FOLDER holds checkouts of the repositories in github.com/saltstack-formulas that ROLES names, as
NAME-formula. This runs `saltern diff`, which has the workers of `fleet.diff` and needs no daemons.
Every host has its own id, name, address and machine id, and one of four operating systems.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Each formula's SLS, and the file in it that serves as pillar.
ROLES = {
    "apt": ("apt.repositories apt.preferences apt.apt_conf apt.unattended", "pillar.example"),
    "chrony": ("chrony", "pillar.example"),
    "cron": ("cron", "pillar.example"),
    "docker": ("docker", "pillar.example"),
    "fail2ban": ("fail2ban", "pillar.example"),
    "golang": ("golang", "pillar.example"),
    "haproxy": ("haproxy", "pillar.example"),
    "iptables": ("iptables", "test/salt/pillar/default.sls"),
    "locale": ("locale", "pillar.example"),
    "logrotate": ("logrotate logrotate.jobs", "pillar.example"),
    "nginx": ("nginx", "test/salt/passenger/pillar/nginx.sls"),
    "ntp": ("ntp.ng", "test/salt/pillar/default.sls"),
    "openssh": ("openssh openssh.client openssh.banner", "pillar.example"),
    "packages": ("packages.pkgs packages.pips packages.gems", "test/salt/pillar/debian.sls"),
    "php": ("php php.fpm", "pillar.example"),
    "sudoers": ("sudoers sudoers.included", "pillar.example"),
    "sysctl": ("sysctl", "pillar.example"),
    "template": ("TEMPLATE", "pillar.example"),
    "timezone": ("timezone", "pillar.example"),
    "vim": ("vim", "pillar.example"),
}
EDITED = "haproxy/templates/haproxy.jinja"
SYSTEMS = [
    ("Debian", "11", "bullseye"),
    ("Debian", "12", "bookworm"),
    ("Ubuntu", "22.04", "jammy"),
    ("Ubuntu", "24.04", "noble"),
]


def grains_of(name: str, number: int) -> dict[str, object]:
    system, release, codename = SYSTEMS[number // len(ROLES) % len(SYSTEMS)]
    address = f"10.0.{number // 250}.{number % 250 + 1}"
    return {
        "id": name,
        "host": name,
        "nodename": name,
        "fqdn": f"{name}.example.com",
        "domain": "example.com",
        "machine_id": f"{number:032x}",
        "ipv4": [address],
        "os": system,
        "os_family": "Debian",
        "osrelease": release,
        "oscodename": codename,
        "osfinger": f"{system}-{release}",
        "osmajorrelease": int(release[:2]),
        "osrelease_info": list(map(int, release.split("."))),
        "osfullname": system,
        "lsb_distrib_codename": codename,
        "kernel": "Linux",
        "init": "systemd",
        "osarch": "amd64",
        "cpuarch": "x86_64",
        "num_cpus": 4,
        "virtual": "kvm",
        "kernelrelease": "6.1.0-18-amd64",
        "shell": "/bin/sh",
        "username": "root",
        "saltversion": "3008.4",
        "saltversioninfo": [3008, 4],
        "pythonversion": [3, 11, 2],
    }


def build(formulas: Path, work: Path, count: int) -> None:
    (work / "pillar").mkdir()
    for role, (names, pillar) in ROLES.items():
        source, folder = formulas / f"{role}-formula", names.split()[0].partition(".")[0]
        shutil.copytree(source / folder, work / "today" / folder)
        shutil.copy(source / pillar, work / "pillar" / f"{role}.sls")
    top = {f"{role}-*": names.split() for role, (names, _) in ROLES.items()}
    (work / "today/top.sls").write_text(json.dumps({"base": top}))
    (work / "pillar/top.sls").write_text(json.dumps({"base": {f"{r}-*": [r] for r in ROLES}}))
    shutil.copytree(work / "today", work / "proposed")
    with open(work / "proposed" / EDITED, "a") as template:
        template.write("# One more line\n")
    ids = [f"{list(ROLES)[number % len(ROLES)]}-{number}" for number in range(count)]
    hosts = {name: grains_of(name, number) for number, name in enumerate(ids)}
    (work / "hosts.json").write_text(json.dumps(hosts))


def measure(work: Path, label: str) -> None:
    command = [str(Path(sys.executable).with_name("saltern")), "diff", "hosts.json", "--out=json"]
    command += ["--states", "today", "proposed", "--pillar", "pillar", "--cache", "cache"]
    began, cpu = time.monotonic(), run_counting_cpu(command, work)
    result = json.loads((work / "result.json").read_text())
    changed = sum(len(group["hosts"]) for group in result["changed"])
    print(
        f"{label}: {time.monotonic() - began:.1f} s, {cpu:.1f} s of CPU. "
        f"{changed} changed in {len(result['changed'])} groups, "
        + ", ".join(f"{len(result[kind])} {kind}" for kind in ("unchanged", "failed", "uncertain"))
    )
    for kind in ("failed", "uncertain"):
        for reason in sorted({*result[kind].values()})[:10]:
            print(f"  {kind}: {reason.splitlines()[0]}")


def run_counting_cpu(command: list[str], work: Path) -> float:
    """Sampled, since nobody waits for the workers and `getrusage` would miss them."""
    seconds = {}
    with open(work / "result.json", "w") as output:
        process = psutil.Popen(command, cwd=work, stdout=output)
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                seconds[each.pid] = sum(each.cpu_times()[:2])
        time.sleep(0.1)
    return sum(seconds.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formulas", type=Path, metavar="FOLDER")
    parser.add_argument("--hosts", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        build(options.formulas, Path(scratch), options.hosts)
        measure(Path(scratch), "First run")
        measure(Path(scratch), "Second run")


if __name__ == "__main__":
    main()
