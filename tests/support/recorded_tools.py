"""Tests that use the real storage and SELinux programs in the guest, and their answers elsewhere.

In the guest the `tools` fixture runs each program and records what it says. Anywhere else it starts
none of them, and answers from tests/vm/recorded. After changing such a test or the commands that it
leads to, record again with `tests/vm/machine.py record FILE`.

A test may ask a question any number of times, but must make the recorded changes in order.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from saltern.errors import CommandError
from saltern.host import tools as host_tools
from saltern.host.process import Finished
from support.stand_ins import put_on_path

IN_GUEST = "SALTERN_TEST_IN_VM" in os.environ
RECORDED = Path(__file__).parents[1] / "vm/recorded"

_PROGRAMS = """
    blockdev chcon lvm mdadm mkfs.ext4 mkfs.vfat mkfs.xfs resize2fs restorecon semanage semodule
    setsebool wipefs
"""
_QUESTION = re.compile(
    r"lvm (..display|version)|wipefs --parsable|blockdev --get|mdadm --(detail|examine)"
    r"|semanage \w+ --list|semodule --list|restorecon -n"
)
# Outside the guest, disks have names that no machine has.
_DISKS = "/dev/vd" if IN_GUEST else "/dev/scratch-"
# Most of these lists is left out of a recording.
_LONG_LISTS = re.compile(r"semanage \w+ --list$")
_WORTH_KEEPING = re.compile(r"^$|^SELinux|/srv|/var/www|/\\\.journal|ssh|http_|httpd_(can|use)_n")


class Tools:
    disks = tuple(f"{_DISKS}{letter}" for letter in "bcde")

    def __init__(self, path, work):
        self._path, self._run = path, host_tools.run
        as_pattern = str(work).replace(".", r"\.")
        self._names = {str(work): "@WORK@", as_pattern: "@WORK@", _DISKS: "@DISK@"}
        # Each stage has the answers to questions, and then one change.
        self._stages = [{}] if IN_GUEST else json.loads(path.read_text())
        self._stage = 0

    def by_hand(self, script):
        """Change the guest, or check it, behind Saltern's back."""
        if IN_GUEST:
            subprocess.run(["bash", "-ec", script], check=True)
        self._next_stage()

    def run(self, argv, check=False, **options):
        program = os.path.basename(argv[0])
        if program not in _PROGRAMS.split():
            return self._run(argv, check=check, **options)
        command = self._neutral(" ".join([program, *argv[1:]]))
        stage = self._stages[self._stage]
        if IN_GUEST and command not in stage:
            stage[command] = self._record(command, self._run(argv, **options))
        if command not in stage:
            pytest.fail(f"`{command}` was not recorded at this point, only {list(stage)}")
        status, *said = stage[command]
        if not _QUESTION.match(command):
            self._next_stage()
        out, err = (self._local("\n".join(lines)) for lines in said)
        if check and status:
            raise CommandError(f"{program} failed with status {status}: {err.strip()}")
        return Finished(0, status, out, err)

    def save(self):
        self._path.parent.mkdir(exist_ok=True)
        stages = (
            ",\n".join(f"  {json.dumps(key)}: {json.dumps(said)}" for key, said in stage.items())
            for stage in self._stages
        )
        self._path.write_text("[{\n" + "\n}, {\n".join(stages) + "\n}]\n")

    def _next_stage(self):
        self._stage += 1
        if IN_GUEST:
            self._stages.append({})

    def _record(self, command, finished):
        out, err = (self._neutral(text).split("\n") for text in (finished.stdout, finished.stderr))
        if _LONG_LISTS.match(command):
            out = list(filter(_WORTH_KEEPING.search, out))
        return [finished.retcode, out, err]

    def _neutral(self, text):
        for local, neutral in self._names.items():
            text = text.replace(local, neutral)
        return text

    def _local(self, text):
        for local, neutral in self._names.items():
            text = text.replace(neutral, local)
        return text


@pytest.fixture
def tools(request, site, monkeypatch):
    name = re.sub(r"\W+", "-", f"{request.path.stem} {request.node.name}".replace("test_", ""))
    tools = Tools(RECORDED / f"{name.strip('-')}.json", site.work)
    monkeypatch.setattr(host_tools, "run", tools.run)
    for program in [] if IN_GUEST else _PROGRAMS.split():
        put_on_path(site, monkeypatch, program, "exit 99")  # only to be found
    yield tools
    if IN_GUEST and request.node.get_closest_marker("vm").kwargs.get("recorded"):
        tools.save()


@pytest.fixture
def disks(tools):
    """Four empty disks of 512 MiB."""
    tools.by_hand("""
        umount -q /mnt || :
        lvm vgremove -qq --yes scratch 2>/dev/null || :
        udevadm settle
        mdadm --stop --scan --quiet
        for disk in /dev/vd[b-e]; do blockdev --setrw --setra 256 $disk; blkdiscard -f $disk; done
        udevadm settle
    """)
    return tools.disks
