import hashlib
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from saltern.errors import ArgumentError, CommandError


@pytest.fixture
def served(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=site.write("www/page", "hi").parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/page"
        server.shutdown()


def test_urls(site, served):
    assert site.call("cp.get_url", served, None) == "hi"
    assert Path(site.call("cp.get_url", served, f"{site.work}/")) == site.work / "page"
    assert site.call("cp.is_cached", served) == ""
    assert site.call("cp.get_url", served) == site.call("cp.is_cached", served) != ""
    with pytest.raises(CommandError, match="does not match"):
        site.call("cp.get_url", served, str(site.work / "page"), source_hash="0" * 64)
    assert (site.work / "page").read_text() == "hi"


def test_cached_copies_are_private_and_follow_the_tree(site):
    site.write("states/a/b.txt", "one")
    copy = Path(site.call("cp.cache_file", "salt://a/b.txt"))
    site.write("states/a/b.txt", "two")
    assert site.call("cp.cache_master") == site.call("cp.list_minion") == [str(copy)]
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("two", 0o600)
    assert site.call("cp.is_cached", "a/b.txt") == str(copy)
    with pytest.raises(ArgumentError, match="outside"):
        site.call("cp.cache_dest", "salt://../../x")


def test_local_files_and_other_hashes(site):
    file = str(site.write("work/f", "text"))
    site.write("states/f", "text")
    site.configure(hash_type="sha512")
    want = {"hash_type": "sha512", "hsum": hashlib.sha512(b"text").hexdigest()}
    assert site.call("cp.hash_file", file) == site.call("cp.hash_file", "salt://f") == want
    assert site.call("cp.cache_local_file", file) == site.call("cp.is_cached", file) != file


def test_a_copy_goes_through_a_link_and_never_over_a_special_file(site):
    site.write("states/f", "new")
    real = site.write("work/real", "old")
    real.chmod(0o640)
    (site.work / "link").symlink_to("real")
    site.call("cp.get_file", "salt://f", str(site.work / "link"))
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    os.mkfifo(site.work / "pipe")
    with pytest.raises(CommandError, match="not a regular file"):
        site.call("cp.get_file", "salt://f", str(site.work / "pipe"))


def test_recv(site):
    written = site.call("cp.recv", {"/x/a": b"\xff", "../b": "text"}, str(site.work))
    assert written == {f"{site.work}/a": True, f"{site.work}/b": True}
    assert (site.work / "a").read_bytes() == b"\xff"
    assert site.run("cp.recv", {"a": b""}, f"{site.work}/absent/a").retcode == 1
    with pytest.raises(CommandError, match="not a folder"):
        site.call("cp.recv", {"a": b"", "b": b""}, f"{site.work}/a")


def test_a_file_that_comes_in_pieces_appears_whole_or_not_at_all(site):
    dest = site.write("work/f", "old")
    send = partial(site.call, "cp.recv_chunked", str(dest))
    digest = hashlib.sha256(b"abc").hexdigest()
    send(b"a", False, False)
    with pytest.raises(CommandError, match="did not arrive whole"):
        send(b"c", True, True, digest=digest)
    with pytest.raises(CommandError, match="never arrived"):
        send(b"c", True, True)
    send(b"a", False, False)
    send(b"b", True, False)
    assert dest.read_text() == "old"
    send(b"c", True, True, 0o100750, digest=digest)
    assert (dest.read_text(), dest.stat().st_mode & 0o777) == ("abc", 0o750)
