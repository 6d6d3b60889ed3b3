"""Changing a device's configuration."""

from collections.abc import Callable
from typing import Any

from saltern.dialect.text import decode_text
from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.blocks import Placement, block_body, replace_block
from saltern.modules.file.edits.substitution import Substitution, substitute
from saltern.modules.file.sources import fetch_source
from saltern.modules.net.candidate import UNSUPPORTED, LoadOptions, Templates, load, render
from saltern.modules.proxy.access import Reply, napalm_call
from saltern.registry import Context, execution


@execution("net.load_config", effect="writes", on="device", unsupported=UNSUPPORTED)
def load_config(
    ctx: Context,
    filename: str | None = None,
    text: str | None = None,
    test: bool = False,
    *,
    saltenv: str | None = None,
    options: LoadOptions,
) -> Reply:
    """Merge a file or text into the configuration, and give the `diff`.

    `test` discards it instead; `commit=False` leaves it as the candidate; `replace` makes it the
    whole configuration; `debug` adds the text to the result. With `revert_in` (such as 5m), the
    device undoes the change unless `net.confirm_commit` follows in time.

    Example: salt edge1 net.load_config text='ntp server 192.0.2.7' test=True
    """
    if filename:
        source = fetch_source(ctx, filename, skip_verify=True, saltenv=saltenv)
        text = decode_text(source.read(), source.url)
    if text is None:
        raise ArgumentError("net.load_config needs 'filename' or 'text'")
    return load(ctx, text, options, test)


@execution("net.load_template", effect="writes", on="device", unsupported=UNSUPPORTED)
def load_template(
    ctx: Context,
    template_name: Any = None,
    *,
    test: bool = False,
    templates: Templates,
    options: LoadOptions,
    **variables: Any,
) -> Reply:
    """As `net.load_config`, with the text rendered from one template or a list of them.

    `template_source` gives a template inline. Further keywords are variables for it.

    Example: salt edge1 net.load_template salt://ntp.jinja servers='[192.0.2.7]'
    """
    return load(ctx, render(ctx, template_name, templates, variables), options, test)


@execution("net.compare_config", effect="reads", on="device")
def compare_config(ctx: Context) -> Reply:
    """Show how the candidate differs from the running configuration.

    Example: salt edge1 net.compare_config
    """
    return napalm_call(ctx, "compare_config")


@execution("net.commit", effect="writes", on="device")
def commit(ctx: Context) -> Reply:
    """Commit the candidate. If that fails, it is discarded.

    Example: salt edge1 net.commit
    """
    reply = napalm_call(ctx, "commit_config")
    if not reply["result"] and napalm_call(ctx, "discard_config")["result"]:
        reply["comment"] += "\nConfiguration discarded."
    return reply


@execution("net.has_pending_commit", effect="reads", on="device")
def has_pending_commit(ctx: Context) -> Reply:
    """Tell whether a commit that was made with `revert_in` awaits confirmation.

    Example: salt edge1 net.has_pending_commit
    """
    return napalm_call(ctx, "has_pending_commit")


@execution("net.confirm_commit", effect="writes", on="device")
def confirm_commit(ctx: Context, jid: str = "") -> Reply:
    """Keep the commit that was made with `revert_in`. A device has one at most, whatever `jid` is.

    Example: salt edge1 net.confirm_commit
    """
    reply = napalm_call(ctx, "confirm_commit")
    confirmed = f"Commit #{jid} confirmed." if jid else "Commit confirmed."
    return {"result": reply["result"], "comment": reply["comment"] or confirmed}


@execution("net.discard_config", effect="writes", on="device")
def discard_config(ctx: Context) -> Reply:
    """Drop the candidate.

    Example: salt edge1 net.discard_config
    """
    return napalm_call(ctx, "discard_config")


@execution("net.rollback", effect="writes", on="device")
def rollback(ctx: Context) -> Reply:
    """Undo the last commit.

    Example: salt edge1 net.rollback
    """
    return napalm_call(ctx, "rollback")


@execution("net.replace_pattern", effect="writes", on="device", unsupported=("path", "search_only"))
def replace_pattern(
    ctx: Context,
    pattern: str,
    repl: str,
    *,
    how: Substitution,
    source: str | None = None,
    test: bool = False,
    replace: bool = True,
    debug: bool = False,
    commit: bool = True,
) -> Reply:
    """Edit the running configuration, or `source`, as `file.replace` would, and load the result.

    Example: salt edge1 net.replace_pattern '^hostname .*' 'hostname edge1'
    """
    options = LoadOptions(commit=commit, debug=debug, replace=replace)
    return _edit(ctx, source, lambda text: substitute(text, pattern, repl, how), options, test)


@execution("net.blockreplace", effect="writes", on="device", unsupported=("path",))
def blockreplace(
    ctx: Context,
    marker_start: str,
    marker_end: str,
    content: str = "",
    *,
    where: Placement,
    append_newline: bool | None = False,
    source: str | None = None,
    test: bool = False,
    commit: bool = True,
    debug: bool = False,
    replace: bool = True,
) -> Reply:
    """Edit the running configuration, or `source`, as `file.blockreplace` would, and load it.

    Example: salt edge1 net.blockreplace '! BEGIN' '! END' 'ntp server 192.0.2.7' test=True
    """

    def edit(text: str) -> str:
        body = block_body(content, append_newline)
        return replace_block(text, marker_start, marker_end, body, where)

    return _edit(ctx, source, edit, LoadOptions(commit=commit, debug=debug, replace=replace), test)


@execution("net.config_changed", effect="reads", on="device")
def config_changed(ctx: Context) -> list[bool | str]:
    """Tell whether the candidate differs from the running configuration, and if not, why.

    Example: salt edge1 net.config_changed
    """
    reply = compare_config(ctx)
    if not reply["result"]:
        return [False, reply["comment"]]
    return [True, ""] if reply["out"] else [False, "Configuration was not changed on the device."]


@execution("net.config_control", effect="writes", on="device")
def config_control(ctx: Context) -> list[bool | str]:
    """Commit the candidate if it differs. Give whether that was done, and if not, why.

    Example: salt edge1 net.config_control
    """
    if not (changed := config_changed(ctx))[0]:
        return changed
    reply = commit(ctx)
    return [reply["result"], reply["comment"]]


def _edit(
    ctx: Context, source: str | None, edit: Callable[[str], str], options: LoadOptions, test: bool
) -> Reply:
    source = source or "running"
    reply: Reply = ctx.call("net.config", source=source)
    if not reply["result"]:
        return reply
    if not reply["out"][source].strip():  # loading it would erase the device
        raise CommandError(f"The device gave an empty {source} configuration")
    return load(ctx, edit(reply["out"][source]), options, test)
