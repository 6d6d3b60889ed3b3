"""Everything that a signed-in stock node may ask for. Each becomes a message for the gate."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError, CommandError, NotPermittedError, PillarError, TargetError
from saltern.gateway import wire
from saltern.gateway.files import FileCommand, StockFileRequest
from saltern.gateway.minions import Minions
from saltern.gateway.reports import EventLoad, Return, split_arguments
from saltern.gateway.sessions import StockSessions
from saltern.gateway.signin import Node, NodeRequest
from saltern.gateway.syndics import SiteReturns, Syndics
from saltern.messages.base import Request
from saltern.messages.codec import pack, unpack_value
from saltern.messages.files import PushChunk
from saltern.messages.link import FetchPillar, GrainsChanged, RenderedPillar
from saltern.messages.mine import ChangeMine, Entry, Findings, ReadMine, parse_names, present
from saltern.messages.peers import PeerPublish, PeerResults, PeerRun

# A stock minion repeats a request after 60 s, which would run a peer's job twice.
LONGEST_PEER_WAIT = 50.0
_UNCOLLECTED_JOBS = 16
_SYSFS_SIZE = 4096  # the size that every file in /sys claims, though it holds less


class _Bare(Struct):
    pass


class _Pillar(Struct):
    grains: dict[Any, Any]
    saltenv: str | None = None
    pillarenv: str | None = None
    pillar_override: dict[str, Any] | None = None
    ext: Any = None


class _Tops(Struct):
    opts: dict[Any, Any] = {}


class _Mine(Struct):
    data: dict[str, Any]
    clear: Any = False


class _MineDelete(Struct):
    fun: str


class _MineGet(Struct):
    tgt: str | list[str]
    fun: str | list[str]
    tgt_type: str = "glob"


class _Peer(Struct):
    fun: str
    arg: list[Any] = []
    tgt: str | list[str] = ""
    tgt_type: str = "glob"
    ret: str | None = None
    tmo: float = 5


class _Collect(Struct):
    jid: str


class _Push(Struct):
    path: list[Any]
    data: Any
    loc: int
    size: int = 0


class Commands:
    def __init__(
        self, config: MasterConfig, sessions: StockSessions, minions: Minions, syndics: Syndics
    ) -> None:
        self._config, self._sessions = config, sessions
        self._minions, self._syndics = minions, syndics
        self._table: dict[str, tuple[type, Callable[[Node, Any], Awaitable[Any]]]] = {
            "_return": (Return, minions.take_return),
            "_syndic_return": (SiteReturns, syndics.take_returns),
            "_minion_event": (EventLoad, self._events),
            "_pillar": (_Pillar, self._pillar),
            "_master_tops": (_Tops, self._tops),
            "_mine": (_Mine, self._mine),
            "_mine_get": (_MineGet, self._mine_get),
            "_mine_delete": (_MineDelete, lambda n, r: self._ask(n, ChangeMine(delete=[r.fun]))),
            "_mine_flush": (_Bare, lambda node, _: self._ask(node, ChangeMine(clear=True))),
            "_file_recv": (_Push, self._push),
            "_register_resources": (_Bare, _ignore),
            "minion_pub": (_Peer, self._publish),
            "pub_ret": (_Collect, _collect),
            "minion_runner": (_Peer, self._run),
            **dict.fromkeys(get_args(FileCommand), (StockFileRequest, self._ask)),
        }

    async def answer(self, request: NodeRequest) -> Any:
        if not (entry := self._table.get(request.command)):
            raise NotPermittedError(f"the gateway does not offer {request.command!r:.80}")
        return await entry[1](request.node, wire.typed(request.load, entry[0]))

    async def _ask(self, node: Node, request: Request, answer_type: Any = Any) -> Any:
        answer = await (await self._sessions.for_requests(node)).ask(request, answer_type)
        return True if answer is None else answer

    async def _events(self, node: Node, load: EventLoad) -> bool:
        receiver = self._syndics if load.pretag and load.events else self._minions
        await receiver.take_events(node, load.events or [load])
        return True

    async def _pillar(self, node: Node, load: _Pillar) -> Any:
        """Report a failure in `_errors`: a stock minion would accept an empty pillar as valid."""
        if load.ext:
            return {"_errors": ["The master does not render ext_pillar on demand"]}
        request = FetchPillar(pack(load.grains), load.saltenv, load.pillarenv, load.pillar_override)
        node.pillarenv = node.pillarenv or [load.pillarenv]
        request.is_usual = not request.override and node.pillarenv == [load.pillarenv]
        if session := self._sessions.current.get((node.id, "minion")):
            session.to_master(GrainsChanged(request.grains))
        try:
            return unpack_value((await self._ask(node, request, RenderedPillar)).data)
        except PillarError as error:
            return {"_errors": error.problems}

    async def _tops(self, node: Node, load: _Tops) -> Any:
        if not self._config.master_tops:
            return {}
        request = FetchPillar(pack(load.opts.get("grains", {})), is_usual=False, wants_data=False)
        return (await self._ask(node, request, RenderedPillar)).tops

    async def _mine(self, node: Node, load: _Mine) -> Any:
        entries = {name: _entry(value) for name, value in load.data.items()}
        return await self._ask(node, ChangeMine(entries, clear=bool(load.clear)))

    async def _mine_get(self, node: Node, load: _MineGet) -> Any:
        request = ReadMine(load.tgt, parse_names(load.fun), load.tgt_type)
        return present(await self._ask(node, request, Findings), load.fun)

    async def _push(self, node: Node, load: _Push) -> Any:
        """Salt does not mark the last chunk, so a file ends at the size that it first had."""
        path, data = b"/".join(map(wire.as_bytes, load.path)), wire.as_bytes(load.data)
        is_last = load.loc + len(data) >= load.size or (load.size, load.loc) == (_SYSFS_SIZE, 0)
        try:
            return await self._ask(node, PushChunk("", path, load.size, load.loc, data, is_last))
        except (ArgumentError, CommandError, NotPermittedError) as error:
            # This is logged and answered with False. Any other error makes the minion try again.
            raise NotPermittedError(f"cp.push of {path!r:.200}: {error}") from None

    async def _publish(self, node: Node, load: _Peer) -> Any:
        """Reply only when the job has ended, so that the minion's first poll finds every result."""
        returners = load.ret.split(",") if load.ret else []
        wait = min(max(load.tmo, 1), LONGEST_PEER_WAIT)
        args, kwargs = _arguments(load.arg)
        request = PeerPublish(load.tgt, load.fun, args, kwargs, load.tgt_type, returners, wait)
        try:
            outcome: PeerResults = await self._ask(node, request, PeerResults)
        except (NotPermittedError, TargetError):
            return {}
        if not (returned := [result for result in outcome.results if result.returned]):
            return {}
        node.peer_results[jid := returned[0].jid] = {
            each.minion: {"ret": each.shown(), "retcode": each.retcode, "success": each.ok}
            for each in returned
        }
        if len(node.peer_results) > _UNCOLLECTED_JOBS:
            del node.peer_results[next(iter(node.peer_results))]
        return {"jid": jid, "minions": [each.minion for each in returned]}

    async def _run(self, node: Node, load: _Peer) -> Any:
        request = PeerRun(load.fun, *_arguments(load.arg), LONGEST_PEER_WAIT)
        try:
            return await (await self._sessions.for_requests(node)).ask(request)
        except NotPermittedError:
            return {}
        except CommandError as error:
            return f"ERROR: {error}"


async def _collect(node: Node, load: _Collect) -> dict[str, Any]:
    return node.peer_results.pop(load.jid, {})


async def _ignore(_: Node, __: _Bare) -> bool:
    return True


def _entry(value: Any) -> Entry:
    if not (isinstance(value, dict) and "__saltmine_acl__" in value):
        return Entry(pack(value))
    allowed = value.get("allow_tgt") or "", value.get("allow_tgt_type") or "glob"
    return Entry(pack(value.get("__data__")), *allowed)


def _arguments(words: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Parse a peer's `key=value` words here, as Salt does, so that permissions can check them."""
    given, kwargs = split_arguments(words)
    args = []
    for word in given:
        more, named = parse_arguments([word]) if isinstance(word, str) else ([word], {})
        args += more
        kwargs |= named
    return args, kwargs
