"""Apply public formulas for real with Salt and with Saltern, in twin throwaway roots.

It needs root, Debian 12, systemd and apt-utils. It ends with 1 if a state fails, or if the two
disagree about whether it changed anything, or about the packages and managed files afterwards.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import TimeoutExpired

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from preparing import export, fill_repository, prepare, read_cases
from support.throwaway import BIN, ThrowawayRoot

_SIDES = ("Salt", "Saltern")
_DESCRIBE = 'for f; do echo "$f $(stat -c "%a %U %G %N" "$f") $(test -f "$f" && cksum <"$f")"; done'


def apply(root, case, wrapper=()):
    """The seconds that a run took, and its results."""
    command = [f"{root.bin_dir}/salt-call", "--local", "--out=json", "state.apply", case.sls]
    started = time.perf_counter()
    done = root.run([*wrapper, *command], check=False)
    seconds = time.perf_counter() - started
    results = json.loads(done.stdout)["local"] if done.stdout else None
    assert isinstance(results, dict), f"{root.bin_dir} cannot apply it: {done.stdout}{done.stderr}"
    return seconds, results


def verdicts(results):
    return {
        tag: f"{'ok' if each['result'] else 'failed'}{', changed' * bool(each['changes'])}"
        for tag, each in results.items()
    }


def leftovers(root, results):
    """The installed packages, and the path of each file state."""
    paths = sorted({tag.split("_|-")[2] for tag in results if tag.startswith("file_|-")})
    files = root.run(["sh", "-c", _DESCRIBE, "sh", *paths]).stdout
    packages = root.run(["dpkg-query", "-W", "-f", "${binary:Package} ${Status} ${Version}\n"])
    return dict(line.split(" ", 1) for line in (files + packages.stdout).splitlines())


def differences(when, salt, saltern):
    return [
        f"{when}: {key}: Salt has {salt.get(key)!r}, Saltern {saltern.get(key)!r}"
        for key in sorted(salt.keys() | saltern.keys())
        if salt.get(key) != saltern.get(key)
    ]


def failures(*rounds):
    found = {
        f"{who} fails {tag}": each["comment"]
        for sides in rounds
        for who, results in zip(_SIDES, sides, strict=True)
        for tag, each in results.items()
        if not each["result"] and "requisite failed" not in each["comment"]
    }
    return [f"{what}: {comment!r:.300}" for what, comment in found.items()]


def programs(root, case):
    """What one more run starts, and what those programs start in turn."""
    trace = ["strace", "-fqqz", "--seccomp-bpf", "-e", "trace=execve", "-o", "/run/trace"]
    apply(root, case, trace)
    _, *started = re.findall(r'execve\("[^"]*?([^"/]+)"', root.read("/run/trace"))
    return f"{len(started)} {dict(Counter(started).most_common())}"


def compare(name, case, options):
    """Print a formula's row. Return its two ratios, and whether the results agree."""
    tree = export(case, options.formulas)
    with ExitStack() as stack:
        roots = [
            stack.enter_context(ThrowawayRoot(folder, share=[options.packages], systemd=True))
            for folder in (options.oracle, options.bin)
        ]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda root: prepare(root, case, tree, options.packages), roots))
        # They take turns, since a virtual machine's speed drifts.
        rounds = [[apply(root, case) for root in roots] for _ in range(1 + options.runs)]
        first, last = ([results for _, results in rounds[index]] for index in (0, -1))
        problems = differences("first run", *map(verdicts, first))
        problems += differences("last run", *map(verdicts, last))
        problems += differences("afterwards", *(leftovers(root, first[0]) for root in roots))
        problems += failures(first, last)
        started = [programs(root, case) for root in roots] if options.processes else []
    times = [[seconds for seconds, _ in each] for each in rounds]
    pairs = times[0], [statistics.median(side) for side in zip(*times[1:], strict=True)]
    cells = "".join(f"{salt:9.2f}{own:9.2f}{salt / own:7.1f}" for salt, own in pairs)
    failed = sum(not each["result"] for each in last[1].values())
    changing = sum(bool(each["changes"]) for each in last[1].values())
    print(f"{name:10}{cells}{len(last[1]):8}{failed:8}{changing:10}")
    problems_and_notes = [
        *problems,
        *(f"{who} starts {what}" for who, what in zip(_SIDES, started, strict=False)),
    ]
    print("".join(f"    {line}\n" for line in problems_and_notes), end="", flush=True)
    return *(salt / own for salt, own in pairs), not problems


def read_options(names):
    def folder(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formulas", type=folder, help="holds a git clone of each formula")
    parser.add_argument("--oracle", type=folder, required=True, help="holds Salt's salt-call")
    parser.add_argument("--bin", type=folder, default=BIN, help="holds Saltern's salt-call")
    parser.add_argument("--packages", type=folder, default="build/real-packages")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="FORMULA")
    parser.add_argument("--runs", type=int, default=3, help="converged runs of each program")
    parser.add_argument("--processes", action="store_true", help="count them too, with strace")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def main():
    cases = read_cases()
    options = read_options(list(cases))
    fill_repository(options.packages, [p for case in cases.values() for p in case.packages])
    print(f"{'':10}{'first run, seconds':>25}{'converged, seconds':>25}")
    print(f"{'':10}{'     Salt  Saltern  ratio' * 2}  states  failed  changing", flush=True)
    rows = []
    for name in options.only:
        try:
            rows.append(compare(name, cases[name], options))
        except (AssertionError, TimeoutExpired) as error:
            print(f"{name:10}has no result: {error}", flush=True)
    if not rows:
        return 1
    first, converged, agreed = zip(*rows, strict=True)
    for title, ratios in (("First runs", first), ("Converged runs", converged)):
        print(f"{title}: median {statistics.median(ratios):.1f}, least {min(ratios):.1f}")
    print(f"{sum(agreed)} of {len(options.only)} formulas agree")
    return 0 if sum(agreed) == len(options.only) else 1


if __name__ == "__main__":
    sys.exit(main())
