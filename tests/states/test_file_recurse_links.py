import os

from support.converging import converge


def test_links_whose_ends_are_not_copied_are_left_out(site):
    for path in ("over/file/inner", "over/folder", "base/file", "base/folder/inner", "base/kept"):
        site.write(f"states/{path}", "text")
    base, target = site.root / "states" / "base", site.work / "target"
    (base / "empty").mkdir()
    for name in ("file", "folder", "kept", "empty", "to-empty"):
        (base / f"to-{name}").symlink_to(name)
    sources = ["salt://over", "salt://base"]
    converge(site, "file.recurse", target, source=sources, merge=True, keep_symlinks=True)
    assert sorted(os.listdir(target)) == ["file", "folder", "kept", "to-kept"]
