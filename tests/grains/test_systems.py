"""Grains of other systems, from samples of their files."""

from pathlib import Path

import pytest
import yaml

from saltern.grains.bsd import describe_bsd
from saltern.grains.linux import _systemd, linux_grains, parse_cpuinfo, parse_kernel_parameters
from saltern.grains.release import bsd_release, linux_release, package_arch
from saltern.grains.sysroot import Sysroot

RELEASES = yaml.load(Path(__file__).with_name("releases.yaml").read_text(), yaml.CSafeLoader)
DMI = "sys/class/dmi/id"


@pytest.fixture
def grains_of(tmp_path):
    def collect(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
        return linux_grains(Sysroot(str(tmp_path)), "x86_64")

    return collect


@pytest.mark.parametrize("system", RELEASES)
def test_os_grains_equal_salts(grains_of, system):
    sample = RELEASES[system]
    grains = grains_of({f"etc/{name}": text for name, text in sample["etc"].items()})
    found = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in grains.items()
        if key.startswith(("os", "lsb_")) and key != "osarch"
    }
    assert found == sample["grains"]


def test_an_unknown_derivative_joins_the_family_it_declares():
    grains = linux_release('NAME="Zorin OS"\nID_LIKE="ubuntu debian"\nVERSION_ID=17')
    assert (grains["os"], grains["os_family"]) == ("Zorin OS", "Debian")


def test_a_host_without_any_files_still_has_grains(grains_of):
    grains = grains_of({})
    assert (grains["os"], grains["init"], grains["virtual"]) == ("Linux", "unknown", "physical")


def test_a_blank_name_is_no_name():
    assert linux_release('NAME=" "')["os"] == "Linux"


@pytest.mark.parametrize(
    ("family", "cpu", "multiarch", "want"),
    [
        ("Debian", "x86_64", "x86_64-linux-gnu", "amd64"),
        ("Debian", "x86_64", "i386-linux-gnu", "i386"),
        ("Debian", "aarch64", "", "arm64"),
        ("Debian", "aarch64", "arm-linux-gnueabihf", "armhf"),
        ("Debian", "armv5tel", "arm-linux-gnueabi", "armel"),
        ("RedHat", "aarch64", "aarch64-linux-gnu", "aarch64"),
        ("Alpine", "x86_64", "x86_64-linux-musl", "x86_64"),
    ],
)
def test_osarch(family, cpu, multiarch, want):
    assert package_arch(family, cpu, multiarch) == want


@pytest.mark.parametrize(
    ("files", "want"),
    [
        ({"run/systemd/system/unit": ""}, "systemd"),
        ({"proc/1/cmdline": "/sbin/init\0", "sbin/init": "...SysVinit..."}, "sysvinit"),
        ({"proc/1/cmdline": "/sbin/init\0", "sbin/init": "BusyBox"}, "unknown"),
        ({"proc/1/cmdline": "/usr/bin/tini\0--\0app\0"}, "tini"),
        ({"proc/1/cmdline": "runit\0"}, "runit"),
    ],
)
def test_init(grains_of, files, want):
    assert grains_of(files)["init"] == want


@pytest.mark.parametrize(
    ("files", "want"),
    [
        ({f"{DMI}/sys_vendor": "Dell Inc.\n"}, ("physical", None)),
        ({f"{DMI}/sys_vendor": "QEMU\n"}, ("kvm", None)),
        ({f"{DMI}/sys_vendor": "VMware, Inc.\n"}, ("VMware", None)),
        ({f"{DMI}/product_name": "Google Compute Engine\n"}, ("gce", None)),
        ({f"{DMI}/sys_vendor": "Amazon EC2\n"}, ("Nitro", "Amazon EC2")),
        (
            {f"{DMI}/sys_vendor": "Amazon EC2", f"{DMI}/product_name": "c5.metal"},
            ("physical", None),
        ),
        ({"proc/xen/capabilities": "control_d\n"}, ("xen", "Xen Dom0")),
        ({f"{DMI}/sys_vendor": "QEMU\n", ".dockerenv": ""}, ("container", "Docker")),
        ({"proc/1/environ": "TERM=linux\0container=lxc\0"}, ("container", "LXC")),
        ({"run/.containerenv": ""}, ("container", "Podman")),
    ],
)
def test_virtual(grains_of, files, want):
    grains = grains_of(files)
    assert (grains["virtual"], grains.get("virtual_subtype")) == want


def test_hardware(grains_of):
    grains = grains_of(
        {
            f"{DMI}/product_uuid": "4C4C-AB\n",
            "proc/meminfo": "MemTotal:  2097152 kB\nSwapTotal:  1048576 kB\n",
            "proc/mdstat": "Personalities : [raid1]\nmd0 : active raid1\nunused devices: <none>\n",
            "sys/block/nvme0n1/queue/rotational": "0\n",
            "sys/block/dm-0/dm/uuid": "LVM-abc\n",
            "sys/block/dm-0/dm/name": "my--vg-root\n",
            "sys/bus/pci/devices/0:1/class": "0x030000\n",
            "sys/bus/pci/devices/0:1/vendor": "0x1a03\n",
            "sys/bus/pci/devices/0:1/device": "0x2000\n",
            "usr/share/misc/pci.ids": "#\n1a03  ASPEED\n\t1150  Bridge\n\t2000  Graphics\n",
            "sys/fs/selinux/enforce": "0",
            "usr/sbin/selinuxenabled": "",
            "usr/sbin/lvm": "",
            "usr/lib64/systemd/libsystemd-shared-252-32.el9.so": "x\0+PAM +AUDIT -IDN\0y",
        }
    )
    want = {
        "uuid": "4c4c-ab",
        "mem_total": 2048,
        "swap_total": 1024,
        "mdadm": ["md0"],
        "ssds": ["nvme0n1"],
        "lvm": {"my-vg": ["root"]},
        "gpus": [{"vendor": "aspeed", "model": "Graphics"}],
        "selinux": {"enabled": True, "enforced": "Permissive"},
        "systemd": {"version": "252", "features": "+PAM +AUDIT -IDN"},
    }
    assert {key: grains[key] for key in want} == want


def test_cpuinfo_of_arm():
    text = "\n\n".join(f"processor\t: {n}\nFeatures\t: fp aes" for n in range(4))
    assert parse_cpuinfo(text) == {
        "num_cpus": 4,
        "cpu_model": "Unknown",
        "cpu_flags": ["fp", "aes"],
    }


def test_kernel_parameters():
    found = parse_kernel_parameters('ro root=UUID=1 acpi_osi="Windows 2020"')
    assert found == [("ro", None), ("root", "UUID=1"), ("acpi_osi", "Windows 2020")]


def test_freebsd():
    assert bsd_release("FreeBSD", "14.1-RELEASE-p3") == {
        "os": "FreeBSD",
        "os_family": "FreeBSD",
        "osfullname": "FreeBSD 14.1",
        "osrelease": "14.1",
        "osrelease_info": (14, 1),
        "osmajorrelease": 14,
        "osfinger": "FreeBSD-14",
    }
    assert describe_bsd(
        "hw.model: Xeon\nvm.swap_total: 2147483648\nkern.vm_guest: bhyve\nsecurity.jail.jailed: 1",
        'smbios.system.product="BHYVE"\nsmbios.system.serial="None"',
        "boot\nCPU: Xeon\n  Features=0x1<FPU,VME>\n  Features2=0x2<SSE3>\nreal memory",
    ) == {
        "productname": "BHYVE",
        "virtual": "bhyve",
        "virtual_subtype": "jail",
        "cpu_model": "Xeon",
        "cpu_flags": ["FPU", "VME", "SSE3"],
        "swap_total": 2048,
    }


def test_systemd_219_is_known_without_a_shared_library(tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    (tmp_path / "usr/bin/systemctl").write_text("x\0systemd 219\0+PAM +AUDIT -IDN\0")
    (tmp_path / "usr/bin/systemctl").chmod(0o755)
    found = _systemd(Sysroot(str(tmp_path)), "x86_64-linux-gnu")
    assert found == {"systemd": {"version": "219", "features": "+PAM +AUDIT -IDN"}}
