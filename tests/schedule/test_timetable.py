from collections import Counter
from datetime import datetime
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

import msgspec
import pytest

from saltern.schedule.records import Cursor
from saltern.schedule.spec import parse_schedule
from saltern.schedule.timetable import MAX_SLEEP, Timetable

BERLIN = ZoneInfo("Europe/Berlin")
MINUTE, HOUR, DAY = 60, 3600, 86_400


def instant(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


class Daemon:
    """Drives a timetable as its owner must, on a clock of its own."""

    def __init__(self, start="2027-01-04 12:00", seed=0, **jobs):
        self.now, self.zone, self.jobs = instant(start), BERLIN, jobs
        self.chance, self.disk, self.records, self.running = Random(seed), {}, [], {}
        self.restart()

    def restart(self, downtime=0):
        self.now += downtime
        cursors = {name: msgspec.json.decode(data, type=Cursor) for name, data in self.disk.items()}
        self.timetable = Timetable(self.zone, self.chance, cursors)
        self.load()

    def load(self):
        jobs = [
            parse_schedule(name, {"function": "x.y"} | keys) for name, keys in self.jobs.items()
        ]
        self.timetable.load(jobs, self.now)
        self.step(0)

    def step(self, seconds):
        self.now += seconds
        step = self.timetable.advance(self.now, self.running)
        self.records += step.records
        for name, cursor in step.cursors.items():
            self.disk[name] = msgspec.json.encode(cursor)
            if cursor is None:
                del self.disk[name]

    def live(self, seconds):
        end = self.now + seconds
        while self.now < end:
            due = min([end, *filter(None, map(self.timetable.next_due, self.jobs))])
            assert due > self.now
            self.now = due
            self.step(0)
        return self

    def runs(self, name="job"):
        return [each.at for each in self.records if (each.name, each.outcome) == (name, "run")]

    def clocks(self, name="job", layout="%H:%M"):
        return [datetime.fromtimestamp(at, self.zone).strftime(layout) for at in self.runs(name)]

    def tally(self, name="job"):
        counts = Counter()
        for each in self.records:
            if each.name == name:
                counts[f"{each.outcome} {each.reason}".strip()] += each.count
        return counts


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("splay", [30, 7200, {"start": 600, "end": 900}])
def test_a_when_list_with_splay_fires_once_for_each_time(seed, splay):
    daemon = Daemon(seed=seed, job={"when": ["13:00", "13:05", "18:00"], "splay": splay})
    assert daemon.live(3 * DAY).tally() == {"run": 9}
    assert daemon.runs()[0] > instant("2027-01-04 13:00")


def test_an_interval_with_splay_does_not_refire_at_once():
    runs = Daemon(job={"minutes": 30, "splay": 5}).live(DAY).runs()
    assert len(runs) == 48
    assert all(1801 <= later - earlier <= 1805 for earlier, later in pairwise(runs))


def test_splay_holds_with_an_inverted_range():
    closed = {"start": "8:00am", "end": "5:00pm", "invert": True}
    daemon = Daemon(job={"cron": "0 * * * *", "splay": {"start": 60, "end": 600}, "range": closed})
    assert daemon.live(DAY + 15 * MINUTE).tally() == {"run": 15, "skipped range": 9}
    assert all(60 <= at % HOUR <= 600 for at in daemon.runs())
    assert not [clock for clock in daemon.clocks() if "08:00" <= clock < "17:00"]


@pytest.mark.parametrize(
    ("keys", "hours", "reason"),
    [
        ({"range": {"start": "2pm", "end": "4pm"}}, [14, 15, 16], "range"),
        ({"range": {"start": "11pm", "end": "1am"}}, [23, 0, 1], "range"),
        ({"range": {"start": "Tuesday 10am", "end": "Friday 5pm"}}, [10, 11, 12], "range"),
        ({"skip_during_range": {"start": "1:30pm", "end": "11am"}}, [13, 12], "skip_during_range"),
        ({"after": "9:30pm"}, [22, 23], "after"),
        ({"until": "2am"}, [0, 1], "until"),
        ({"after": "2027-01-04 19:30", "until": "2027-01-04 22:00"}, [20, 21], None),
        ({"enabled": False, "run_on_start": True}, [], None),
    ],
)
def test_windows(keys, hours, reason):
    daemon = Daemon(job={"cron": "0 * * * *"} | keys).live(DAY)
    assert list(map(int, daemon.clocks(layout="%H"))) == hours
    skips = {f"skipped {reason}": 24 - len(hours)} if reason else {}
    assert daemon.tally() == Counter(run=len(hours), **skips)


def test_runs_outside_the_rule():
    keys = {
        "when": ["13:00", "15:00", "15:30", "20:00"],
        "skip_explicit": [{"time": "2027-01-04T13:00:00"}],
        "run_explicit": [{"time": "04.01.2027 18:15", "time_fmt": "%d.%m.%Y %H:%M"}],
        "skip_during_range": {"start": "14:00", "end": "16:00"},
        "run_after_skip_range": True,
    }
    daemon = Daemon(job=keys)
    for _ in range(12):
        daemon.live(HOUR).restart()
    assert daemon.clocks() == ["16:00", "18:15", "20:00"]
    assert daemon.tally()["skipped skip_explicit"] == 1


def test_maxrunning_skips_with_a_record():
    daemon = Daemon(job={"minutes": 1, "maxrunning": 2})
    daemon.running = {"job": 1}
    daemon.live(MINUTE).running["job"] = 2
    assert daemon.live(2 * MINUTE).tally() == {
        "run run_on_start": 1,
        "run": 1,
        "skipped maxrunning": 2,
    }


def test_restarts_neither_repeat_nor_lose_a_time():
    daemon = Daemon(job={"once": "2027-01-04T13:00:00", "splay": 600})
    due = daemon.timetable.next_due("job")
    daemon.live(HOUR).restart()
    assert daemon.timetable.next_due("job") == due
    daemon.restart(downtime=due - daemon.now + 10)
    daemon.restart()
    assert daemon.live(DAY).runs() == [due]
    assert daemon.timetable.next_due("job") is None


def test_downtime_is_one_record_and_catching_up_is_one_run():
    hourly = {"cron": "0 * * * *"}
    daemon = Daemon(job=hourly, eager=hourly | {"catch_up": True, "run_on_start": True})
    daemon.records.clear()
    daemon.restart(downtime=10 * DAY + 30 * MINUTE)
    missed = daemon.records[0]
    assert (missed.outcome, missed.reason, missed.count) == ("missed", "downtime", 240)
    assert (missed.at, missed.last) == (instant("2027-01-04 13:00"), instant("2027-01-14 12:00"))
    assert daemon.tally("eager") == {"missed downtime": 239, "run catch_up": 1}


def test_a_clock_set_back_repeats_no_time_and_stalls_no_interval():
    daemon = Daemon(job={"when": "13:00"}, often={"minutes": 10, "run_on_start": False})
    daemon.live(2 * HOUR).step(-3 * HOUR)
    daemon.restart()
    daemon.live(4 * HOUR)
    assert (len(daemon.runs()), len(daemon.runs("often"))) == (1, 12 + 24)


def test_a_clock_that_was_wildly_wrong_does_no_lasting_harm(monkeypatch):
    monkeypatch.setattr("saltern.schedule.tracker.MAX_COUNTED", 100)
    daemon = Daemon(job={"cron": "*/10 * * * *"})
    daemon.live(HOUR).step(50 * 365 * DAY + 5 * MINUTE)
    assert daemon.records[-1].uncounted and daemon.records[-1].reason == "clock_step"
    daemon.step(-50 * 365 * DAY - 5 * MINUTE)
    assert len(daemon.live(HOUR).runs()) == 12
    daemon.records.clear()
    daemon.step(-50 * 365 * DAY)
    daemon.step(50 * 365 * DAY + 1)
    assert daemon.live(HOUR).tally() == {"run": 6}


def test_changing_one_schedule_leaves_the_others():
    keys = {"hours": 1, "splay": 300}
    daemon = Daemon(job=keys, new_args=keys, retimed=keys, removed=keys).live(30 * MINUTE)
    before = dict(daemon.disk)
    daemon.records.clear()
    daemon.jobs = {"job": keys, "new_args": keys | {"args": [1]}, "retimed": {"minutes": 5}}
    daemon.load()
    assert [name for name in before if daemon.disk.get(name) == before[name]] == ["job", "new_args"]
    assert "removed" not in daemon.disk and not daemon.records
    assert daemon.timetable.next_due("retimed") == daemon.now + 5 * MINUTE


def test_a_schedule_that_is_disabled_while_due_does_not_run():
    daemon = Daemon(job={"when": "13:00"})
    daemon.jobs["job"]["enabled"] = False
    daemon.restart(downtime=HOUR + 1)
    assert daemon.live(DAY).tally() == {"missed downtime": 1}


def test_a_new_time_zone_takes_effect_at_a_restart():
    daemon = Daemon(job={"when": "23:00"})
    daemon.zone = ZoneInfo("Asia/Tokyo")
    daemon.restart()
    assert daemon.live(2 * DAY).clocks() == ["23:00", "23:00"]


def test_next_wake_is_soon_enough_to_notice_a_step():
    daemon = Daemon(job={"when": "12:01"})
    assert daemon.timetable.next_wake() == daemon.now + MAX_SLEEP
    assert daemon.live(50).timetable.next_wake() == daemon.now + 10


YEAR = {
    "nightly": ({"when": "00:02am", "splay": 900}, 365),
    "in_the_change": ({"when": "2:30am"}, 365),
    "cron_in_the_change": ({"cron": "30 2 * * *"}, 365),
    "weekly": ({"when": ["Sunday 2:15am", "Monday 5:00pm"]}, 104),
    "ranged": ({"cron": "10 3,5 * * *", "range": {"start": "1am", "end": "4am"}}, 730),
}


@pytest.mark.parametrize(("day", "hours"), [("2027-03-28", "0 1 3 4"), ("2027-10-31", "0 1 2 2")])
def test_an_hourly_cron_follows_the_clocks_through_a_change(day, hours):
    daemon = Daemon(day, job={"cron": "10 * * * *"}).live(4 * HOUR)
    assert daemon.clocks() == [f"0{hour}:10" for hour in hours.split()]


def test_a_quiet_year_across_daylight_saving():
    jobs = {name: keys for name, (keys, _) in YEAR.items()}
    daemon = Daemon("2027-01-01 00:00", elapsed={"days": 1}, **jobs).live(365 * DAY)
    for name in ("nightly", "in_the_change", "cron_in_the_change"):
        assert daemon.tally(name) == {"run": 365}
        assert len(set(daemon.clocks(name, "%j"))) == 365
    assert Counter(daemon.clocks("in_the_change")) == {"02:30": 364, "03:30": 1}
    assert Counter(daemon.clocks("ranged")) == {"03:10": 365}
    assert {later - earlier for earlier, later in pairwise(daemon.runs("elapsed"))} == {DAY}


@pytest.mark.parametrize("seed", range(3))
def test_a_rough_year_accounts_for_every_time_once(seed):
    daemon = Daemon("2027-01-01 00:00", seed, **{name: keys for name, (keys, _) in YEAR.items()})
    chance, end = Random(seed), daemon.now + 365 * DAY
    while daemon.now < end - 10 * DAY:
        gap = chance.choice([0, 5, 100, HOUR, 20 * HOUR]) * chance.random()
        daemon.live(chance.uniform(DAY, 3 * DAY))
        chance.choice([daemon.restart, daemon.step, lambda gap: daemon.step(-gap)])(gap)
        if chance.random() < 0.3:
            daemon.restart(downtime=chance.choice([0, 0, 3 * DAY]))
    daemon.live(end - daemon.now)
    for name, (_, due_times) in YEAR.items():
        assert daemon.tally(name).total() == due_times
        assert daemon.runs(name) == sorted(set(daemon.runs(name)))
    assert daemon.tally("nightly").keys() == {"run", "missed downtime", "missed clock_step"}


def move(daemon, zone):
    daemon.zone = ZoneInfo(zone)
    daemon.timetable.move_to(daemon.zone)
    daemon.step(0)
    return daemon


@pytest.mark.parametrize("zone", ["Asia/Karachi", "America/New_York"])
@pytest.mark.parametrize("keys", [{"when": ["17:00", "21:00"]}, {"cron": "0 17,21 * * *"}])
def test_times_follow_a_new_zone(zone, keys):
    daemon = move(Daemon(job=keys, other={"hours": 7}).live(MINUTE), zone).live(16 * HOUR)
    assert (daemon.clocks(), daemon.tally()) == (["17:00", "21:00"], {"run": 2})
    assert instant("2027-01-04 19:00") in daemon.runs("other")


@pytest.mark.parametrize("keys", [{"when": "12:30"}, {"once": "2027-01-04T12:30:00"}])
def test_a_new_zone_neither_repeats_a_time_nor_drops_it_unrecorded(keys):
    assert move(Daemon(job=keys).live(HOUR), "America/New_York").live(DAY / 2).tally() == {"run": 1}
    assert move(Daemon(job=keys), "Asia/Karachi").live(HOUR).tally() == {"missed clock_step": 1}
