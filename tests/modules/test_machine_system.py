"""The functions for mounts, swap, kernel modules, locales, time and power.

Whatever would reach the kernel goes to a stand-in. Only a tmpfs is really mounted.
"""

import os
import re
import time

import pytest
from support.converging import refusal
from support.stand_ins import install, install_recording, take_calls
from support.throwaway import require_tools, throwaway

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def prepared():
    with throwaway() as made:
        yield made


@pytest.fixture
def root(prepared):
    prepared.run(["sh", "-c", "rm -f /usr/local/sbin/* /calls"])
    return prepared


def test_mounts(root):
    call, tmpfs = root.salt_call, {"fstype": "tmpfs"}
    assert call("mount.mount", "/mnt/t", "tmpfs", mkmnt=True, opts="noexec", **tmpfs) is True
    assert call("mount.is_mounted", "/mnt/t/") is True
    assert call("mount.has_device", "/mnt/t", "/etc") is False
    assert call("mount.remount", "/mnt/t", "tmpfs", opts="ro,noexec", **tmpfs) is True
    assert root.run(["findmnt", "-no", "OPTIONS", "/mnt/t"]).stdout.startswith("ro,noexec")
    assert "does not have /etc mounted" in call("mount.umount", "/mnt/t", "/etc")
    assert call("mount.umount", "/mnt/t") is True
    assert call("mount.is_mounted", "/mnt/t") is False
    root.write("/etc/fstab", "/dev/a /mnt/t ext4 ro\n/dev/b /mnt/t ext4 ro\n")
    assert call("mount.rm_fstab", "/mnt/t", "/dev/a") is True
    assert root.read("/etc/fstab") == "/dev/b /mnt/t ext4 ro\n"


def test_a_watch_remounts(root):
    root.run(["sh", "-c", "mkdir /mnt/w; mount -t tmpfs tmpfs /mnt/w"])
    install_recording(root, "mount")
    results = root.apply("""
        change: test.succeed_with_changes
        /mnt/w:
          mount.mounted: [device: tmpfs, fstype: tmpfs, persist: False, watch: [change]]
    """)
    assert results["/mnt/w"]["comment"] == "/mnt/w remounted"
    assert take_calls(root) == ["mount -o remount,defaults -t tmpfs -- tmpfs /mnt/w"]


def test_a_disk_by_its_uuid(root):
    install_recording(root, "blkid", 'case "$*" in *UUID*/dev/sdz1) echo 12-ab;; esac')
    install_recording(root, "mount")
    assert root.salt_call("mount.device_name", "/dev/sdz1", "uuid") == "UUID=12-ab"
    assert take_calls(root) == ["blkid -o value -s UUID -- /dev/sdz1"]
    disk = {"fs_file": "/mnt", "fs_vfstype": "ext4", "config": "/fstab"}
    cause = refusal(root, "mount.fstab_present", "/dev/sdz1", mount_by="label", **disk)
    assert cause == "Device /dev/sdz1 cannot be converted to label"
    result = root.state("mount.fstab_present", "/dev/sdz1", mount_by="uuid", **disk)
    assert (result["result"], result["changes"]) == (False, {"persist": "new"})
    assert result["comment"].endswith("mount succeeded, but nothing is mounted at /mnt")
    assert take_calls(root)[-1] == "mount -o defaults -t ext4 -- UUID=12-ab /mnt"


def test_swap():
    with throwaway() as root:
        # A folder stands in for /proc, which may have no list of swap to put a file over.
        script = "mkdir /p; mount --rbind /proc /p; mount -t tmpfs p /proc; ln -s /p/self /proc"
        root.run(["sh", "-ec", script])
        root.write("/proc/swaps", "Filename Type Size Used Priority\n")
        install_recording(root, "swapon", 'echo "$4 file 1020 0 $2" >> /proc/swaps')
        install_recording(root, "swapoff", "sed -i 2d /proc/swaps")
        stats = {"type": "file", "size": "1020", "used": "0", "priority": "5"}
        assert root.salt_call("mount.swapon", "/swapfile", 5) == {"stats": stats, "new": True}
        assert root.salt_call("mount.swapon", "/swapfile") == {"stats": stats, "new": False}
        assert root.salt_call("mount.swaps") == {"/swapfile": stats}
        assert root.salt_call("mount.swapoff", "/swapfile") is True
        assert root.salt_call("mount.swapoff", "/swapfile") is None
        assert take_calls(root) == ["swapon -p 5 -- /swapfile", "swapoff -- /swapfile"]


def test_sysctls(root):
    call = root.salt_call
    root.run(["mount", "-t", "tmpfs", "scratch", "/proc/sys/vm"])
    root.write("/proc/sys/vm/mine", "1\n")
    assert call("sysctl.assign", "vm.mine", 2) == {"vm.mine": "2"}
    assert call("sysctl.get", "vm.mine") == "2"
    assert call("sysctl.default_config") == "/etc/sysctl.conf"
    assert call("sysctl.persist", "vm.mine", 3, "/mine.conf") == "Updated"
    assert call("sysctl.persist", "vm.mine", 3, "/mine.conf") == "Already set"
    assert call("sysctl.show", "/mine.conf") == {"vm.mine": "3"}
    assert root.read("/proc/sys/vm/mine") == "3\n"


@pytest.fixture
def modules(root):
    index = f"/lib/modules/{os.uname().release}"
    root.write(f"{index}/modules.dep", "kernel/a-b.ko.xz:\nkernel/bad.ko:\nkernel/c.ko:\n")
    root.write(f"{index}/modules.builtin", "kernel/fs/ext4.ko\n")
    root.write("/loaded", "Module Size Used by\n")
    install(root, "lsmod", "cat /loaded")
    loading = '[ $2 != bad ] || { echo no device; exit 1; }; echo "$2 9 1 x" | tr - _ >> /loaded'
    install_recording(root, "modprobe", loading)
    install_recording(root, "rmmod", 'sed -i "/^$2 /d" /loaded')


@pytest.mark.usefixtures("modules")
def test_kernel_modules(root):
    call = root.salt_call
    assert call("kmod.available") == ["a_b", "bad", "c", "ext4"]
    assert call("kmod.built_in") == ["ext4"]
    assert call("kmod.check_available", "a-b") is True
    assert call("kmod.load", "a-b debug=1") == ["a_b"]
    assert call("kmod.is_loaded", "a-b") is True
    assert call("kmod.lsmod") == [{"module": "a_b", "size": "9", "depcount": "1", "deps": ["x"]}]
    assert call("kmod.remove", "a-b") == ["a_b"]
    assert take_calls(root) == ["modprobe -- a-b debug=1", "rmmod -- a_b"]


@pytest.mark.usefixtures("modules")
def test_a_module_that_fails_holds_back_no_other(root):
    result = root.state("kmod.present", "x", mods=["bad", "a-b", "nope", "c"])
    assert (result["result"], result["changes"]) == (False, {"a_b": "loaded", "c": "loaded"})
    assert result["comment"].splitlines() == [
        "Failed to load kernel module bad: "
        "/usr/local/sbin/modprobe failed with status 1: no device",
        "Loaded kernel modules a-b, c",
        "Failed to load kernel module nope: it is unavailable",
    ]


def test_locales(root):
    require_tools("locale-gen")
    call = root.salt_call
    assert call("locale.avail", "nn_NO") is False
    assert call("locale.gen_locale", "nn_NO") is True
    assert "nn_NO" in call("locale.list_avail")
    assert call("locale.set_locale", "nn_NO") is True
    assert call("locale.get_locale") == "nn_NO"


def test_time_zones(root):
    call = root.salt_call
    assert call("timezone.set_zone", "Asia/Tokyo") is True
    assert call("timezone.zone_compare", "Asia/Tokyo") is True
    assert call("timezone.zone_compare", "Asia/Seoul") is False
    assert call("timezone.get_zonecode") == "JST"
    install_recording(root, "timedatectl")
    assert call("timezone.set_hwclock", "localtime") is True
    assert call("timezone.get_hwclock") == "localtime"
    root.run(["mkdir", "-p", "/run/systemd/system"])
    assert call("timezone.set_hwclock", "UTC") is True
    root.run(["rm", "-r", "/run/systemd"])
    assert take_calls(root) == ["timedatectl set-local-rtc false"]


@pytest.mark.parametrize(
    ("function", "layout"),
    [("time", "%I:%M:%S %p"), ("date", "%a %m/%d/%Y"), ("date_time", "%Y-%m-%d %H:%M:%S")],
)
def test_reading_the_clock(root, function, layout):
    first = int(time.time())
    answer = root.salt_call(f"system.get_system_{function}", utc_offset="-0530")
    seconds = range(first - 19800, int(time.time()) - 19800 + 1)
    assert answer in {time.strftime(layout, time.gmtime(second)) for second in seconds}


def test_setting_the_clock(root):
    call = root.salt_call
    install_recording(root, "date")
    install_recording(root, "hwclock")
    assert call("system.set_system_date_time", 2030, 5, 12, 11, 37, 53, utc_offset="-0530") is True
    assert "Invalid date format" in call("system.set_system_date", newdate="2030-02-30")
    assert take_calls(root) == [
        "date -u 051217072030.53",
        "hwclock --test --systohc",
        "hwclock --systohc",
    ]
    install(root, "hwclock", "exit 1")
    assert call("system.has_settable_hwclock") is False
    assert call("system.set_system_time", newtime="01:20:07 PM", utc_offset="+0100") is True
    assert call("system.set_system_date", newdate="05/12/2030", utc_offset="+0000") is True
    time_set, date_set = take_calls(root)
    assert re.fullmatch(r"date -u \d{4}1220\d{4}\.07", time_set)
    assert re.fullmatch(r"date -u 0512\d{4}2030\.\d\d", date_set)


def test_the_hosts_name_and_description(root):
    call = root.salt_call
    root.run(["hostname", "old"])
    root.write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1\told old-db  # was old\n")
    assert "not a host name" in call("network.mod_hostname", "a b")
    assert call("system.set_computer_name", "new.example.test") is True
    assert call("system.get_computer_name") == root.read("/etc/hostname").strip()
    assert root.read("/etc/hosts").endswith("\tnew.example.test old-db  # was old\n")
    assert call("system.set_computer_desc", 'The "$5" box') is True
    assert call("system.get_computer_desc") == 'The "$5" box'


def test_power(root):
    call = root.salt_call
    for name in ("shutdown", "poweroff", "init"):
        install_recording(root, name, f"echo {name} begins")
    install_recording(root, "halt", "echo inhibited; exit 1")
    assert call("system.reboot") == "shutdown begins"
    assert call("system.reboot", 5) == "shutdown begins"
    assert call("system.shutdown", at_time="23:30") == "shutdown begins"
    assert "must be a number of minutes" in call("system.shutdown", at_time="-c")
    assert call("system.poweroff") == "poweroff begins"
    assert "halt failed with status 1: inhibited" in call("system.halt")
    assert call("system.init", 3) == "init begins"
    assert take_calls(root) == [
        "shutdown -r now",
        "shutdown -r +5",
        "shutdown -h 23:30",
        "poweroff",
        "halt",
        "init 3",
    ]
