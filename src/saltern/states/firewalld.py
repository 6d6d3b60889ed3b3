"""firewalld's zones and services. The permanent settings are changed, and then loaded."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from saltern.errors import ArgumentError
from saltern.modules.firewalld import comparing
from saltern.modules.firewalld.zones import FORWARD_KEYS
from saltern.ops import Answer, Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.registry.types import Texts
from saltern.states._calls import ask
from saltern.states._readiness import once_ready


class _Listed(NamedTuple):
    """A setting that is a list: its key in `changes`, and the functions behind it."""

    key: str
    getter: str
    adder: str
    remover: str
    covers: Callable[[str], comparing.Covered] = comparing.exact


_ZONE_LISTS = {
    "block_icmp": _Listed("icmp_types", "list_icmp_block", "block_icmp", "allow_icmp"),
    "ports": _Listed("ports", "list_ports", "add_port", "remove_port", comparing.ports),
    "port_fwd": _Listed("port_fwd", "list_port_fwd", "add_port_fwd", "remove_port_fwd"),
    "services": _Listed("services", "list_services", "add_service", "remove_service"),
    "interfaces": _Listed("interfaces", "get_interfaces", "add_interface", "remove_interface"),
    "sources": _Listed("sources", "get_sources", "add_source", "remove_source", comparing.source),
    "rich_rules": _Listed(
        "rich_rules", "get_rich_rules", "add_rich_rule", "remove_rich_rule", comparing.rich_rule
    ),
}
_SERVICE_PORTS = _Listed(
    "ports", "get_service_ports", "add_service_port", "remove_service_port", comparing.ports
)
_SERVICE_PROTOCOLS = _Listed(
    "protocols", "get_service_protocols", "add_service_protocol", "remove_service_protocol"
)
_FORWARD_FIELDS = [FORWARD_KEYS[key] for key in ("port", "toport", "proto", "toaddr")]


class ZoneLists(ArgumentGroup, frozen=True, kw_only=True):
    block_icmp: Texts = ()
    prune_block_icmp: bool = False
    ports: Texts = ()
    prune_ports: bool = False
    port_fwd: Texts = ()
    prune_port_fwd: bool = False
    services: Texts = ()
    prune_services: bool = False
    interfaces: Texts = ()
    prune_interfaces: bool = False
    sources: Texts = ()
    prune_sources: bool = False
    rich_rules: Texts = ()
    prune_rich_rules: bool = False


@state("firewalld.present")
def present(
    ctx: ReadContext,
    name: str,
    lists: ZoneLists,
    default: bool = False,
    masquerade: bool | None = None,
) -> Plan:
    """Keep a zone with these settings. Each `prune_` argument removes what its list lacks.

    An item of `port_fwd` is `PORT:TO_PORT:PROTOCOL`, with `:TO_ADDRESS` for another host.

    Example:
        public:
          firewalld.present:
            - services: [ssh, https]
            - prune_services: True
            - ports: [8080/tcp]
    """

    def plan() -> Plan:
        edits = _Edits(ctx, name, permanent=True)
        edits.create("get_zones", "new_zone")
        for argument, listed in _ZONE_LISTS.items():
            edits.keep(listed, getattr(lists, argument), getattr(lists, f"prune_{argument}"))
        if masquerade is not None:
            old, seen = edits.look("get_masquerade", False)
            if old != masquerade:
                verb, word = ("add", "set") if masquerade else ("remove", "disabled")
                told = {"masquerade": {"old": old, "new": f"Masquerading successfully {word}."}}
                edits.add(edits.call(f"{verb}_masquerade", name), seen, told)
        edits.reload()
        if default:  # last, so that the zone gets traffic only once it is complete
            edits.make_default()
        return edits.plan()

    return once_ready(plan, f"Configuration for '{name}' will change.")


@state("firewalld.service")
def service(ctx: ReadContext, name: str, ports: Texts = (), protocols: Texts = ()) -> Plan:
    """Keep a service with exactly these ports and protocols.

    Example:
        saltmaster:
          firewalld.service:
            - ports: [4505/tcp, 4506/tcp]
    """

    def plan() -> Plan:
        edits = _Edits(ctx, name)
        edits.create("get_services", "new_service")
        edits.keep(_SERVICE_PORTS, ports, prune=True)
        edits.keep(_SERVICE_PROTOCOLS, protocols, prune=True)
        edits.reload()
        return edits.plan()

    return once_ready(plan, f"Configuration for '{name}' will change.")


class _Edits:
    """Gathers the steps for one zone or service. `keywords` go to each function about it."""

    def __init__(self, ctx: ReadContext, name: str, **keywords: Any) -> None:
        self._ctx, self._name, self._keywords = ctx, name, keywords
        self._steps: list[Step] = []
        self._is_new = False

    def plan(self) -> Plan:
        return Plan(self._steps, f"'{self._name}' is already in the desired state.")

    def call(self, function: str, *args: Any) -> Call:
        return Call.of(f"firewalld.{function}", *args, **self._keywords)

    def look(self, getter: str, when_new: Any) -> tuple[Any, Answer | None]:
        if self._is_new:
            return when_new, None
        call = self.call(getter, self._name)
        answer = ask(self._ctx, call)
        return answer, call.answering(answer)

    def add(self, call: Call, seen: Answer | None, changes: dict[str, Any]) -> None:
        predicted = Change(f"Configuration for '{self._name}' will change.", changes)
        done = Change(f"'{self._name}' was configured.", changes)
        self._steps.append(Step(op=call, expect=seen, predicted=predicted, done=done, group="edit"))

    def create(self, lister: str, creator: str) -> None:
        listing = self.call(lister)
        if self._name not in (names := ask(self._ctx, listing)):
            self._is_new = True
            creation = Call.of(f"firewalld.{creator}", self._name, restart=False)
            changes = {self._name: {"old": names, "new": self._name}}
            self.add(creation, listing.answering(names), changes)

    def keep(self, listed: _Listed, wanted: Sequence[str], prune: bool) -> None:
        if not (wanted or prune):
            return
        old, seen = self.look(listed.getter, [])
        current = old
        if listed.key == "port_fwd":
            current = [":".join(each[field] for field in _FORWARD_FIELDS) for each in old]
            wanted = [_whole_forward(each) for each in wanted]
        allowed = set().union(*map(listed.covers, wanted))
        kept = [item for item in current if not prune or listed.covers(item) <= allowed]
        edits = [(listed.remover, item) for item in current if item not in kept]
        covered = set().union(*map(listed.covers, kept))
        for item in wanted:
            if not listed.covers(item) <= covered:
                covered |= listed.covers(item)
                edits.append((listed.adder, item))
        # The engine joins the steps' lists, so `new` is right even if a step fails.
        told = {"old": old, "new": [_shown(listed, item) for item in kept]}
        for function, item in edits:
            if function == listed.adder:
                told["new"].append(_shown(listed, item))
            self.add(self.call(function, *self._arguments(listed, item)), seen, {listed.key: told})
            told, seen = {"new": []}, None

    def _arguments(self, listed: _Listed, item: str) -> list[str]:
        if listed.key == "services":
            return [item, self._name]
        return [self._name, *(item.split(":", 3) if listed.key == "port_fwd" else [item])]

    def reload(self) -> None:
        """In a group of its own: what was stored before a failure must be loaded too."""
        if self._steps:
            self._steps.append(Step(op=Call.of("firewalld.reload_rules"), group="reload"))

    def make_default(self) -> None:
        getter = Call.of("firewalld.default_zone")
        if (old := ask(self._ctx, getter)) != self._name:
            changes = {"default": {"old": old, "new": self._name}}
            setter = Call.of("firewalld.set_default_zone", self._name)
            self.add(setter, getter.answering(old), changes)
            self._steps[-1] = structs.replace(self._steps[-1], group="")  # any failure stops it


def _whole_forward(item: str) -> str:
    if item.count(":") < 2:
        raise ArgumentError(f"Invalid port_fwd {item!r}: give PORT:TO_PORT:PROTOCOL[:TO_ADDRESS]")
    return item if item.count(":") > 2 else f"{item}:"


def _shown(listed: _Listed, item: str) -> Any:
    if listed.key == "port_fwd":
        return dict(zip(_FORWARD_FIELDS, item.split(":", 3), strict=True))
    return item
