import pytest
from support.converging import converge, refusal

from saltern.errors import ArgumentError, CommandError

LOGS = "/dev/scratch/logs"


def extents_of(site, path=LOGS):
    return int(site.call("lvm.lvdisplay", path)[path]["Current Logical Extents Associated"])


def test_from_empty_disks_to_a_volume_and_back(site, disks):
    first, second, *_ = disks
    assert converge(site, "lvm.pv_present", first, metadatasize="2m")["changes"] == {
        "created": True
    }
    made = converge(site, "lvm.vg_present", "scratch", devices=first)["changes"]["created"]
    assert made["scratch"]["Physical Extent Size (kB)"] == "4096"
    grown = converge(site, "lvm.vg_present", "scratch", devices=[first, second])
    assert grown["changes"] == {second: "added to scratch"}
    assert refusal(site, "lvm.vg_present", "other", devices=first) == f"{first} is part of scratch"

    converge(site, "lvm.lv_present", "logs", vgname="scratch", size="10M")  # not whole extents
    assert extents_of(site) == 3
    converge(site, "lvm.lv_present", "wide", vgname="scratch", extents=3, stripes=2)
    assert extents_of(site, "/dev/scratch/wide") == 4
    converge(site, "lvm.lv_present", "rest", vgname="scratch", extents="100%FREE")
    assert site.call("lvm.vgdisplay")["scratch"]["Free Physical Extents"] == "0"

    converge(site, "lvm.lv_absent", "logs", vgname="scratch")
    assert "has logical volumes" in refusal(site, "lvm.vg_absent", "scratch")
    assert "Failed to remove" in refusal(site, "lvm.pv_absent", first)
    converge(site, "lvm.vg_absent", "scratch", force=True)
    converge(site, "lvm.pv_absent", first)
    assert list(site.call("lvm.pvdisplay")) == [second]


def test_a_volume_grows_freely_and_shrinks_only_by_force(site, tools, disks, monkeypatch):
    # Under Debian's policy a confined LVM cannot resize, and udev cannot answer an unconfined one.
    monkeypatch.setenv("DM_DISABLE_UDEV", "1")
    tools.by_hand(f"""
        chcon -t bin_t /sbin/lvm
        vgcreate scratch /dev/vdb; lvcreate -n logs -L 40m scratch
        mkfs.ext4 -q {LOGS}; mount {LOGS} /mnt; echo kept >/mnt/file
    """)
    converge(site, "lvm.lv_present", "logs", vgname="scratch", size="0.125G", resizefs=True)
    assert extents_of(site) == 32
    assert "in use" in refusal(site, "lvm.lv_absent", "logs", vgname="scratch")
    tools.by_hand(f"fallocate -l 90m /mnt/big; rm /mnt/big; umount /mnt; lvchange -an {LOGS}")

    assert "'force'" in refusal(site, "lvm.lv_present", "logs", vgname="scratch", size=64)
    for size in ("64m", "-4m"):
        with pytest.raises(CommandError, match=r"not larger|'force'"):
            site.call("lvm.lvresize", size, LOGS)
    assert extents_of(site) == 32

    tools.by_hand(f"lvchange -ay {LOGS}")
    converge(site, "lvm.lv_present", "logs", vgname="scratch", size=64, force=True, resizefs=True)
    assert extents_of(site) == 16
    tools.by_hand(f"mount {LOGS} /mnt; grep kept /mnt/file; umount /mnt")
    converge(site, "lvm.lv_present", "logs", vgname="scratch", size=8, snapshot="before")
    assert "/dev/scratch/before" in site.call("lvm.lvdisplay")
    tools.by_hand("vgremove -qq --yes scratch; restorecon /sbin/lvm")


def test_thin_volumes(site, tools, disks):
    tools.by_hand("vgcreate scratch /dev/vdb")
    converge(site, "lvm.lv_present", "pool", vgname="scratch", size="64m", thinpool=True)
    converge(site, "lvm.lv_present", "logs", vgname="scratch/pool", size="1g", thinvolume=True)
    assert extents_of(site) == 256


def test_data_is_overwritten_only_by_force(site, tools, disks):
    used, partitioned, *_ = disks
    tools.by_hand("mkfs.ext4 -q /dev/vdb; parted -s /dev/vdc mklabel gpt")
    assert "holds data (ext4)" in refusal(site, "lvm.pv_present", used)
    assert "holds data (ext4)" in refusal(site, "lvm.vg_present", "scratch", devices=used)
    with pytest.raises(CommandError, match=r"holds data \(PMBR, gpt\)"):
        site.call("lvm.pvcreate", [disks[2], partitioned])
    with pytest.raises(CommandError, match="holds data"):
        site.call("lvm.vgcreate", "scratch", used)
    with pytest.raises(CommandError, match="holds data"):
        site.call("lvm.vgextend", "scratch", used)
    assert site.call("lvm.pvdisplay") == {}
    converge(site, "lvm.pv_present", used, force=True)
    assert site.call("disk.signatures", used) == ["LVM2_member"]


def test_the_functions(site, disks):
    first, second, *_ = disks
    assert site.call("lvm.version").startswith("2.")
    assert "Driver version" in site.call("lvm.fullversion")
    assert site.call("lvm.pvcreate", f"{first},{second}") is True
    with pytest.raises(CommandError, match="is already a physical volume"):
        site.call("lvm.pvcreate", first, override=False)
    assert (
        site.call("lvm.pvdisplay", first, real=True)[first]["Real Physical Volume Device"] == first
    )
    assert site.call("lvm.pvresize", first) is True
    made = site.call("lvm.vgcreate", "scratch", first, physicalextentsize="8m")
    assert made["scratch"]["Total Physical Extents"] == "63"
    assert "extended" in site.call("lvm.vgextend", "scratch", second)["Output from vgextend"]
    made = site.call("lvm.lvcreate", "logs", "scratch", extents=1, pv=second)
    assert made[LOGS]["Logical Volume Size"] == "16384"
    assert "extended" in site.call("lvm.lvextend", "+8m", LOGS)["Output from lvextend"]
    assert "resized" in site.call("lvm.lvresize", lvpath=LOGS, extents=3)["Output from lvresize"]
    assert site.call("lvm.pvdisplay", second)[second]["Allocated Physical Extents"] == "3"
    assert "removed" in site.call("lvm.lvremove", "logs", "scratch")
    assert "removed" in site.call("lvm.vgremove", "scratch")
    assert site.call("lvm.pvremove", [first, second]) is True
    assert site.call("lvm.pvdisplay") == {}


def test_a_dry_run_allows_for_what_earlier_states_make(site, disks):
    predicted = site.apply(
        f"""
        {disks[0]}1: lvm.pv_present
        scratch: {{lvm.vg_present: [devices: {disks[0]}1]}}
        logs: {{lvm.lv_present: [vgname: scratch, size: 1G]}}
        {LOGS}: blockdev.formatted
        """,
        test=True,
    )
    assert [each["result"] for each in predicted.values()] == [None] * 4
    assert refusal(site, "lvm.pv_present", f"{disks[0]}1") == f"{disks[0]}1 does not exist"


def test_bad_arguments(site, tools):
    assert "Size 1Q is invalid" in refusal(site, "lvm.lv_present", "a", vgname="b", size="1Q")
    assert "Only one" in refusal(site, "lvm.lv_present", "a", vgname="b", size=1, extents=1)
    with pytest.raises(ArgumentError, match="lvname"):  # it would mean all volumes of the group
        site.call("lvm.lvremove", "", "scratch")
    with pytest.raises(ArgumentError, match="'stripe' is not one of"):
        site.call("lvm.lvcreate", "logs", "scratch", size=4, stripe=2)


def test_a_users_module_is_used_and_its_failure_is_noticed(site, tools):
    site.write(
        "states/_modules/lvm.py",
        """
        def lvdisplay(lvname, quiet=False):
            return {}

        def lvcreate(lvname, vgname, size=None):
            return f"no room for {size}"
        """,
    )
    site.call("saltutil.sync_modules")
    comment = refusal(site, "lvm.lv_present", "logs", vgname="scratch", size="1G")
    assert comment == "Failed to create Logical Volume logs: no room for 1G"
