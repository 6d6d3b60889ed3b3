"""`cp.push` and `cp.push_dir`, from a real minion to a real master."""

import os
import random
import sys
from pathlib import Path

import pytest
from support.fleet import Fleet, write


@pytest.fixture(scope="module")
def daemons():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        master = fleet.master(config={"file_recv": True, "file_recv_max_size": 3})
        minion = fleet.minion("web", master)
        master.wait_for(["web"])
        yield master, minion
        assert "Traceback" not in master.log() + minion.log()


@pytest.fixture
def master(daemons):
    return daemons[0]


def pushed(master, path=""):
    cache = Path(master.config["root_dir"], "var/cache/salt/master")
    return cache / "minions/web/files" / str(path).lstrip("/")


def test_a_file_arrives_whole_and_private(master, tmp_path):
    (file := tmp_path / "dump").write_bytes(content := random.Random(1).randbytes(3 * 2**20))
    assert master.salt("web", "cp.push", str(file), "remove_source=True").data == {"web": True}
    copy = pushed(master, file)
    assert (copy.read_bytes() == content, file.exists()) == (True, False)
    modes = [path.stat().st_mode & 0o777 for path in (copy, copy.parent, pushed(master).parent)]
    assert modes == [0o600, 0o700, 0o700]


def test_where_a_file_lands(daemons, tmp_path):
    master, minion = daemons
    real = write(tmp_path / "real", "text")
    (link := tmp_path / "link").symlink_to(real)
    assert minion.call("cp.push", str(link)).data == {"local": True}
    assert os.listdir(pushed(master, tmp_path)) == ["real"]
    assert master.salt("web", "cp.push", str(link), "keep_symlinks=True").data == {"web": True}
    assert pushed(master, link).read_text() == "text"
    assert master.salt("web", "cp.push", "/proc/version", "upload_path=/os/v").data == {"web": True}
    assert pushed(master, "os/v").read_text() == Path("/proc/version").read_text()


def test_a_folder(master, tmp_path):
    odd_name = os.fsdecode(b"caf\xe9.conf")
    for name, text in {"a.conf": "a", "sub/empty.conf": "", "notes": "n", odd_name: "c"}.items():
        write(tmp_path / name, text)
    os.mkfifo(tmp_path / "pipe.conf")
    (tmp_path / "broken.conf").symlink_to("absent")
    answer = master.salt("web", "cp.push_dir", str(tmp_path), "glob=*.conf", "upload_path=/conf")
    assert answer.data == {"web": True}
    top = pushed(master, "conf")
    found = {str(path.relative_to(top)): path.read_text() for path in top.rglob("*.*")}
    assert (found, (top / "notes").exists()) == (
        {"a.conf": "a", "sub/empty.conf": "", odd_name: "c"},
        False,
    )
    assert master.salt("web", "cp.push_dir", str(tmp_path)).data == {"web": True}
    assert pushed(master, tmp_path / "notes").read_text() == "n"


def test_with_nothing_to_push_the_result_is_false(master, tmp_path):
    file = write(tmp_path / "file", "x")
    for words in (
        ("cp.push", "relative"),
        ("cp.push", str(tmp_path)),
        ("cp.push", str(file), "upload_path=../../other/files/x"),
        ("cp.push_dir", str(tmp_path), "glob=*.none"),
        ("cp.push_dir", str(tmp_path / "absent")),
    ):
        answer = master.salt("web", *words)
        assert (answer.data, answer.returncode) == ({"web": False}, 1), words


def test_a_file_over_the_limit_is_refused_before_it_is_read(master, tmp_path):
    (file := tmp_path / "sparse").touch()
    os.truncate(file, 2**36)
    answer = master.salt("web", "cp.push", str(file), "remove_source=True").data["web"]
    assert f"Its {2**36} bytes are over the master's file_recv_max_size of 3 MiB" in answer
    assert (file.exists(), pushed(master, file).exists()) == (True, False)


def test_below_a_syndic_the_sites_master_decides_and_by_default_refuses(fleet, tmp_path):
    top = fleet.master("top", {"order_masters": True, "file_recv": True})
    site = fleet.master("site", parent=top)
    fleet.syndic("hub", site, top)
    fleet.minion("web", site)
    top.wait_for(["web"])
    file = write(tmp_path / "file", "x")
    answer = top.salt("web", "cp.push", str(file), "remove_source=True")
    assert "its file_recv is off" in answer.data["web"]
    assert (file.exists(), pushed(site).exists(), pushed(top).exists()) == (True, False, False)
