"""The inputs of a render, and whether they are still the same."""

from hashlib import blake2b
from typing import Any

from msgspec import Struct, structs

from saltern.errors import SalternError
from saltern.messages.codec import unpack
from saltern.registry import Context
from saltern.render.top import assigned_labels

# A kind, and what was asked of it:
#   ("grains" | "pillar" | "opts", NAME)       one top-level key; without NAME, the list of keys
#   ("find" | "content" | "walk", PATH, ENV)   a file's size and mode, its bytes, or a listing
#   ("call", NAME, PACKED_ARGUMENTS)           a function that `reads`
#   ("environments",), ("config",), ("id",), ("labels",)
Key = tuple[Any, ...]

MAPPINGS = ("grains", "pillar", "opts")

# The settings that renderers and `data` functions read from `ctx.config`, and not from `opts`.
_SETTINGS = (
    *("allow_undefined", "backup_mode", "default_top", "disable_", "env_order", "jinja_"),
    *("lock_saltenv", "master_tops", "nodegroups", "pillar_m", "pillar_raise", "pillarenv"),
    *("providers", "renderer", "saltenv", "secret_", "state_auto", "state_top", "top_file_"),
    *("user", "whitelist_"),
)


class Inputs(Struct):
    """It holds digests and no values, but for the arguments of calls."""

    digests: dict[Key, bytes] = {}
    unrepeatable: list[str] = []  # the calls that cannot be made again just to compare

    def hold_for(self, ctx: Context) -> bool:
        """Whether `ctx` has all the same inputs. Calls are made again, in their order."""
        return not self.unrepeatable and all(
            observe(ctx, key) == digest for key, digest in self.digests.items()
        )

    def files(self) -> set[tuple[str, str]]:
        """The path and environment of each file that was read or looked for."""
        return {key[1:] for key in self.digests if key[0] in ("find", "content")}


def fingerprint(value: Any) -> bytes:
    """Unlike `==`, it tells 1 from True, and one order of keys from another."""
    return blake2b(ascii(value).encode(), digest_size=16).digest()


def observe(ctx: Context, key: Key) -> bytes:
    """The digest of one input as it is now."""
    try:
        return fingerprint(_value(ctx, *key))
    except (SalternError, OSError) as error:
        return fingerprint(error)


def _value(ctx: Context, kind: str, *asked: Any) -> Any:
    if kind in MAPPINGS:
        data = getattr(ctx, kind)  # read by `dict`'s own methods, which tell no listener
        return dict.get(data, asked[0], ...) if asked else list(dict.keys(data))
    if kind == "call":
        args, kwargs = unpack(asked[1])
        return ctx.call_internal(asked[0], *args, **kwargs)
    if kind == "config":
        settings = structs.asdict(ctx.config)
        return [value for name, value in settings.items() if name.startswith(_SETTINGS)]
    if kind == "user":
        return ctx.config.user  # a preview knows the host's, and has it in its situation
    if kind == "id":
        return ctx.config.id
    if kind == "labels":
        return ctx.shared(assigned_labels)
    files = getattr(ctx.files, "unrecorded", ctx.files)
    return getattr(files, "digest" if kind == "content" else kind)(*asked)
