"""The `file.patch` state."""

import shlex
from typing import Any

from msgspec.structs import replace

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.patch import patch_command, try_patch
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.ops import Call, Run
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.showing import Showing

_RESERVED = ("-N", "--forward", "-r", "--reject-file", "-o", "--output")


@state("file.patch")
def patch(
    ctx: ReadContext,
    name: AbsolutePath,
    source: Any,
    templating: Templating,
    showing: Showing,
    source_hash: str | None = None,
    source_hash_name: str | None = None,
    skip_verify: bool = False,
    template: str | None = None,
    options: Any = "",
    reject_file: AbsolutePath | None = None,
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

    found = ctx.host.inspect(name, follow_symlinks=True).with_content()
    if not found.exists:
        raise StateError(f"{name} does not exist")
    words = split_words(options)
    if reserved := [word for word in words if word.startswith(_RESERVED)]:
        raise ArgumentError(f"The following CLI options are not allowed: {', '.join(reserved)}")
    origin = fetch_source(
        ctx, source, source_hash, skip_verify, source_hash_name=source_hash_name, saltenv=saltenv
    )
    with showing.errors():
        diff = source_text(ctx, origin, template, templating.variables())
    words = words if strip is None else [f"-p{strip}", *words]
    trial = try_patch(name, words, diff)
    if trial["retcode"] == 0:
        call = Call.of("file.patch", name, "-", options=shlex.join(words))
        step = Step(
            op=call.with_secrets(ctx.contents, stdin=diff),
            expect=found,
            predicted=showing.report(Change("The patch would be applied", dict(trial))),
            done=_patched(showing),
        )
        return Plan([step])
    if try_patch(name, [*words, "--reverse", "--force"], diff)["retcode"] == 0:
        return Plan(comment="Patch was already applied")

    summary = "Patch would not apply cleanly, no changes made."
    said = f"{trial['stdout']}\n{trial['stderr']}".strip()
    failure = showing.report(Change(f"{summary}\n{said}", result=False), summary)
    save_rejects, done = None, failure
    if reject_file:
        saved = f"{failure.comment}\nThe rejected hunks are in {reject_file}"
        done = replace(failure, comment=saved)
        command = patch_command(found.path, [*words, "-r", reject_file, "-o", "-"])
        stdin = ctx.contents.add(diff.encode(errors="surrogateescape"))
        save_rejects = Run(command, check=False, stdin=stdin)
    return Plan([Step(op=save_rejects, expect=found, predicted=failure, done=done)])


@reporter
def _patched(ctx: ReadContext, ran: dict[str, Any], showing: Showing) -> Change:
    if ran["retcode"]:
        return showing.report(Change("Failed to apply patch", ran, result=False))
    return showing.report(Change("Patch successfully applied", ran))
