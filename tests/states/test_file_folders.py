import os

import pytest


def mode_of(path):
    return os.lstat(path).st_mode & 0o7777


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.fixture
def outside(site):
    """A folder that no state names, and that `work/out` links to."""
    folder = site.write("outside/precious", "mine").parent
    (site.work / "out").symlink_to(folder)
    yield folder
    assert listing(folder) == ["precious"]
    assert (mode_of(folder), mode_of(folder / "precious")) == (0o755, 0o644)
    assert (folder / "precious").read_text() == "mine"


def test_recursive_modes_stop_at_links(site, outside):
    inner = site.write("work/sub/f", "")
    (site.work / "sub/link").symlink_to(outside / "precious")
    arguments = {"dir_mode": 700, "file_mode": 600, "recurse": ["mode"]}
    site.state("file.directory", site.work, **arguments)
    assert (mode_of(inner.parent), mode_of(inner)) == (0o700, 0o600)
    assert site.state("file.directory", site.work, **arguments)["changes"] == {}


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("file.directory", "", {"clean": True}),
        ("file.absent", "/out/", {}),
        ("file.tidied", "", {"rmdirs": True}),
    ],
)
def test_removal_takes_a_link_and_not_its_target(site, outside, function, name, arguments):
    assert site.state(function, f"{site.work}{name}", **arguments)["result"] is True
    assert listing(site.work) == []


def test_recurse_does_not_write_through_a_link_that_leads_out(site, outside):
    for name in ("out/precious", "alias", "fine"):
        site.write(f"states/tree/{name}", "theirs")
    (site.work / "alias").symlink_to(outside / "precious")
    result = site.state("file.recurse", site.work, source="salt://tree")
    assert result["result"] is False
    assert result["comment"].count("follow_symlinks") == 2
    assert list(result["changes"]) == [f"{site.work}/fine"]


def test_recurse_with_clean_swaps_files_and_folders(site):
    for path in ("states/tree/a", "states/tree/b/f", "work/a/stale", "work/b", "work/c"):
        site.write(path, "x")
    arguments = {"source": "salt://tree", "clean": True}
    assert site.state("file.recurse", site.work, test=True, **arguments)["result"] is None
    assert listing(site.work) == ["a", "a/stale", "b", "c"]
    assert site.state("file.recurse", site.work, **arguments)["result"] is True
    assert listing(site.work) == ["a", "b", "b/f"]
    assert site.state("file.recurse", site.work, **arguments)["changes"] == {}


def test_recurse_renders_text_and_copies_binaries(site):
    site.write("states/tree/page", "{{ 1 + 1 }}")
    site.write("states/tree/logo", b"\x89PNG\0{{")
    site.state("file.recurse", site.work, source="salt://tree", template="jinja")
    assert [(site.work / name).read_bytes() for name in ("page", "logo")] == [b"2", b"\x89PNG\0{{"]


def test_a_missing_source_cleans_nothing(site):
    site.write("work/f", "")
    assert (
        site.state("file.recurse", site.work, source="salt://typo", clean=True)["result"] is False
    )
    assert listing(site.work) == ["f"]


def test_clean_spares_what_is_excluded_or_required(site):
    for name in ("sub/a.keep", "sub/stale", "stale"):
        site.write(f"work/{name}", "")
    site.apply("""
        @WORK@/managed:
          file.managed: [contents: x, require_in: [file: folder]]
        folder:
          file.directory: [name: @WORK@, clean: true, exclude_pat: '*.keep']
    """)
    assert listing(site.work) == ["managed", "sub", "sub/a.keep"]


def test_a_symlink_replaces_a_folder_only_by_force(site):
    folder = site.write("work/current/f", "").parent
    assert site.state("file.symlink", folder, target="v2", atomic=True)["result"] is False
    assert site.state("file.symlink", folder, target="v2", force=True)["result"] is True
    assert os.readlink(folder) == "v2"


def test_absent_refuses_a_path_that_climbs(site):
    folder = site.write("work/sub/f", "").parent
    assert "Refusing" in site.state("file.absent", f"{folder}/..")["comment"]
    assert listing(site.work) == ["sub", "sub/f"]


@pytest.mark.parametrize("function", ["file.copy", "file.rename"])
def test_forcing_a_file_onto_itself_loses_nothing(site, function):
    path = site.write("work/f", "only copy")
    assert site.state(function, path, source=str(path), force=True)["result"] is True
    assert path.read_text() == "only copy"


def test_tidied_goes_by_age_and_size(site):
    for name, size, mtime in (("old-big", 2000, 0), ("old", 1, 0), ("big", 2000, None)):
        os.utime(site.write(f"work/{name}", "x" * size), None if mtime is None else (0, mtime))
    arguments = {"age": 7, "size": "1K", "time_comparison": "mtime"}
    site.state("file.tidied", site.work, age_size_logical_operator="AND", **arguments)
    assert listing(site.work) == ["big", "old"]
    site.state("file.tidied", site.work, age_size_only="age", **arguments)
    assert listing(site.work) == ["big"]


def test_touch_converges_on_given_times(site):
    times = {"atime": 1000, "mtime": "2000"}
    site.state("file.touch", site.work / "f", **times)
    assert (site.work / "f").stat().st_mtime == 2000
    assert site.state("file.touch", site.work / "f", **times)["changes"] == {}
