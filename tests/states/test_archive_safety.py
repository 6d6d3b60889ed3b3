"""What an extraction does to modes, owners and the files that were there before."""

import hashlib
import io
import os
import stat
import tarfile
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from support.converging import refusal
from support.planning import stored_plan, undo_everything
from support.site import Site

from saltern.errors import CommandError

EXTRACTED = "archive.extracted"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes owners")
both_formats = pytest.mark.parametrize("form", ["tar", "zip"])
every_way = pytest.mark.parametrize(
    ("form", "how"),
    [("tar", {}), ("tar", {"options": "-p"}), ("zip", {}), ("zip", {"options": "-K"})],
    ids=["tar", "tar command", "zip", "unzip command"],
)


def pack(path, members, text="new", uid=0):
    """`members` gives each name's mode. A folder's name ends with a slash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, bits in members.items():
                entry, is_folder = zipfile.ZipInfo(name), name.endswith("/")
                entry.external_attr = (bits | (stat.S_IFDIR if is_folder else stat.S_IFREG)) << 16
                zipped.writestr(entry, "" if is_folder else text)
        return str(path)
    with tarfile.open(path, "w") as tarred:
        for name, bits in members.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.uid = bits, uid
            if name.endswith("/"):
                entry.type = tarfile.DIRTYPE
            else:
                entry.size = len(text)
            tarred.addfile(entry, io.BytesIO(text.encode()))
    return str(path)


def modes(folder, names):
    return {name: stat.S_IMODE((folder / name).stat().st_mode) for name in names}


def tree(folder):
    return {
        str(path.relative_to(folder)): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


APP = {"app/": 0o755, "app/f": 0o644}
FOLDERS = {"app/": 0o750, "app/fixed/": 0o555, "app/fixed/f": 0o400, "app/shut/": 0, "app/zero": 0}


@every_way
def test_folders_that_were_there_get_the_archives_modes(site, form, how):
    source = pack(site.root / f"a.{form}", FOLDERS)
    for name in ("fixed", "shut", "other"):
        site.write(f"work/app/{name}/old", "").parent.chmod(0o775)
    site.work.chmod(0o751)
    assert site.state(EXTRACTED, site.work, source=source, **how)["result"] is True
    wanted = FOLDERS | {"app/other": 0o775, ".": 0o751}
    assert modes(site.work, wanted) == wanted
    assert (site.work / "app/fixed/old").exists()


@every_way
def test_a_member_for_the_top_sets_the_mode_of_a_new_target_alone(site, form, how):
    source = pack(site.root / f"a.{form}", {"./": 0o500, "./app/f": 0o644})
    site.work.chmod(0o1777)
    for target in (site.work, site.work / "new"):
        assert site.state(EXTRACTED, target, source=source, **how)["result"] is True
    assert modes(site.work, [".", "new"]) == {".": 0o1777, "new": 0o500}


def test_unzip_sets_the_modes_of_old_folders_unless_told_not_to(site):
    source = pack(site.root / "a.zip", {"app/": 0o700, "app/implied/f": 0o600})
    site.write("work/app/implied/old", "").parent.chmod(0o710)
    (site.work / "app").chmod(0o755)
    for keeps, wanted in ((False, 0o755), (True, 0o700)):
        names = site.call("archive.unzip", source, str(site.work), extract_perms=keeps)
        assert names == ["app/", "app/implied/f"]
        assert modes(site.work, ["app", "app/implied"]) == {"app": wanted, "app/implied": 0o710}


@contextmanager
def as_ordinary_user():
    if os.geteuid() != 0:
        yield
        return
    os.setresuid(4242, 4242, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@both_formats
@pytest.mark.parametrize("way", ["overwrite", "clean", "clean_parent"])
def test_an_ordinary_user_can_update_read_only_folders(site, form, way):
    def update_twice(place):
        for text in ("one", "two"):
            source = pack(place.root / f"a.{form}", FOLDERS | {"app/shut/f": 0o600}, text)
            result = place.state(EXTRACTED, place.work, source=source, **{"overwrite": 1, way: 1})
            assert result["result"] is True, result
        assert place.state(EXTRACTED, place.work, source=source)["result"] is True
        assert (place.work / "app/fixed/f").read_text() == "two"
        assert (modes(place.work, FOLDERS), os.listdir(place.work)) == (FOLDERS, ["app"])

    update_twice(site)  # this imports all that is needed, which that user may be unable to read
    with as_ordinary_user(), tempfile.TemporaryDirectory() as folder:
        update_twice(Site(Path(folder)))


SPECIAL = {"app/": 0o2775, "app/tmp/": 0o1777, "app/u": 0o4755, "app/g": 0o2711, "app/b": 0o6750}


@needs_root
@every_way
def test_special_bits_survive_each_change_of_owner(site, form, how):
    source = pack(site.root / f"a.{form}", SPECIAL, uid=1234)
    for owner in ({"user": 4242, "group": 4242}, {"user": 4243}, {"group": 0}, {"user": 0}):
        result = site.state(EXTRACTED, site.work, source=source, **owner, **how)
        assert result["changes"]["updated ownership"] is True
        assert modes(site.work, SPECIAL) == SPECIAL
    assert {(p.stat().st_uid, p.stat().st_gid) for p in site.work.rglob("*")} == {(0, 0)}


@needs_root
@both_formats
def test_a_program_that_a_user_planted_does_not_become_roots(site, form):
    source = pack(site.root / f"a.{form}", SPECIAL | {"app/plain": 0o755})
    site.state(EXTRACTED, site.work, source=source, user=4242)
    for name in ("u", "planted"):
        os.chown(site.write(f"work/app/{name}", "the user's own"), 4242, -1)
    for name in ("u", "planted", "plain"):
        (site.work / "app" / name).chmod(0o4755)
    result = site.state(EXTRACTED, site.work, source=source, user=0)
    assert result["changes"] == {"updated ownership": True}
    wanted = {"u": 0o755, "planted": 0o755, "plain": 0o755, "b": 0o6750}
    assert modes(site.work / "app", wanted) == wanted


@needs_root
def test_ownership_can_be_kept_to_one_folder(site):
    source = pack(site.root / "a.tar", APP | {"app/data/": 0o755, "app/data/u": 0o4755}, uid=7)
    site.write("work/app/data/old", "")
    chosen = {"user": 4242, "enforce_ownership_on": f"{site.work}/app/data"}
    changes = site.call("archive.extract", source, str(site.work), **chosen)
    assert changes["extracted_files"] == ["app", "app/f", "app/data", "app/data/u"]
    owned = {path.name for path in site.work.rglob("*") if path.stat().st_uid == 4242}
    assert owned == {"data", "u", "old"}
    assert modes(site.work, ["app/data/u"]) == {"app/data/u": 0o4755}


@pytest.fixture
def served(site):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site.root / "states")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@both_formats
@pytest.mark.parametrize("place", ["tree", "path", "server"])
def test_an_update_needs_no_source_hash(site, served, form, place):
    base = {"tree": "salt://", "path": f"{site.root}/states/", "server": served}[place]
    how = {"source": f"{base}a.{form}", "skip_verify": place == "server"}
    pack(site.root / f"states/a.{form}", APP, "one")
    site.state(EXTRACTED, site.work, **how)
    watch = partial(site.state, EXTRACTED, site.work, source_hash_update=True, **how)
    for text in ("two", "three"):
        pack(site.root / f"states/a.{form}", APP, text)
        assert watch(test=True)["result"] is None
        assert watch()["comment"].endswith("due to source_hash update")
        assert (site.work / "app/f").read_text() == text
        assert watch()["changes"] == {}


@pytest.mark.parametrize("keep", [True, False])
def test_a_download_is_made_only_by_a_real_run_and_kept_on_request(site, served, keep):
    pack(site.root / "states/a.tar", APP)
    how = {"source": f"{served}a.tar", "skip_verify": True, "keep_source": keep}
    assert site.state(EXTRACTED, site.work, test=True, **how)["result"] is None
    assert not list(site.root.glob("sysroot/**/a.tar"))
    assert site.state(EXTRACTED, site.work, **how)["changes"]["extracted_files"] == ["app", "app/f"]
    assert bool(list(site.root.glob("sysroot/**/a.tar"))) == keep


@both_formats
@pytest.mark.parametrize("way", ["clean", "clean_parent"])
@pytest.mark.parametrize("through_link", [False, True])
def test_cleaning_spares_the_source_and_its_digest(site, form, way, through_link):
    real = Path(pack(site.work / f"app/downloads/a.{form}", APP))
    sums = site.write("work/app/SUMS", f"{hashlib.sha256(real.read_bytes()).hexdigest()}  a.{form}")
    stale = [site.write(f"work/app/{name}", "") for name in ("stale", "downloads/stale")]
    source = site.work / f"app/latest/a.{form}" if through_link else real
    if through_link:
        source.parent.symlink_to("downloads")
    how = {"source": str(source), "source_hash": str(sums), way: True}
    assert site.state(EXTRACTED, site.work, **how)["result"] is True
    assert [path.exists() for path in (source, sums, *stale)] == [True, True, False, False]
    assert site.state(EXTRACTED, site.work, **how)["changes"] == {}


@both_formats
@pytest.mark.parametrize(
    ("place", "member", "way"),
    [
        ("app/a.{}", "app/a.{}", "overwrite"),
        ("app/a.{}", "app/a.{}/", "force"),
        ("app/in/a.{}", "app/in", "force"),
        ("app/in/a.{}", "app/in", "clean"),
    ],
)
def test_no_member_replaces_the_source(site, form, place, member, way):
    source = pack(site.work / place.format(form), APP | {member.format(form): 0o755})
    before = tree(site.work)
    assert str(site.work) in refusal(site, EXTRACTED, site.work, source=source, **{way: True})
    assert tree(site.work) == before


def test_unzip_does_not_replace_its_own_archive(site):
    source = pack(site.work / "a.zip", {"a.zip": 0o644})
    with pytest.raises(CommandError, match="the source would be lost"):
        site.call("archive.unzip", source, str(site.work))
    assert zipfile.is_zipfile(source)


@pytest.mark.parametrize("way", ["clean", "clean_parent", "force", "overwrite"])
@pytest.mark.parametrize("fault", [{"options": "--no-such-option"}, {"user": "nobody-yet"}])
def test_nothing_goes_before_the_new_content_is_in_hand(site, way, fault):
    source = pack(site.root / "a.tar", APP)
    site.write("work/app/f" if way == "overwrite" else "work/app/f/in-the-way", "old")
    before = tree(site.work)
    assert refusal(site, EXTRACTED, site.work, source=source, **fault, **{way: True})
    assert tree(site.work) == before


def test_force_removes_a_link_and_nothing_behind_it(site):
    kept = site.write("outside/f/kept", "")
    (site.work / "app").symlink_to(site.root / "outside")
    result = site.state(EXTRACTED, site.work, source=pack(site.root / "a.tar", APP), force=True)
    assert result["changes"]["removed"] == [f"{site.work}/app/"]
    assert kept.exists()


@pytest.mark.parametrize("way", ["force", "clean", "clean_parent"])
@pytest.mark.parametrize("below", ["", "new/deep"])
def test_the_journal_can_take_an_extraction_back(site, way, below):
    source = pack(site.root / "a.tar", APP | {"app/": 0o700, "app/d/": 0o755, "app/n": 0o644})
    for name in ("app/f", "app/d", "app/mine/x", "neighbour"):
        site.write(f"work/{name}", "old")
    before = tree(site.work)
    assert site.state(EXTRACTED, site.work / below, source=source, **{way: True})["result"] is True
    assert tree(site.work) != before
    undo_everything(site)
    assert tree(site.work) == before


def test_no_password_stands_in_a_plan(site):
    source = pack(site.root / "a.zip", APP)
    how = {"password": "s3cret", "options": "-P s3cret"}
    assert b"s3cret" not in stored_plan(site, EXTRACTED, site.work, source=source, **how)
    url = "http://ada:s3cret@127.0.0.1:1/a.zip"
    assert b"s3cret" not in stored_plan(site, EXTRACTED, site.work, source=url, skip_verify=True)
