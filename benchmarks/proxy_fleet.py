"""What one proxy and its master spend on many devices, nine in ten of them switched off.

Every device uses NAPALM's `ios` driver over SSH. The live ones are sessions with a simulator.

Usage: python benchmarks/proxy_fleet.py [DEVICES [SECONDS]]
"""

import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cpu_meter import CpuMeter
from support.devices import Router
from support.fleet import Fleet, Master, poll, read, write

BACKOFF_CAP = 60  # the default of proxy_backoff_max
RETURNING = 10
SIMULATOR = str(Path(__file__).absolute().with_name("quiet_router.py"))


def write_pillar(master: Master, groups: dict[str, Router], ids: list[str], renders: Path) -> None:
    count = f"{{% do salt['file.append']('{renders}', 'x') %}}\n"
    top = "".join(f"  '{name}*': ['{name}']\n" for name in ("control", *groups))
    master.write_pillar("top.sls", f"base:\n{top}")
    master.write_pillar("control.sls", f"{count}proxy: {{proxytype: deltaproxy, ids: {ids}}}")
    for name, router in groups.items():
        master.write_pillar(f"{name}.sls", f"{count}proxy: {router.settings()}")


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    seconds = float(sys.argv[2]) if sys.argv[2:] else 300
    sizes = {"live": count // 10, "back": RETURNING, "off": count - count // 10 - RETURNING}
    ids = [f"{group}{number}" for group, size in sizes.items() for number in range(size)]
    with Fleet(Path(sys.executable).parent) as fleet:
        master, renders = fleet.master(), write(fleet.root / "renders", "")
        routers = {group: Router(fleet, SIMULATOR) for group in sizes}
        routers["live"].switch_on()
        write_pillar(master, routers, ids, renders)
        bus, began = master.events(), time.monotonic()
        proxy = fleet.proxy("control", master)

        def changes(state: str, pattern: str = "*") -> list[dict]:
            events = (event.data for event in bus.seen(f"salt/proxy/{pattern}/device"))
            return [
                data for event in events if (data := event.get("data", event))["state"] == state
            ]

        def has_settled() -> bool:
            down = len(changes("down", "off*")) + len(changes("down", "back*"))
            return len(changes("up", "live*")) >= sizes["live"] and down >= count - sizes["live"]

        assert poll(has_settled, 600, interval=2), proxy.log()[-3000:]
        print(f"start-up: {time.monotonic() - began:.0f} s for {count} devices", flush=True)
        time.sleep(10)  # the last ones to come up fetch pillar for their new grains

        def totals() -> tuple[float, ...]:
            events = len(bus.seen("salt/auth")), len(bus.seen("salt/proxy/*"))
            return *events, read(renders).count("x")

        before = totals()
        with CpuMeter(master.process.pid) as of_master, CpuMeter(proxy.process.pid) as of_proxy:
            time.sleep(seconds)
        master_cpu, proxy_cpu = of_master.seconds, of_proxy.seconds
        auths, events, rendered = (
            after - first for first, after in zip(before, totals(), strict=True)
        )
        memory = proxy.usage().pss_mb
        files = len(os.listdir(f"/proc/{proxy.process.pid}/fd"))
        print(f"in {seconds:g} s: {auths} authentications, {rendered} pillar renders, ", end="")
        print(f"{events} device events; load average {os.getloadavg()[1]:.1f}")
        print(f"CPU: master {master_cpu / seconds:.2%}, proxy {proxy_cpu / seconds:.2%} of a core")
        print(f"proxy: {memory:.0f} MB in all, {memory / count:.2f} MB a device, {files} files")

        for _ in range(3):
            ping = master.salt("-L", ",".join(ids), "test.ping")
            answers = list(ping.data.values())
            print(f"test.ping: {ping.seconds:.2f} s, ", end="")
            print(f"{answers.count(True)} True, {answers.count(False)} False", flush=True)

        routers["back"].switch_on()
        returned = time.time()
        assert poll(lambda: len(changes("up", "back*")) == RETURNING, 3 * BACKOFF_CAP, interval=1)
        slowest = max(change["since"] for change in changes("up", "back*")) - returned
        print(f"the last of {RETURNING} that returned was up after {slowest:.0f} s", end="")
        print(f" (cap {BACKOFF_CAP} s), with {totals()[2] - before[2]} renders since start-up")


if __name__ == "__main__":
    main()
