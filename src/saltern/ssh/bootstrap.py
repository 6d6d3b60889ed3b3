"""Sending a host what it lacks, and starting the session there."""

import hashlib
import os
import shlex
from shlex import quote

from saltern.config import MasterConfig
from saltern.ssh.archives import Archive
from saltern.ssh.causes import WIPED, HostError
from saltern.ssh.keys import deploy_key
from saltern.ssh.roster.entry import Host
from saltern.ssh.runtimes import Runtime, own_code, remedy, runtimes_for
from saltern.ssh.shell import Shell
from saltern.ssh.survey import Survey, survey

_PATHS = "import sys; sys.path[:0] = sys.argv[1:3]; from saltern.startup import tune; tune()\n"
_LAUNCH = _PATHS + "from saltern.ssh.remote.session import main; main(*sys.argv[1:])"
_TRY_IMPORTS = _PATHS + (
    "import cryptography.x509, jinja2, json, msgspec, psutil, regex, subprocess, yaml\n"
    "import saltern.ssh.remote.job, saltern.ssh.remote.session"
)
_UNPACK = """import sys, tarfile, warnings
warnings.simplefilter("ignore")
tarfile.open(sys.argv[1]).extractall(sys.argv[2])"""
_CHECK_NOT_WIPED = f'[ -d "$scratch" ] || {{ echo {WIPED}; exit 1; }}'
_SLOW_STEP = 300.0  # seconds, at least, that unpacking may take on a small machine


def get_ready(shell: Shell, host: Host, config: MasterConfig, needs_session: bool) -> None:
    shell.await_login()
    if config.ssh_key_deploy:
        deploy_key(shell, host, config)
    if host.sudo and needs_session:  # as in Salt, a raw command runs as the user who logs in
        shell.sudo(host.sudo_user, host.sudo_passwd or host.passwd)
    _set_environment(shell, host)
    if needs_session:
        _start_session(shell, host, config)


def _set_environment(shell: Shell, host: Host) -> None:
    if host.set_path:
        parts = ('"$PATH"' if part == "$PATH" else quote(part) for part in host.set_path.split(":"))
        shell.send(f"export PATH={':'.join(parts)}")
    if host.cmd_umask is not None:
        shell.send(f"umask {host.cmd_umask:03}")


def _start_session(shell: Shell, host: Host, config: MasterConfig) -> None:
    """Afterwards the connection carries frames, of which the first is `Ready`."""
    found = survey(shell, host, config.rand_thin_dir)
    folder = _Folder(shell, found, config)
    is_new = not any(name.startswith("code-") for name in found.present)
    try:
        if host.ssh_pre_flight and (is_new or config.ssh_run_pre_flight):
            folder.run_pre_flight(host)
            found.pythons = survey(shell, host, config.rand_thin_dir).pythons
        python = folder.python_command(folder.choose_runtime(), own_code(config), _LAUNCH)
    except HostError:
        shell.leave()
        raise
    shell.send(f'{_CHECK_NOT_WIPED}; exec {python} "$scratch" $m 2>&1')
    shell.connection.when_closed = "Saltern could not be started there; -t sends it again."


class _Folder:
    """The private folder on the host. While `$scratch` exists, no other run wipes it."""

    def __init__(self, shell: Shell, found: Survey, config: MasterConfig) -> None:
        self._shell, self._found, self._config = shell, found, config
        self._path = quote(found.folder)
        # The shell becomes the session, so its pid tells others whether this is still in use.
        # If it ends without becoming the session, it cleans up.
        doomed = self._path if config.rand_thin_dir else '"$scratch"'
        shell.send(
            f"scratch={self._path}/session-$$-$m; trap {quote(f'rm -rf {doomed}')} EXIT; "
            'trap exit HUP PIPE; mkdir -m 700 "$scratch" 2>&1 || '
            f"{{ [ -d {self._path} ] || echo {WIPED}; exit; }}"
        )
        if config.regen_thin:
            found.present.clear()

    def run_pre_flight(self, host: Host) -> None:
        script, words = os.path.expanduser(host.ssh_pre_flight), host.ssh_pre_flight_args
        if not os.path.isfile(script):
            raise HostError(f"Its ssh_pre_flight script {script} does not exist.")
        try:
            arguments = shlex.join(shlex.split(words) if isinstance(words, str) else words)
        except ValueError:
            raise HostError("A quote is not closed in its ssh_pre_flight_args.") from None
        self._shell.upload(script, '"$scratch/script"')
        with self._shell.patiently():
            self._shell.run(f'/bin/sh "$scratch/script" {arguments}', "ssh_pre_flight failed.")

    def choose_runtime(self) -> Runtime:
        found, code, connection = self._found, own_code(self._config), self._shell.connection
        problem = "It has no Python 3.11 or later."
        for runtime in runtimes_for(self._config, found.machine, found.pythons):
            proof = f"works-{hashlib.sha256(repr(runtime.python).encode()).hexdigest()[:16]}"
            proof = f"{runtime.archive.name}/{proof}"
            for archive in (runtime.archive, code):
                self._install(archive, runtime)
            if proof in found.present:
                return runtime
            trial = f"{self.python_command(runtime, code, _TRY_IMPORTS)} && : >{self._at(proof)}"
            try:
                self._run(trial, "The libraries that were sent do not work there.")
            except HostError as error:
                if error.may_pass or not connection.is_open or connection.has_timed_out:
                    raise
                problem = str(error)
            else:
                return runtime
        raise HostError(f"{problem} {remedy(found.machine)}")

    def python_command(self, runtime: Runtime, code: Archive, program: str) -> str:
        python = quote(runtime.interpreter(self._found.folder))
        paths = f"{self._at(code.name)} {self._at(runtime.archive.name)}"
        return f"{python} -I -c {quote(program)} {paths}"

    def _install(self, archive: Archive, runtime: Runtime) -> None:
        """It is unpacked aside and moved into place whole. Of two runs that race, one wins."""
        present, name = self._found.present, archive.name
        if name in present:
            return
        packed, unpacked = '"$scratch/archive"', f'"$scratch"/{name}'
        self._shell.upload(archive.path, packed)
        if runtime.python:  # small hosts may lack tar
            unpack = f"{quote(runtime.python.path)} -I -c {quote(_UNPACK)} {packed} {unpacked}"
        else:
            unpack = f"cd {unpacked}; gzip -dc {packed} | tar -xf -; cd /"
        aside = f'mv {self._at(name)} "$scratch"/old-{name} || :' * self._config.regen_thin
        self._run(
            f"mkdir {unpacked}\n{unpack}\nrm {packed}\n{aside}\n"
            f"mv {unpacked} {self._path} || [ -d {self._at(name)} ]",
            "Cannot unpack Saltern there.",
        )
        present.add(name)

    def _run(self, script: str, failure: str) -> None:
        with self._shell.patiently(max(_SLOW_STEP, self._shell.connection.timeout or 0)):
            self._shell.run(f"{_CHECK_NOT_WIPED}; umask 022\n{script}", failure)

    def _at(self, name: str) -> str:
        return f"{self._path}/{name}"
