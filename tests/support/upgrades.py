"""Minions that run from bundles, and a stream of jobs to upgrade them under."""

import contextlib
import io
import os
import sys
import tarfile
import threading

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.messages.jobs import Job

PLATFORM = f"linux-{os.uname().machine}"

# As in a real bundle, a shell starts Python on the script's real path.
_MINION = """#!/bin/sh
''':'
{shell}
exec {python} "$(readlink -f "$0")" "$@"
'''
import saltern
saltern.__version__ = {version!r}
{code}
from saltern.cli.salt_minion import main
main()
"""


def stand_in(path, version, shell="", platform=PLATFORM, more=None, code=""):
    """Write a small bundle whose minion is this tree's. `shell` and `code` run before it."""
    script = _MINION.format(shell=shell, python=sys.executable, version=version, code=code)
    files = {"bin/salt-minion": script.encode(), "python/empty": b"", **(more or {})}
    with tarfile.open(path, "w:xz", preset=0) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"saltern-{version}-{platform}/{name}")
            member.size, member.mode = len(data), 0o755
            tar.addfile(member, io.BytesIO(data))
    return path


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
        return folder / tar.getnames()[0].partition("/")[0]


def bundled_minion(fleet, master, name, bundle, *options):
    """A minion that starts through a link of its own, `minion.link`."""
    link = fleet.root / name / "opt/saltern"
    minion = fleet.minion(name, master, {"bundle_link": str(link)}, start=False)
    link.parent.mkdir()
    link.symlink_to(bundle)
    minion.link, minion.argv = link, [str(link / "bin/salt-minion"), *minion.argv[1:], *options]
    return minion.start()


@contextlib.contextmanager
def stream_of_jobs(master, folder, pause=0.2):
    """Check that each job that is published meanwhile runs once on every minion, and reports."""
    client = MasterClient(load_master(str(master.config_dir)))
    stop, published = threading.Event(), []
    minions = client.resolve("*").matched

    def publish():
        while not stop.wait(pause):
            # It spans a restart, and `cmd.run` asks its minion for pillar.
            command = f"sleep 0.5; echo {len(published)} >> {folder}/ran"
            published.append(client.run(Job("cmd.run", [command], target="*"), 120))

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield published
    finally:
        stop.set()
        thread.join()
    results = [result for following in published for result in following]
    assert [result for result in results if not result.ok] == []
    assert len(results) == len(published) * len(minions) > 0
    ran = sorted(map(int, (folder / "ran").read_text().split()))
    assert ran == sorted([*range(len(published))] * len(minions))
