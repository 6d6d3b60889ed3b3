"""Unpacking, switching and pruning bundles. Bad input leaves the folder as it was."""

import os
import tarfile

import pytest
from support.small_disk import small_disk
from support.upgrades import PLATFORM, stand_in

from saltern.errors import CommandError
from saltern.host.bundles import Bundles, digest_of

DIGEST = "ab" * 32
NOISE = {"python/noise": os.urandom(2**21)}


def bundles_in(folder):
    (folder / "saltern-1-by-hand").mkdir(parents=True)
    (folder / "saltern").symlink_to("saltern-1-by-hand")
    return Bundles(f"{folder}/saltern/")


@pytest.fixture
def bundles(tmp_path):
    return bundles_in(tmp_path / "opt")


def refusal(bundles, archive):
    with bundles.locked(), pytest.raises(CommandError) as raised:
        bundles.unpack(str(archive), DIGEST)
    assert sorted(os.listdir(os.path.dirname(bundles.link))) == ["saltern", "saltern-1-by-hand"]
    return str(raised.value)


def test_only_unused_bundles_that_were_unpacked_here_are_pruned(bundles, tmp_path):
    os.umask(0o077)
    two, three = (bundles.unpack(stand_in(tmp_path / n, n), DIGEST) for n in "23")
    assert (two, digest_of(two)) == (f"{tmp_path}/opt/saltern-2-{PLATFORM}-abababababab", DIGEST)
    assert os.stat(f"{two}/bin").st_mode & 0o777 == 0o755
    bundles.switch_to(three)
    assert os.readlink(bundles.link) == os.path.basename(three)
    assert bundles.prune() == [two]
    assert len(os.listdir(tmp_path / "opt")) == 3


@pytest.mark.parametrize("kept", [0, 20, 2**20, -5])
def test_a_truncated_archive(bundles, tmp_path, kept):
    archive = stand_in(tmp_path / "new", "2", more=NOISE)
    archive.write_bytes(archive.read_bytes()[:kept])
    assert refusal(bundles, archive).startswith("The bundle is truncated or damaged: ")


def test_another_architecture(bundles, tmp_path):
    archive = stand_in(tmp_path / "new", "2", platform="linux-vax")
    assert refusal(bundles, archive) == f"The bundle is for linux-vax, and this host is {PLATFORM}"


def test_an_archive_of_something_else(bundles, tmp_path):
    with tarfile.open(tmp_path / "new", "w:gz") as tar:
        tar.add(__file__, "notes.txt")
    assert refusal(bundles, tmp_path / "new").startswith("This is not a bundle")


def test_a_member_outside_the_bundle(bundles, tmp_path):
    archive = stand_in(tmp_path / "new", "2", more={"../../escaped": b""})
    assert "outside the destination" in refusal(bundles, archive)


@pytest.mark.system
def test_a_full_disk(tmp_path):
    with small_disk(tmp_path / "opt", 1) as folder:
        said = refusal(bundles_in(folder), stand_in(tmp_path / "new", "2", more=NOISE))
    assert said == f"Cannot unpack the bundle in {folder}: No space left on device"


def test_one_upgrade_at_a_time(bundles):
    with bundles.locked(), pytest.raises(CommandError, match="Another upgrade"), bundles.locked():
        pass


def test_a_folder_in_place_of_the_link(tmp_path):
    with pytest.raises(CommandError, match=r"\(bundle_link\) is not a symbolic link"):
        Bundles(str(tmp_path))
