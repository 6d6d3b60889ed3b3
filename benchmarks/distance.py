"""What distance costs: round trips for a converged highstate, and a large file over a bad link.

python3 distance.py --bin DIR
"""

import argparse
import hashlib
import os
import statistics
import sys
import threading
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from speed import applied, everyone, timed, write_tree
from support.fleet import Fleet, FleetError, poll

GIB = 2**30
SLOW = 2.0  # a round trip so long that the work does not blur the count


def round_trips(fleet, roles):
    master = fleet.master()
    count = write_tree(master.file_root, master.pillar_root, roles)
    link = fleet.link(master)
    fleet.minion("far", link)
    master.wait_for(["far"])
    apply = everyone(master, "state.apply")
    timed(apply, applied(count, changed=True), 1, 1)
    seconds = {}
    for round_trip in (0, 0.150, SLOW):
        for relay in link.relays:
            relay.delay = round_trip / 2
        seconds[round_trip] = timed(apply, applied(count, changed=False), 1, 3)
    yield f"{count} converged states at 150 ms, s", seconds[0.150]
    yield f"{count} converged states, round trips", (seconds[SLOW] - seconds[0]) / SLOW


def large_file(fleet):
    master = fleet.master()
    digest, copy = hashlib.sha256(), fleet.root / "copy"
    with open(master.file_root / "image", "wb") as file:
        for _ in range(1024):
            digest.update(chunk := os.urandom(GIB // 1024))
            file.write(chunk)
    master.write_state("image.sls", f"{copy}:\n  file.managed: [source: 'salt://image']")
    link = fleet.link(master, delay=0.075)
    minion = fleet.minion("far", link)
    master.wait_for(["far"])

    def ping():
        result = master.salt("far", "test.ping")
        return result.seconds if result.data == {"far": True} else None

    def relayed():
        return sum(relay.bytes_relayed for relay in link.relays)

    idle_ping, idle = ping(), [node.usage().pss_mb for node in (master, minion)]
    jid = master.salt("--async", "far", "state.apply", "image").stdout.split()[-1]
    began, pings, peaks = time.monotonic(), [], list(idle)

    def cut_half_way():
        poll(lambda: relayed() > GIB / 2, 600)
        link.cut()
        time.sleep(2)
        link.restore()

    threading.Thread(target=cut_half_way, daemon=True).start()
    while master.run("jobs.list_job", jid).data["States"]["far"] not in ("succeeded", "failed"):
        pings.append(ping())
        now = [node.usage().pss_mb for node in (master, minion)]
        peaks = list(map(max, peaks, now))
        if time.monotonic() - began > 900:
            raise FleetError("the transfer did not end")
    seconds = time.monotonic() - began
    with open(copy, "rb") as file:
        if hashlib.file_digest(file, "sha256").digest() != digest.digest():
            raise FleetError("the copy differs")
    answered = list(filter(None, pings))
    yield "1 GiB at 150 ms, cut half-way, s", seconds
    yield "bytes on the link / size", relayed() / GIB
    yield "master's memory growth, MB", peaks[0] - idle[0]
    yield "minion's memory growth, MB", peaks[1] - idle[1]
    yield "ping on the idle link, s", idle_ping
    yield "ping meanwhile, median, s", statistics.median(answered)
    yield "ping meanwhile, slowest, s", max(answered)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="folder with Saltern's commands")
    options = parser.parse_args()
    for work in (lambda f: round_trips(f, 20), lambda f: round_trips(f, 200), large_file):
        with Fleet(options.bin) as fleet:
            for name, figure in work(fleet):
                print(f"{name:40} {figure:8.2f}", flush=True)


if __name__ == "__main__":
    main()
