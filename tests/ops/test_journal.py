import os
import time
from pathlib import Path
from random import Random

import pytest
from ops.trees import describe, plant, random_op
from support.acls import COPIED_RIGHTS, rights_of, share_with_one_user

from saltern.ops import Remove, WriteFile
from saltern.ops.journal import read_journal


def entries_of(ctx):
    return [entry for path in ctx.applier.journal.files() for entry in read_journal(path)[1]]


def undo_all(ctx):
    for entry in reversed(entries_of(ctx)):
        for data in entry.contents.values():
            ctx.contents.add(data)
        for op in entry.undo:
            op.apply(ctx.applier, None)


def overwrite(ctx, path, data):
    ctx.applier.apply(WriteFile(str(path), ctx.contents.add(data)))


@pytest.mark.parametrize("seed", range(25))
def test_the_inverses_bring_a_tree_back(site, seed):
    random, ctx = Random(seed), site.context()
    plant(site.work, random)
    os.unlink(site.work / "twin")  # a removed name comes back as a file of its own
    before = describe(site.work)
    for _ in range(8):
        ctx.applier.apply(random_op(site.work, random, ctx.contents))
    assert describe(site.work) != before
    undo_all(ctx)
    assert describe(site.work) == before


def test_a_removed_file_comes_back_with_its_acl(site):
    ctx, path = site.context(), site.write("work/key", "secret")
    share_with_one_user(path)
    ctx.applier.apply(Remove(str(path)))
    undo_all(ctx)
    assert (path.read_text(), rights_of(path)) == ("secret", COPIED_RIGHTS)


def test_a_name_that_is_not_utf_8_is_journalled(site):
    ctx, path = site.context(), site.write(os.fsdecode(b"work/caf\xe9"), "old")
    overwrite(ctx, path, b"new")
    assert [(e.op.path, *e.contents.values()) for e in entries_of(ctx)] == [(str(path), b"old")]


def test_it_is_private(site):
    ctx = site.context()
    overwrite(ctx, site.write("work/f", "old"), b"new")
    (file,) = map(Path, ctx.applier.journal.files())
    assert [each.stat().st_mode & 0o777 for each in (file, file.parent)] == [0o600, 0o700]


def test_it_stays_within_its_size_and_keeps_the_latest(site):
    site.configure(journal_max_size=400_000)
    path = site.write("work/f", b"")
    for job in range(20):
        ctx = site.context()
        for step in range(10):
            overwrite(ctx, path, bytes([job, step]) * 20_000)
        assert sum(map(os.path.getsize, ctx.applier.journal.files())) <= 400_000
    last_job = read_journal(ctx.applier.journal.files()[-1])[1]
    assert list(last_job[1].contents.values()) == [bytes([19, 0]) * 20_000]
    assert last_job[-1].undo is None


def test_what_is_too_large_is_changed_but_has_no_inverse(site):
    site.configure(journal_max_size=80_000)
    ctx, path = site.context(), site.write("work/f", b"x" * 10_001)
    overwrite(ctx, path, b"new")
    assert path.read_text() == "new"
    assert [(entry.undo, entry.contents) for entry in entries_of(ctx)] == [(None, {})]


def test_a_run_drops_what_is_too_old(site):
    ctx = site.context()
    overwrite(ctx, site.write("work/f", "old"), b"new")
    (file,) = map(Path, ctx.applier.journal.files())
    old = file.with_name(f"{time.time_ns() - 15 * 86400 * 10**9:020}-1")
    old.write_bytes(file.read_bytes())
    site.state("test.nop", "it")
    assert ctx.applier.journal.files() == [str(file)]


def test_a_journal_that_cannot_be_written_stops_no_change(site, caplog):
    ctx, path = site.context(), site.write("work/huge.log", "x")
    site.write(Path(ctx.config.cachedir) / "journal", "a file where the folder should be")
    ctx.applier.apply(Remove(str(path)))
    assert not path.exists()
    assert "was not journalled" in caplog.text


def test_an_entry_that_was_cut_short_loses_only_itself(site):
    ctx, path = site.context(), site.write("work/f", "one")
    overwrite(ctx, path, b"two")
    (file,) = ctx.applier.journal.files()
    size = os.path.getsize(file)
    overwrite(ctx, path, b"three")
    os.truncate(file, size + 20)
    assert [list(entry.contents.values()) for entry in entries_of(ctx)] == [[b"one"]]
