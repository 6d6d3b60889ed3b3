"""The node of `saltern check`, on which built-in functions do not change the host."""

from collections.abc import Mapping, Sequence
from typing import Any

from saltern.compat import UserCode
from saltern.compat.standalone import Standalone
from saltern.config import Config
from saltern.errors import CommandError, LinkError
from saltern.registry import Context
from saltern.registry.functions import BuiltIn, Function, Kind, find_built_in


class ReadOnlyNode(Standalone):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.warnings: set[str] = set()  # about the calls that got an empty answer

    def extensions(self, ctx: Context) -> UserCode:
        return _ReadOnlyCode(ctx, self.warnings)


def may_run(function: BuiltIn) -> bool:
    # Rendering is allowed: the check renders the tree anyway, and judges each call in a template.
    return function.effect != "writes" or function.only_renders


class _ReadOnlyCode(UserCode):
    """Users' code is asked for a function first, so this can replace a built-in one."""

    def __init__(self, ctx: Context, warnings: set[str]) -> None:
        super().__init__(ctx)
        self._warnings = warnings

    def find(self, kind: Kind, name: str) -> Function | None:
        real = find_built_in(kind, name) if kind == "modules" else None
        if not real or real.effect == "data":
            return super().find(kind, name)
        guarded = _Guarded(real, self._warnings)
        return (super().find(kind, name) or guarded) if may_run(real) else guarded


class _Guarded(BuiltIn):
    def __init__(self, real: BuiltIn, warnings: set[str]) -> None:
        super().__init__(real.name, real.code, effect=real.effect, unsupported=real.unsupported)
        self._real, self._warnings = real, warnings

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not may_run(self._real):
            return self._empty_answer(
                "could change this host. It was not run and gave an empty answer; "
                "--run-commands runs it."
            )
        if self.name.startswith("pkg.") and "refresh" in self.keywords():
            # Refreshing the package lists counts as reading, but is more than a check should do.
            kwargs = {**kwargs, "refresh": False}
        try:
            return self._real.call(ctx, args, kwargs)
        except (CommandError, LinkError, OSError) as error:
            if self.effect != "reads":
                raise
            # This host may lack a file, program or daemon that the tree's own hosts have.
            return self._empty_answer(f"failed on this host and gave an empty answer: {error}")

    def _empty_answer(self, reason: str) -> Any:
        self._warnings.add(f"A template calls {self.name}, which {reason}")
        if self.name.endswith("_all"):
            return {"pid": 0, "retcode": 0, "stdout": "", "stderr": ""}
        return 0 if self.name.endswith("retcode") else ""
