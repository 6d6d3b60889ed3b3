"""Random plans, killed at a random system call, leave each file as it was or as it should be."""

import errno
import os
import shutil
import signal
import sys
from random import Random

import pytest
from ops.trees import describe, plant, random_op
from support.fleet import poll

from saltern.engine.converging import converge
from saltern.errors import CommandError
from saltern.ops import Access, Remove, WriteFile, in_place
from saltern.registry import Plan, Step

_CHANGING = {"write", "writelines", "truncate", "fsync", "rename", "replace", "unlink", "rmdir"}
_CHANGING |= {"chmod", "fchmod", "mkdir", "symlink", "open"}


def run_until_killed(work, calls):
    """Run `work` in a child that dies before its Nth call that changes a file. True if it did."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)

    def count(frame, event, function):
        nonlocal calls
        if event == "c_call" and function.__name__ in _CHANGING and (calls := calls - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    status = 1
    try:
        sys.setprofile(count)
        status = int(not work())
    finally:
        os._exit(status)


def replant(site, seed):
    shutil.rmtree(site.work)
    plant(site.work, Random(seed))


@pytest.mark.parametrize("seed", range(12))
def test_a_killed_plan_leaves_old_or_new_content(site, seed):
    random, ctx = Random(seed), site.context()
    replant(site, seed)
    ops, stages = [], [describe(site.work)]
    for _ in range(6):
        ops.append(random_op(site.work, random, ctx.contents))
        ctx.applier.apply(ops[-1])
        stages.append(describe(site.work))
    plan, kills = Plan([Step(op=op) for op in ops]), 0
    for calls in random.sample(range(70), 8):
        replant(site, seed)
        kills += run_until_killed(lambda: converge(ctx, lambda: plan, False).result, calls)
        site.state("test.nop", "any run recovers first")
        left = describe(site.work)
        assert any(map(lambda old, new: is_between(left, old, new), stages, stages[1:])), calls
    assert kills


def is_between(left, old, new):
    """Whether each file is whole, with its own mode, as before one step or as after it."""
    files = {n for stage in (left, old, new) for n, (held, _) in stage.items() if held is not None}
    return all(left.get(name) in (old.get(name), new.get(name)) for name in files)


@pytest.fixture
def half_written(site):
    """A file with two names, whose rewriting was killed after the first chunk."""
    path, ctx = site.write("work/a", b"old" * 200_000), site.context()
    os.link(path, site.work / "twin")
    op = WriteFile(str(path), ctx.contents.add(b"NEW" * 300_000), Access(mode=0o640))

    def work():
        write = in_place._write

        def write_and_die(file, data):
            write(file, data)
            os.kill(os.getpid(), signal.SIGKILL)

        in_place._write = write_and_die
        ctx.applier.apply(op)

    assert run_until_killed(work, 10**6)
    assert {path.read_bytes()[:3], path.read_bytes()[-3:]} == {b"NEW", b"old"}
    return path


def test_the_next_run_restores_a_half_written_file(site, half_written):
    site.state("test.nop", "it")
    assert half_written.read_bytes() == b"old" * 200_000
    assert half_written.stat().st_mode & 0o777 == 0o644
    assert half_written.samefile(site.work / "twin")
    assert not list(site.root.glob("sysroot/**/recovery/*"))


def test_an_edit_by_another_name_restores_it_first(site, half_written):
    site.call("file.append", str(site.work / "twin"), "more")
    assert half_written.read_bytes() == b"old" * 200_000 + b"\nmore\n"


def test_a_file_that_was_mended_by_hand_is_left_alone(site, half_written):
    mended = b"fix" * 200_000
    half_written.write_bytes(mended)
    site.state("test.nop", "it")
    assert half_written.read_bytes() == mended


def test_a_file_that_was_removed_does_not_come_back(site, half_written):
    Remove(str(half_written)).apply(None, None)
    site.state("test.nop", "it")
    assert not half_written.exists()


def test_a_file_that_cannot_be_restored_stops_no_other_state(site, half_written, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as patched:
        patched.setattr(in_place, "_restore", refuse)
        assert site.state("file.managed", site.work / "other", contents="x")["result"]
        with pytest.raises(CommandError, match=f"Cannot restore {half_written}"):
            site.call("file.restore_interrupted")
    assert site.call("file.restore_interrupted") is True
    assert half_written.read_bytes() == b"old" * 200_000


def test_a_minion_restores_it_when_it_starts(site, half_written, fleet):
    config = {"root_dir": site.settings["root_dir"], "cachedir": "/var/cache/salt/minion"}
    fleet.minion("m", fleet.master(start=False), config)
    assert poll(lambda: half_written.read_bytes() == b"old" * 200_000, 10)
