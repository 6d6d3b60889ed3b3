"""Users' functions, as the registry and the engine see them."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, wraps
from types import ModuleType
from typing import TYPE_CHECKING, Any

from saltern.compat.dunders import plain
from saltern.compat.runtime import Runtime
from saltern.errors import ArgumentError, StateError, did_you_mean
from saltern.host.readings import stop_sharing
from saltern.messages.peers import asking_minion
from saltern.registry import Context, Opaque, Outcome
from saltern.registry.functions import Effect

if TYPE_CHECKING:
    from inspect import Signature

_RESULT_KEYS = ("result", "comment", "changes", "warnings")


class UserFunction:
    effect: Effect = "writes"

    def __init__(
        self,
        runtime: Runtime,
        name: str,
        code: Callable[..., Any],
        module: ModuleType,
        provider: str,
        path: str,
    ) -> None:
        self.name, self.code, self.module, self.provider = name, code, module, provider
        self.doc = code.__doc__ or ""
        self.outputter: str | None = (
            vars(module).get("__outputter__", {}).get(name.partition(".")[2])
        )
        self._runtime, self._path = runtime, path

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run it. Whatever it raises becomes a UserCodeError."""
        stop_sharing()
        with self._runtime.running(self._path):
            return plain(self._noting_secrets(self.code(*args, **kwargs)))

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        self._check(args, kwargs)
        if ctx.job.function == self.name and self._takes_any_keyword:
            # Modules trust `__pub_id` to say which minion asked, so no caller may supply it.
            kwargs = {k: v for k, v in kwargs.items() if k != "__pub_id"} | _publication(ctx)
        try:
            return self(*args, **kwargs)
        finally:
            retcode = self._runtime.context.pop("retcode", None)
            if isinstance(retcode, int):
                ctx.retcode = int(retcode)

    def accepts(self, keyword: str) -> bool:
        return self._takes_any_keyword or keyword in self.keywords()

    def lacks(self, keyword: str) -> bool:
        return False

    def keywords(self) -> Collection[str]:
        parameters = self._signature.parameters.values()
        return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]

    @cached_property
    def unguarded(self) -> Callable[..., Any]:
        """For other users' code, which catches the very exceptions that this raises."""

        @wraps(self.code)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._runtime.importer.active():
                return self._noting_secrets(self.code(*args, **kwargs))

        return call

    def _noting_secrets(self, answer: Any) -> Any:
        """Other kinds have no secret answers, or their callers take note of them."""
        return answer

    @cached_property
    def _signature(self) -> "Signature":
        from inspect import signature

        return signature(self.code)

    @cached_property
    def _takes_any_keyword(self) -> bool:
        return any(each.kind is each.VAR_KEYWORD for each in self._signature.parameters.values())

    def _check(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Tell a wrong call from a TypeError inside the function."""
        if hasattr(self.code, "__wrapped__"):  # its decorator may add or drop arguments
            return
        for keyword in kwargs:
            if not self.accepts(keyword):
                hint = did_you_mean(keyword, self.keywords())
                raise ArgumentError(f"{self.name}: has no argument '{keyword}'.{hint}")
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"{self.name}: {error}") from None


class UserExecution(UserFunction):
    def _noting_secrets(self, answer: Any) -> Any:
        """A secret store's module gives only secrets. Its kin, such as `vault_db`, name theirs."""
        ctx, module = self._runtime.ctx, self.name.partition(".")[0]
        if module in ctx.config.secret_stores:
            ctx.secrets.add_fetched(plain(answer))
        elif module.partition("_")[0] in ctx.config.secret_stores:
            ctx.secrets.add_named(plain(answer))
        return answer


class UserState(UserFunction):
    """It cannot be planned, so it is one step that is told whether this is a dry run."""

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Opaque:
        self._check(args, kwargs)

        def run(ctx: Context, test: bool) -> Outcome:
            with self._runtime.in_state(test):
                self._initialise()
                return to_outcome(self.name, self(*args, **kwargs))

        return Opaque(run)

    def _initialise(self) -> None:
        """Call the module's `mod_init` before each of its states, until it answers True."""
        own = vars(self.module)
        if "mod_init" in own and not own.get("__initialised__"):
            with self._runtime.running(self._path):
                own["__initialised__"] = own["mod_init"](own["__low__"].copy())


def to_outcome(function: str, returned: Any) -> Outcome:
    """Check what a user's state returned. Only `result` is essential."""
    if not isinstance(returned, dict):
        raise StateError(f"{function} must return a dict with a 'result', not {returned!r:.100}")
    changes = returned.get("changes") or {}
    if not isinstance(changes, dict):
        raise StateError(
            f"{function} must return its 'changes' as a dict, not {changes!r:.100}",
            {"changes": changes},
        )
    if "result" not in returned:
        raise StateError(f"{function} returned no 'result'", changes)
    result = returned["result"]
    return Outcome(
        result=None if result is None else bool(result),
        comment="\n".join(_lines(returned.get("comment"))),
        changes=changes,
        warnings=_lines(returned.get("warnings")),
        extra={key: value for key, value in returned.items() if key not in _RESULT_KEYS},
    )


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    items = value if isinstance(value, list | tuple) else [value]
    return [
        each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in items
    ]


def _publication(ctx: Context) -> dict[str, Any]:
    """What Salt tells a job's own function about the job."""
    job = ctx.job
    facts = {"fun": job.function, "jid": job.jid, "pid": os.getpid(), "user": job.user}
    if ctx.opts["__cli"] == "salt-call":
        facts["tgt"] = "salt-call"
    facts["id"] = asking_minion(job.user)
    return {f"__pub_{key}": value for key, value in facts.items() if value}
