"""Kernel modules, sysctls, mounts and swap, on a kernel that may be changed."""

import subprocess
from pathlib import Path

import pytest
from support.converging import converge, refusal
from support.throwaway import throwaway

pytestmark = pytest.mark.vm


def test_kernel_modules(site):
    done = converge(site, "kmod.present", "x", mods=["crc-itu-t", "ext4"], persist=True)
    assert done["changes"] == {"crc_itu_t": "loaded"}
    assert "crc_itu_t" in Path("/proc/modules").read_text()
    assert "unavailable" in refusal(site, "kmod.present", "nope")
    converge(site, "kmod.absent", "crc_itu_t", persist=True)
    assert "crc_itu_t" not in Path("/proc/modules").read_text()


def test_sysctls(site):
    config, ports = str(site.work / "sysctl.conf"), "net.ipv4.ip_local_port_range"
    for value in ("30000 50000", "32768 60999"):
        converge(site, "sysctl.present", ports, value=value, config=config)
        assert Path("/proc/sys", ports.replace(".", "/")).read_text().split() == value.split()
    assert "Invalid argument" in refusal(site, "sysctl.present", ports, value="9 1", config=config)


def test_a_disk_is_mounted_and_another_is_swap(site, tools, disks):
    tools.by_hand("mkfs.xfs -q -L data /dev/vdb; mkswap -q /dev/vdc; udevadm settle")
    fstab = {"config": str(site.write("work/fstab", ""))}
    disk = {"device": "LABEL=data", "fstype": "xfs", **fstab}
    converge(site, "mount.mounted", "/mnt", **disk)
    converge(site, "mount.mounted", "/mnt", opts="noexec", **disk)
    assert "noexec" in subprocess.check_output(["findmnt", "/mnt"], text=True)
    converge(site, "mount.unmounted", "/mnt", persist=True, **fstab)
    converge(site, "mount.swap", disks[1], **fstab)
    assert disks[1] in Path("/proc/swaps").read_text()
    assert site.call("mount.swapoff", disks[1]) is True


def test_root_in_a_throwaway_root_cannot_change_the_kernel():
    """It is tried here, where a failure does no harm."""
    mistakes = [
        "sysctl -w vm.swappiness=61 && grep 61 /proc/sys/vm/swappiness",
        "mount -o remount,bind,rw /proc/sys",
        "umount /proc/sys",
        "mount -o remount,rw /sys",
        "mount -t proc proc /mnt",
        "mount -t devtmpfs dev /mnt",
        "mount -t cgroup2 cgroup /mnt",
        "mknod /disk b 254 16",
        "cp /bin/kmod /modprobe && /modprobe crc-itu-t",  # a copy, which SELinux does not confine
        "date -s now",
        "ip link set eth0 up",
    ]
    with throwaway() as root:
        done = {line: root.run(["sh", "-c", line], check=False).returncode for line in mistakes}
    assert [line for line, status in done.items() if status in (0, 127)] == []
