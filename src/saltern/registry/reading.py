"""The context of code that may only read, such as a state function."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from saltern.config import Config
from saltern.errors import NotPermittedError
from saltern.registry.chunk import StateInfo

if TYPE_CHECKING:
    from saltern.host.reading import Host
    from saltern.ops import Contents
    from saltern.registry.context import Context, JobInfo
    from saltern.registry.functions import Function, Kind
    from saltern.registry.services import Files
    from saltern.secrecy.known import Secrets

T = TypeVar("T")


class ReadContext(Protocol):
    """The part of `Context` that changes nothing.

    A registered function that asks for this gets a `ReadOnly`, which has nothing more.
    """

    @property
    def config(self) -> Config: ...

    @property
    def opts(self) -> Mapping[str, Any]: ...

    @property
    def grains(self) -> dict[str, Any]: ...

    @property
    def pillar(self) -> dict[str, Any]: ...

    @property
    def files(self) -> "Files": ...

    @property
    def saltenv(self) -> str: ...

    @property
    def job(self) -> "JobInfo": ...

    @property
    def state(self) -> StateInfo | None: ...

    @property
    def host(self) -> "Host": ...

    @property
    def contents(self) -> "Contents": ...

    @property
    def secrets(self) -> "Secrets": ...

    @property
    def for_templates(self) -> "Context":
        """The whole context: a user's template may call any function, as in Salt."""

    def shared(self, make: Callable[["ReadContext"], T]) -> T: ...

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any: ...

    def find(
        self, name: str, kind: "Kind" = "modules", internal: bool = False
    ) -> "Function | None": ...

    def function(self, name: str, kind: "Kind" = "modules") -> "Function": ...


_READABLE = frozenset(name for name in vars(ReadContext) if not name.startswith("_"))


class ReadOnly:
    def __init__(self, ctx: "Context") -> None:
        self.__ctx = ctx

    @property
    def read_only(self) -> "ReadOnly":
        """For a state that has another one plan its work."""
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in _READABLE:
            raise AttributeError(f"A context that can only read has no '{name}'")
        return getattr(self.__ctx, name)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        ctx = self.__ctx
        if ctx.effect_of(name) == "writes":
            ctx.function(name)  # a name that does not exist has a better message
            raise NotPermittedError(f"'{name}' can change the host, so planning may not call it")
        return ctx.call_internal(name, *args, **kwargs)
