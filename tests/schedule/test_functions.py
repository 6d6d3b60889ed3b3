"""The schedule functions and states with no daemon, where they work on the files."""

import pytest
import yaml

from saltern.errors import CommandError

NIGHTLY = {"function": "state.apply", "when": "12:30", "job_args": ["web"], "splay": 60}


def saved(site):
    return yaml.safe_load((site.config_dir / "minion.d/_schedule.conf").read_text())["schedule"]


def listed(site, **options):
    return site.call("schedule.list", return_yaml=False, **options)


def test_a_schedule_is_saved_in_salts_format(site):
    assert site.call("schedule.add", "nightly", **NIGHTLY)["changes"] == {"nightly": "added"}
    assert saved(site) == {
        "nightly": {
            "name": "nightly",
            "function": "state.apply",
            "args": ["web"],
            "when": "12:30",
            "splay": 60,
            "enabled": True,
            "jid_include": True,
            "maxrunning": 1,
        }
    }
    assert site.run("schedule.add", "nightly", **NIGHTLY).retcode == 1
    assert site.call("schedule.show_next_fire_time", "nightly")["next_fire_time"][11:14] == "12:"
    site.call("schedule.modify", "nightly", hours=2)
    assert saved(site)["nightly"].keys() & {"function", "hours", "when"} == {"function", "hours"}
    assert site.call("schedule.purge")["changes"] == {"nightly": "removed"}
    assert listed(site) == {}


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"when": 750}, "write '12:30' in quotes"),
        ({"when": "teatime"}, "is not a time"),
        ({"hours": 1, "cron": "* * * * *"}, "cannot be used together"),
        ({"hours": 1, "job_args": "web"}, "must be a list"),
        ({"huors": 1}, "Did you mean 'hours'?"),
    ],
)
def test_a_bad_schedule_is_refused_when_it_is_added(site, settings, complaint):
    for reply in (
        site.call("schedule.add", "bad", function="test.ping", **settings),
        site.state("schedule.present", "bad", function="test.ping", **settings),
    ):
        assert reply["result"] is False
        assert complaint in reply["comment"]
    assert listed(site) == {}


def test_the_states_are_idempotent_and_a_dry_run_changes_nothing(site):
    steps = [
        ("present", NIGHTLY),
        ("disabled", {}),
        ("enabled", {}),
        ("present", NIGHTLY | {"when": ["Monday 5:00pm", "00:02am"]}),
        ("absent", {}),
    ]
    for function, settings in steps:
        before = listed(site)
        assert site.state(f"schedule.{function}", "job", test=True, **settings)["result"] is None
        assert listed(site) == before
        assert site.state(f"schedule.{function}", "job", **settings)["changes"]
        again = site.state(f"schedule.{function}", "job", **settings)
        assert (again["result"], again["changes"]) == (True, {})


def test_an_amended_schedule_still_follows_its_source(site):
    site.configure(schedule={"job": {"function": "test.ping", "hours": 1}})
    site.call("schedule.disable_job", "job")
    site.configure(schedule={"job": {"function": "test.ping", "hours": 2}})
    assert listed(site) == {"job": {"function": "test.ping", "hours": 2, "enabled": False}}
    assert listed(site, show_disabled=False) == {}
    site.call("schedule.enable_job", "job")
    assert saved(site) == {}


def test_a_saved_schedule_replaces_a_configured_one_whole(site):
    site.configure(schedule={"job": {"function": "test.ping", "hours": 1}})
    site.call("schedule.modify", "job", cron="0 2 * * *")
    assert "hours" not in listed(site)["job"]
    assert site.call("schedule.reload")["result"]


def test_what_cannot_last_is_refused(site):
    site.write("pillar/top.sls", "base: {'*': [jobs]}")
    site.write("pillar/jobs.sls", "schedule: {job: {function: test.ping, hours: 1}}")
    assert listed(site, where="pillar").keys() == {"job"}
    assert listed(site, where="opts") == listed(site, offline=True) == {}
    with pytest.raises(CommandError, match="is set in pillar"):
        site.call("schedule.delete", "job")
    with pytest.raises(CommandError, match="needs a running salt-minion"):
        site.call("schedule.add", "other", function="test.ping", hours=1, persist=False)


def test_broken_and_spent_schedules_are_pointed_out(site):
    site.configure(schedule={"bad": {"function": "test.ping"}, "worse": "hourly"})
    shown = yaml.safe_load(site.call("schedule.list"))["schedule"]
    assert "it needs 'when'" in shown["bad"]["problem"]
    assert "must be a mapping" in shown["worse"]["problem"]
    assert site.run("schedule.reload").retcode == 1
    reply = site.call("schedule.add", "old", function="test.ping", once="2001-01-01T00:00:00")
    assert "will never run" in reply["comment"]


def test_disabling_all_and_running_one(site):
    site.call("schedule.add", "job", function="test.echo", job_args=["hi"], hours=1)
    site.call("schedule.disable")
    assert site.call("schedule.is_enabled") is False
    assert site.call("schedule.show_next_fire_time", "job")["next_fire_time"] is None
    site.call("schedule.disable_job", "job")
    assert site.call("schedule.run_job", "job")["comment"] == "Job job is disabled."
    assert site.call("schedule.run_job", "job", force=True)["return"] == "hi"


DAILY = {"function": "test.ping", "cron": "0 2 * * *"}
STORED = {"name": "daily", "enabled": True, "jid_include": True, "maxrunning": 1} | DAILY
DUE, LATER = (
    {"time": f"2099-01-31T0{hour}:00:00", "time_fmt": "%Y-%m-%dT%H:%M:%S"} for hour in (2, 5)
)


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "comment", "changed"),
    [
        (
            "modify",
            [],
            {"cron": "0 3 * * *"},
            "Modified job: daily in schedule.",
            {"cron": "0 3 * * *"},
        ),
        ("modify", [], DAILY, "Job daily in correct state", {}),
        ("enable_job", [], {}, "Enabled Job daily in schedule.", {}),
        ("disable_job", [], {}, "Disabled Job daily in schedule.", {"enabled": False}),
        (
            "skip_job",
            [DUE["time"]],
            {},
            "Added Skip Job daily in schedule.",
            {"skip_explicit": [DUE]},
        ),
        (
            "postpone_job",
            [DUE["time"], LATER["time"]],
            {},
            "Postponed Job daily in schedule.",
            {"skip_explicit": [DUE], "run_explicit": [LATER]},
        ),
    ],
)
def test_editing_one_schedule(site, function, args, kwargs, comment, changed):
    site.call("schedule.add", "daily", **DAILY)
    assert site.call(f"schedule.{function}", "absent", *args, **kwargs)["result"] is False
    assert site.call(f"schedule.{function}", "daily", *args, test=True, **kwargs)["result"] is True
    assert saved(site) == {"daily": STORED}
    assert site.call(f"schedule.{function}", "daily", *args, **kwargs)["comment"] == comment
    assert saved(site) == {"daily": STORED | changed}


def test_switching_all_schedules_and_saving(site):
    assert site.call("schedule.disable")["changes"] == {"schedule": "disabled"}
    assert site.call("schedule.save")["result"] is True
    assert saved(site) == {"enabled": False}
    assert site.call("schedule.enable")["changes"] == {"schedule": "enabled"}
    assert site.call("schedule.is_enabled") is True


def test_a_schedule_can_be_checked_without_adding_it(site):
    assert site.call("schedule.build_schedule_item", "daily", **DAILY) == STORED
    assert site.call("schedule.check", "old", function="test.ping", once="2001-01-01T00:00:00") == {
        "unsaved": False,
        "warning": "Its time has passed, so it will never run.",
    }
    assert listed(site) == {}


def test_parallel_states_keep_each_others_schedules(site):
    state = "{schedule.present: [function: test.ping, hours: 1, parallel: true]}"
    results = site.apply("\n".join(f"job{n}: {state}" for n in range(6)))
    assert [result["result"] for result in results.values()] == [True] * 6
    assert sorted(saved(site)) == [f"job{n}" for n in range(6)]
