"""The grains of FreeBSD, and what POSIX alone can tell about any other system."""

import os
from typing import Any

from saltern.errors import CommandError
from saltern.grains.release import bsd_release
from saltern.grains.sysroot import Sysroot, parse_fields
from saltern.grains.virtual import bsd_virtual
from saltern.host.process import run

_SYSCTL_KEYS = ("hw.model", "vm.swap_total", "kern.vm_guest", "security.jail.jailed")
_SMBIOS_KEYS = {
    "biosreleasedate": "bios.reldate",
    "biosvendor": "bios.vendor",
    "biosversion": "bios.version",
    "manufacturer": "system.maker",
    "productname": "system.product",
    "serialnumber": "system.serial",
    "uuid": "system.uuid",
}
_PLACEHOLDERS = ("", "none", "not specified", "to be filled by o.e.m.", "0123456789")


def bsd_grains(host: Sysroot, uname: os.uname_result) -> dict[str, Any]:
    version = _output("freebsd-version", "-u") or uname.release
    described = describe_bsd(
        _output("sysctl", "-i", *_SYSCTL_KEYS), _output("kenv"), host.text("/var/run/dmesg.boot")
    )
    return {
        **bsd_release(uname.sysname, version),
        **described,
        "osarch": uname.machine,
        "num_cpus": os.cpu_count() or 1,
        "mem_total": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20,
        "gpus": [],
        "num_gpus": 0,
        "efi": host.exists("/dev/efi"),
        "efi-secure-boot": False,
        "ps": "ps auxwww",
        "transactional": False,
    }


def describe_bsd(sysctl_output: str, kenv_output: str, boot_log: str) -> dict[str, Any]:
    sysctl, kenv = parse_fields(sysctl_output, ":"), parse_fields(kenv_output, "=")
    smbios = {grain: kenv.get(f"smbios.{key}", "") for grain, key in _SMBIOS_KEYS.items()}
    hardware = {key: value for key, value in smbios.items() if value.lower() not in _PLACEHOLDERS}
    return {
        **hardware,
        **bsd_virtual(sysctl, hardware),
        "cpu_model": sysctl.get("hw.model", "Unknown"),
        "cpu_flags": _cpu_flags(boot_log),
        "swap_total": int(sysctl.get("vm.swap_total", 0)) // 2**20,
    }


def _cpu_flags(boot_log: str) -> list[str]:
    flags = []
    for line in f"\n{boot_log}".partition("\nCPU: ")[2].splitlines()[1:]:
        if not line.startswith(" "):
            break
        if "Features" in line and "<" in line:
            flags += line.partition("<")[2].partition(">")[0].split(",")
    return flags


def _output(*argv: str) -> str:
    try:
        return run(argv, timeout=10).stdout.strip()
    except CommandError:  # not every system has every tool
        return ""
