"""Alternatives, locales, time zones and mounts with the real tools.

What would reach past the root (sysctls, kernel modules, swap) gets scratch files and stand-ins.
"""

import os

import pytest
from support.converging import converge, refusal
from support.throwaway import require_tools, throwaway

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def root():
    require_tools("update-alternatives", "locale-gen", "localedef")
    with throwaway() as made:
        yield made


def test_alternatives(root):
    link = "/usr/local/bin/tool"
    converge(root, "alternatives.install", "tool", link=link, path="/bin/true", priority=9)
    root.salt_call("alternatives.install", "tool", link, "/bin/false", 1)
    assert root.salt_call("alternatives.show_link", "tool") == link
    assert "doesn't exist" in refusal(root, "alternatives.set", "tool", path="/bin/fal")
    converge(root, "alternatives.set", "tool", path="/bin/false")
    assert root.run([link], check=False).returncode == 1
    converge(root, "alternatives.auto", "tool")
    removed = converge(root, "alternatives.remove", "tool", path="/bin/true")
    assert removed["changes"] == {"path": "/bin/false"}
    missing = {"link": link, "path": "/nope", "priority": 1}
    assert "/nope doesn't exist" in refusal(root, "alternatives.install", "tool", **missing)


@pytest.mark.parametrize(
    ("provider", "locale", "file"),
    [
        ("debian", "nb_NO", "/etc/default/locale"),
        ("redhat", "sv_SE.ISO-8859-1", "/etc/locale.conf"),
    ],
)
def test_locales(root, provider, locale, file):
    root.configure(providers={"locale": provider})
    root.write(file, "# mine\nLANG=C\nLC_TIME=C\n")
    assert converge(root, "locale.present", locale)["changes"] == {"locale": locale}
    assert root.run(["locale", "charmap"], env={"LANG": locale}).stdout == "ISO-8859-1\n"
    converge(root, "locale.system", locale)
    assert root.read(file) == f'# mine\nLANG="{locale}"\nLC_TIME=C\n'
    assert "xx_XX" in refusal(root, "locale.present", "xx_XX.UTF-8")


def test_the_time_zone(root):
    root.write("/etc/adjtime", "0.0 0 0.0\n0\nLOCAL\n")
    done = converge(root, "timezone.system", "Asia/Tokyo")
    assert done["changes"] == {"timezone": "Asia/Tokyo", "utc": True}
    assert root.salt_call("timezone.get_offset") == "+0900"
    assert root.read("/etc/timezone") == "Asia/Tokyo\n"
    assert "does not exist" in refusal(root, "timezone.system", "Asia")
    root.run(["cp", "--remove-destination", "/usr/share/zoneinfo/Asia/Tokyo", "/etc/localtime"])
    assert root.salt_call("timezone.get_zone") == "Asia/Tokyo"


def test_a_tmpfs(root):
    root.write("/etc/fstab", "# disks\n")
    tmpfs = {"device": "tmpfs", "fstype": "tmpfs"}
    assert "not present" in refusal(root, "mount.mounted", "/mnt/a b", **tmpfs)
    made = converge(root, "mount.mounted", "/mnt/a b", mkmnt=True, opts="size=1m,noexec", **tmpfs)
    assert made["changes"] == {"mount": True, "persist": "new"}
    root.write("/mnt/a b/file", "kept")
    changed = converge(root, "mount.mounted", "/mnt/a b", opts="size=25%", **tmpfs)
    assert (
        changed["changes"]["umount"] == "Forced remount because options (noexec,size=25%) changed"
    )
    assert "noexec" not in root.salt_call("mount.active")["/mnt/a\\040b"]["opts"]
    assert root.read("/mnt/a b/file") == "kept"
    gone = converge(root, "mount.unmounted", "/mnt/a b", persist=True)
    assert gone["changes"] == {"umount": True, "persist": "purged"}
    assert root.read("/etc/fstab") == "# disks\n"
    assert "mount: " in refusal(root, "mount.mounted", "/mnt/a b", opts="bogus", **tmpfs)


def test_a_bind_mount_follows_its_source(root):
    bind = {"fstype": "none", "opts": "bind,ro", "mkmnt": True, "persist": False}
    for source in ("one", "two"):
        root.write(f"/data/{source}/name", source)
        converge(root, "mount.mounted", "/mnt/bound", device=f"/data/{source}", **bind)
        assert root.read("/mnt/bound/name") == source
    refusal(root, "mount.mounted", "/mnt/bound", device="/data/typo", **bind)
    assert root.read("/mnt/bound/name") == "two"


def test_a_sysctl(root):
    root.run(["mount", "-t", "tmpfs", "scratch", "/proc/sys/vm"])
    root.write("/proc/sys/vm/pair", "1\t2\n")
    config = {"config": "/etc/sysctl.d/new/a.conf"}
    assert converge(root, "sysctl.present", "vm.pair", value="1 2", **config)["changes"] == {
        "vm.pair": "1 2"
    }
    converge(root, "sysctl.present", "vm.pair", value="3 4", **config)
    assert root.read("/proc/sys/vm/pair") == "3 4\n"
    assert "does not exist" in refusal(root, "sysctl.present", "vm.nope", value=1, **config)
    assert root.read(config["config"]) == "#\n# Kernel sysctl configuration\n#\nvm.pair = 3 4\n"


def test_kernel_modules(root):
    index = f"/lib/modules/{os.uname().release}"
    root.write(f"{index}/modules.dep", "kernel/br-netfilter.ko.xz: kernel/bridge.ko.xz\n")
    root.write(f"{index}/modules.builtin", "kernel/fs/ext4.ko\n")
    root.write("/loaded", "Module   Size  Used by\n")
    stand_ins = {
        "lsmod": "cat /loaded",
        "modprobe": r"printf 'br_netfilter 32768 0\nbridge 311296 1 br_netfilter\n' >> /loaded",
        "rmmod": 'sed -i "/^$2 /d" /loaded',
    }
    for name, script in stand_ins.items():
        root.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{script}\n", mode=0o755)
    done = converge(root, "kmod.present", "x", mods=["br-netfilter", "ext4"], persist=True)
    assert done["changes"] == {"br_netfilter": "loaded", "bridge": "loaded"}
    assert "br_netfilter" in root.salt_call("kmod.mod_list", True)
    assert "unavailable" in refusal(root, "kmod.present", "nope")
    done = converge(root, "kmod.absent", "br_netfilter", persist=True)
    assert done["changes"] == {"br_netfilter": "removed"}


def test_swap():
    with throwaway() as root:
        # A folder stands in for /proc, which may have no list of swap to put a file over.
        root.run(
            [
                "sh",
                "-ec",
                "mkdir /p; mount --rbind /proc /p; mount -t tmpfs p /proc; ln -s /p/self /proc",
            ]
        )
        root.write("/proc/swaps", "Filename Type Size Used Priority\n")
        stand_in = '#!/bin/sh\necho "$2 file 1020 0 -2" >> /proc/swaps\n'
        root.write("/usr/sbin/swapon", stand_in, mode=0o755)
        root.write("/etc/fstab", "/dev/a none swap pri=5\n")
        done = converge(root, "mount.swap", "/swapfile")
        assert (done["changes"]["size"], done["changes"]["persist"]) == ("1020", "new")
        assert "persist" not in converge(root, "mount.swap", "/dev/a")["changes"]
        assert root.read("/etc/fstab").splitlines() == [
            "/dev/a none swap pri=5",
            "/swapfile\t\tnone\tswap\tdefaults\t0 0",
        ]
