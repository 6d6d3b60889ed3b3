"""Another program, or another job, acts at the worst moment."""

import os
from contextlib import nullcontext

import pytest

from saltern.engine.converging import converge
from saltern.errors import ConflictError
from saltern.host import folders, pinned
from saltern.host.found import inspect
from saltern.host.reading import HOST
from saltern.ops import AppendFile, Remove, WriteFile
from saltern.ops.journal import Journal
from saltern.registry import Change, Plan, Step


@pytest.fixture
def swap(site):
    """Replaces the folder work/top/own with a link to work/other. Both hold a file `f`."""
    own = site.write("work/top/own/f", "own").parent
    other = site.write("work/other/f", "other").parent

    def swap(*_):
        own.rename(site.work / "aside")
        own.symlink_to(other)

    return swap


@pytest.mark.parametrize("kind", [Remove, AppendFile, WriteFile])
def test_a_folder_that_is_swapped_after_the_check_leads_nowhere(site, swap, monkeypatch, kind):
    ctx, path = site.context(), str(site.work / "top/own/f")
    monkeypatch.setattr(Journal, "recording", lambda *_: nullcontext(swap()))
    op = Remove(path) if kind is Remove else kind(path, ctx.contents.add(b"new"))
    with pytest.raises(ConflictError):
        ctx.applier.apply(op, inspect(path))
    assert (site.work / "other/f").read_text() == "other"


@pytest.mark.parametrize(
    "use", [lambda found: pinned.remove_found(found, False), lambda f: list(pinned.read_found(f))]
)
def test_only_what_was_found_is_used(site, swap, use):
    found = inspect(str(site.work / "top/own/f"))
    swap()
    with pytest.raises(ConflictError):
        use(found)
    assert (site.work / "other/f").exists()


def test_a_walk_does_not_enter_a_folder_that_has_become_a_link(site, swap):
    walk = HOST.walk(str(site.work / "top"))
    assert next(walk).kind == "folder"
    swap()
    assert list(walk) == []


def test_a_log_that_is_created_again_right_after_a_move_stays(site, monkeypatch):
    log, replace = site.write("work/log", "old"), os.replace

    def replace_and_reopen(source, destination):
        replace(source, destination)
        log.write_text("new")

    monkeypatch.setattr(os, "replace", replace_and_reopen)
    folders.move_over(str(log), f"{log}.1")
    assert {p.name: p.read_text() for p in site.work.iterdir()} == {"log": "new", "log.1": "old"}


def test_two_jobs_that_each_hold_what_the_other_needs_both_finish(site):
    paths = [site.write(f"work/{name}", "") for name in "ab"]
    pipes = [os.pipe(), os.pipe()]

    def job(number):
        ctx, plans = site.context(), []
        own, other = str(paths[number]), str(paths[1 - number])

        def make_plan():
            plans.append(None)
            if len(plans) == 1:  # a conflict, so that it holds its own file from now on
                return Plan([Step(op=Remove(own), expect=inspect(own).holding(b"stale"))])
            if len(plans) == 2:
                os.write(pipes[number][1], b"!")
                os.read(pipes[1 - number][0], 1)
            return Plan([Step(op=AppendFile(other, ctx.contents.add(b"x")), done=Change("done"))])

        return converge(ctx, make_plan, dry_run=False).result

    if not (pid := os.fork()):
        try:
            os._exit(int(not job(1)))
        finally:
            os._exit(2)
    assert (job(0), os.waitpid(pid, 0)[1]) == (True, 0)
    assert [path.read_text() for path in paths] == ["x", "x"]
