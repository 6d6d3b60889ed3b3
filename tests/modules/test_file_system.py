"""The file functions for nodes, flags, ranges of bytes and predictions."""

import hashlib
import os
import stat

import pytest
from support.converging import converge

from saltern.errors import ArgumentError, CommandError


def test_kinds_of_node(site):
    pipe = site.work / "run" / "pipe"
    made = site.call("file.mknod", str(pipe), "p", mode="640")
    assert (made["result"], made["changes"]) == (True, {"new": f"Fifo pipe {pipe} created."})
    assert pipe.stat().st_mode == stat.S_IFIFO | 0o640
    assert site.call("file.mknod_fifo", str(pipe))["result"] is False
    assert pipe.stat().st_mode == stat.S_IFIFO | 0o640
    paths = [str(pipe), "/dev/null", f"{pipe}-none"]
    assert [site.call("file.is_fifo", path) for path in paths] == [True, False, False]
    assert [site.call("file.is_chrdev", path) for path in paths] == [False, True, False]
    assert [site.call("file.is_blkdev", path) for path in paths] == [False, False, False]
    device = os.stat("/dev/null").st_rdev
    assert site.call("file.get_devmm", "/dev/null") == [os.major(device), os.minor(device)]
    assert site.call("file.get_devmm", str(pipe)) == [0, 0]


def test_a_dry_run_makes_no_device(site):
    site.configure(test=True)
    path = str(site.work / "device")
    assert site.call("file.mknod_chrdev", path, 1, 3)["changes"]["new"].startswith("Character")
    assert site.call("file.mknod_blkdev", path, 7, 0)["result"] is None
    assert not os.path.lexists(path)


@pytest.mark.linux
def test_flags(site):
    file = str(site.write("work/+a b", ""))
    assert site.call("file.chattr", file, operator="add", attributes="d") is True
    assert "d" in site.call("file.lsattr", file)[file]
    assert site.call("file.chattr", file, operator="remove", attributes="d") is True
    assert "d" not in site.call("file.lsattr", str(site.work))[file]
    with pytest.raises(ArgumentError, match="operator"):
        site.call("file.chattr", file, attributes="d")
    with pytest.raises(CommandError, match="No such file"):
        site.call("file.chattr", f"{file}.none", operator="add", attributes="d")


@pytest.mark.linux
def test_open_files(site):
    with site.write("work/held", "").open() as file:
        assert site.call("file.open_files")[file.name] == [os.getpid()]
        assert file.name in site.call("file.open_files", by_pid=True)[os.getpid()]


def test_ranges_of_bytes(site):
    file = site.write("work/file", "0123456789")
    assert site.call("file.seek_write", str(file), "é", 2) == 2
    assert site.call("file.seek_read", str(file), 4, 1) == "1é4".encode()
    assert site.call("file.truncate", str(file), 5) is None
    with pytest.raises(ArgumentError, match="negative"):
        site.call("file.truncate", str(file), -1)
    assert file.read_text() == "01é4"


def test_facts_about_paths(site):
    (site.work / "link").symlink_to("nowhere")
    paths = [site.work / "link", site.work, site.work / "none" / "link"]
    assert [site.call("file.is_link", str(p), nostat=True) for p in paths] == [True, False, False]
    assert site.call("file.statvfs", str(site.work))["f_blocks"] == os.statvfs(site.work).f_blocks
    assert site.call("file.pardir") == ".."


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        (["/usr/[[:alpha:]]+"], True),
        (["/usr", "^weekly"], False),
        (["DAILY"], False),
        (["DAILY", "", "i"], True),
    ],
)
def test_searching_with_a_posix_expression(site, arguments, found):
    file = site.write("work/jobs", "daily /usr/bin/backup\nweekly trim")
    assert site.call("file.sed_contains", str(file), *arguments) is found


def test_a_digest_is_found_by_type_and_name(site):
    md5, first, second = hashlib.md5(b"").hexdigest(), "a" * 64, "b" * 64
    sums = str(site.write("work/SUMS", f"{md5} two\n{first}  one\n{second} *two\n"))
    assert site.call("file.extract_hash", sums, file_name="/srv/two")["hsum"] == second
    assert site.call("file.extract_hash", sums, "", "two") == {"hash_type": "md5", "hsum": md5}
    assert site.call("file.extract_hash", sums, "sha512") is None


def test_backups_of_a_folder(site):
    for name in ("a", "a_b"):
        file = site.write(f"work/{name}", "old")
        converge(site, "file.managed", file, contents="new", backup="minion")
    found = site.call("file.list_backups_dir", f"{site.work}/")
    assert {name: list(copies) for name, copies in found.items()} == {"a": [0], "a_b": [0]}


def test_predictions_change_nothing(site):
    site.write("states/motd", "port {{ n }}\n")
    file = site.write("work/motd", "port 1\n")

    def ask(function, source="salt://motd", mode=None, n=1):
        leading = (str(file), source, "", None, None, None, mode, None, "jinja")
        return site.call(function, *leading, {"n": n}, {}, "base")

    assert ask("file.check_managed_changes") == {}
    assert ask("file.check_managed_changes", n=2)["diff"].endswith("-port 1\n+port 2\n")
    assert ask("file.check_managed")[0] is True
    assert ask("file.check_managed", source="salt://none")[0] is False
    result, comment = ask("file.check_managed", mode="600")
    assert (result, comment.splitlines()[1:]) == (None, ["mode: 0600"])
    new, unset = str(site.work / "new"), [None] * 7
    assert site.call("file.check_file_meta", new, *unset, "base", "text") == {"newfile": new}
    assert (os.listdir(site.work), file.read_text()) == (["motd"], "port 1\n")


@pytest.mark.parametrize(("new", "matters"), [("b\na\n", False), ("a\nc\n", True)])
def test_the_parts_of_file_managed_tell_whether_a_change_matters(site, new, matters):
    file, source = str(site.write("work/old", "a\nb\n")), str(site.write("work/new", new))
    diff = site.call("file.get_diff", file, source)
    assert site.call("file.get_diff", file, source, ignore_ordering=True) == [matters, diff]
    leading = (file, source, "", *[None] * 6, {}, {}, "base")
    changes = site.call("file.check_managed_changes", *leading)
    said = site.call("file.check_managed_changes", *leading, ignore_ordering=True)
    assert said == [matters, changes]
    assert site.call("file.check_managed", *leading, ignore_ordering=True)[0] is None
    leading = (file, source, {}, *[None] * 6, "base", "")
    done = site.call("file.manage_file", *leading, ignore_ordering=True)
    assert done.get("skip_req", False) is not matters


def test_a_diff_of_a_template_can_be_hidden(site):
    site.configure(obfuscate_templates=True)
    files = [str(site.write(f"work/{name}", name)) for name in "ab"]
    assert site.call("file.get_diff", *files, template="jinja") == "<Obfuscated Template>"
    assert "+b" in site.call("file.get_diff", *files)


def test_a_prediction_includes_the_selinux_label(site):
    site.write("states/_modules/selinux.py", "def getenforce(): return 'Enforcing'")
    site.call("saltutil.sync_modules")
    leading = (str(site.write("work/conf", "")), *[None] * 7, "base")
    changes = site.call("file.check_file_meta", *leading, setype="made_up_t")
    assert changes["selinux"]["New"] == "Type: made_up_t"
    with pytest.raises(ArgumentError, match="no plain file"):
        site.call("file.check_perms", str(site.work), {}, None, None, None, setype="made_up_t")
