"""The short run, and proof that its judges can find fault."""

import pytest
from chaos import rollouts
from chaos.checker import Excuses, Run, read_marks, read_records, violations
from chaos.run import SHORT, run
from chaos.soak import compare

from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.store.jobs import JobRecord, Target
from saltern.store.master import MasterStore

WHOLE = "began job1\nended job1\n"
NO_FILES = "ERROR: The job did not start: Too many open files"
RUN = Run("job1", "web1")


@pytest.mark.timeout(400)
def test_each_kind_of_fault_once(fleet):
    report = run(fleet, seed=1, scale=SHORT)
    assert report.problems == []
    assert report.states["succeeded"] > SHORT.executions / 2


def test_the_run_fails_without_the_epoch_rule(fleet):
    scale = SHORT._replace(executions=1, only="roll back minion")
    problems = run(fleet, seed=1, scale=scale, break_epochs=True).problems
    assert any("ran 2 times" in each or "ran, but" in each for each in problems), problems


@pytest.fixture
def check(tmp_path):
    def check(marks, *states, value="job1", cause="Because.", **excuses):
        (tmp_path / "marks").mkdir()
        (tmp_path / "marks/web1").write_text(marks)
        store = MasterStore(str(tmp_path / "store.db"))
        for state in states:
            job = Job("cmd.run", jid=new_jid(), metadata={"mark": "job1"})
            result = Result(job.jid, state, value=pack(value), cause=cause)
            store.jobs.save_job(JobRecord(job, 0, 0))
            store.jobs.save_targets([(Target(job.jid, "web1", state, {}), result)], 0)
        store.db.close()
        records = read_records(tmp_path / "store.db")
        return violations(
            read_marks(tmp_path / "marks"), records, {"job1": ["web1"]}, Excuses(**excuses)
        )

    return check


@pytest.mark.parametrize(
    ("marks", "states", "details", "complaint"),
    [
        (WHOLE * 2, ["succeeded"], {}, "ran 2 times"),
        (WHOLE * 2, ["lost"], {"forgotten": {RUN}}, "ran 2 times"),
        (WHOLE, ["expired"], {"forgotten": {RUN}, "killed": {RUN}}, "ran, but"),
        ("began job1\n", ["unreachable"], {}, "ran, but"),
        (WHOLE, [], {}, "has 0 records"),
        ("", [], {}, "has 0 records"),
        (WHOLE, ["succeeded", "succeeded"], {}, "has 2 records"),
        (WHOLE, ["unknown"], {}, "never ended"),
        ("", ["expired"], {"cause": ""}, "without a cause"),
        ("began job1\n", ["succeeded"], {}, "did not run to its end"),
        (WHOLE, ["succeeded"], {"value": "job2"}, "another's result"),
        (WHOLE, ["interrupted"], {}, "no fault explains"),
        (WHOLE, ["lost"], {"killed": {RUN}}, "no fault explains"),
        ("", ["failed"], {"killed": {RUN}}, "no fault explains"),
        ("", ["failed"], {"value": NO_FILES}, "no fault explains"),
        ("", ["failed"], {"starved": {RUN}}, "no fault explains"),
        (WHOLE, ["lost"], {"starved": {RUN}}, "no fault explains"),
        (WHOLE, ["failed"], {"value": NO_FILES, "starved": {RUN}}, "ran, but"),
        (WHOLE, [], {"erased": {RUN: [Result("1", "expired")]}}, "before the rollback"),
        (WHOLE * 2, [], {"erased": {RUN: [Result("1", "running")]}}, "ran 2 times"),
        (WHOLE, ["unknown"], {"erased": {RUN: [Result("1", "running")]}}, "never ended"),
    ],
)
def test_the_checker_finds(check, marks, states, details, complaint):
    (found,) = check(marks, *states, **details)
    assert found.startswith("job1 on web1: ") and complaint in found


@pytest.mark.parametrize(
    ("marks", "state", "excuses"),
    [
        (WHOLE, "succeeded", {}),
        ("", "expired", {}),
        ("began job1\n", "interrupted", {"killed": {RUN}}),
        (WHOLE, "lost", {"forgotten": {RUN}}),
        ("", "failed", {"value": NO_FILES, "starved": {RUN}}),
    ],
)
def test_the_checker_passes(check, marks, state, excuses):
    assert check(marks, state, **excuses) == []


@pytest.mark.parametrize(
    ("poisoned", "halts", "named"),
    [
        ("", {}, ""),
        ("c", {"x": 2}, ""),
        ("b", {}, "c"),
        ("", {"x": 0}, "bc"),
        ("a", {"x": 1}, "bc"),
    ],
)
def test_the_checker_finds_a_wave_that_was_touched_after_a_halt(poisoned, halts, named):
    attempts = {"x": rollouts.Attempt([["a"], ["b"], ["c"]], poisoned)}
    found = rollouts.violations(attempts, {("x", host) for host in "abc"}, halts)
    assert "".join(each.split()[2] for each in found) == named


def test_the_soak_tells_a_leak_from_a_warm_up():
    samples = [{("leaky", "MB"): 30 + n / 10, ("warm", "MB"): min(30, 5 * n)} for n in range(90)]
    assert [name for name, *_, has_grown in compare(samples) if has_grown] == ["leaky"]
