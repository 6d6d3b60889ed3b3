"""A node on which built-in functions do not change the host."""

from collections.abc import Mapping, Sequence
from typing import Any

from saltern.compat import UserCode
from saltern.compat.dunders import plain
from saltern.compat.standalone import Standalone
from saltern.config import Config
from saltern.dialect.merging import copy_data
from saltern.errors import CommandError, LinkError
from saltern.messages.codec import pack, unpack_value
from saltern.registry import Context
from saltern.registry.functions import (
    BuiltIn,
    Effect,
    Function,
    Kind,
    built_in_modules,
    built_in_names,
    find_built_in,
)

_FINISHED = {"pid": 0, "retcode": 0, "stdout": "", "stderr": ""}
# What a call that was not made answers, by the end of its name. Any other answers "".
EMPTY_ANSWERS = {"_all": _FINISHED, "cmd.script": _FINISHED, "retcode": 0}


class Replay:
    """Answers to give in place of calls. Equal calls get theirs in order."""

    def __init__(self) -> None:
        self._answers: dict[str, dict[str, list[Any]]] = {}

    def add(self, name: str, arguments: Any, answer: Any) -> None:
        """`arguments` is a list of two: the positional ones, and the keywords."""
        calls = self._answers.setdefault(_without_alias(name), {})
        calls.setdefault(repr(arguments), []).append(answer)

    def knows(self, name: str) -> bool:
        return _without_alias(name) in self._answers

    def take(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """A list of the one answer, or an empty one."""
        if not self.knows(name):
            return []
        arguments = repr(unpack_value(pack(plain([list(args), dict(kwargs)]))))
        answers = self._answers[_without_alias(name)].get(arguments, [])
        return list(copy_data([answers.pop(0)] if len(answers) > 1 else answers))


def _without_alias(name: str) -> str:
    return "cmd.run" if name == "cmd.shell" else name


class ReadOnlyNode(Standalone):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.warnings: set[str] = set()  # about the calls that got an empty answer
        self.replay = Replay()

    def extensions(self, ctx: Context) -> UserCode:
        return ReadOnlyCode(ctx, self)


def may_run(function: BuiltIn) -> bool:
    # Rendering is allowed: the tree is rendered anyway, and each call in a template is judged.
    return function.effect != "writes" or function.only_renders


def built_in_effects() -> dict[str, Effect]:
    """By function, for a Salt that must hold back the same calls."""
    effects: dict[str, Effect] = {}
    for module in built_in_modules("modules"):
        try:
            names = built_in_names("modules", module)
        except ImportError:  # a host that needs it is told that it is missing
            continue
        for function in filter(None, (find_built_in("modules", name) for name in names)):
            effects[function.name] = "data" if function.only_renders else function.effect
    # Salt makes its call where the probe cannot see it.
    return effects | {"test.cross_test": "writes"}


class ReadOnlyCode(UserCode):
    """Users' code is asked for a function first, so this can replace a built-in one."""

    def __init__(self, ctx: Context, node: ReadOnlyNode) -> None:
        super().__init__(ctx)
        self._node = node

    def find(self, kind: Kind, name: str) -> Function | None:
        if kind != "modules":
            return super().find(kind, name)
        real, is_replayed = find_built_in(kind, name), self._node.replay.knows(name)
        if not real:
            stand_in = _Guarded(BuiltIn(name, _not_run), self._node)
            return stand_in if is_replayed else super().find(kind, name)
        guarded = _Guarded(real, self._node)
        if is_replayed or not may_run(real):
            return guarded
        return super().find(kind, name) or (None if real.effect == "data" else guarded)


def _not_run(ctx: Context, *args: Any, **kwargs: Any) -> None:
    """Stands in for a function that is not built in, and whose calls are replayed."""


class _Guarded(BuiltIn):
    def __init__(self, real: BuiltIn, node: ReadOnlyNode) -> None:
        super().__init__(real.name, real.code, effect=real.effect, unsupported=real.unsupported)
        self._real, self._node = real, node

    def call(self, ctx: Context, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if replayed := self._node.replay.take(self.name, args, kwargs):
            return replayed[0]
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
        self._node.warnings.add(f"A template calls {self.name}, which {reason}")
        answers = (answer for end, answer in EMPTY_ANSWERS.items() if self.name.endswith(end))
        return copy_data(next(answers, ""))
