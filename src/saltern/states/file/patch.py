"""The `file.patch` state."""

import os
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host import process
from saltern.modules.file.patch import patch_command
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan

_RESERVED = ("-N", "--forward", "-r", "--reject-file", "-o", "--output")


class _Patcher(Struct, frozen=True):
    target: str
    diff: str
    options: list[str]

    def run(self, *more: str) -> dict[str, Any]:
        command = patch_command(self.target, [*self.options, *more])
        done = process.run(command, stdin=self.diff, env={"LC_ALL": "C"})
        out, err = done.stdout.rstrip(), done.stderr.rstrip()
        return {"pid": done.pid, "retcode": done.retcode, "stdout": out, "stderr": err}


class _Apply(Struct, frozen=True):
    patcher: _Patcher
    trial: dict[str, Any]

    def predict(self) -> Change:
        return Change("The patch would be applied", self.trial)

    def apply(self) -> Change:
        ran = self.patcher.run()
        if ran["retcode"]:
            raise StateError("Failed to apply patch", ran)
        return Change("Patch successfully applied", ran)


class _Refuse(Struct, frozen=True):
    """Fails either way, but only a real run writes the rejects."""

    patcher: _Patcher
    trial: dict[str, Any]
    reject_file: str | None

    def predict(self) -> Change:
        words = f"{self.trial['stdout']}\n{self.trial['stderr']}".strip()
        raise StateError(f"Patch would not apply cleanly, no changes made.\n{words}")

    def apply(self) -> Change:
        if self.reject_file:
            self.patcher.run("-r", self.reject_file, "-o", "-")
        return self.predict()


@state("file.patch")
def patch(
    ctx: Context,
    name: str,
    source: Any,
    templating: Templating,
    source_hash: str | None = None,
    source_hash_name: str | None = None,
    skip_verify: bool = False,
    template: str | None = None,
    options: Any = "",
    reject_file: str | None = None,
    strip: int | None = None,
    saltenv: str | None = None,
) -> Plan:
    """Apply a diff to a file or a folder, if all of it applies and it is not there already.

    source: the diff, checked and rendered as for file.managed.
    strip: how many leading folders to drop from the diff's paths.
    options: further options for `patch`, other than -N, -r and -o.
    reject_file: where to save the hunks that do not apply.

    Example:
        /opt/app:
          file.patch:
            - source: salt://app/fix.patch
            - strip: 1
    """
    from saltern.modules.cmd.executing import split_words
    from saltern.modules.file.sources import fetch_source

    target = os.path.expanduser(name)
    for path in filter(None, (target, reject_file)):
        if not os.path.isabs(path):
            raise StateError(f"{path} is not an absolute path")
    if not os.path.exists(target):
        raise StateError(f"{target} does not exist")
    words = split_words(options)
    if reserved := [word for word in words if word.startswith(_RESERVED)]:
        raise ArgumentError(f"The following CLI options are not allowed: {', '.join(reserved)}")
    found = fetch_source(
        ctx, source, source_hash, skip_verify, source_hash_name=source_hash_name, saltenv=saltenv
    )
    diff = source_text(ctx, found, template, templating.variables())
    patcher = _Patcher(target, diff, words if strip is None else [f"-p{strip}", *words])
    trial = patcher.run("--dry-run")
    if trial["retcode"] == 0:
        return Plan([_Apply(patcher, trial)])
    if patcher.run("--dry-run", "--reverse", "--force")["retcode"] == 0:
        return Plan(comment="Patch was already applied")
    return Plan([_Refuse(patcher, trial, reject_file)])
