import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from wsgiref.simple_server import make_server

import pytest
from dulwich.server import DictBackend
from dulwich.web import make_wsgi_chain
from support.driving import until
from support.upstream import Upstream

from saltern.errors import ConfigError, TreeError
from saltern.registry.services import FileInfo, Listing
from saltern.tree import fetching, repository
from saltern.tree.git import GitFiles, Repository, find_commit
from saltern.tree.sources import update_remotes

LINK, PROGRAM = 0o120000, 0o100755


@pytest.fixture
def upstream(site):
    made = Upstream(site.root / "upstream.git")
    site.configure(fileserver_backend=["gitfs"], gitfs_remotes=[made.url])
    yield made
    made.repo.close()


def with_options(site, url, **options):
    site.configure(gitfs_remotes=[{url: [{key: value} for key, value in options.items()]}])


def test_branches_tags_and_commits_are_environments(upstream, open_tree):
    first = upstream.commit("master", {"a": "first"})
    upstream.tag("v1", first)
    upstream.commit("master", {"a": "second"})
    upstream.commit("feature/x", {"a": "feature"})
    tree = open_tree()
    assert tree.environments() == ["base", "feature/x", "v1"]
    texts = [tree.read("a", saltenv) for saltenv in ("base", "feature/x", "v1", first)]
    assert texts == [b"second", b"feature", b"first", b"first"]
    assert tree.find("a", "0" * 40) is tree.find("a", "nope") is None


def test_root_mountpoint_modes_and_links(site, upstream, open_tree):
    big = bytes(2**21)
    files = {"salt/run": (b"#!", PROGRAM), "salt/d/big": (big, PROGRAM), "shared": "s"}
    links = {"salt/near": b"../shared", "salt/out": b"../../x", "salt/self": b"self"}
    upstream.commit("main", files | {path: (to, LINK) for path, to in links.items()})
    with_options(site, upstream.url, base="main", root="salt/", mountpoint="salt://m/n", name="x")
    site.configure(file_ignore_glob=["*/self"])
    tree = open_tree()
    assert tree.walk("", "base") == Listing(
        ["m/n/d/big", "m/n/near", "m/n/run"],
        ["m", "m/n", "m/n/d"],
        {"m/n/near": "../shared", "m/n/out": "../../x"},
    )
    assert tree.walk("m", "base").folders == ["m/n", "m/n/d"]
    assert tree.walk("m/n/d", "base") == Listing(["m/n/d/big"], [], {})
    assert tree.find("m/n/run", "base") == FileInfo(2, 0o755)
    assert tree.read("m/n/near", "base") == b"s"
    assert os.path.getsize(tree.local_path("m/n/d/big", "base")) == len(big)
    for path in ("run", "m/nrun", "m/n/out", "m/n/../shared", "m/n"):
        assert tree.find(path, "base") is None


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"ref_types": ["tag"]}, {"2024": "master"}),
        ({"saltenv_whitelist": ["ba*", r"\d+"]}, {"base": "master", "2024": "master"}),
        ({"saltenv_blacklist": ["base", 2024]}, {"dev": "dev"}),
        ({"all_saltenvs": "dev"}, {"base": "dev"}),
        (
            {"disable_saltenv_mapping": True, "saltenv": [{"qa": [{"ref": 2024}, {"root": "s"}]}]},
            {"base": "master", "qa": "sub"},
        ),
    ],
)
def test_mapping_refs_to_environments(site, upstream, options, want):
    upstream.tag("2024", upstream.commit("master", {"a": "master", "s/a": "sub"}))
    upstream.commit("dev", {"a": "dev"})
    with_options(site, upstream.url, **options)
    tree = site.context().files
    assert {env: tree.read("a", env).decode() for env in tree.environments()} == want


@pytest.mark.parametrize(("order", "want"), [("roots git", b"local"), ("gitfs roots", b"git")])
def test_backends_stack_in_order(site, upstream, open_tree, order, want):
    upstream.commit("master", {"a": "git", "b": "git"})
    site.write("states/a", "local")
    site.write("states/c", "local")
    site.configure(fileserver_backend=order.split())
    tree = open_tree()
    assert (tree.read("a", "base"), tree.walk("", "base").files) == (want, ["a", "b", "c"])


def test_a_master_serves_what_was_last_fetched_and_keeps_it_when_a_fetch_fails(
    site, upstream, wire
):
    config = site.context().config
    upstream.commit("master", {"a": "one"})
    upstream.commit("topic", {"a": "topic"})
    assert wire.mirror().read("a", "base") == b"one"
    upstream.commit("master", {"a": "two"})
    del upstream.repo.refs[b"refs/heads/topic"]
    upstream.commit("topic/sub", {"a": "sub"})
    assert wire.mirror().read("a", "base") == b"one"
    assert update_remotes(config) == []
    assert wire.mirror().environments() == ["base", "topic/sub"]
    upstream.path.rename(site.root / "gone")
    (problem,) = update_remotes(config)
    assert f"{upstream.url} cannot be fetched" in problem
    wire.restart()
    assert wire.mirror().read("a", "base") == b"two"


def test_a_masterless_run_fetches_when_stale(site, upstream):
    upstream.commit("master", {"a": "one"})
    running = site.context().files
    assert running.find("a", "base")
    upstream.commit("master", {"a": "two"})
    assert site.context().files.read("a", "base") == b"one"
    site.configure(gitfs_update_interval=0)
    assert site.context().files.read("a", "base") == b"two"
    assert running.read("a", "base") == b"one"


def test_packs_are_merged_under_a_reader(site, upstream, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_PACKS", 1)
    copy, refs, opened = Repository(upstream.url, str(site.work)), repository.Refs(), []
    os.makedirs(copy.folder)
    for text in ("one", "two"):
        upstream.commit("master", {"a": text})
        refs = fetching.fetch(copy, refs)
        opened.append(GitFiles(copy, refs.branches["master"]))
        assert opened[-1].inspect("a", "base")
    assert [files.read("a", "base") for files in opened] == [b"one", b"two"]
    assert len(list(site.work.rglob("*.pack"))) == 1


@pytest.fixture
def silent_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"git://127.0.0.1:{listener.getsockname()[1]}/repo"


def test_a_hung_remote_leaves_its_last_commits_in_use(site, silent_url, monkeypatch):
    monkeypatch.setattr(repository, "FETCH_SECONDS", 1)
    copy, at_once = Repository(silent_url, str(site.work)), repository.Patience(0, 0)
    with pytest.raises(TreeError, match="has not finished answering"):
        copy.refs(0, at_once)
    with pytest.raises(TreeError, match="cannot be fetched: it took longer than 1 s"):
        copy.refs(None, repository.Patience(0, 60))
    copy.record(repository.Refs({"master": "1" * 40}, fetched=True))
    assert copy.refs(0, at_once).branches == {"master": "1" * 40}
    assert copy.fetching_for() is not None
    until(lambda: copy.fetching_for() is None)
    assert "took longer" in copy.problem() and copy.refs().branches == {"master": "1" * 40}


def test_a_masters_fetch_ends_with_the_master(site, silent_url):
    copy, (lifeline, held) = Repository(silent_url, str(site.work)), os.pipe()
    assert repository.start_fetches([copy], lifeline)
    assert not repository.start_fetches([copy], lifeline)
    os.close(lifeline)
    os.close(held)
    until(lambda: copy.fetching_for() is None)


def test_a_remote_that_was_never_fetched_fails_the_tree(site, upstream, open_tree):
    site.configure(gitfs_remotes=[f"{site.root}/nowhere"])
    with pytest.raises(TreeError, match="nowhere cannot be fetched"):
        open_tree().environments()


def test_a_damaged_copy_says_how_to_mend_it(site, upstream):
    upstream.commit("master", {"a": "one"})
    tree = site.context().files
    (pack,) = site.root.glob("sysroot/**/*.pack")
    pack.unlink()
    pack.write_bytes(b"junk" * 100)
    with pytest.raises(TreeError, match=r"cannot be read .* Remove .* to have it fetched again"):
        tree.read("a", "base")


def test_two_refs_are_read_at_once_from_one_copy(site, upstream):
    for branch in ("blue", "green"):
        upstream.commit(branch, {"colour": branch})

    def read(branch):
        copy = Repository(upstream.url, str(site.work))
        commit = find_commit(copy, copy.refs(max_age=0), branch)
        return GitFiles(copy, commit).read("colour", "base").decode()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(read, ["blue", "green"] * 6)) == ["blue", "green"] * 6


@pytest.fixture
def http_url(upstream):
    app = make_wsgi_chain(DictBackend({"/": upstream.repo}))

    def guarded(environ, respond):
        if environ.get("HTTP_AUTHORIZATION") == "Basic bWU6aHVudGVyMg==":
            return app(environ, respond)
        respond("401 Unauthorized", [])
        return []

    with make_server("127.0.0.1", 0, guarded) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_http_with_a_password(site, upstream, http_url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    upstream.tag("v1", upstream.commit("master", {"a": "one"}))
    site.configure(gitfs_remotes=[http_url.replace("//", "//me:wrong@")])
    (problem,) = update_remotes(site.context().config)
    assert http_url in problem and "wrong" not in problem
    with_options(site, http_url, user="me", password="hunter2")
    assert "in the clear" in update_remotes(site.context().config)[0]
    with_options(site, http_url, user="me", password="hunter2", insecure_auth=True)
    assert update_remotes(site.context().config) == []
    upstream.commit("master", {"a": "two"})
    for _ in range(2):
        assert update_remotes(site.context().config) == []
    assert [site.context().files.read("a", env) for env in ("base", "v1")] == [b"two", b"one"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gitfs_remotes": [{"u": [{"mount_point": "x"}]}]}, "Did you mean 'mountpoint'"),
        ({"gitfs_remotes": [{"u": ["root"]}]}, "gitfs_remotes: u: options must be"),
        ({"gitfs_ref_types": ["leaf"]}, "leaf"),
        ({"fileserver_backend": ["s3fs"]}, "not 's3fs'"),
    ],
)
def test_bad_settings(site, upstream, settings, cause):
    site.configure(**settings)
    with pytest.raises(ConfigError, match=cause):
        site.context().files.environments()


def test_without_dulwich_the_message_says_what_to_install(site, upstream, monkeypatch):
    monkeypatch.setitem(sys.modules, "dulwich", None)
    assert "pip install '.[git]'" in update_remotes(site.context().config)[0]
