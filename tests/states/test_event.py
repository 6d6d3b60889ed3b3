from support.fleet import poll

SLS = """
    deploy/finished: {event.send: [data: {version: 4}, with_grains: [id], colour: red]}
    quiet: test.nop
    deploy/never: {event.wait: [watch: [quiet]]}
    deploy/refresh: {event.wait: [watch: [deploy/finished], show_changed: false]}
"""


def test_states_send_events_to_the_master(fleet):
    master = fleet.master()
    master.write_state("deploy.sls", SLS)
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    events = master.events()
    for test in ("test=True", "test=False"):
        assert minion.call("state.apply", "deploy", test).returncode == 0
    assert poll(lambda: events.seen("deploy/refresh"), 30)
    finished, refresh = events.seen("deploy/*")
    assert (finished.tag, refresh.tag) == ("deploy/finished", "deploy/refresh")
    assert finished.data["data"] == {"version": 4, "colour": "red", "grains": {"id": "web1"}}


def test_with_no_master_the_state_fails(site):
    result = site.state("event.send", "deploy/finished")
    assert (result["result"], "master" in result["comment"]) == (False, True), result


def test_fire_master_wraps_data_that_is_no_mapping(fleet):
    master = fleet.master()
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    events = master.events()
    assert minion.call("event.fire_master", "hello", "old/form").data == {"local": True}
    (event,) = poll(lambda: events.seen("old/form"), 30)
    assert event.data["data"] == {"data": "hello"}
