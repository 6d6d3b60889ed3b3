import pytest

from saltern.api.console import shaping


def host(*problems, connected=True, **more):
    listed = [{"kind": kind, "cause": cause} for kind, cause in problems]
    return {"connected": connected, "highstate": None, "problems": listed} | more


def test_the_overview_groups_hosts_by_health_and_by_cause():
    nginx = ("highstate_failed", "nginx: it failed")
    overview = shaping.overview(
        {
            "fine": host(highstate={"result": True}),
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
        "healthy": ["fine"],
    }
    assert [(each["kind"], each["hosts"], each.get("jid")) for each in overview["causes"]] == [
        ("highstate_failed", ["gone1", "web1"], "2"),
        ("disconnected", ["gone1", "gone2"], None),
        ("always_changing", ["restless", "web1"], None),
    ]
    assert overview["converged"] == 1


def test_a_site_keeps_devices_apart_from_minions():
    below = {"minions": {"router": {}, "web": {}}, "syndics": {}}
    hosts = {"router": host(("device", "down"), device={}), "web": host()}

    (paris,) = shaping.site({"minions": {}, "syndics": {"paris": below}}, hosts)["syndics"]

    assert (paris["devices"]["failing"], paris["minions"]["healthy"]) == (["router"], ["web"])


def test_schedules_are_summed_over_hosts_with_the_troubled_first():
    def entry(due, enabled=True):
        return {"function": "state.apply", "enabled": enabled, "next_due": due}

    listed = {
        "a": {"nightly": entry("02:10"), "archive": entry(None, enabled=False)},
        "b": {"nightly": entry("02:05")},
        "quiet": {"nightly": entry("01:00")},
    }
    failing = [{"cause": "No disk", "schedules": [{"id": "b", "schedule": "nightly"}]}]

    shaped = shaping.schedules(listed, {"failing": failing, "overdue": []}, now="02:00")

    nightly, archive = shaped["schedules"]
    assert (nightly["failing"], nightly["well"], nightly["next_due"]) == (1, 2, "02:05")
    assert (archive["disabled"], archive["next_due"]) == (1, None)
    assert [(c["cause"], c["hosts"]) for c in shaped["causes"]] == [("nightly: No disk", ["b"])]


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
