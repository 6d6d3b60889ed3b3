import hashlib
import os

import pytest

from saltern.errors import SalternError


@pytest.fixture
def work(site):
    site.write("work/a.conf", "port 80\n").chmod(0o640)
    os.utime(site.write("work/sub/B.LOG", "x" * 2048), (0, 0))
    (site.work / "link").symlink_to("sub")
    return str(site.work)


@pytest.mark.parametrize(
    ("function", "path", "more", "expected"),
    [
        ("file_exists", "a.conf", (), True),
        ("file_exists", "sub", (), False),
        ("directory_exists", "link", (), True),
        ("is_link", "link", (), True),
        ("readlink", "link", (), "sub"),
        ("read", "a.conf", (), "port 80\n"),
        ("readdir", "sub", (), [".", "..", "B.LOG"]),
        ("access", "a.conf", ("x",), False),
        ("get_mode", "a.conf", (), "0640"),
        ("get_uid", "a.conf", (), os.geteuid()),
        ("get_sum", "lost", (), "File not found"),
        ("check_hash", "a.conf", ("md5:" + hashlib.md5(b"port 80\n").hexdigest(),), True),
        ("diskusage", "", (), 2056),
        ("chown", "a.conf", ("no-such-user", None), "User does not exist\n"),
        ("remove", "lost", (), False),
        ("rmdir", "sub", (), False),
    ],
)
def test_answers(site, work, function, path, more, expected):
    assert site.call(f"file.{function}", f"{work}/{path}", *more) == expected


@pytest.mark.parametrize(
    ("criteria", "names"),
    [
        ({"name": "*.conf"}, ["a.conf"]),
        ({"iname": "b.*"}, ["B.LOG"]),
        ({"type": "f", "size": "+1k"}, ["B.LOG"]),
        ({"type": "f", "mtime": "1w2d"}, ["B.LOG"]),
        ({"type": "f", "mtime": "-1h"}, ["a.conf"]),
        ({"grep": r"^port \d"}, ["a.conf"]),
        ({"mindepth": 2}, ["B.LOG"]),
    ],
)
def test_find(site, work, criteria, names):
    assert site.call("file.find", work, print="name", **criteria) == names


def test_find_deletes_only_the_given_types(site, work):
    assert len(site.call("file.find", work, delete="f", test=True)) == 2
    assert len(site.call("file.find", work, "delete")) == 2
    assert sorted(path.name for path in site.work.rglob("*")) == ["link", "sub"]


def test_a_recursive_copy_merges_unless_told_to_replace(site, work):
    copy = site.write("copy/sub/extra", "").parent.parent
    site.call("file.copy", work, str(copy), recurse=True)
    assert sorted(os.listdir(copy / "sub")) == ["B.LOG", "extra"]
    site.call("file.copy", work, str(copy), recurse=True, remove_existing=True)
    assert os.listdir(copy / "sub") == ["B.LOG"]


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("remove", ("relative",), "not an absolute path"),
        ("stats", ("@/lost",), "Path not found"),
        ("get_hash", ("@/a.conf", "crc"), "Invalid hash type"),
        ("symlink", ("x", "@/a.conf"), "not a symlink"),
        ("copy", ("@", "@/sub/again", True), "into itself"),
    ],
)
def test_refusals(site, work, function, arguments, words):
    arguments = [each.replace("@", work) if isinstance(each, str) else each for each in arguments]
    with pytest.raises(SalternError, match=words):
        site.call(f"file.{function}", *arguments)
