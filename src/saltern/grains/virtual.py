"""The `virtual` and `virtual_subtype` grains, from the clues that `systemd-detect-virt` reads."""

from typing import Any

from saltern.grains.sysroot import Sysroot, parse_fields

Kind = tuple[str, str]  # the two grains; "" for no subtype

# What the firmware calls the product and its maker. The first that is found decides.
_FIRMWARE: dict[str, Kind] = {
    "VirtualBox": ("VirtualBox", ""),
    "RHEV Hypervisor": ("kvm", "rhev"),
    "oVirt": ("kvm", "ovirt"),
    "Google Compute Engine": ("gce", ""),
    "BHYVE": ("bhyve", ""),
    "VMware": ("VMware", ""),
    "Amazon EC2": ("Nitro", "Amazon EC2"),
    "Nutanix AHV": ("kvm", "Nutanix AHV"),
    "Microsoft Corporation Virtual Machine": ("VirtualPC", ""),
    "Parallels": ("Parallels", ""),
    "HVM domU": ("xen", "Xen HVM DomU"),
    "QEMU": ("kvm", ""),
    "KVM": ("kvm", ""),
    "Bochs": ("kvm", ""),
    "OpenStack": ("kvm", ""),
}
_CONTAINERS: dict[str, Kind] = {
    "docker": ("container", "Docker"),
    "podman": ("container", "Podman"),
    "lxc": ("container", "LXC"),
    "lxc-libvirt": ("container", "LXC"),
    "systemd-nspawn": ("systemd-nspawn", ""),
}


def linux_virtual(host: Sysroot, hardware: dict[str, Any]) -> dict[str, str]:
    """A container hides the machine that it runs on, so it is looked for first."""
    kind, subtype = _container(host) or _machine(host, hardware) or ("physical", "")
    if ":/kubepods/" in host.text("/proc/1/cgroup"):
        kind, subtype = "virtual" if kind == "physical" else kind, "kubernetes"
    return _grains(kind, subtype)


def bsd_virtual(sysctl: dict[str, str], hardware: dict[str, Any]) -> dict[str, str]:
    maker, product = hardware.get("manufacturer", ""), hardware.get("productname", "")
    guests = {"kvm": "kvm", "bhyve": "bhyve", "vmware": "VMware", "xen": "xen", "hv": "VirtualPC"}
    if maker.startswith("Xen"):
        kind, subtype = "xen", f"{maker} {product}"
    elif maker.startswith("OpenStack"):
        kind, subtype = "OpenStack", ""
    else:
        guest = guests.get(sysctl.get("kern.vm_guest", ""), "physical")
        kind, subtype = (_by_firmware(hardware) or (guest, ""))[0], ""
    if sysctl.get("security.jail.jailed") == "1":
        kind, subtype = "virtual" if kind == "physical" else kind, "jail"
    return _grains(kind, subtype)


def _grains(kind: str, subtype: str) -> dict[str, str]:
    return {"virtual": kind, "virtual_subtype": subtype} if subtype else {"virtual": kind}


def _container(host: Sysroot) -> Kind | None:
    if host.exists("/proc/vz"):
        return ("openvzhn" if host.exists("/proc/vz/version") else "openvzve", "")
    environment = parse_fields(host.text("/proc/1/environ").replace("\0", "\n"), "=")
    declared = host.text("/run/systemd/container") or environment.get("container", "")
    if declared in _CONTAINERS:
        return _CONTAINERS[declared]
    cgroups = host.text("/proc/1/cgroup")
    if host.exists("/run/.containerenv"):
        return _CONTAINERS["podman"]
    if host.exists("/.dockerenv") or ":/docker" in cgroups or ":/system.slice/docker" in cgroups:
        return _CONTAINERS["docker"]
    return _CONTAINERS["lxc"] if ":/lxc/" in cgroups else None


def _machine(host: Sysroot, hardware: dict[str, Any]) -> Kind | None:
    if "control_d" in host.text("/proc/xen/capabilities"):
        return ("xen", "Xen Dom0")
    if kind := _by_firmware(hardware):
        return kind
    if host.text("/sys/hypervisor/type") == "xen":
        return ("xen", "Xen PV DomU")
    clocks = host.text("/sys/devices/system/clocksource/clocksource0/available_clocksource")
    if "kvm-clock" in clocks or "QEMU" in hardware.get("cpu_model", ""):
        return ("kvm", "")
    if "hyperv" in clocks:
        return ("VirtualPC", "")
    return ("virtual", "") if "hypervisor" in hardware.get("cpu_flags", ()) else None


def _by_firmware(hardware: dict[str, Any]) -> Kind | None:
    product = hardware.get("productname", "")
    if ".metal" in product:  # EC2's bare machines carry the same firmware as its guests
        return None
    names = f"{hardware.get('manufacturer', '')} {product} {hardware.get('biosvendor', '')}"
    return next((kind for clue, kind in _FIRMWARE.items() if clue in names), None)
