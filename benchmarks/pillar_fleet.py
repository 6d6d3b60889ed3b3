"""CPU time to render pillar for a fleet, and to match targets against it.

Usage: python benchmarks/pillar_fleet.py [MINIONS]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from msgspec import structs

from saltern.compat.standalone import Standalone
from saltern.config import load_master
from saltern.pillar.compiling import compile_pillar
from saltern.registry import Context
from saltern.targeting.expression import Facts, parse_target

FILES = 10
TARGETS = ["web1*", "G@os:Debian", "S@10.0.3.0/24", "web* and G@roles:db and not P@os:Fed.*"]


def write_site(root: Path) -> None:
    """Files of 25 lines. Each holds the minion's id, so that no parsed YAML can be reused."""
    settings = {"root_dir": str(root), "pillar_roots": {"base": [str(root)]}}
    (root / "master").write_text(json.dumps(settings))
    (root / "top.sls").write_text(json.dumps({"base": {"*": [f"f{n}" for n in range(FILES)]}}))
    for n in range(FILES):
        lines = [f"app{n}:", "  host: {{ grains.id }}", "  os: {{ salt['grains.get']('os') }}"]
        lines += [f"  key{k}: value {k}" for k in range(12)]
        lines += ["shared:", *(f"  list{n}{k}: [a, {k}]" for k in range(9))]
        (root / f"f{n}.sls").write_text("\n".join(lines))


def make_minion(n: int) -> Facts:
    addresses = ["127.0.0.1", f"10.0.{n // 256 % 256}.{n % 256}"]
    grains = {"id": f"web{n}", "os": "Debian", "roles": ["web", "db"], "ipv4": addresses}
    return Facts(f"web{n}", grains)


def main() -> None:
    fleet = [make_minion(n) for n in range(int(sys.argv[1]) if sys.argv[1:] else 10_000)]
    with tempfile.TemporaryDirectory() as folder:
        write_site(Path(folder))
        config = load_master(folder)
        started = time.process_time()
        for minion in fleet:
            ctx = Context(structs.replace(config, id=minion.id), Standalone(config))
            ctx.grains = dict(minion.grains)
            assert compile_pillar(ctx).data["app0"]["host"] == minion.id
        print(f"pillar: {(time.process_time() - started) * 1000 / len(fleet):.2f} ms a minion")
    for text in TARGETS:
        started = time.process_time()
        matched = sum(map(parse_target(text, "compound").matches, fleet))
        print(f"{text}: {matched} match, {(time.process_time() - started) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
