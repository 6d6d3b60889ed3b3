"""`cp.push` when the file or the master misbehaves. tests/e2e/test_push.py has the usual cases."""

import pytest

from saltern.daemon.requests import Table
from saltern.errors import CommandError
from saltern.messages.codec import pack
from saltern.messages.files import PIECE_SIZE


@pytest.fixture
def log(tmp_path):
    (file := tmp_path / "app.log").write_bytes(bytes(PIECE_SIZE + 1))
    return file


def test_a_master_that_is_too_old_is_named_as_the_cause(site, log):
    ctx = site.context()
    ctx.node.ask = lambda request: Table("master").dispatch("web", pack(request))
    with pytest.raises(CommandError, match="does not offer 'PushChunk'; upgrade the master"):
        ctx.call("cp.push", str(log), remove_source=True)
    assert log.exists()


def test_without_a_master_nothing_is_removed(site, log):
    assert "needs a running salt-minion" in site.run("cp.push", str(log), remove_source=True).value
    assert log.exists()


def test_a_log_that_grows_is_pushed_but_not_removed(site, log):
    def append(chunk):
        with log.open("ab") as file:
            file.write(b"line")

    ctx = site.context()
    ctx.node.ask = append
    with pytest.raises(CommandError, match="was pushed, but changed meanwhile"):
        ctx.call("cp.push", str(log), remove_source=True)
    assert log.read_bytes().endswith(b"lineline")


def test_a_file_that_is_truncated_is_never_finished(site, log):
    def truncate(chunk):
        assert not chunk.is_last
        log.write_bytes(b"")

    ctx = site.context()
    ctx.node.ask = truncate
    with pytest.raises(CommandError, match="rewritten while it was being read"):
        ctx.call("cp.push", str(log))
