"""A context that stands for a host somewhere else, made from what is known of that host.

    ctx = offsite_context(master_config, Host("web1", grains), files, pillar)
    program = compile_highstate(ctx)    # in `preview.compiling`

Only `data` functions run in it. Whatever needs the host itself raises `NeedsHost`.
"""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, structs

from saltern.config import Config, MinionConfig
from saltern.dialect.merging import copy_data
from saltern.messages.link import TREE_SETTINGS
from saltern.modules.config import implied_settings
from saltern.registry import Context
from saltern.registry.functions import BuiltIn, Function, Kind
from saltern.registry.salt_names import module_in_file
from saltern.registry.services import Files, Node
from saltern.render.inputs import Call
from saltern.render.inputs.record import Key
from saltern.render.inputs.recorder import Recorder
from saltern.secrecy import MASK
from saltern.secrecy.known import Secrets

T = TypeVar("T")

_VIRTUAL_NAME = re.compile(r"""(?m)^__virtualname__\s*=\s*['"](\w+)""")


class Host(Struct, frozen=True):
    id: str
    grains: dict[Any, Any]
    settings: dict[Any, Any] = {}  # as it reported them; the others have their defaults
    labels: dict[str, str] = {}


class NeedsHost(BaseException):
    """A render needs what is not known here, and says what.

    It is no Exception, which a render would report as a fault of the tree and go on from.
    """


def offsite_context(
    master: Config,
    host: Host,
    files: Files,
    pillar: dict[str, Any],
    tops: dict[str, list[str]] | None = None,
) -> Context:
    """`tops` is what `master_tops` gives the host. The context takes over `pillar`."""
    config = host_config(master, host)
    node = _Node(master, host, tops or {})
    # The host chose its paths, so nothing here may use them.
    ctx = Context(structs.replace(config, cachedir=master.cachedir), cast(Node, node))
    withheld = {key: MASK for key, value in host.settings.items() if value == MASK}
    ctx.opts = copy_data(Context(config, ctx.node).opts) | withheld | {"__cli": "salt-minion"}
    ctx.grains = copy_data(host.grains) | {"id": host.id}
    ctx.pillar, ctx.files = pillar, files
    ctx.opts["test"] = config.test or any(data.get("test") is True for data in (ctx.grains, pillar))
    ctx.extensions = _UnloadedCode(files)
    if not config.user:
        ctx.shared(implied_settings)["user"] = host.grains.get("username", "root")
    _Offsite(ctx)
    return ctx


def host_config(master: Config, host: Host) -> MinionConfig:
    own = {key: value for key, value in host.settings.items() if value not in (MASK, None)}
    sent = {name: getattr(master, name) for name in TREE_SETTINGS if name in master.raw}
    config = _convert(own) or MinionConfig(**_each_that_fits(own))
    raw = {key: value for key, value in host.settings.items() if key != "conf_file"}
    return structs.replace(config, **sent, id=host.id, raw=raw)


def _convert(settings: dict[str, Any]) -> MinionConfig | None:
    try:
        return msgspec.convert(settings, MinionConfig, strict=False)
    except msgspec.ValidationError:
        return None


def _each_that_fits(settings: dict[str, Any]) -> dict[str, Any]:
    """A host may have another release, or use a looser spelling."""
    known = settings.keys() & set(MinionConfig.__struct_fields__)
    return {key: getattr(one, key) for key in known if (one := _convert({key: settings[key]}))}


class _Node:
    """The part of a `Node` that `data` functions use, once the context has its data."""

    def __init__(self, master: Config, host: Host, tops: dict[str, list[str]]) -> None:
        self.secrets = Secrets(master)
        self._host, self._tops = host, tops

    def labels(self, ctx: Context) -> dict[str, str]:
        return self._host.labels

    def tops(self, ctx: Context) -> dict[str, list[str]]:
        return self._tops


class _Offsite(Recorder):
    def call(self, call: Call, run: Callable[[], T]) -> T:
        raise NeedsHost(call.name)

    def note(self, key: Key) -> None:
        super().note(key)
        if key[0] == "opts" and key[1:] and dict.get(self.ctx.opts, key[1]) == MASK:
            raise NeedsHost(f"the setting '{key[1]}', which stays on the host")


class _UnloadedCode:
    """Users' modules in the tree, known by their files' names and never loaded."""

    def __init__(self, files: Files) -> None:
        self._files = files

    @cached_property
    def _modules(self) -> dict[str, dict[str, str]]:
        return {kind: self._list(kind) for kind in ("modules", "states", "renderers")}

    def _list(self, kind: Kind) -> dict[str, str]:
        found: dict[str, str] = {}
        for saltenv in self._files.environments():
            for path in self._files.walk(f"_{kind}", saltenv).files:
                if path.endswith(".py"):
                    name = os.path.splitext(path.split("/")[1])[0]
                    text = self._files.read(path, saltenv).decode(errors="replace")
                    names = [name, module_in_file(kind, name), *_VIRTUAL_NAME.findall(text)]
                    found |= dict.fromkeys(names, path)
        return found

    def sources(self, kind: str) -> dict[str, str]:
        return self._modules.get(kind, {})

    def find(self, kind: Kind, name: str) -> Function | None:
        """Any function may be in a user's module, in place of a built-in one too."""
        return BuiltIn(name, _never_runs) if name.partition(".")[0] in self.sources(kind) else None

    def names(self, kind: Kind) -> list[str]:
        return [f"{module}.*" for module in self.sources(kind)]

    def namespace(self) -> dict[str, Any]:
        raise NeedsHost("Python")

    def reload(self) -> None:
        """Nothing was loaded."""


def _never_runs(ctx: Context, *args: Any, **kwargs: Any) -> None:
    raise NeedsHost("a custom module")
