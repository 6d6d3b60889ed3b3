"""The kinds of input that a render has, and how each is looked at."""

import marshal
import os
from typing import Any, NamedTuple

from saltern.errors import UnknownFunctionError
from saltern.host.accounts import user_name
from saltern.registry import Context
from saltern.registry.functions import find_built_in
from saltern.registry.services import Files
from saltern.render.top import Rule, ThisMinion, assigned_labels

# A kind, and what was asked of it:
#   ("grains" | "pillar" | "opts", NAME)   one top-level key; without NAME, the list of keys
#   ("tree" | "files", METHOD, *ARGS)      of the render's own tree, or of the state tree
#   ("extensions", METHOD, KIND)           which of users' modules there are
#   ("function", KIND, NAME)               whether one of them supplies this function
#   ("target", TARGET, MATCHER)            whether a target of a pillar top file matches
#   ("call", NAME, ARGUMENTS)              a built-in function that `reads`
#   ("id",), ("labels",), ("user",)
Key = tuple[Any, ...]
Step = tuple[Key, bytes]  # with the digest of what was found

MAPPINGS = ("grains", "pillar", "opts")
SERVICES = ("tree", "files", "extensions")  # their answers are the same for every minion


class Answer(NamedTuple):
    """What a call gave during a check. A fresh render takes it, so that no call is made twice."""

    key: Key
    value: Any
    error: Exception | None = None


def call_key(name: str, args: Any, kwargs: Any) -> Key:
    """Raises ValueError unless the arguments are plain. Version 2 writes equal data alike."""
    return "call", name, marshal.dumps((list(args), dict(kwargs)), 2)


def make_call(ctx: Context, key: Key) -> Answer:
    function, retcode = find_built_in("modules", key[1]), ctx.retcode
    assert function, "this release has recorded it"
    try:
        return Answer(key, function.call(ctx, *marshal.loads(key[2])))
    except Exception as error:  # noqa: BLE001 - the fresh render raises it
        return Answer(key, None, error)
    finally:
        ctx.retcode = retcode


def observe(ctx: Context, tree: Files, kind: str, *asked: Any) -> Any:
    """Any input but a call, as it is now."""
    if kind in MAPPINGS:
        data = getattr(ctx, kind)  # read by `dict`'s own methods, which tell no listener
        if not asked:
            return list(dict.keys(data))
        return dict.get(data, asked[0], ...)
    if kind in SERVICES:
        return getattr(tree if kind == "tree" else getattr(ctx, kind), asked[0])(*asked[1:])
    if kind == "function":
        try:
            return ctx.extensions.find(*asked) is not None
        except UnknownFunctionError as error:
            return str(error)
    if kind == "target":
        return Rule("", asked[0], [], asked[1]).matches(ThisMinion(ctx), ctx.config.nodegroups)
    if kind == "labels":
        return ctx.shared(assigned_labels)
    return user_name(os.geteuid()) if kind == "user" else ctx.config.id
