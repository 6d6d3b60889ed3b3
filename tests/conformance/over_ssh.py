"""Running a case with its trees on a controller, and its functions on a host reached over SSH."""

import json
import shlex
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

from conformance import run

from saltern.client.ssh import SshRun
from saltern.config import load_master
from saltern.config.files import ConfigFiles
from saltern.dialect.arguments import parse_arguments
from saltern.messages.jobs import Job, new_jid
from saltern.ssh.fanout import run_on
from saltern.ssh.visit import prepare


def check_over_ssh(path, controller):
    def call(scratch, _, args):
        result = _call(scratch, controller, [scratch.expand(word) for word in shlex.split(args)])
        value = result.shown()
        if args.startswith("saltutil.sync_all"):  # which has more kinds where there is no master
            value = {"pillar": [], "tops": [], "wrapper": []} | value
        printed = json.dumps({"local": value}, ensure_ascii=False, default=str)
        return run.Output(result.retcode or int(not result.ok), scratch.contract(printed), "")

    with patch.object(run.Scratch, "call", call):
        return run.check(path, None, record=False)


def _call(scratch, controller, words):
    root = scratch.root
    settings = ConfigFiles(str(root / "conf/minion"), "minion.d/*.conf").values
    del settings["file_client"], settings["user"]
    if not (own_config := root / "sysroot/etc/salt").exists():
        own_config.mkdir(parents=True)
        (own_config / "grains").symlink_to(root / "conf/grains")
    # A masterless minion shows its own pillar's errors.
    master = settings | {"root_dir": str(root / "master"), "pillar_safe_render_error": False}
    (root / "conf/master").write_text(json.dumps(master | {"ssh_config_file": "/dev/null"}))
    config = load_master(str(root / "conf"))
    if not (archives := root / "master/var/cache/salt/master/ssh").exists():
        archives.parent.mkdir(parents=True)
        (shared := controller.sshd.home / "archives").mkdir(exist_ok=True)
        archives.symlink_to(shared)
    environment = f"{root}/home TMPDIR={root}/tmp LANG=C.UTF-8 SHELL=/bin/sh TZ=UTC"
    options = controller.sshd.options(home=environment)
    entry = controller.sshd.entry(minion_opts=settings, ssh_options=options, cmd_umask=22)
    if "--" in words:  # the end of the options
        words.remove("--")
    job = Job(words[0], *parse_arguments(words[1:]), new_jid(), target="*")
    prepare(SshRun(config, job))
    # A fork starts quicker than a command, and users' Python still runs in a process of its own.
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        return process.submit(_run, SshRun(config, job), settings["id"], entry).result()


def _run(request, minion, entry):
    [outcome] = run_on(request, {minion: entry})
    return outcome.shown
