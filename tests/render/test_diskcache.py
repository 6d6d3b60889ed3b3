import os
import subprocess
import sys

import pytest

from saltern.render.diskcache import DiskCache


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def test_an_entry_is_private(folder):
    cache = DiskCache(str(folder))
    cache.put("password: s3cret", b"code with s3cret")
    (entry,) = folder.iterdir()
    assert (cache.get("password: s3cret"), cache.get("other")) == (b"code with s3cret", None)
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-1], lambda b: b[::-1]])
def test_a_damaged_entry_is_a_miss(folder, damage):
    cache = DiskCache(str(folder))
    cache.put("text", b"value")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("text") is None


def test_a_folder_that_cannot_be_made_is_no_cache(folder):
    folder.touch()
    cache = DiskCache(str(folder))
    cache.put("text", b"value")
    assert cache.get("text") is None


def test_the_oldest_entries_are_pruned(folder):
    cache = DiskCache(str(folder))
    cache.put("old", b"1")
    os.utime(next(folder.iterdir()), (0, 0))
    cache.put("new", b"2")
    cache.prune(max_entries=1)
    assert (cache.get("old"), cache.get("new")) == (None, b"2")


def test_a_new_process_reuses_code_but_not_across_options_or_edits(site):
    def render(text):
        script = f"""
from saltern.config import load_minion
from saltern.compat.standalone import Standalone
from saltern.registry import Context
config = load_minion({str(site.config_dir)!r})
print(Context(config, Standalone(config)).call("slsutil.renderer", None, {text!r}, "jinja"), end="")
"""
        output = subprocess.check_output([sys.executable, "-c", script], text=True)
        entries = os.scandir(os.path.join(site.context().config.cachedir, "templates"))
        return output, {entry.inode() for entry in entries}

    first = render("{% if true %}\na{% endif %}")
    assert (first[0], len(first[1])) == ("\na", 1)
    assert render("{% if true %}\na{% endif %}") == first
    assert render("{% if true %}\nb{% endif %}")[0] == "\nb"
    site.configure(jinja_env={"trim_blocks": True})
    assert render("{% if true %}\na{% endif %}")[0] == "a"
