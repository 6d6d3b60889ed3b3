"""`nodegroups`: a list of the nodegroups that the minion is in."""

from saltern.pillar.rendering import Data, Rendering
from saltern.render.top import ThisMinion
from saltern.targeting.expression import parse_target


def nodegroups(render: Rendering, pillar_name: str | None = None) -> Data:
    names = [name for name in render.config.nodegroups if is_in_nodegroup(render, name)]
    return {pillar_name or "nodegroups": names}


def is_in_nodegroup(render: Rendering, name: str) -> bool:
    target = parse_target(name, "nodegroup", render.config.nodegroups)
    return target.matches(ThisMinion(render.ctx))
