"""What the master does with the chunks of a pushed file."""

import asyncio
import os
import time

import pytest

from saltern.config import MasterConfig
from saltern.errors import ArgumentError, CommandError, NotPermittedError
from saltern.master.requests.uploads import ABANDONED_AFTER, MAX_PARTIAL_UPLOADS, Uploads
from saltern.messages.files import PushChunk


@pytest.fixture
def uploads(tmp_path):
    uploads = Uploads(MasterConfig(cachedir=str(tmp_path), file_recv=True, file_recv_max_size=1))
    yield uploads
    uploads.close()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "minions/web"


def chunk(data, offset=0, *, is_last=True, path=b"etc/motd", upload="one", size=0):
    return PushChunk(upload, path, size, offset, data, is_last)


def partials(home):
    return list((home / "uploads").iterdir())


def test_the_old_file_stays_until_the_new_one_is_whole(uploads, home):
    uploads.store("web", chunk(b"old"))
    uploads.store("web", chunk(b"AA", is_last=False, upload="a"))
    uploads.store("web", chunk(b"BB", is_last=False, upload="b"))
    assert (home / "files/etc/motd").read_bytes() == b"old"
    uploads.store("web", chunk(b"aa", 2, upload="a"))
    assert (home / "files/etc/motd").read_bytes() == b"AAaa"
    uploads.store("web", chunk(b"", 2, upload="b"))
    assert ((home / "files/etc/motd").read_bytes(), partials(home)) == (b"BB", [])


@pytest.mark.parametrize("offset", [1, 3])
def test_a_chunk_out_of_order_ends_the_upload(uploads, home, offset):
    uploads.store("web", chunk(b"ab", is_last=False))
    with pytest.raises(CommandError, match="push it again"):
        uploads.store("web", chunk(b"cd", offset))
    assert (partials(home), (home / "files").exists()) == ([], False)


@pytest.mark.parametrize(
    "path",
    [b"", b"/etc/x", b"../x", b"a/../../x", b"a/..", b"a//b", b".", b"a\0", b"a/" * 200 + b"x"],
)
def test_only_plain_relative_paths_are_taken(uploads, tmp_path, path):
    with pytest.raises(ArgumentError):
        uploads.store("web", chunk(b"x", path=path))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("link", ["", "uploads", "files", "files/etc"])
def test_no_link_to_a_folder_is_followed(uploads, home, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    (home / link).parent.mkdir(parents=True)
    (home / link).symlink_to(outside)
    with pytest.raises(CommandError, match="cannot store it"):
        uploads.store("web", chunk(b"x"))
    assert list(outside.iterdir()) == []


def test_a_link_in_the_files_place_is_replaced(uploads, home, tmp_path):
    (outside := tmp_path / "outside").write_text("kept")
    (home / "files").mkdir(parents=True)
    (home / "files/motd").symlink_to(outside)
    uploads.store("web", chunk(b"new", path=b"motd"))
    assert (outside.read_text(), (home / "files/motd").read_text()) == ("kept", "new")


def test_a_file_does_not_replace_a_folder(uploads, home):
    uploads.store("web", chunk(b"kept"))
    with pytest.raises(CommandError, match="Is a directory"):
        uploads.store("web", chunk(b"x", path=b"etc"))
    assert ((home / "files/etc/motd").read_text(), partials(home)) == ("kept", [])


def test_the_size_limit_holds_whatever_size_is_announced(uploads, home):
    with pytest.raises(NotPermittedError, match=r"1048577 bytes .* file_recv_max_size of 1 MiB"):
        uploads.store("web", chunk(b"x", is_last=False, size=2**20 + 1))
    uploads.store("web", chunk(bytes(2**20), is_last=False))
    with pytest.raises(NotPermittedError, match="file_recv_max_size"):
        uploads.store("web", chunk(b"x", 2**20))
    assert partials(home) == []


def test_partial_uploads_are_bounded_and_expire(uploads, home):
    for number in range(MAX_PARTIAL_UPLOADS + 5):
        uploads.store("web", chunk(b"x", is_last=False, upload=str(number)))
    recent, *idle = partials(home)
    assert 1 + len(idle) == MAX_PARTIAL_UPLOADS
    for path in idle:
        os.utime(path, (0, time.time() - ABANDONED_AFTER - 1))
    asyncio.run(uploads.prune())
    assert partials(home) == [recent]
