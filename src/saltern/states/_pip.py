"""The calls that the pip and virtualenv states share."""

from collections.abc import Sequence
from typing import Any

from saltern.errors import StateError
from saltern.modules.pip.environment import Environment, normalize
from saltern.modules.pip.requests import Installer, Wanted
from saltern.ops import Call
from saltern.registry import ReadContext
from saltern.states._calls import ask, private_call, set_only

_SECRET = ("env_vars", "extra_args", "proxy", "index_url", "extra_index_url", "find_links")


def pip_call(ctx: ReadContext, function: str, environment: Environment, **more: Any) -> Call:
    return private_call(ctx, function, environment.given() | more, _SECRET)


def install_call(installer: Installer, wanted: Wanted, **more: Any) -> Call:
    sources = set_only(
        pkgs=_joined(wanted.packages),
        requirements=_joined(wanted.requirements),
        editable=_joined(wanted.editable),
    )
    keywords = sources | installer.index.given() | installer.options.given() | more
    return pip_call(installer.ctx, "pip.install", installer.environment, **keywords)


def listed_versions(ctx: ReadContext, listing: Call) -> dict[str, str]:
    """The answer of a `pip.list` call, by normalized name."""
    return normalized(ask(ctx, listing))


def normalized(versions: dict[str, str]) -> dict[str, str]:
    return {normalize(name): version for name, version in versions.items()}


def checked_output(returned: Any, failure: str) -> str:
    """The output in a result such as `pip.install` returns. A failure raises, in these words."""
    if not isinstance(returned, dict):  # a user's function
        if returned is False:
            raise StateError(f"{failure}: the function returned False")
        return ""
    streams = (str(returned.get(stream) or "").strip() for stream in ("stdout", "stderr"))
    output = "\n".join(filter(None, streams))
    if returned.get("retcode") or returned.get("result") is False:
        raise StateError(f"{failure}: {output or returned.get('comment', '')}")
    return output


def _joined(items: Sequence[str]) -> str | list[str]:
    """Salt passes text with commas, which cannot hold an item that has a comma itself."""
    return list(items) if any("," in item for item in items) else ",".join(items)
