"""What Linux tells about itself in /etc, /proc and /sys, read without starting a process."""

import os
import re
import sys
from typing import Any

from saltern.grains.release import linux_release, package_arch
from saltern.grains.sysroot import Sysroot, parse_fields
from saltern.grains.virtual import linux_virtual

_DMI_FILES = {
    "biosreleasedate": "bios_date",
    "biosvendor": "bios_vendor",
    "biosversion": "bios_version",
    "boardname": "board_name",
    "manufacturer": "sys_vendor",
    "productname": "product_name",
    "serialnumber": "product_serial",
    "uuid": "product_uuid",
}
_GPU_CLASSES = ("0x0300", "0x0302", "0x0380", "0x1200")
_GPU_VENDORS = {
    "1002": "amd",
    "1013": "cirrus logic",
    "102b": "matrox",
    "10de": "nvidia",
    "15ad": "vmware",
    "1a03": "aspeed",
    "8086": "intel",
}


def linux_grains(host: Sysroot, cpuarch: str) -> dict[str, Any]:
    grains = linux_release(
        host.text("/etc/os-release") or host.text("/usr/lib/os-release"),
        host.text("/etc/lsb-release"),
        host.text("/etc/redhat-release") or host.text("/etc/debian_version"),
    )
    multiarch = getattr(sys.implementation, "_multiarch", "")
    grains["osarch"] = package_arch(grains["os_family"], cpuarch, multiarch)
    grains |= parse_cpuinfo(host.text("/proc/cpuinfo"))
    grains |= _memory(host) | _firmware(host) | _efi(host) | _storage(host) | _gpus(host)
    grains |= linux_virtual(host, grains) | _selinux(host) | _systemd(host, multiarch)
    return grains | {
        "init": init_system(host),
        "kernelparams": parse_kernel_parameters(host.text("/proc/cmdline")),
        "ps": "ps -efHww",
        "transactional": bool(host.program("transactional-update")),
    }


def parse_cpuinfo(text: str) -> dict[str, Any]:
    # Processors are alike and may be hundreds: read the first, and the summary that some add.
    fields = parse_fields(text.partition("\n\n")[0] + "\n" + text.rpartition("\n\n")[2], ":")
    models = (fields.get(key) for key in ("model name", "cpu", "Processor", "vendor_id"))
    count = f"\n{text}".count("\nprocessor")
    return {
        "num_cpus": count or os.cpu_count() or 1,
        "cpu_model": next(filter(None, models), "Unknown"),
        "cpu_flags": (fields.get("flags") or fields.get("Features", "")).split(),
    }


def parse_kernel_parameters(text: str) -> list[tuple[str, str | None]]:
    # Between double quotes, spaces do not separate.
    pieces = text.split('"')
    pieces[1::2] = [piece.replace(" ", "\0") for piece in pieces[1::2]]
    words = (word.replace("\0", " ").partition("=") for word in "".join(pieces).split())
    return [(name, value if found else None) for name, found, value in words]


def init_system(host: Sysroot) -> str:
    if host.exists("/run/systemd/system"):
        return "systemd"
    words = host.text("/proc/1/cmdline").replace("\0", " ").split()
    program = (words and host.program(words[0])) or ""
    if program.endswith("bin/init"):
        binary = host.data(program).lower()
        kinds = ("upstart", "sysvinit", "systemd")
        return next((kind for kind in kinds if kind.encode() in binary), "unknown")
    names = [os.path.basename(word) for word in words]
    if names == ["runit"] or "my_init" in names:
        return "runit"
    return next((kind for kind in ("supervisord", "dumb-init", "tini") if kind in names), "unknown")


def _memory(host: Sysroot) -> dict[str, int]:
    fields = parse_fields(host.text("/proc/meminfo"), ":")
    keys = {"mem_total": "MemTotal", "swap_total": "SwapTotal"}
    return {grain: int(fields.get(key, "0").split()[0]) // 1024 for grain, key in keys.items()}


def _firmware(host: Sysroot) -> dict[str, str]:
    grains = {}
    if model := host.text("/proc/device-tree/model"):
        maker, has_maker, product = model.partition(",")
        grains = {"manufacturer": maker} if has_maker else {}
        grains["productname"] = product or model
    for name in ("system-id", "serial-number"):
        if serial := host.text(f"/proc/device-tree/{name}"):
            grains["serialnumber"] = serial
    for grain, name in _DMI_FILES.items():
        if data := host.data(f"/sys/class/dmi/id/{name}"):
            value = data.decode(errors="replace").strip()
            grains[grain] = value.lower() if grain == "uuid" else value
    return grains


def _efi(host: Sysroot) -> dict[str, bool]:
    folder = "/sys/firmware/efi/efivars"
    secure_boot = host.data(f"{folder}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
    return {"efi": host.exists(folder), "efi-secure-boot": secure_boot.endswith(b"\1")}


def _storage(host: Sysroot) -> dict[str, Any]:
    names = host.entries("/sys/block")
    real = [name for name in names if not host.exists(f"/sys/devices/virtual/block/{name}")]
    spins = {name: host.text(f"/sys/block/{name}/queue/rotational") for name in real}
    grains: dict[str, Any] = {
        "disks": [name for name in real if spins[name] == "1"],
        "ssds": [name for name in real if spins[name] == "0"],
        "fibre_channel_host": host.exists("/sys/class/fc_host"),
    }
    if mdstat := host.text("/proc/mdstat"):
        grains["mdadm"] = sorted(parse_fields(mdstat, " : ").keys() - {"Personalities"})
    if host.program("lvm"):
        grains["lvm"] = _active_volumes(host, names)
    return grains


def _active_volumes(host: Sysroot, devices: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for device in devices:
        uuid = host.text(f"/sys/block/{device}/dm/uuid")
        if uuid.startswith("LVM-") and uuid.count("-") == 1:  # a suffix marks an inner layer
            # The name is GROUP-VOLUME, with the hyphens of each doubled.
            name = host.text(f"/sys/block/{device}/dm/name").replace("--", "\0")
            group, _, volume = (part.replace("\0", "-") for part in name.partition("-"))
            groups[group] = sorted([*groups.get(group, []), volume])
    return groups


def _gpus(host: Sysroot) -> dict[str, Any]:
    gpus = []
    for slot in host.entries("/sys/bus/pci/devices"):
        folder = f"/sys/bus/pci/devices/{slot}"
        if host.text(f"{folder}/class").startswith(_GPU_CLASSES):
            vendor, device = (host.text(f"{folder}/{name}")[2:] for name in ("vendor", "device"))
            model = _pci_model(host, vendor, device)
            gpus.append({"vendor": _GPU_VENDORS.get(vendor, "unknown"), "model": model})
    return {"gpus": gpus, "num_gpus": len(gpus)}


def _pci_model(host: Sysroot, vendor: str, device: str) -> str:
    table = host.data("/usr/share/misc/pci.ids") or host.data("/usr/share/hwdata/pci.ids")
    start = table.find(f"\n{vendor}  ".encode())
    found = table.find(f"\n\t{device}  ".encode(), start) if start >= 0 else -1
    if found >= 0:
        *between, line = table[start + 1 : table.find(b"\n", found + 1)].split(b"\n")[1:]
        if all(each.startswith((b"\t", b"#")) for each in between):  # still this vendor's
            return line[7:].decode(errors="replace")
    return f"Device {device}"


def _selinux(host: Sysroot) -> dict[str, Any]:
    if not host.program("selinuxenabled"):
        return {}
    modes = {"1": "Enforcing", "0": "Permissive"}
    mode = modes.get(host.text("/sys/fs/selinux/enforce"), "Disabled")
    return {"selinux": {"enabled": mode != "Disabled", "enforced": mode}}


def _systemd(host: Sysroot, multiarch: str) -> dict[str, Any]:
    """What `systemctl --version` prints is in the name and the text of systemd's own library."""
    prefix = "libsystemd-shared-"
    for folder in ("/usr/lib64", f"/usr/lib/{multiarch}", "/usr/lib", "/lib"):
        for name in reversed(host.entries(f"{folder}/systemd")):
            if name.startswith(prefix):
                version = name.removeprefix(prefix).replace("-", ".").partition(".")[0]
                features = _systemd_features(f"{host.root}{folder}/systemd/{name}")
                return {"systemd": {"version": version, "features": features}}
    # Before release 231 there is no such library, and the text is in systemctl.
    systemctl = host.program("systemctl")
    if systemctl and (old := re.search(rb"\0systemd (\d+)\0", host.data(systemctl))):
        features = _systemd_features(host.root + systemctl)
        return {"systemd": {"version": old[1].decode(), "features": features}}
    return {}


def _systemd_features(library: str) -> str:
    import mmap

    try:
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for first in (b"+PAM +AUDIT", b"+PAM -AUDIT", b"-PAM +AUDIT", b"-PAM -AUDIT"):
                if (start := data.rfind(first)) >= 0:
                    return data[start : data.find(b"\0", start)].decode(errors="replace").strip()
    except (OSError, ValueError):
        pass
    return ""
