"""Show that compiling and running states takes time in proportion to their number.

    python benchmarks/compile_scaling.py

Figures are CPU seconds, the best of three runs. The states are `test.nop`, so "run" is the
engine's own cost.
"""

import tempfile
import time
from pathlib import Path

from saltern.compat.standalone import Standalone
from saltern.config import load_minion
from saltern.engine.session import Options, open_session
from saltern.registry import Context

STATES_PER_FILE = 50
RUNS = 3


def state(number: int, **requisites: int) -> str:
    lines = [f"s{number}:", "  test.nop:", f"    - name: n{number}"]
    for kind, target in requisites.items():
        lines += [f"    - {kind}:", f"      - test: n{target}"]
    return "\n".join(lines) + "\n"


def forest(count: int) -> dict[str, str]:
    """Files of states that each require an earlier one and are watched by a later one."""
    states = [state(0)]
    states += [state(n, require=n // 2, watch_in=n + 1) for n in range(1, count - 1)]
    states.append(state(count - 1))
    files = {
        f"part{start}": "".join(states[start : start + STATES_PER_FILE])
        for start in range(0, count, STATES_PER_FILE)
    }
    return files | {"main": f"include: [{', '.join(files)}]\n"}


def chain(count: int) -> dict[str, str]:
    """Each state requires the next, so the run goes against the order of the file."""
    return {"main": "".join(state(n, require=n + 1) for n in range(count - 1)) + state(count - 1)}


def measure(root: Path, count: int) -> tuple[float, float, float]:
    config = load_minion(
        str(root),
        id="bench",
        root_dir=str(root),
        file_client="local",
        file_roots={"base": [str(root)]},
        pillar_roots={"base": []},
    )
    with open_session(Context(config, Standalone(config)), Options()) as session:
        started = time.process_time()
        session.load_sls("main")
        loaded = time.process_time()
        program = session.compile()
        compiled = time.process_time()
        results = session.run(program)
        ended = time.process_time()
    assert sum(result["result"] for result in results.values()) == count
    return loaded - started, compiled - loaded, ended - compiled


def main() -> None:
    print("| Tree | States | Render | Compile | Run | Total for each state |")
    print("|---|--:|--:|--:|--:|--:|")
    for shape, count in ((forest, 1_000), (forest, 10_000), (chain, 5_000)):
        with tempfile.TemporaryDirectory() as folder:
            for name, text in shape(count).items():
                Path(folder, f"{name}.sls").write_text(text)
            best = min((measure(Path(folder), count) for _ in range(RUNS)), key=sum)
        seconds = " | ".join(f"{each:.3f} s" for each in best)
        print(f"| {shape.__name__} | {count:,} | {seconds} | {sum(best) / count * 1e6:.0f} µs |")


if __name__ == "__main__":
    main()
