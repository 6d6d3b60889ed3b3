from datetime import UTC, datetime

import pytest

from saltern.errors import ArgumentError
from saltern.schedule.rules import Every
from saltern.schedule.spec import DEFAULT_TIME_LIMIT, parse_schedule, parse_schedules
from saltern.schedule.zones import local_zone

NOON_ON_FRIDAY = datetime(2027, 1, 15, 12, tzinfo=UTC).timestamp()


def parse(**keys):
    return parse_schedule("job", {"function": "test.ping"} | keys, {"tea time": "4pm"})


def test_a_schedule_as_salt_saves_it():
    saved = {"name": "job", "_seconds": 90, "run": True, "splay": None, "jid_include": True}
    job = parse(minutes=1, seconds="30", job_args="x", job_kwargs={"a": 1}, returner="a,b", **saved)
    assert (job.rule, job.args, job.kwargs, job.returner) == (
        Every(90),
        ["x"],
        {"a": 1},
        ("a", "b"),
    )
    assert (job.run_on_start, job.maxrunning, job.time_limit) == (True, 1, DEFAULT_TIME_LIMIT)
    assert parse(when="1am", time_limit="90m").time_limit == 5400


@pytest.mark.parametrize(
    ("keys", "first", "second"),
    [
        ({"when": "00:02am"}, "01-16 00:02", "01-17 00:02"),
        ({"when": "00:02:07am"}, "01-16 00:02:07", "01-17 00:02:07"),
        ({"when": ["5:00pm", "12:30"]}, "01-15 12:30", "01-15 17:00"),
        ({"when": "Monday 5:00pm"}, "01-18 17:00", "01-25 17:00"),
        ({"when": "Saturday"}, "01-16 00:00", "01-23 00:00"),
        ({"when": "wed 1am"}, "01-20 01:00", "01-27 01:00"),
        ({"when": "31st 3am"}, "01-31 03:00", "03-31 03:00"),
        ({"when": "17:00 -05:00"}, "01-15 22:00", "01-16 22:00"),
        ({"when": "tea time"}, "01-15 16:00", "01-16 16:00"),
        ({"when": "2027-02-01 4pm"}, "02-01 16:00", None),
        ({"once": "2027-02-01T16:00:00"}, "02-01 16:00", None),
        ({"once": "01/02/27 16h", "once_fmt": "%d/%m/%y %Hh"}, "02-01 16:00", None),
        ({"cron": "*/20 13 * * mon"}, "01-18 13:00", "01-18 13:20"),
        ({"cron": "5 * * * * 30"}, "01-15 12:05:30", "01-15 13:05:30"),
        ({"cron": "@monthly"}, "02-01 00:00", "03-01 00:00"),
    ],
)
def test_times(keys, first, second):
    rule, at = parse(**keys).rule, NOON_ON_FRIDAY
    for want in (first, second):
        at = rule.after(at, UTC)
        assert at == (want and datetime.fromisoformat(f"2027-{want}Z").timestamp())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"when": 750}, "when: 750 is a number.* unquoted 12:30 as 750"),
        ({"when": ["1am", 45015]}, "unquoted 12:30:15"),
        ({"hours": 1, "range": {"start": "8am", "end": 1020}}, "range: .* unquoted 17:00"),
        ({"when": "half past"}, "'half past' is not a time"),
        ({"when": "25:00"}, "is not a time"),
        ({"when": "12"}, "is not a time"),
        ({"when": ""}, "is not a time"),
        ({"when": "March 5pm"}, "which day"),
        ({"when": "5pm IST"}, "the zone 'IST'"),
        ({"when": []}, "it needs 'when'"),
        ({}, "it needs 'when'"),
        ({"once": "5pm"}, "once: expected a full date"),
        ({"once": "x", "once_fmt": "%Y"}, "does not have the form %Y"),
        ({"cron": "61 * * * *"}, "not a cron expression: bad minute"),
        ({"when": "5pm", "cron": "* * * * *"}, "'when' and 'cron' cannot be used together"),
        ({"when": "5pm", "minutes": 5}, "'when' and 'minutes' cannot"),
        ({"minuts": 5}, "no key 'minuts'. Did you mean 'minutes'"),
        ({"seconds": 0}, "between a second"),
        ({"seconds": "nan"}, "seconds: expected a number"),
        ({"hours": 1, "function": None}, "'function'"),
        ({"hours": 1, "args": [1], "job_args": [2]}, "'args' is given twice"),
        ({"hours": 1, "splay": {"start": 9, "end": 1}}, "splay: 'end'"),
        ({"hours": 1, "range": "8am-5pm"}, "range: expected a mapping"),
        ({"hours": 1, "range": {"start": "2030-01-02", "end": "2030-01-01"}}, "must come after"),
        ({"hours": 1, "maxrunning": 0}, "maxrunning: expected"),
        ({"hours": 1, "enabled": "perhaps"}, "enabled: expected True or False"),
    ],
)
def test_refusals(keys, cause):
    with pytest.raises(ArgumentError, match=f"Schedule 'job': .*{cause}"):
        parse(**keys)


def test_a_section_shares_its_settings_and_survives_a_bad_entry():
    job = {"function": "test.ping", "hours": 1, "enabled": True}
    section = {"enabled": False, "splay": 9, "a": job, "b": job | {"splay": 3}, "c": "oops"}
    schedules, problems = parse_schedules(section)
    assert [(each.enabled, each.splay) for each in schedules] == [(False, (1, 9)), (False, (1, 3))]
    assert problems == {"c": "Schedule 'c': it must be a mapping, not 'oops'"}


@pytest.mark.parametrize(
    ("name", "winter", "summer"),
    [
        ("Europe/Berlin", 60, 120),
        (":America/New_York", -300, -240),
        ("CET-1CEST,M3.5.0,M10.5.0/3", 60, 120),
        ("AAA5BBB", -300, -240),
        ("TEST+23:59", -1439, -1439),
        ("<+0545>-5:45", 345, 345),
        ("", 0, 0),
        ("No/Where", 0, 0),
    ],
)
def test_the_zone_from_tz(monkeypatch, name, winter, summer):
    monkeypatch.setenv("TZ", name)
    instants = (NOON_ON_FRIDAY, NOON_ON_FRIDAY + 180 * 86_400)
    offsets = [datetime.fromtimestamp(at, local_zone()).utcoffset() for at in instants]
    assert [offset.total_seconds() / 60 for offset in offsets] == [winter, summer]


def test_the_zone_from_localtime(monkeypatch, tmp_path):
    monkeypatch.delenv("TZ", raising=False)
    assert local_zone(str(tmp_path / "absent")) is UTC
    assert str(local_zone("/usr/share/zoneinfo/Asia/Tokyo").utcoffset(datetime.now())) == "9:00:00"
