"""Records, reports and summaries, and the scheduler on a real ledger."""

import asyncio
import re
import shutil
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from support.jobs import run_as_job

from saltern.daemon.results import make_result
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.schedule import Record, Report, Standing
from saltern.schedule import scheduler as scheduling
from saltern.schedule.causes import cause_of
from saltern.schedule.convergence import after_highstate, always_changing_states, is_real_highstate
from saltern.schedule.history import History
from saltern.schedule.problems import after_report, find_problems
from saltern.store.ledger import Ledger


def result_of(site, function, *args, **kwargs):
    return make_result(Job(function, jid=new_jid()), site.run(function, *args, **kwargs), 0)


def highstate(site, sls, **kwargs):
    site.write("states/top.sls", "base: {'*': [main]}")
    site.write("states/main.sls", sls)
    return result_of(site, "state.apply", **kwargs)


def test_the_cause_is_the_first_failure_and_not_its_echoes(site):
    sls = """
        disk: {test.fail_without_changes: [comment: no space]}
        app: {test.nop: [require: [disk]]}
    """
    assert cause_of(highstate(site, sls)) == "disk: no space\nand 1 more failed"
    assert "undefined_name" in cause_of(highstate(site, "{{ undefined_name }}"))


def test_a_failed_command_gives_its_status_and_its_last_error_without_secrets(site):
    site.write("pillar/top.sls", "base: {'*': [db]}")
    site.write("pillar/db.sls", "db_password: correct-horse-77")
    site.write("work/errors", "first\nno ftp://ann:staple@db for correct-horse-77\n\n")

    def cause(more="", quote=True):
        command = f"cat @WORK@/errors >&2; exit 7 # {'long ' * 200}"
        site.write("states/main.sls", f"well: {{cmd.run: [name: '{command}', {more}]}}")
        return cause_of(run_as_job(site, "state.apply", "main")[1], quote)

    assert re.search(r"^well: Command .*\(exit status 7: no ftp://.*db for \*+\)$", cause())
    assert "staple" not in cause()
    assert cause(quote=False).endswith("(exit status 7)")
    assert "ftp" not in cause("no_log: true") + cause("hide_output: true")


def test_a_commands_output_is_quoted_only_if_its_value_may_leave(site):
    result = replace(result_of(site, "test.echo", "denied"), state="failed", retcode=3)
    assert cause_of(result) == "Exit status 3: denied"
    assert cause_of(result, quote=False) == "Exit status 3"


@pytest.mark.parametrize(
    ("job", "counts"),
    [
        (Job("state.apply"), True),
        (Job("state.highstate", kwargs={"test": False}), True),
        (Job("state.apply", ["web"]), False),
        (Job("state.apply", kwargs={"mods": "web"}), False),
        (Job("state.highstate", kwargs={"test": "True"}), False),
        (Job("state.apply", kwargs={"mock": True}), False),
    ],
)
def test_what_counts_as_a_highstate(job, counts):
    assert is_real_highstate(job) is counts


def test_only_a_state_that_changes_run_after_run_is_reported(site):
    summary = None
    for run in range(3):
        assert not (summary and always_changing_states(summary))
        sls = f"always: test.succeed_with_changes\nonce{run}: test.succeed_with_changes\n"
        summary = after_highstate(summary, Job("state.apply"), highstate(site, sls), time.time())
    assert always_changing_states(summary) == ["always"]
    calm = highstate(site, "always: test.nop")
    assert (
        always_changing_states(after_highstate(summary, Job("state.apply"), calm, time.time()))
        == []
    )
    assert (
        after_highstate(summary, Job("state.apply"), replace(calm, finished=1), time.time()) is None
    )


def test_a_host_in_test_mode_has_not_converged(site):
    site.configure(test=True)
    dry = highstate(site, "always: test.succeed_with_changes")
    assert after_highstate(None, Job("state.apply"), dry, time.time()) is None


def test_skips_fold_and_leave_the_verdict_alone():
    history = History()
    history.add(failure := Record(1, "failed", "boom"))
    for at in range(2, 200):
        history.add(Record(at, "skipped", "range"))
    assert history.records == [failure, Record(2, "skipped", "range", count=198, last=199)]
    assert history.verdict == failure


@pytest.mark.parametrize(
    ("arrival", "overdue_after"),
    [
        pytest.param(1000, 2000, id="clocks agree"),
        pytest.param(1600, 2600, id="its clock is behind"),
        pytest.param(400, 1400, id="its clock is ahead"),
        pytest.param(90_000, 5600, id="the report waited a day"),
    ],
)
def test_a_deadline_is_kept_on_the_masters_clock(arrival, overdue_after):
    known = after_report(None, Report("a", 1, 1000, {"job": Standing(report_by=2000)}), arrival)
    assert not list(find_problems(known, overdue_after, True))
    assert [each.kind for each in find_problems(known, overdue_after + 1, True)] == ["overdue"]


def test_a_report_that_was_overtaken_is_dropped():
    known = after_report(None, Report("a", 5, 1000), 1000)
    assert after_report(known, Report("a", 4, 990), 1001) is None
    assert after_report(known, Report("a", 6, 500), 1001)  # its clock was set back
    assert after_report(known, Report("b", 1, 990), 1001)  # its ledger was replaced


class Host:
    """The least that a daemon does for a scheduler."""

    def __init__(self, ledger):
        self.db, self.epoch = ledger.db, ledger.epoch
        self.note, self.set_note = ledger.note, ledger.set_note
        self.db.defer = asyncio.get_running_loop().call_soon
        self.started = asyncio.Queue()
        self.refusals = 0

    def start(self, job):
        self.db.after_commit(lambda: self.started.put_nowait(job))
        if self.refusals:
            self.refusals -= 1
            self.db.write("INSERT INTO nowhere VALUES (1)")

    def announce(self, kind, data):
        pass

    def report(self, report):
        pass

    def conceal(self, text):
        return text


def test_a_run_that_cannot_be_recorded_starts_once_when_it_can(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "_RETRY_DELAY", 0.01)

    async def scenario():
        host = Host(Ledger(str(tmp_path / "ledger.db")))
        host.refusals = 3
        scheduler = scheduling.Scheduler(host)
        scheduler.load({"job": {"function": "test.ping", "hours": 1}}, {})
        running = asyncio.ensure_future(scheduler.run())
        job = await asyncio.wait_for(host.started.get(), 10)
        assert (host.refusals, list(scheduler.runs)) == (0, [job.jid])
        scheduler.finish(Result(job.jid, "succeeded", value=pack(True)))
        await host.db.committed()
        running.cancel()
        assert host.started.empty()
        assert [each.outcome for each in scheduling.Scheduler(host).account("job").records] == [
            "ran"
        ]
        host.db.close()

    asyncio.run(scenario())


@pytest.mark.parametrize("catch_up", [False, True])
def test_downtime_is_on_record_after_a_restart(tmp_path, monkeypatch, catch_up):
    section = {"job": {"function": "test.ping", "cron": "0 * * * *", "catch_up": catch_up}}

    async def life_of_a_daemon(now):
        monkeypatch.setattr(scheduling, "time", SimpleNamespace(time=lambda: now))
        host = Host(Ledger(str(tmp_path / "ledger.db")))
        scheduler = scheduling.Scheduler(host)
        scheduler.load(section, {})
        running = asyncio.ensure_future(scheduler.run())
        await asyncio.sleep(0)
        await host.db.committed()
        running.cancel()
        host.db.close()
        return scheduler.account("job").records, host.started.qsize()

    start = 1_800_000_000 + 600  # ten minutes past an hour
    assert asyncio.run(life_of_a_daemon(start)) == ([], 0)
    (record,), runs = asyncio.run(life_of_a_daemon(start + 3 * 3600))
    assert (record.outcome, record.count, runs) == ("missed", 3 - catch_up, catch_up)
    assert asyncio.run(life_of_a_daemon(start + 3 * 3600 + 1)) == ([record], 0)


@pytest.mark.parametrize("late_by", [30, 1800], ids=["within the grace", "catching up"])
def test_a_restored_copy_runs_no_past_time_again(tmp_path, monkeypatch, late_by):
    section = {"job": {"function": "test.ping", "cron": "0 * * * *", "catch_up": True}}

    async def runs_at(now, folder):
        monkeypatch.setattr(scheduling, "time", SimpleNamespace(time=lambda: now))
        host = Host(Ledger.open(str(tmp_path / folder / "ledger.db")))
        scheduler = scheduling.Scheduler(host)
        scheduler.load(section, {})
        running = asyncio.ensure_future(scheduler.run())
        await asyncio.sleep(0)
        await host.db.committed()
        running.cancel()
        host.db.close()
        return host.started.qsize(), [each.cause for each in scheduler.account("job").records]

    hour = 1_800_000_000
    asyncio.run(runs_at(hour - 600, "live"))
    shutil.copytree(tmp_path / "live", tmp_path / "copy")
    assert asyncio.run(runs_at(hour + late_by, "live")) == (1, [])
    runs, (cause,) = asyncio.run(runs_at(hour + late_by, "copy"))
    assert (runs, "restored" in cause) == (0, True)
    assert asyncio.run(runs_at(hour + 3600 + late_by, "copy"))[0] == 1


def test_a_running_scheduler_notices_a_relinked_zone(tmp_path, monkeypatch):
    def link_to(zone):
        (tmp_path / "new").symlink_to(f"/usr/share/zoneinfo/{zone}")
        (tmp_path / "new").replace(tmp_path / "localtime")

    async def scenario():
        host = Host(Ledger(str(tmp_path / "ledger.db")))
        scheduler, times = scheduling.Scheduler(host), []
        scheduler.load({"job": {"function": "test.ping", "when": "3:00am"}}, {})
        for zone in ("UTC", "Asia/Karachi"):
            link_to(zone)
            await scheduler._step()
            times.append(scheduler.account("job").standing.next_due % 86_400 / 3600)
        host.db.close()
        return times

    monkeypatch.setattr(scheduling, "time", SimpleNamespace(time=time.time, tzset=lambda: None))
    monkeypatch.setenv("TZ", f":{tmp_path}/localtime")
    assert asyncio.run(scenario()) == [3, 22]


@pytest.mark.parametrize(
    ("failed", "passed", "clears"),
    [
        ({}, {}, True),
        ({}, {"exclude": "main"}, False),
        ({}, {"exclude": []}, True),
        ({}, {"whitelist": "other"}, False),
        ({}, {"saltenv": "dev"}, False),
        ({"saltenv": "prod"}, {"saltenv": "dev"}, False),
        ({"saltenv": "prod"}, {"saltenv": "prod"}, True),
        ({"saltenv": "prod", "exclude": "x"}, {}, True),
    ],
)
def test_only_a_run_as_wide_as_the_failed_one_clears_it(site, failed, passed, clears):
    def after(before, kwargs, sls):
        job = Job("state.apply", kwargs=kwargs)
        return after_highstate(before, job, highstate(site, sls), time.time()) or before

    summary = after(None, failed, "a: test.fail_without_changes")
    assert after(summary, passed, "a: test.nop").ok is clears
