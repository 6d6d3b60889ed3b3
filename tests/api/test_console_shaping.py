import pytest

from saltern.api.console import shaping
from saltern.api.console.timetable import timetable


def host(*problems, connected=True, **more):
    listed = [{"kind": kind, "cause": cause} for kind, cause in problems]
    return {"connected": connected, "highstate": None, "problems": listed} | more


def test_the_overview_groups_hosts_by_health_and_by_cause():
    nginx = ("highstate_failed", "nginx: it failed")
    overview = shaping.overview(
        {
            "fine": host(highstate={"result": True}),
            "veiled": host(hidden=["highstate"]),
            "restless": host(("always_changing", "motd")),
            "web1": host(nginx, ("always_changing", "motd"), highstate={"jid": "2"}),
            "gone1": host(("disconnected", "since 1"), nginx, connected=False),
            "gone2": host(("disconnected", "since 2"), connected=False),
        }
    )

    assert overview["hosts"] == {
        "failing": ["web1"],
        "offline": ["gone1", "gone2"],
        "warning": ["restless"],
        "unchecked": ["veiled"],
        "healthy": ["fine"],
    }
    assert [(each["kind"], each["hosts"], each.get("jid")) for each in overview["causes"]] == [
        ("highstate_failed", ["gone1", "web1"], "2"),
        ("disconnected", ["gone1", "gone2"], None),
        ("always_changing", ["restless", "web1"], None),
    ]
    assert overview["causes"][0]["host"] == "web1"
    assert (overview["converged"], overview["hidden"]) == (1, ["highstate"])


def test_a_site_keeps_devices_apart_from_minions():
    below = {"minions": {"router": {}, "web": {}}, "syndics": {}}
    hosts = {"router": host(("device", "down"), device={}), "web": host()}

    (paris,) = shaping.site({"minions": {}, "syndics": {"paris": below}}, hosts)["syndics"]

    assert (paris["devices"]["failing"], paris["minions"]["healthy"]) == (["router"], ["web"])


def test_schedules_are_summed_over_hosts_with_the_troubled_first():
    def entry(due, enabled=True, **more):
        next_due = due and f"1970-01-03T{due}:00Z"
        return {"function": "state.apply", "enabled": enabled, "next_due": next_due} | more

    def record(day, outcome, cause):
        return {"due": f"1970-01-{day}T00:00:00Z", "outcome": outcome, "cause": cause}

    listed = {
        "a": {"nightly": entry("02:10", running=1), "archive": entry(None, enabled=False)},
        "b": {"nightly": entry("02:05", last=record("02", "failed", "No disk"))},
        "c": {"nightly": entry("03:00", last_missed=record("03", "missed", "Down"))},
        "d": {"nightly": entry("03:00", last_missed=record("01", "missed", "Long ago"))},
        "e": {"nightly": entry("03:00", skipped_since=record("03", "skipped", "Busy"))},
        "quiet": {"nightly": entry("01:00"), "typo": {"problem": "No function"}},
    }
    overdue = [{"cause": "No word", "schedules": [{"id": "quiet", "schedule": "nightly"}]}]

    shaped = timetable(listed, {"overdue": overdue}, now=(2 * 24 + 2) * 3600)

    nightly, typo, archive = shaped["schedules"]
    counts = ("failing", "missed", "overdue", "skipped", "well", "running")
    assert [nightly[name] for name in counts] == [1, 1, 1, 1, 2, 1]
    assert nightly["next_due"] == "1970-01-03T02:05:00Z"
    assert (typo["failing"], archive["disabled"], archive["next_due"]) == (1, 1, None)
    assert [(each["cause"], *each["hosts"]) for each in shaped["causes"]] == [
        ("nightly: No disk", "b"),
        ("typo: No function", "quiet"),
        ("nightly: Down", "c"),
        ("nightly: No word", "quiet"),
        ("nightly: Busy", "e"),
    ]


def test_states_come_in_the_order_of_running():
    states = shaping.result(
        {
            "cmd_|-late_|-x_|-run": {"result": None, "__run_num__": 1, "duration": "odd"},
            "file_|-early_|-/x_|-managed": {"result": True, "__run_num__": 0, "changes": {"a": 1}},
        }
    )["states"]

    assert [(s["id"], s["function"], s["verdict"]) for s in states] == [
        ("early", "file.managed", "changed"),
        ("late", "cmd.run", "pending"),
    ]


@pytest.mark.parametrize("value", [None, {}, ["error"], {"a": {"result": True}}, {1: {}}])
def test_any_other_value_is_left_alone(value):
    assert shaping.result(value) == {"value": value}
