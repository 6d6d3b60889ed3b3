"""Taking text through a device's candidate configuration: load, compare, then commit or discard."""

import re
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.modules.file.sources import fetch_source
from saltern.modules.proxy.access import DeviceError, Reply, device_of, napalm_call
from saltern.registry import ArgumentGroup, Context

# Salt keeps these times on the proxy, which is no safeguard once the device is cut off from it.
UNSUPPORTED = ("commit_in", "commit_at", "revert_at", "commit_jid")


class LoadOptions(ArgumentGroup, frozen=True, kw_only=True):
    commit: bool = True
    debug: bool = False
    replace: bool = False
    revert_in: Any = None


class Templates(ArgumentGroup, frozen=True, kw_only=True):
    template_source: str | None = None
    template_hash: Any = None
    template_hash_name: Any = None
    template_engine: str = "jinja"
    saltenv: str | None = None
    skip_verify: bool = False
    context: Any = None
    defaults: Any = None


class DriverTemplate(Struct, frozen=True):
    """One of the templates that come with a NAPALM driver."""

    name: str
    variables: dict[str, Any]


class _Progress(Struct):
    diff: str | None = None
    was_loaded: bool = False


def load(ctx: Context, text: str | DriverTemplate, options: LoadOptions, test: bool) -> Reply:
    """Whatever fails, the candidate is discarded. Only `commit=False` leaves one behind."""
    revert_in, progress = revert_seconds(options.revert_in), _Progress()
    reply: Reply = {"result": True, "loaded_config": text if options.debug else ""}
    try:
        reply["comment"] = _load(ctx, text, options, test, revert_in, progress)
    except DeviceError as error:
        reply |= {"result": False, "comment": str(error)}
        if progress.was_loaded:
            reply["comment"] += f"\n{_discard_after_failure(ctx)}"
    if reply["result"] and revert_in and progress.diff and options.commit and not test:
        reply["commit_id"] = ctx.job.jid
    return reply | {"diff": progress.diff, "already_configured": progress.diff == ""}


def load_driver_template(
    ctx: Context, name: str, test: bool, commit: bool, **variables: Any
) -> Reply:
    return load(ctx, DriverTemplate(name, variables), LoadOptions(commit=commit), test)


def _load(
    ctx: Context,
    text: str | DriverTemplate,
    options: LoadOptions,
    test: bool,
    revert_in: int,
    progress: _Progress,
) -> str:
    device = device_of(ctx)
    device.handle("napalm")  # a device that is down has nothing to discard
    progress.was_loaded = True
    if isinstance(text, DriverTemplate):
        device.call("napalm", "load_template", text.name, **text.variables)
    else:
        method = "load_replace_candidate" if options.replace else "load_merge_candidate"
        device.call("napalm", method, config=text)
    progress.diff = diff = str(device.call("napalm", "compare_config") or "")
    if test or (options.commit and not diff):
        device.call("napalm", "discard_config")
        return "Configuration discarded." if test else "Already configured."
    if not options.commit:
        return ""
    if not revert_in:
        device.call("napalm", "commit_config")
        return ""
    device.call("napalm", "commit_config", revert_in=revert_in)
    return (
        f"The commit ID is: {ctx.job.jid}.\nThe device will revert it in {revert_in} s, unless you "
        f"run: net.confirm_commit {ctx.job.jid}"
    )


def _discard_after_failure(ctx: Context) -> str:
    discarded = napalm_call(ctx, "discard_config")
    if discarded["result"]:
        return "Configuration discarded."
    return f"The candidate will be discarded at the next connection. {discarded['comment']}"


def revert_seconds(value: Any) -> int:
    """Read `5m`, `1h30m` or `90s`. As in Salt, a bare number is minutes."""
    if value is None:
        return 0
    found = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)(?:m|$))?(?:(\d+)s)?", str(value))
    hours, minutes, seconds = map(int, found.groups("0")) if found else (0, 0, 0)
    if not (total := hours * 3600 + minutes * 60 + seconds):
        raise ArgumentError(f"'revert_in' must be a time such as 5m or 1h30m, not {value!r}")
    return total


def render(ctx: Context, names: Any, how: Templates, variables: dict[str, Any]) -> str:
    """The inline template or else the named ones, rendered and joined."""
    from saltern.dialect.text import decode_text
    from saltern.render.renderer import state_renderer

    if not all(isinstance(each or {}, dict) for each in (how.defaults, how.context)):
        raise ArgumentError("'context' and 'defaults' must be mappings")
    variables = {**(how.defaults or {}), **(how.context or {}), **variables}
    saltenv, renderer = how.saltenv or ctx.saltenv, ctx.shared(state_renderer)

    def rendered(text: str, file: str) -> str:
        return renderer.template(text, file, saltenv, variables, how.template_engine)

    if how.template_source:
        return rendered(how.template_source, "template_source")
    if not names:
        raise ArgumentError("Give 'template_name' or 'template_source'")
    parts = []
    for index, name in enumerate(names if isinstance(names, list) else [names]):
        source = fetch_source(
            ctx,
            name,
            _nth(how.template_hash, index),
            how.skip_verify,
            source_hash_name=_nth(how.template_hash_name, index),
            saltenv=saltenv,
        )
        file = getattr(source, "path", source.url)
        parts.append(rendered(decode_text(source.read(), file), file))
    return "".join(part if part.endswith("\n") else f"{part}\n" for part in parts)


def _nth(given: Any, index: int) -> str | None:
    value = (given[index:] or [None])[0] if isinstance(given, list) else given
    return None if value is None else str(value)
