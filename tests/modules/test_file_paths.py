"""The small `file.*` functions."""

import grp
import os
import pwd

import pytest

USER, GROUP = pwd.getpwuid(os.getuid()).pw_name, grp.getgrgid(os.getgid()).gr_name


@pytest.fixture
def file(site):
    return site.write("work/f", "one\ntwo\n")


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        ("file.basename", ["/etc/hosts"], "hosts"),
        ("file.dirname", ["/etc/hosts"], "/etc"),
        ("file.join", ["/srv", "app", 2], "/srv/app/2"),
        ("file.normpath", ["/a/./b/../c/"], "/a/c"),
        ("file.user_to_uid", [USER], os.getuid()),
        ("file.group_to_gid", [GROUP], os.getgid()),
        ("file.uid_to_user", [os.getuid()], USER),
        ("file.gid_to_group", [os.getgid()], GROUP),
        ("file.get_user", ["@/f"], USER),
        ("file.get_group", ["@/f"], GROUP),
        ("file.get_gid", ["@/f"], os.getgid()),
        ("file.is_hardlink", ["@/f"], False),
        ("file.path_exists_glob", ["@/?"], True),
        ("file.path_exists_glob", ["@/??"], False),
        ("file.chgrp", ["@/f", GROUP], None),
        ("file.chgrp", ["@/f", "no-such-group"], "Group does not exist\n"),
        ("file.lchown", ["@/none", USER, GROUP], "File not found"),
        ("file.apply_template_on_contents", ["{{ n }}", "jinja", {"n": 1}, {"n": 2}, "base"], "1"),
        ("file.source_list", [["/none", {"@/f": "ab"}], "", "base"], ["@/f", "ab"]),
    ],
)
def test_answers(site, file, function, args, expected):
    def placed(value):
        if isinstance(value, dict):
            return {placed(key): item for key, item in value.items()}
        if isinstance(value, list):
            return list(map(placed, value))
        return value.replace("@", str(site.work)) if isinstance(value, str) else value

    assert site.call(function, *placed(args)) == placed(expected)


def test_making_and_moving(site, file):
    work = site.work
    assert site.call("file.mkdir", f"{work}/a/b", mode=750) is True
    assert site.call("file.makedirs_perms", f"{work}/c") is None
    assert site.call("file.touch", f"{work}/c/t", mtime=100) is True
    assert site.call("file.link", str(file), f"{work}/twin") is True
    assert site.call("file.rename", f"{work}/twin", f"{work}/a/twin") is True
    assert site.call("file.lstat", f"{work}/a/twin")["st_nlink"] == 2
    assert [(work / name).stat().st_mode & 0o777 for name in ("a/b", "c")] == [0o750, 0o755]
    assert (work / "c/t").stat().st_mtime == 100


def test_a_backup_can_be_deleted(site, file):
    site.state("file.managed", file, contents="new", backup="minion")
    assert site.call("file.delete_backup", str(file), 0)["result"] is True
    assert site.call("file.list_backups", str(file)) == {}


def test_the_parts_of_file_managed(site, file):
    site.write("states/t", "{{ n }}\n")
    access, name = (USER, GROUP, "0640", None, "base"), str(file)
    copy, digest, error = site.call(
        "file.get_managed", name, "jinja", "salt://t", "", "", *access, {"n": 5}, None
    )
    assert (digest["hash_type"], error) == ("sha256", "")
    managed = site.call("file.manage_file", name, copy, {}, "salt://t", digest, *access, "")
    assert (managed["result"], managed["changes"]["mode"]) == (True, "0640")
    assert (file.read_text(), os.path.exists(copy)) == ("5\n", False)
    result, before = site.call("file.check_perms", name, {}, USER, GROUP, "0600")
    assert (result["changes"], before["lmode"]) == ({"mode": "0600"}, "0640")
