import os
import re
import resource
from pathlib import Path

import pytest
from msgspec import msgpack
from support.acls import COPIED_RIGHTS, rights_of, share_with_one_user

import saltern.states
from saltern.engine.converging import converge
from saltern.errors import ConflictError, NotPermittedError
from saltern.host.found import inspect
from saltern.ops import Access, AppendFile, Call, Remove, SetAccess, WriteFile
from saltern.registry import Change, Plan, ReadContext, Step, reporter
from saltern.registry.functions import built_in_names, find_built_in


def swap_for_a_link(path):
    path.unlink()
    path.symlink_to("elsewhere")


@pytest.mark.parametrize(
    "meddle",
    [
        pytest.param(lambda path: path.write_text("OLD"), id="other bytes of the same size"),
        pytest.param(lambda path: path.chmod(0o600), id="mode"),
        pytest.param(lambda path: path.unlink(), id="removed"),
        pytest.param(swap_for_a_link, id="swapped for a link"),
    ],
)
def test_nothing_is_done_to_a_path_that_has_changed(site, meddle):
    ctx, path = site.context(), site.write("work/f", "old")
    seen = inspect(str(path)).with_content()
    meddle(path)
    meddled = inspect(str(path)).with_content()
    with pytest.raises(ConflictError, match="changed meanwhile"):
        ctx.applier.apply(WriteFile(str(path), ctx.contents.add(b"new")), seen)
    assert meddled.still_holds()


def test_a_log_that_grows_is_still_the_same_file_unless_its_age_matters(site):
    ctx, path = site.context(), site.write("work/log", "a")
    seen = inspect(str(path))
    path.write_text("ab")
    with pytest.raises(ConflictError):
        ctx.applier.apply(Remove(str(path)), seen.unmodified())
    ctx.applier.apply(SetAccess(str(path), Access(mode=0o600)), seen)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_changed_answer_is_a_conflict(site):
    ctx, path = site.context(), site.write("work/f", "old")
    seen = Call.of("file.read", str(path)).answering("old")
    ctx.applier.apply(Call.of("file.write", str(path), "new"), seen)
    with pytest.raises(ConflictError, match=r"file\.read"):
        ctx.applier.apply(Call.of("file.write", str(path), "newer"), seen)
    assert path.read_text() == "new\n"


def edit_while_another_program_writes(site, interruptions, make_op):
    ctx, path, plans = site.context(), site.write("work/f", "a"), []

    def make_plan():
        data = path.read_bytes()
        seen = inspect(str(path)).holding(data)
        plans.append(data)
        if len(plans) <= interruptions:
            with path.open("a") as file:
                file.write("-")
        return Plan([Step(op=make_op(ctx, str(path), data), expect=seen, done=Change("done"))])

    return converge(ctx, make_plan, dry_run=False), path.read_text()


def upper_case(ctx, path, data):
    return WriteFile(path, ctx.contents.add(data.upper()))


def test_a_conflict_is_planned_again(site):
    outcome, text = edit_while_another_program_writes(site, 2, upper_case)
    assert (outcome.result, outcome.comment, text) == (True, "done", "A--")


def test_endless_conflicts_fail_and_lose_nothing(site):
    outcome, text = edit_while_another_program_writes(site, 99, upper_case)
    assert (outcome.result, text) == (False, "a" + "-" * 10)
    assert "changed meanwhile" in outcome.comment


def test_an_append_gets_through_to_a_log_that_never_rests(site):
    outcome, text = edit_while_another_program_writes(
        site, 99, lambda ctx, path, _: AppendFile(path, ctx.contents.add(b"b"))
    )
    assert (outcome.result, text) == (True, "a--b")


def test_a_failure_stops_its_own_group_and_the_steps_of_none(site):
    def step(name, group, result=None):
        return Step(done=Change(name, {"ran": [name]}, result), group=group)

    steps = [step("a1", "a", False), step("a2", "a"), step("b1", "b"), step("end", "")]
    outcome = converge(site.context(), lambda: Plan(steps), dry_run=False)
    assert (outcome.result, outcome.changes) == (False, {"ran": ["a1", "b1"]})


@reporter
def _echoed(ctx: ReadContext, value, access: Access) -> Change:
    return Change(f"{value} {access.mode:o}")


def test_a_stored_plan_runs_and_holds_no_secret(site):
    ctx = site.context()
    call = Call.of("test.echo").with_secrets(ctx.contents, text="hunter2")
    plan = Plan([Step(op=call, done=_echoed(Access(mode=0o640)))])
    stored = msgpack.encode(plan)
    assert b"hunter2" not in stored
    assert msgpack.decode(stored, type=Plan) == plan
    outcome = converge(ctx, lambda: msgpack.decode(stored, type=Plan), dry_run=False)
    assert outcome.comment == "hunter2 640"


def test_a_planner_can_only_read(site):
    reader, path = site.context().read_only, str(site.work / "f")
    assert reader.call("file.file_exists", path) is False
    with pytest.raises(NotPermittedError, match="can change the host"):
        reader.call("file.write", path, "text")
    assert not any(hasattr(reader, name) for name in ("applier", "node", "extensions"))
    assert not os.path.exists(path)


@pytest.mark.parametrize("kind", ["modules", "states", "runners"])
def test_no_argument_group_can_be_filled_by_position(kind):
    assert all(find_built_in(kind, name).signature for name in built_in_names(kind))


@pytest.mark.parametrize("names", [1, 2])
def test_a_new_mode_keeps_the_acl(site, names):
    ctx, path = site.context(), site.write("work/f", "old")
    share_with_one_user(path)
    if names == 2:
        os.link(path, site.work / "twin")
    ctx.applier.apply(WriteFile(str(path), ctx.contents.add(b"new"), Access(mode=0o660)))
    assert (path.stat().st_mode & 0o777, rights_of(path)) == (0o660, (0, 4))
    assert {each.read_text() for each in site.work.iterdir()} == {"new"}


def test_an_append_that_does_not_fit_leaves_the_file_as_it_was(site):
    ctx, old = site.context(), b"x" * (2**20 - 10)
    path, limits = site.write("work/f", old), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            ctx.applier.apply(AppendFile(str(path), ctx.contents.add(b"y" * 20)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old


def test_every_state_function_gets_a_context_that_can_only_read():
    functions = [find_built_in("states", name) for name in built_in_names("states")]
    assert len(functions) > 100
    assert [each.name for each in functions if not each.signature.only_reads] == []


def test_no_state_opens_a_file_or_takes_the_whole_context():
    sources = list(Path(saltern.states.__file__).parent.rglob("*.py"))
    assert len(sources) > 50
    forbidden = re.compile(r"(?<![\w.])(?<!def )open\(|for_templates")
    assert [path.name for path in sources if forbidden.search(path.read_text())] == []


@pytest.mark.linux
@pytest.mark.parametrize(("how", "keeps_inode"), [("a", True), ("r", False), ("r+", False)])
def test_only_a_file_that_is_open_for_appending_keeps_its_inode(site, how, keeps_inode):
    path = site.write("work/log", "password\n")
    with path.open(how) as held:
        assert site.state("file.replace", path, pattern="password", repl="x")["result"]
        assert os.path.samestat(os.fstat(held.fileno()), path.stat()) is keeps_inode
    assert path.read_text() == "x\n"


def test_a_copy_onto_a_file_with_two_names_brings_its_acl(site):
    source, path = site.write("work/key", "secret"), site.write("work/f", "old")
    share_with_one_user(source)
    os.link(path, site.work / "twin")
    assert site.call("file.copy", str(source), str(path))
    assert ((site.work / "twin").read_text(), rights_of(path)) == ("secret", COPIED_RIGHTS)


def test_a_cache_whose_lock_is_another_users_is_not_used(site, monkeypatch):
    monkeypatch.setenv("HOME", str(site.root))
    path, access = site.write("work/f", "old"), os.access
    site.call("file.write", str(path), "by root")
    monkeypatch.setattr(os, "access", lambda p, m: not p.endswith("edit.lock") and access(p, m))
    site.call("file.write", str(path), "by the user")
    assert (site.root / ".cache/saltern/edit.lock").exists()
