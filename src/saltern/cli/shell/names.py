"""The names that completion offers. Looking them up sends no job to any minion."""

import contextlib
import json
import os
import sys
from functools import cached_property
from typing import Any

from saltern.cli.command import Options, given
from saltern.cli.command_line import apply_saltfile
from saltern.cli.logins import saved_token
from saltern.cli.shell.catalogue import parser_of
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master, load_minion
from saltern.messages.automation import RunRunner
from saltern.messages.base import Request
from saltern.messages.jobs import Job, new_jid
from saltern.messages.operator import Resolve
from saltern.registry.functions import Kind, built_in_modules, built_in_names, find_built_in

_PATIENCE = 10  # seconds; the operator's prompt waits meanwhile
_PLACES = ("config_dir", "saltfile", "roster_file")


class Names:
    def __init__(self, program: str, typed: dict[str, Any]) -> None:
        """`typed` has the options that are on the line already."""
        self._program, self._typed = program, typed

    @cached_property
    def _options(self) -> Options:
        parser = parser_of(self._program)
        options = parser.get_default_values()
        for name in self._typed.keys() & _PLACES:
            setattr(options, name, os.path.expanduser(self._typed[name]))
        apply_saltfile(parser, options)
        return options

    @cached_property
    def master(self) -> MasterConfig:
        return load_master(self._options.config_dir, **given(self._options, "roster_file"))

    def minions(self) -> list[str]:
        if self._program != "salt-ssh":
            return list(self._ask(Resolve("*"))["matched"])
        from saltern.ssh.roster import load_roster

        is_flat = (
            self._typed.get("roster") or self._options.roster or self.master.roster
        ) == "flat"
        return list(load_roster(self.master).entries) if is_flat else []  # others may scan hosts

    def keys(self, section: str) -> list[str]:
        listed = self._run("key.list_all") or {}
        return [key for name, keys in listed.items() if section in ("", name) for key in keys]

    def functions(self, typed: str) -> dict[str, str]:
        """Modules first, since listing a module's functions imports it."""
        kind: Kind = "runners" if self._program == "salt-run" else "modules"
        module, dot, _ = typed.partition(".")
        if not dot:
            return {f"{name}.": "" for name in built_in_modules(kind) if name[0] != "_"}
        return {
            name: function.doc.strip().partition("\n")[0]
            for name in built_in_names(kind, module)
            if (function := find_built_in(kind, name))
        }

    def states(self) -> list[str]:
        if self._program == "salt-call":
            return self._own_states()
        paths = (p[:-4] for p in self._run("fileserver.file_list") or () if p.endswith(".sls"))
        return [path.removesuffix("/init").replace("/", ".") for path in paths if path != "top"]

    def _own_states(self) -> list[str]:
        """Through `salt-call`, which knows whose user to become. It is not left to link anew."""
        import subprocess

        config = load_minion(self._options.config_dir, **given(self._options))
        is_local = "local" in self._typed or self._options.local
        if not (is_local or config.is_masterless or os.path.exists(config.minion_socket)):
            return []
        program = "from saltern.cli.salt_call import main; main()"
        argv = [sys.executable, "-P", "-c", program, "--no-return-event", "--out=json"]
        argv += ["--local"] if is_local else []
        for name in self._typed.keys() & {*_PLACES, "file_root"}:
            argv.append(f"--{name.replace('_', '-')}={os.path.expanduser(self._typed[name])}")
        try:
            listing = subprocess.check_output([*argv, "cp.list_states"], timeout=_PATIENCE)
            return [name for name in json.loads(listing)["local"] if name != "top"]
        except (subprocess.SubprocessError, ValueError):
            return []

    def _run(self, runner: str) -> Any:
        returned = self._ask(RunRunner(Job(runner, jid=new_jid())))
        return None if returned["retcode"] else returned["value"]

    def _ask(self, request: Request) -> Any:
        client = MasterClient(self.master, saved_token(self.master))
        with contextlib.closing(client.connect()) as channel:
            return channel.start(request)(_PATIENCE)
