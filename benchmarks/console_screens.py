"""Time each screen of the console in a browser, in front of emulated minions, all on loopback.

python benchmarks/console_screens.py [--minions 10000] [--syndics 0]

A screen counts as usable once its data is drawn. It exits with 1 if one takes over two seconds.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.api import start_api
from support.browser import launch, log_in
from support.fleet import Fleet, FleetError, poll
from swarm_scale import start_swarm

GOAL, RUNS = 2.0, 3
HOST = "swarm-00000"


def screens(passed, failed):
    """Each name, with its address and what shows when it is ready."""
    return {
        "Fleet": ("", ".band"),
        "Fleet, found by grain": ("?by=grain&find=role:web", "text=hosts found"),
        "Topology": ("topology", ".node .band"),
        "A host": (f"host?id={HOST}", "dt >> text=ipv4"),
        "Jobs": ("jobs", "tbody"),
        "Jobs, searched by an error": ("jobs?text=emulated", "tbody"),
        "A job that passed on all": (f"job?id={passed}", ".target"),
        "A job that failed on all": (f"job?id={failed}", ".cause"),
        "Schedules": ("schedules", "text=Nothing is scheduled"),
        "Keys": ("keys", "tbody"),
        "Events": ("events", ".badge.good"),
        "Run, with a preview of all": ("run?target=*", ".names"),
    }


def start(fleet, count, syndics):
    """A master whose minions have all run five jobs that pass and a highstate that fails."""
    api = start_api(fleet, {"order_masters": bool(syndics)})
    master = api.master
    sites = [fleet.master(f"site{n}", parent=master) for n in range(syndics)]
    for site in sites:
        fleet.syndic(f"{site.name}-hub", site, master)
    homes = sites or [master]
    for n, home in enumerate(homes):
        start_swarm(fleet, home, n * count // len(homes), (n + 1) * count // len(homes))
    if not poll(lambda: len((master.run("manage.up").documents or [[]])[0]) == count, 300, 1):
        raise FleetError(f"not all {count} minions linked")
    for function in ["test.ping"] * 5 + ["state.apply"]:
        master.salt("*", function, wait=60, timeout=900)
    failed, passed = master.run("jobs.history", "limit=2").documents[0]
    if (failed["counts"], passed["counts"]) != ({"failed": count}, {"succeeded": count}):
        raise FleetError(f"wrong answers: {failed}, {passed}")
    return api, screens(passed["jid"], failed["jid"])


def seconds_to_open(page, address, sign):
    """From an empty tab, so that loading the scripts counts too."""
    page.goto("about:blank")
    began = time.monotonic()
    page.goto(address, wait_until="commit")
    page.locator(sign).first.wait_for()
    page.locator(".loading:visible").first.wait_for(state="detached")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minions", type=int, default=10_000)
    parser.add_argument("--syndics", type=int, default=0, help="put the minions behind so many")
    options, slowest = parser.parse_args(), 0
    with Fleet(Path(sys.executable).parent) as fleet, sync_playwright() as playwright:
        api, addresses = start(fleet, options.minions, options.syndics)
        page = launch(playwright).new_page()
        page.set_default_timeout(120_000)
        log_in(page, api, at="run")
        page.get_by_label("Target").wait_for()
        print(f"{'Screen':30} {'median, s':>10} {'slowest, s':>10}")
        for name, (at, sign) in addresses.items():
            address = f"{api.url}/console/#/{at}"
            seconds = [seconds_to_open(page, address, sign) for _ in range(RUNS)]
            print(f"{name:30} {statistics.median(seconds):10.2f} {max(seconds):10.2f}", flush=True)
            slowest = max(slowest, statistics.median(seconds))
    return int(slowest > GOAL)


if __name__ == "__main__":
    sys.exit(main())
