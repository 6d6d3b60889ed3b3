import sys

import pytest

from saltern.messages.beacons import BeaconNews
from saltern.messages.codec import pack
from saltern.minion.features.beacons import load, service
from saltern.modules.beacons.watch import BURST, Poller

ME = "web01.example.test"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture
def watch(site):
    poller = Poller(site.context())

    def start(**beacons):
        poller.take(BeaconNews(beacons, pack({})))
        return poller

    yield start
    start()


def changes(events):
    return [(data["path"].rpartition("/work/")[2], data["change"]) for _, data in events]


def test_a_bad_beacon_is_reported_once_and_stops_no_other(site, watch):
    site.write("sysroot/var/cache/salt/minion/extmods/beacons/odd.py", "def beacon(c): 1 / 0")
    poller = watch(load=[{"averages": 3}], nosuch=[], odd=[], memusage=[{"percent": "0%"}])
    events = dict(poller.poll(100))
    errors = f"salt/minion/{ME}/beacon_error"
    assert "'averages'" in events[f"{errors}/load"]["error"]
    assert "not available" in events[f"{errors}/nosuch"]["error"]
    assert "ZeroDivisionError" in events[f"{errors}/odd"]["error"]
    assert [tag for tag, _ in poller.poll(200)] == [f"salt/beacon/{ME}/memusage/"]


def test_interval_run_once_and_onchangeonly(watch):
    memory = [{"beacon_module": "memusage"}, {"percent": 0}]
    poller = watch(
        slow=[*memory, {"interval": 10}],
        once=[*memory, {"run_once": True}],
        diskusage=[{"/": "0%"}, {"onchangeonly": True}],
    )
    names = [[tag.split("/")[3] for tag, _ in poller.poll(now)] for now in (100, 105, 110)]
    assert names == [["slow", "once", "diskusage"], [], ["slow"]]


def test_a_users_beacon_is_found_once_synced_and_its_flood_is_bounded(site, watch):
    poller = watch(flood=[{"count": 2000}])
    assert "not available" in poller.poll(100)[0][1]["error"]
    code = (
        "def beacon(config): return [{'tag': 'a\\nb', 'n': n} for n in range(config[0]['count'])]"
    )
    site.write("states/_beacons/flood.py", code)
    site.call("saltutil.sync_beacons")
    *events, (_, report) = poller.poll(101)
    assert events[0] == (f"salt/beacon/{ME}/flood/a\\nb", {"n": 0, "id": ME})
    assert len(events) == BURST and "1500 events were dropped" in report["error"]
    assert len(poller.poll(102)) == 10


@linux
def test_inotify_follows_new_folders_and_honours_exclusions(site, watch):
    excluded = [f"{site.work}/skip", "*.swp", {r"\d$": {"regex": True}}]
    options = {"mask": ["create"], "recurse": True, "auto_add": True, "exclude": excluded}
    poller = watch(inotify=[{"files": {str(site.work): options}}])
    assert poller.poll(1) == []
    (site.work / "sub").mkdir()
    assert changes(poller.poll(2)) == [("sub", "IN_CREATE|IN_ISDIR")]
    for name in ("skipped", "a.swp", "log1", "sub/a"):
        (site.work / name).touch()
    data = {"path": f"{site.work}/sub/a", "change": "IN_CREATE", "id": ME}
    assert poller.poll(3) == [(f"salt/beacon/{ME}/inotify/{site.work}/sub", data)]


@linux
def test_inotify_misses_a_brief_state_run_and_follows_the_replaced_file(site, watch):
    path = site.write("work/motd", "old")
    poller = watch(inotify=[{"files": {str(path): {}}}, {"disable_during_state_run": True}])
    poller.poll(1)
    assert site.state("file.managed", path, contents="new")["changes"]
    assert poller.poll(2) == poller.poll(3) == []
    path.write_text("edited")
    assert changes(poller.poll(4)) == [("motd", "IN_MODIFY")]


def test_load_reports_leaving_its_range(site):
    beacon = load.Watch(site.context(), {"averages": {"1m": [1, 2]}, "onchangeonly": True})
    reported = [bool(beacon.events_for({"1m": value})) for value in (3, 4, 1.5, 3, 0.5, 0.4)]
    assert reported == [True, False, False, True, True, False]


@pytest.mark.parametrize(
    ("options", "reported"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"onchangeonly": True}, [0, 2, 4]),
        ({"onchangeonly": True, "emitatstartup": False}, [2, 4]),
        ({"onchangeonly": True, "delay": 1}, [1, 3]),
        ({"onchangeonly": True, "is_running_state": False}, [2]),
    ],
)
def test_when_a_service_is_news(options, reported):
    watched, history = service.Service("web", options), [True, True, False, False, True]
    assert [now for now, up in enumerate(history) if watched.should_report(up, now)] == reported


def test_the_service_beacons_data(site, watch):
    site.write("states/_modules/service.py", "def status(name): return False")
    site.call("saltutil.sync_modules")
    poller = watch(service=[{"services": {"web": {"uncleanshutdown": str(site.work)}}}])
    data = {"web": {"running": False, "uncleanshutdown": True}, "service_name": "web", "id": ME}
    assert poller.poll(1) == [(f"salt/beacon/{ME}/service/web", data)]
