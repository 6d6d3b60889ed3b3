import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile

import pytest


def tar_of(*members, compression="gz"):
    """Each member is (name, content), or (name, tar type, link target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tarred:
        for name, *rest in members:
            info, data = tarfile.TarInfo(name), b""
            if len(rest) == 2:
                info.type, info.linkname = rest
                info.mode = 0o555
            else:
                data = rest[0].encode()
                info.size = len(data)
            tarred.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def extract(site):
    def run(data, file="app.tar.gz", **arguments):
        source = str(site.write(f"states/{file}", data))
        listed = [
            {"name": "@WORK@/opt"},
            {"source": source},
            *({k: v} for k, v in arguments.items()),
        ]
        return site.apply(json.dumps({"app": {"archive.extracted": listed}}))["app"]

    return run


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_files_and_links_are_unpacked_once(site, extract, compression):
    data = tar_of(
        ("./app/f", "x"),
        ("./app/hard", tarfile.LNKTYPE, "./app/f"),
        ("./app/python", tarfile.SYMTYPE, "/usr/bin/python3"),
        ("./app/read-only", tarfile.DIRTYPE, ""),
        compression=compression,
    )
    assert extract(data)["result"] is True
    app = site.work / "opt/app"
    assert (app / "hard").samefile(app / "f")
    assert os.readlink(app / "python") == "/usr/bin/python3"
    assert (app / "read-only").stat().st_mode & 0o777 == 0o555
    assert (extract(data)["changes"], os.listdir(app.parent)) == ({}, ["app"])


@pytest.mark.parametrize("options", [None, "--no-same-owner"])
@pytest.mark.parametrize(
    "members",
    [
        pytest.param([("../victim", "x")], id="path"),
        pytest.param([("up", tarfile.SYMTYPE, "@WORK@"), ("up/victim", "x")], id="folder link"),
        pytest.param([("f", tarfile.SYMTYPE, "@WORK@/victim"), ("f", "x")], id="file link"),
        pytest.param([("f", tarfile.LNKTYPE, "@WORK@/victim"), ("f", "x")], id="hard link"),
        pytest.param([("f", tarfile.LNKTYPE, "../victim")], id="relative hard link"),
    ],
)
def test_no_member_escapes(site, extract, members, options):
    victim = site.write("work/victim", "mine")
    members = [(*each[:-1], each[-1].replace("@WORK@", str(site.work))) for each in members]
    result = extract(tar_of(*members), enforce_toplevel=False, options=options)
    assert "The archive's member" in result["comment"]
    assert (victim.read_text(), os.listdir(site.work)) == ("mine", ["victim"])


def test_an_absolute_member_lands_inside(site, extract):
    assert extract(tar_of((f"{site.work}/f", "x")))["result"] is True
    assert os.listdir(site.work) == ["opt"]


def test_a_link_left_by_an_earlier_archive_is_not_followed_out(site, extract):
    extract(tar_of(("app/data", tarfile.SYMTYPE, str(site.work))))
    assert "leads out" in extract(tar_of(("app/data/planted", "x")))["comment"]
    assert os.listdir(site.work) == ["opt"]


def test_a_damaged_archive_leaves_the_old_tree_even_with_clean(site, extract):
    old = site.write("work/opt/app/old", "old")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        zipped.writestr("app/first", "fine")
        zipped.writestr("app/second", "content")
    result = extract(buffer.getvalue().replace(b"content", b"corrupt"), "app.zip", clean=True)
    assert "Bad CRC" in result["comment"]
    assert sorted((site.work / "opt").rglob("*")) == [old.parent, old]


@pytest.mark.parametrize(
    "data", [b"<html>404</html>", tar_of(("app/f", "x" * 9000))[:-12]], ids=["a page", "cut short"]
)
def test_what_is_not_a_whole_archive_is_refused(site, extract, data):
    assert "Cannot read" in extract(data)["comment"]
    assert os.listdir(site.work) == []


def test_a_new_digest_unpacks_again_only_on_request(site, extract):
    for content, update, expected in (("1", True, "1"), ("2", False, "1"), ("2", True, "2")):
        data = tar_of(("app/f", content), compression="")
        extract(data, source_hash=hashlib.sha256(data).hexdigest(), source_hash_update=update)
        assert (site.work / "opt/app/f").read_text() == expected


def test_a_wrong_digest_of_a_tree_file_is_refused(site):
    site.write("states/a.tgz", tar_of(("app/f", "x")))
    result = site.state("archive.extracted", site.work, source="salt://a.tgz", source_hash="0" * 64)
    assert "does not match" in result["comment"]


def test_options_can_keep_old_files_but_not_leave_the_target(site, extract):
    edited, data = site.write("work/opt/app/a", "edited"), tar_of(("app/a", "x"), ("app/b", "x"))
    assert "does not support 'C'" in extract(data, options=f"-C {site.work}")["comment"]
    assert extract(data, options="xzf --skip-old-files")["result"] is True
    assert (edited.read_text(), sorted(os.listdir(edited.parent))) == ("edited", ["a", "b"])


def test_zip_and_unzip_round_trip(site):
    site.write("work/src/sub/f.txt", "text")
    archive = f"{site.work}/out.zip"
    names = site.call("archive.zip", archive, "sr*", cwd=str(site.work))
    assert names == ["src/", "src/sub/", "src/sub/f.txt"]
    assert site.call("archive.unzip", archive, f"{site.work}/copy") == names
    assert (site.work / "copy/src/sub/f.txt").read_text() == "text"


def test_gzip_and_gunzip_round_trip(site):
    path = site.write("work/log", "text")
    assert site.call("archive.gzip", str(path)) == []
    assert os.listdir(site.work) == ["log.gz"]
    (said,) = site.call("archive.gunzip", f"{path}.gz", options="-v")
    assert said.endswith(f"replaced with {path}")
    assert path.read_text() == "text"


@pytest.mark.system
def test_zstd_and_ownership(site, extract):
    plain = tar_of(("app/f", "x"), compression="")
    data = subprocess.run(["zstd"], input=plain, capture_output=True, check=True).stdout
    assert extract(data, "app.tar.zst", user=4242)["changes"]["updated ownership"] is True
    assert {path.stat().st_uid for path in site.work.rglob("*")} == {4242}
    assert extract(data, "app.tar.zst", user=4242)["changes"] == {}


@pytest.mark.system
def test_a_zip_password(site, extract):
    site.write("app/f", "secret")
    subprocess.run(["zip", "-qrP", "1234", "locked.zip", "app"], cwd=site.root, check=True)
    data = (site.root / "locked.zip").read_bytes()
    assert "needs a 'password'" in extract(data, "app.zip")["comment"]
    assert extract(data, "app.zip", password="wrong")["result"] is False
    assert os.listdir(site.work) == []
    assert extract(data, "app.zip", password=1234)["result"] is True
