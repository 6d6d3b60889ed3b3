import pytest
from support.converging import converge, refusal
from support.stand_ins import put_on_path

from saltern.errors import CommandError
from saltern.modules import raid

ARRAY = "/dev/md77"
OTHERS = "MAILADDR root\nARRAY /dev/md5 metadata=1.2\n  UUID=1:2:3:4"
QUICK = {"size": "8M", "assume-clean": True}


@pytest.fixture(autouse=True)
def config(site, monkeypatch):
    path = site.write("work/mdadm.conf", OTHERS)
    monkeypatch.setattr(raid, "_CONFIGS", [str(path)])
    put_on_path(site, monkeypatch, "update-initramfs", 'echo built "$@"')
    return path


def test_an_array_is_created_assembled_and_destroyed(site, tools, disks, config):
    pair = list(disks[:2])
    uuid = converge(site, "raid.present", ARRAY, level=1, devices=pair, **QUICK)["changes"]["uuid"]
    assert config.read_text() == f"{OTHERS}\nARRAY {ARRAY} metadata=1.2 name=guest:77 UUID={uuid}\n"
    tools.by_hand(f"mkfs.ext4 -q {ARRAY}; mount {ARRAY} /mnt; echo kept >/mnt/file")
    assert "exclusive access" in refusal(site, "raid.absent", ARRAY)
    tools.by_hand("umount /mnt; udevadm settle")
    assert site.call("raid.stop") is True
    assert site.call("raid.list") == {}

    again = converge(site, "raid.present", ARRAY, level=1, devices=pair, **QUICK)
    assert (again["comment"], again["changes"]["uuid"]) == (f"Raid {ARRAY} assembled.", uuid)
    tools.by_hand(f"mount {ARRAY} /mnt; grep kept /mnt/file; umount /mnt; udevadm settle")
    spare = converge(site, "raid.present", ARRAY, level=1, devices=list(disks[:3]))
    assert spare["changes"] == {"added": [disks[2]]}
    members = site.call("raid.detail", ARRAY)["members"].values()
    assert [member["state"] for member in members] == ["active sync", "active sync", "spare"]

    converge(site, "raid.absent", ARRAY)
    assert config.read_text() == f"{OTHERS}\n"
    assert [site.call("raid.examine", disk) for disk in disks[:3]] == [{}] * 3


def test_data_is_overwritten_only_by_force(site, tools, disks):
    empty, used, *_ = disks
    tools.by_hand("mkfs.ext4 -q /dev/vdc")
    assert "holds data" in refusal(site, "raid.present", ARRAY, level=1, devices=[empty, used])
    with pytest.raises(CommandError, match="holds data"):
        site.call("raid.create", ARRAY, 1, [empty, used])
    mistyped = refusal(site, "raid.present", ARRAY, level=1, devices=[empty, f"{used}x"])
    assert mistyped == f"{used}x does not exist"

    converge(site, "raid.present", ARRAY, level=1, devices=[empty, "missing"], **QUICK)
    assert "holds data" in refusal(site, "raid.present", ARRAY, level=1, devices=[empty, used])
    with pytest.raises(CommandError, match="holds data"):
        site.call("raid.add", ARRAY, used)
    assert site.call("raid.add", ARRAY, used, force=True) is True


def test_the_functions(site, tools, disks, config):
    first, second = list(disks[:2]), list(disks[2:])
    command = site.call("raid.create", ARRAY, 0, first, test_mode=True, chunk=64)
    assert command == f"mdadm -C {ARRAY} -R -v -l 0 --chunk=64 -e default -n 2 {' '.join(first)}"
    assert "started" in site.call("raid.create", ARRAY, 0, first)
    assert "started" in site.call("raid.create", "/dev/md78", 0, second)
    mixed = refusal(site, "raid.present", ARRAY, level=0, devices=list(disks[1:3]))
    assert "multiple MD_UUIDs" in mixed
    (alias := site.work / "data").symlink_to(ARRAY)  # as /dev/md/data is
    assert "already present" in site.state("raid.present", alias, level=0, devices=first)["comment"]
    assert "differs" in refusal(site, "raid.present", ARRAY, level=0, devices=second)
    assert site.call("raid.save_config") == site.call("raid.save_config") == "built -u"
    assert config.read_text().count("ARRAY") == 3
    tools.by_hand(f"udevadm settle; mdadm --stop {ARRAY}")
    assert site.call("raid.destroy", ARRAY) is False
    assert "has been started" in site.call("raid.assemble", ARRAY, first)
    tools.by_hand("udevadm settle")
    assert site.call("raid.destroy", ARRAY) is True
    assert list(site.call("raid.list")) == ["/dev/md78"]
