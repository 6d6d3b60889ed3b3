"""Each check of `state_probe` finds the fault that it is there for, in a state made to have it."""

import subprocess
import sys

import pytest
from checks.running import python
from support.state_checks import take_faults
from support.throwaway import root  # noqa: F401 - a fixture

from saltern.ops import Call, MakeFolder, Run
from saltern.registry import Change, Opaque, Outcome, Plan, Step, functions

MADE = Change("made", {"folder": "new"})


@pytest.fixture
def faults_of(site, monkeypatch):
    """Apply a built-in state whose plan comes from `make_plan(ctx, path)`."""

    def apply(make_plan, **arguments):
        def state(ctx, name):
            return make_plan(ctx, name)

        declared = functions.BuiltIn("file.faulty", state)
        monkeypatch.setitem(functions._declared, ("states", "file.faulty"), declared)
        result = site.state("file.faulty", site.work / "made", **arguments)
        assert result["result"] is not False, result
        return [fault.partition(": ")[2] for fault in take_faults()]

    return apply


def folder(ctx, path, **changed):
    found = ctx.host.inspect(path)
    fields = {"op": MakeFolder(path), "expect": found, "predicted": MADE, "done": MADE}
    return Plan([] if found.exists else [Step(**fields | changed)])


def test_a_sound_state_has_no_faults(faults_of):
    assert faults_of(folder) == []


@pytest.mark.parametrize("test", [False, True])
@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("changed"),
        lambda path: path.chmod(0o600),
        lambda path: path.unlink(),
        lambda path: subprocess.run(["rm", path]),
    ],
    ids=["content", "mode", "removal", "by a program"],
)
def test_a_write_while_planning(site, faults_of, write, test):
    victim = site.write("work/victim", "")
    faults = faults_of(lambda ctx, path: (write(victim), Plan())[1], test=test)
    assert faults == [f"the dry run changed {victim}"]


def test_a_write_while_predicting(site, faults_of):
    preview = Call.of("file.touch", str(site.work / "victim"))
    faults = faults_of(lambda ctx, path: folder(ctx, path, preview=preview))
    assert f"the dry run changed {site.work}/victim" in faults


@pytest.mark.parametrize(
    ("changed", "fault"),
    [
        ({"predicted": Change("", {"folder": "old"})}, "predicted {'folder': 'old'}, but"),
        ({"predicted": Change("would make it")}, "predicted {}, but"),
        ({"predicted": Change(result=True)}, "predicted nothing"),
        ({"predicted": Change(result=False)}, "the dry run fails"),
        ({"done": Change()}, "the real run changed nothing"),
        ({"expect": None}, "has no `expect`"),
        ({"op": Run(["true"])}, "a second run is not clean"),
        (dict.fromkeys(("predicted", "done"), Change("", {"a": (1,)})), "not survive a round trip"),
        (dict.fromkeys(("predicted", "done"), Change("", {"a": print})), "not plain data"),
    ],
)
def test_a_faulty_step(faults_of, changed, fault):
    (found,) = faults_of(lambda ctx, path: folder(ctx, path, **changed))
    assert fault in found


def test_a_built_in_state_may_not_be_opaque(faults_of):
    (found,) = faults_of(lambda ctx, path: Opaque(lambda ctx, dry_run: Outcome(True)))
    assert "may be Opaque" in found


# Each run of it doubles the letter.
UNSETTLED = {"pattern": "a", "repl": "aa"}
NOT_CLEAN = "a second run is not clean"


def test_a_fault_fails_the_test_that_applied_the_state(tmp_path):
    (tmp_path / "test_sample.py").write_text(
        f"def test_it(site): site.state('file.replace', site.write('work/f', 'a'), **{UNSETTLED})"
    )
    done = python("-m", "pytest", "-p", "conftest", cwd=tmp_path)
    assert done.returncode == 1
    assert NOT_CLEAN in done.stdout


def test_states_are_checked_in_commands_too(site):
    words = ["file.replace", site.write("work/f", "a"), "pattern=a", "repl=aa"]
    salt_call = sys.executable.rpartition("/")[0] + "/salt-call"
    subprocess.run([salt_call, "-c", site.config_dir, "state.single", *words], check=True)
    (found,) = take_faults()
    assert NOT_CLEAN in found


@pytest.mark.system
def test_states_are_checked_in_a_throwaway_root(root):  # noqa: F811
    root.write("/etc/f", "a")
    root.state("file.replace", "/etc/f", **UNSETTLED)
    (found,) = take_faults()
    assert NOT_CLEAN in found
