"""`master_tops`: SLS names from programs and users' `_tops`, beside those of the top files."""

from collections.abc import Mapping
from typing import Any

from saltern.dialect.merging import copy_data
from saltern.errors import TreeError
from saltern.logs import Log
from saltern.pillar.rendering import SetupError, describe_error, plain_id
from saltern.registry import Context
from saltern.render.inputs.mapping import unwatched
from saltern.render.top import Matches, add_master_tops

log = Log(__name__)


def tops_for(ctx: Context) -> Matches:
    """Ask each source about the minion that `ctx` was made for.

    Raises TreeError if one fails, since a highstate that lacks its part would pass for a whole one.
    """
    matches: Matches = {}
    for name in ctx.config.master_tops:
        try:
            matches = add_master_tops(matches, _checked(_ask(ctx, name)))
        except SetupError as error:
            raise TreeError(f"The master_tops source '{name}' failed: {error}") from None
        except (Exception, SystemExit) as error:  # noqa: BLE001 - users' code may raise anything
            log.error("master_tops '%s', for %s: %s", name, ctx.config.id, describe_error(error))
            raise TreeError(
                f"The master_tops source '{name}' failed. The log where it ran has the details."
            ) from None
    return matches


def _ask(ctx: Context, name: str) -> Any:
    if name in ctx.config.disable_tops:
        raise SetupError("disable_tops disables it")
    if own := ctx.extensions.find("tops", f"{name}.top"):
        grains = unwatched(ctx.grains)
        opts = copy_data(ctx.opts) | {"id": ctx.config.id, "grains": grains}
        return own.call(ctx, [], {"opts": opts, "grains": grains})
    if name == "ext_nodes":
        return _ext_nodes(ctx, str(ctx.config.master_tops[name]))
    raise SetupError("it is neither built in nor synced from a _tops folder")


def _ext_nodes(ctx: Context, command: str) -> Any:
    """Run a node classifier with the id as its last argument, and read Puppet's format."""
    import shlex

    from saltern.dialect.yaml import load_yaml
    from saltern.pillar.sources.commands import output_of

    output = output_of([*shlex.split(command), plain_id(ctx)], ctx.config)
    node = load_yaml(output, "the command's output") or {}
    if not isinstance(node, dict):
        raise SetupError("it did not print a mapping with 'classes'")
    classes = node.get("classes")
    names = list(classes) if isinstance(classes, dict) else classes
    return {node.get("environment") or "base": names} if names else {}


def _checked(answer: Any) -> Matches:
    answer = answer or {}
    if not isinstance(answer, Mapping) or not all(isinstance(v, list) for v in answer.values()):
        raise SetupError("it did not give a list of SLS names for each environment")
    return {str(env): list(map(str, names)) for env, names in answer.items()}
