"""Measure what `dialect/shortcuts.py`, the second route through YAML, saves a whole `salt-call`.

    python benchmarks/yaml_routes.py [--instructions]

Figures are CPU milliseconds, the least of several runs taken in turns. With `--instructions` they
are millions of instructions as Valgrind counts them, which a busy machine does not disturb.
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import write_tree

RUNS = 15
INSTRUCTIONS = "--instructions" in sys.argv

# Code that runs before the command, to choose the route.
VARIANTS = {
    "shortcut": "",
    "PyYAML only": "import saltern.dialect.yaml as y; y._WORTH_AN_IMPORT = 0",
}
COMMANDS = {
    "test.ping": ["test.ping"],
    "one state": ["state.apply", "small"],
    "500 states": ["state.apply"],
}


def write_site(root: Path) -> None:
    write_tree(root / "states", root / "pillar", roles=50)
    (root / "no-pillar").mkdir()
    (root / "states/small.sls").write_text(
        f"{root}/motd:\n  file.managed:\n    - contents: Welcome\n    - mode: '0644'\n"
    )
    for name, pillar in (("small", "no-pillar"), ("large", "pillar")):
        (root / name).mkdir()
        (root / name / "minion").write_text(
            f"id: solo\nroot_dir: {root}/solo\nfile_client: local\nenable_fqdns_grains: False\n"
            f"file_roots:\n  base:\n    - {root}/states\n"
            f"pillar_roots:\n  base:\n    - {root}/{pillar}\n"
        )


def salt_call(root: Path, command: str, prelude: str = "") -> list[str]:
    config = root / ("large" if command == "500 states" else "small")
    code = f"{prelude}\nfrom saltern.cli.salt_call import main\nmain()"
    return [sys.executable, "-c", code, "-c", str(config), "--out=json", *COMMANDS[command]]


def cpu_milliseconds(argv: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def million_instructions(argv: list[str]) -> float:
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    report = subprocess.run([*counter, *argv], check=True, capture_output=True, text=True).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[-1].replace(",", "")) / 1e6


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure, runs = (million_instructions, 1) if INSTRUCTIONS else (cpu_milliseconds, RUNS)
    print(f"{'':12}", *(f"{name:>12}" for name in VARIANTS))
    with tempfile.TemporaryDirectory() as folder:
        write_site(root := Path(folder))
        for command in COMMANDS:
            for _ in range(2):  # converge, and fill the caches
                cpu_milliseconds(salt_call(root, command))
            variants = [salt_call(root, command, prelude) for prelude in VARIANTS.values()]
            rounds = [[measure(argv) for argv in variants] for _ in range(runs)]
            least = map(min, zip(*rounds, strict=True))
            print(f"{command:12}", *(f"{figure:12.0f}" for figure in least), flush=True)


if __name__ == "__main__":
    main()
