import hashlib
import os

import pytest

from saltern.errors import ConfigError, TreeError
from saltern.registry.services import FileInfo, Listing
from saltern.tree.urls import parse_salt_url


@pytest.mark.parametrize(
    ("url", "want"),
    [
        ("salt://a/b.txt", ("a/b.txt", "base")),
        ("salt:///a%20b?x", ("a%20b?x", "base")),
        ("salt://a?saltenv=dev", ("a", "dev")),
        ("salt://a?env=dev", ("a", "base")),
        ("a/b", ("a/b", "base")),
    ],
)
def test_salt_urls(url, want):
    assert parse_salt_url(url, "base") == want


def test_the_first_root_with_a_file_wins(site, open_tree):
    site.write("one/web/a", "first").chmod(0o750)
    site.write("formulas/x/web/a", "second")
    site.write("formulas/y/web/deep/b", "b")
    (site.root / "one/web/empty").mkdir()
    roots = [f"{site.root}/absent", f"{site.root}/one", f"{site.root}/formulas/*"]
    site.configure(file_roots={"prod": roots, "base": []})
    tree = open_tree()
    assert tree.environments() == ["prod", "base"]
    assert tree.find("web/a", "prod") == FileInfo(5, 0o750)
    assert tree.read("./web//deep/../a", "prod") == b"first"
    assert tree.digest("web/a", "prod") == hashlib.sha256(b"first").hexdigest()
    with open(tree.local_path("web/deep/b", "prod")) as file:
        assert file.read() == "b"
    want = Listing(["web/a", "web/deep/b"], ["web/deep", "web/empty"], {})
    assert tree.walk("web/", "prod") == want
    assert tree.walk("web", "base") == tree.walk("web/a", "prod") == Listing([], [], {})
    assert tree.find("web", "prod") is None
    with pytest.raises(TreeError, match="salt://web/a does not exist in the environment 'qa'"):
        tree.read("web/a", "qa")


@pytest.mark.parametrize("path", ["../secret", "a/../../secret", "{root}/secret", "a\0", "..", ""])
def test_no_path_leaves_the_roots(site, open_tree, path):
    site.write("secret", "x")
    site.write("states/a/b", "x")
    tree, path = open_tree(), path.format(root=site.root)
    assert tree.find(path, "base") is None
    assert tree.walk(path, "base").files == ([] if path else ["a/b"])
    with pytest.raises(TreeError, match="does not exist"):
        tree.local_path(path, "base")


def test_any_environment(site, open_tree):
    site.write("envs/dev/a", "dev")
    site.write("a", "outside")
    site.configure(file_roots={"__env__": [f"{site.root}/envs/__env__", f"{site.root}/e*/__env__"]})
    tree = open_tree()
    assert tree.environments() == ["base"]
    assert tree.read("a", "dev") == b"dev"
    for saltenv in ("..", "dev/../..", "*", "", "qa"):
        assert tree.find("a", saltenv) is tree.find("dev/a", saltenv) is None


def test_ignored_files(site, open_tree):
    for path in ("a.sls", "a.swp", ".git/config", "x/.git/config", "x/b"):
        site.write(f"states/{path}", "x")
    site.configure(file_ignore_glob="*.swp", file_ignore_regex=[r"/\.git($|/)"])
    tree = open_tree()
    assert tree.walk("", "base") == Listing(["a.sls", "x/b"], ["x"], {})
    assert tree.find("a.swp", "base") is tree.find("x/../.git/config", "base") is None


def test_a_bad_ignore_pattern_is_named(site):
    site.configure(file_ignore_regex=["(oops"])
    with pytest.raises(ConfigError, match=r"file_ignore_regex: '\(oops'"):
        site.context().files.environments()


@pytest.mark.parametrize(
    ("settings", "files", "links"),
    [
        ({}, "d/f d/near dir/f dir/near far fardir/g", "d/near d/up dangling dir dir/near dir/up"),
        (
            {"fileserver_followsymlinks": False},
            "d/f d/near dir/f dir/near",
            "d/near d/up dangling dir dir/near dir/up far fardir",
        ),
        ({"fileserver_ignoresymlinks": True}, "d/f", ""),
    ],
)
def test_symbolic_links(site, open_tree, settings, files, links):
    site.write("states/d/f", "in")
    site.write("outside/g", "out")
    targets = {"d/near": "f", "d/up": "..", "dir": "d", "dangling": "nowhere"}
    for path, target in (targets | {"far": "../outside/g", "fardir": "../outside"}).items():
        (site.root / "states" / path).symlink_to(target)
    site.configure(**settings)
    tree = open_tree()
    listing = tree.walk("", "base")
    assert (listing.files, list(listing.links)) == (files.split(), links.split())
    for path in ("d/f", "d/near", "dir/f", "far", "fardir/g", "dangling"):
        assert bool(tree.find(path, "base")) == (path in listing.files)
    for folder in ("d", "fardir"):
        inside = [path for path in listing.files if path.startswith(f"{folder}/")]
        assert tree.walk(folder, "base").files == inside


def test_special_files_and_undecodable_names_are_passed_over(site, open_tree):
    site.write("states/é.sls", "x")
    site.write(os.fsdecode(b"states/\xff/a"), "x")
    os.mkfifo(site.root / "states/pipe")
    (site.root / "states/self").symlink_to("self")
    tree = open_tree()
    assert tree.walk("", "base").files == ["é.sls"]
    assert tree.find("pipe", "base") is tree.find("self", "base") is None


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
def test_what_cannot_be_read_fails_by_name_and_alone(site, open_tree):
    site.write("states/fine", "fine")
    site.write("states/locked", "x").chmod(0)
    folder = site.write("states/shut/deep/a", "x").parent.parent
    folder.chmod(0)
    try:
        tree = open_tree()
        assert tree.read("fine", "base") == b"fine"
        for use in (tree.read, tree.digest, tree.local_path):
            with pytest.raises(TreeError, match=r"salt://locked .* Permission denied"):
                use("locked", "base")
        for use, path in [(tree.find, "shut/deep/a"), (tree.walk, "")]:
            with pytest.raises(TreeError, match=r"salt://shut.* Permission denied"):
                use(path, "base")
    finally:
        folder.chmod(0o700)
