import multiprocessing
import os
import resource
import signal
import stat

import pytest

from saltern.errors import CommandError
from saltern.host.files import make_folders, replace_file, set_access
from saltern.host.folders import copy_over, move_over


def mode_of(path):
    return stat.S_IMODE(os.lstat(path).st_mode)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o640)
    return path


@pytest.fixture
def full_disk():
    """No file of this process can grow beyond a megabyte."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    yield b"x" * 2**21
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_replaced_file_keeps_its_mode(old):
    replace_file(str(old), b"new")
    assert (old.read_text(), mode_of(old)) == ("new", 0o640)


def test_a_draft_is_private_while_it_is_written(old):
    modes = []

    def chunks():
        yield b"secret"
        modes.extend(mode_of(each) for each in old.parent.iterdir() if each != old)

    replace_file(str(old), chunks(), mode=0o660)
    assert (modes, mode_of(old)) == ([0o600], 0o660)


def test_a_full_disk_leaves_the_old_file_and_names_it(old, full_disk):
    with pytest.raises(OSError, match="too large") as caught:
        replace_file(str(old), full_disk)
    assert caught.value.filename == str(old)
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_kill_leaves_the_old_file(old):
    def chunks():
        yield b"x" * 100_000
        os.kill(os.getpid(), signal.SIGKILL)

    writer = multiprocessing.get_context("fork").Process(target=replace_file, args=(old, chunks()))
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL
    assert old.read_text() == "old"


def test_access_is_not_given_to_a_file_swapped_in(old, tmp_path):
    looked_at = os.lstat(tmp_path)
    (tmp_path / "swapped").symlink_to(old)
    with pytest.raises(OSError, match="replaced"):
        set_access(
            str(tmp_path / "swapped"), mode=0o777, identity=(looked_at.st_dev, looked_at.st_ino)
        )
    assert mode_of(old) == 0o640


def test_only_new_folders_get_the_mode(tmp_path):
    before = mode_of(tmp_path)
    made = make_folders(f"{tmp_path}/a/b", mode=0o751)
    assert [mode_of(path) for path in (tmp_path, *made)] == [before, 0o751, 0o751]


def test_a_failed_copy_leaves_the_old_folder(tmp_path, request):
    for name, size in (("source", 2**21), ("target", 1)):
        (tmp_path / name).mkdir()
        (tmp_path / name / name).write_bytes(b"x" * size)
    request.getfixturevalue("full_disk")
    with pytest.raises(OSError, match="too large"):
        copy_over(f"{tmp_path}/source", f"{tmp_path}/target")
    assert sorted(os.listdir(tmp_path)) == ["source", "target"]
    assert os.listdir(tmp_path / "target") == ["target"]


@pytest.mark.parametrize("operation", [copy_over, move_over])
def test_a_folder_is_not_replaced_by_its_own_content(old, operation):
    with pytest.raises(CommandError, match="inside it"):
        operation(str(old), str(old.parent))
    assert old.read_text() == "old"
