"""What programs that change the kernel printed in the virtual machine, played back elsewhere.

A transcript is a list of stages. Each holds the answers to the commands that only read, and ends
with one command that changes something. To record again, run tests/vm/test_real_firewalls.py, and
fetch each file with `tests/vm/machine.py run cat /tmp/transcripts/NAME.json`.

firewalld's two were recorded with firewall-offline-cmd in the place of firewall-cmd, on one folder
for the permanent settings and one for the running ones.
"""

import json
import os
import re
import shlex
from pathlib import Path

from saltern.errors import CommandError
from saltern.host import readiness, tools
from saltern.host.process import Finished, run

_RECORDED = Path(__file__).with_name("recorded_programs")
_ONLY_READS = re.compile(r"\b(list\w*|test|save|version|authenticate_user|\w*status)\b|--get-")


def _stand_in(monkeypatch, answer):
    def run_instead(argv, check, **options):
        status, out, err = answer(shlex.join(argv), lambda: run(argv, **options))
        if check and status:
            raise CommandError(f"{argv[0]} failed with status {status}: {err.strip()}")
        return Finished(0, status, out, err)

    monkeypatch.setattr(tools, "run", run_instead)
    for module in (tools, readiness):
        monkeypatch.setattr(module, "which", os.path.basename)


def play(monkeypatch, name):
    stages = json.loads((_RECORDED / f"{name}.json").read_text())

    def answer(command, _):
        assert command in stages[0], f"not recorded at this point: {command}"
        return (stages[0] if _ONLY_READS.search(command) else stages.pop(0))[command]

    _stand_in(monkeypatch, answer)
    yield
    assert len(stages) == 1, f"never run: {list(stages[0])[-1]}"


def record(monkeypatch, name):
    stages = [{}]

    def answer(command, really_run):
        stage = stages[-1]
        if command not in stage:
            done = really_run()
            stage[command] = [done.retcode, done.stdout, done.stderr]
            stages.extend([] if _ONLY_READS.search(command) else [{}])
        return stage[command]

    _stand_in(monkeypatch, answer)
    yield
    os.makedirs("/tmp/transcripts", exist_ok=True)
    lines = ",\n".join(map(json.dumps, stages))
    Path(f"/tmp/transcripts/{name}.json").write_text(f"[\n{lines}\n]\n")
