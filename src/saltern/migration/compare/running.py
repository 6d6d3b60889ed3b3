"""Comparing every host of a site, each in a process of its own that can write only to scratch."""

import contextlib
import copy
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import count
from typing import Any

from saltern import logs
from saltern.config import MasterConfig, MinionConfig
from saltern.config.files import ConfigFiles
from saltern.config.loading import build_config
from saltern.daemon.lifecycle import configured_account, switch_user
from saltern.errors import ArgumentError, SalternError
from saltern.gateway import readiness
from saltern.host.confinement import allow_writes_only_in
from saltern.messages.link import TREE_SETTINGS
from saltern.migration.compare.installed_salt import find_python, run_probe
from saltern.migration.compare.judging import Judge
from saltern.migration.compare.processes import in_processes
from saltern.migration.compare.records import Compiled, Outcome, Request, Survey, Verdict
from saltern.migration.compare.salt_library import SaltLibrary
from saltern.migration.compare.saltern_side import SalternSide
from saltern.migration.findings import Finding
from saltern.migration.read_only import EMPTY_ANSWERS, built_in_effects
from saltern.tree.sources import update_remotes

# Salt's side reads the master's tree as a masterless minion would, so it needs these.
_FILE_SERVER = ("file_roots", "file_ignore", "fileserver_", "gitfs_", "hgfs_", "svnfs_", "s3.")
_UNCONFINED = (
    "This host has no mount namespaces for this user, so nothing kept the site's own Python "
    "from writing files."
)
_NO_MINION_CONFIG = "Minions' own settings are not known here. --minion-config supplies them."
_NO_GRAINS = (
    "The master has no grains for it. Run salt ID saltutil.refresh_pillar, or use --grains."
)


def compare_site(request: Request, progress: Callable[[int, int], None]) -> Outcome:
    sys.dont_write_bytecode = True  # users' modules are loaded from Salt's folders
    logs.configure([logs.Sink("quiet", "", "")], {})  # a render's faults can quote pillar
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that scratch is removed
    python = find_python(request.salt)
    with tempfile.TemporaryDirectory(prefix="saltern-compare-") as scratch:
        site = _Site(request, python, os.path.realpath(scratch))
        (outcome,) = in_processes([partial(site.compare, progress)], 1)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class _Site:
    def __init__(self, request: Request, python: str, scratch: str) -> None:
        self._request, self._python, self._scratch = request, python, scratch
        path = os.path.abspath(os.path.join(request.config_dir, "master"))
        self._files = ConfigFiles(path, "master.d/*.conf")
        self._real = build_config(MasterConfig, "master", self._files, {})
        self._minion_files = ConfigFiles(request.minion_config or os.devnull, "minion.d/*.conf")
        self._minion_files.main = os.path.join(os.path.dirname(path), "minion")

    def compare(self, progress: Callable[[int, int], None]) -> Outcome:
        request = self._request
        caveats = [] if self._confine() else [_UNCONFINED]
        caveats += [] if request.minion_config else [_NO_MINION_CONFIG]
        self._master = self._master_config()
        self._effects = built_in_effects()
        survey = run_probe(self._python, self._job(), Survey, request.timeout)
        self._library = SaltLibrary(survey.folders)
        self._is_ordered = survey.version >= "3008"
        hosts = self._choose(survey.grains | request.grains)
        (settings,) = in_processes([self._setting_problems], 1)
        if isinstance(settings, Exception):
            raise settings
        tasks = [partial(self._judge, at, *host) for at, host in enumerate(hosts.items())]
        verdicts = []
        for host, found in zip(hosts, in_processes(tasks, request.jobs, progress), strict=True):
            verdict = found if isinstance(found, Verdict) else Verdict(host, not_judged=str(found))
            verdict.blockers[:0] = settings
            verdicts.append(verdict)
        caveats += readiness.key_problems(self._real)
        return Outcome(survey.version, verdicts, caveats)

    def _confine(self) -> bool:
        """From here on, the site's Python has no more rights than the master gives it."""
        is_confined = self._request.run_commands or allow_writes_only_in(self._scratch)
        if account := configured_account(self._real):
            os.chown(self._scratch, account.pw_uid, account.pw_gid)
            switch_user(account)
            for path in (os.__file__, __file__, self._python):
                if not os.access(path, os.R_OK):
                    raise ArgumentError(f"The master's user '{self._real.user}' cannot read {path}")
        os.environ["TMPDIR"] = tempfile.tempdir = self._scratch
        return is_confined

    def _master_config(self) -> MasterConfig:
        master = copy.copy(self._real)
        master.id = master.id or f"{os.uname().nodename}_master"
        keys = master.gpg_keydir or os.path.join(os.path.dirname(master.conf_file), "gpgkeys")
        master.gpg_keydir = f"{self._scratch}/gpgkeys"
        if os.path.isdir(keys):  # gpg writes locks and sockets beside its keys
            shutil.copytree(keys, master.gpg_keydir, ignore=shutil.ignore_patterns("S.*", ".#*"))
        master.cachedir = master.sock_dir = f"{self._scratch}/saltern"
        os.makedirs(master.cachedir)
        os.makedirs(f"{self._scratch}/salt/gitfs")
        return master

    def _setting_problems(self) -> list[Finding]:
        problems = [*readiness.restrictions(self._files), *readiness.obstacles(self._master)]
        with contextlib.suppress(SalternError):  # it is among the obstacles
            problems += update_remotes(self._master)
        return [Finding("setting", problem) for problem in problems]

    def _choose(self, known: dict[str, dict[Any, Any]]) -> dict[str, dict[Any, Any]]:
        if not known:
            raise ArgumentError(
                f"This master knows no minions: {self._real.pki_dir}/minions and its cache are "
                "empty. --grains supplies them."
            )
        patterns = self._request.hosts or ["*"]
        for pattern in patterns:
            if not any(fnmatch(host, pattern) for host in known):
                raise ArgumentError(f"No minion of this master matches '{pattern}'")
        return {id: known[id] for id in sorted(known) if any(fnmatch(id, p) for p in patterns)}

    def _job(self, **more: Any) -> dict[str, Any]:
        folder = f"{self._scratch}/salt"
        settings = {"cachedir": folder, "sock_dir": folder, "gpg_keydir": self._master.gpg_keydir}
        hides = {"pillar_safe_render_error": not self._request.show_values}
        return {"config": self._files.main, "master_settings": settings | hides, **more}

    def _minion_settings(self, host: str, folder: str) -> dict[str, Any]:
        shared = {
            key: value
            for key, value in self._files.values.items()
            if key in TREE_SETTINGS or key.startswith(_FILE_SERVER)
        }
        own = {key: value for key, value in self._minion_files.values.items() if key != "grains"}
        places = {"cachedir": folder, "sock_dir": folder, "extension_modules": f"{folder}/extmods"}
        return own | shared | places | {"id": host, "root_dir": "/", "file_client": "local"}

    def _judge(self, number: int, host: str, grains: dict[Any, Any]) -> Verdict:
        if not grains:
            return Verdict(host, not_judged=_NO_GRAINS)
        request, grains = self._request, grains | {"id": host}
        signal.alarm(int(3 * request.timeout) + 1)  # Salt twice, and Saltern
        # Both sides use one path in turn, since a template can put it in a file.
        folder = f"{self._scratch}/minion{number}"
        settings = self._minion_settings(host, folder)
        job = self._job(
            grains=grains,
            minion_settings=settings,
            effects=self._effects,
            answers=request.answers,
            empty_answers=EMPTY_ANSWERS,
            run_commands=request.run_commands,
        )

        hash_seeds = count()  # a second run then shows what depends on the order of a set

        def ask_salt() -> Compiled:
            with _empty_folder(folder):
                os.symlink(f"{self._scratch}/salt/gitfs", f"{folder}/gitfs")
                return run_probe(self._python, job, Compiled, request.timeout, next(hash_seeds))

        def make_side(salt: Compiled) -> SalternSide:
            self._minion_files.values = settings
            minion = build_config(MinionConfig, "minion", self._minion_files, {})
            return SalternSide(self._master, minion, grains, salt.calls)

        traits = {"is_ordered": self._is_ordered, "show_values": request.show_values}
        with _empty_folder(folder):
            return Judge(ask_salt, make_side, self._library, **traits).verdict()


@contextlib.contextmanager
def _empty_folder(path: str) -> Iterator[None]:
    """Make the folder for a while, with whatever was there set aside."""
    aside = f"{path}.aside"
    if had_one := os.path.exists(path):
        os.rename(path, aside)
    os.mkdir(path)
    try:
        yield
    finally:
        shutil.rmtree(path)
        if had_one:
            os.rename(aside, path)
