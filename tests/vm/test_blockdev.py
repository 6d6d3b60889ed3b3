import pytest
from support.converging import converge, refusal

from saltern.errors import ArgumentError, CommandError


def test_formatting_overwrites_only_by_force(site, tools, disks):
    disk = disks[0]
    made = converge(site, "blockdev.formatted", disk, inode_size=512, lazy_itable_init=1)
    assert made["changes"] == {"old": "", "new": "ext4"}
    tools.by_hand("tune2fs -l /dev/vdb | grep 'Inode size:.*512'; mount /dev/vdb /mnt")
    assert "holds data (ext4)" in refusal(site, "blockdev.formatted", disk, fs_type="xfs")
    assert "busy" in refusal(site, "blockdev.formatted", disk, fs_type="xfs", force=True)
    assert "mkfs.nofs" in refusal(site, "blockdev.formatted", disk, fs_type="nofs", force=True)
    assert site.call("disk.resize2fs", disk) is True
    tools.by_hand("umount /mnt")
    made = converge(site, "blockdev.formatted", disk, fs_type="xfs", force=True)
    assert made["changes"] == {"old": "ext4", "new": "xfs"}


def test_a_partition_table_and_encrypted_data_count_as_data(site, tools, disks):
    tools.by_hand("""
        parted -s /dev/vdb mklabel msdos
        echo pw | cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 /dev/vdc
    """)
    assert "holds data (dos)" in refusal(site, "blockdev.formatted", disks[0])
    with pytest.raises(CommandError, match=r"holds data \(crypto_LUKS\)"):
        site.call("disk.format", disks[1])
    assert site.call("disk.wipe", disks[1]) is True
    assert site.call("disk.format", disks[1], "vfat", fat=32) is True
    assert site.call("disk.signatures", disks[1]) == ["vfat"]


def test_tuning(site, disks):
    disk = disks[0]
    tuned = converge(site, "blockdev.tuned", disk, **{"read-ahead": 1024, "read-only": True})
    assert tuned["changes"] == {
        "read-ahead": "Changed from 256 to 1024",
        "read-only": "Changed from False to True",
    }
    assert site.call("disk.tune", disk, **{"read-write": True}) == {"getro": "0"}
    assert site.call("disk.dump", disk)["getsize64"] == str(512 << 20)
    assert site.call("disk.dump", disk, ["getra"]) == {"getra": "1024"}
    assert "readahead=1" in refusal(site, "blockdev.tuned", disk, readahead=1)
    with pytest.raises(ArgumentError, match="contradict"):
        site.call("disk.tune", disk, **{"read-write": True, "read-only": True})
