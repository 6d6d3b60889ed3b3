"""Rendering an unreviewed tree so that what it gives can be shown.

A template can encode a secret in any way, and no search would find it. So what a preview shows
comes from a second compile, in which every secret is a meaningless word.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from saltern.dialect.merging import copy_data
from saltern.preview.offsite import NeedsHost
from saltern.registry import Context
from saltern.render.inputs import Call
from saltern.render.inputs.record import fingerprint
from saltern.render.inputs.recorder import CallWatcher
from saltern.secrecy import MASK
from saltern.secrecy.known import Secrets
from saltern.secrecy.names import text_of

T = TypeVar("T")

# Plain words in YAML and a shell, and valid base64. With two, a rotated secret shows as a change.
STAND_IN = "HiddenSecret0000"
NEW_STAND_IN = "HiddenSecret1111"  # for a secret that only the proposal has


def with_stand_ins(value: T, secrets: Secrets, word: str = STAND_IN) -> T:
    def replace(item: Any) -> Any:
        is_decrypted = text_of(item) in secrets.decrypted  # even one too short to search for
        return word if is_decrypted else _replace_text(item, MASK, word)

    replaced: T = _map_leaves(secrets.redact(value), replace)
    return replaced


def for_output(value: T, secrets: Secrets) -> T:
    """Also hides what the tree itself holds under a secret key."""

    def replace(item: Any) -> Any:
        return _replace_text(_replace_text(item, STAND_IN, MASK), NEW_STAND_IN, MASK)

    shown: T = _map_leaves(secrets.redact(value), replace)
    return shown


def _replace_text(item: Any, old: str, new: str) -> Any:
    if isinstance(item, bytes):
        return item.replace(old.encode(), new.encode())
    return item.replace(old, new) if isinstance(item, str) else item


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_map_leaves(item, change) for item in value]
    return change(value)


class Answers:
    """What calls gave in a render that might run them, for the renders that may not."""

    def __init__(self) -> None:
        self.results: dict[bytes, Any] = {}
        self.guessed: set[bytes] = set()  # messages that were not decrypted, but given a word
        self.usual: set[bytes] | None = None  # the calls of today's tree, if those are known


class Replay(CallWatcher):
    """Answers a call as it was answered before. With `hide`, its secrets are replaced."""

    def __init__(
        self,
        ctx: Context,
        answers: Answers,
        *,
        may_run: bool = False,
        may_run_python: bool = False,
        hide: Secrets | None = None,
    ) -> None:
        super().__init__(ctx)
        self._answers, self._hide = answers, hide
        self._may_run, self._may_run_python = may_run, may_run_python

    def call(self, call: Call, run: Callable[[], T]) -> T:
        result: T = self._answer(call, run)
        return result if self._hide is None else with_stand_ins(result, self._hide)

    def _answer(self, call: Call, run: Callable[[], Any]) -> Any:
        if call.kind == "source" or (call.kind == "code" and self._may_run_python):
            return run()
        results, key = self._answers.results, fingerprint(call)
        if call.kind == "decrypt" and self._hide is not None:
            is_new = self._answers.usual is not None and key not in self._answers.usual
            return (NEW_STAND_IN if is_new else STAND_IN).encode()
        if key not in results and self._may_run:
            results[key] = copy_data(run())
        if key in results:
            return copy_data(results[key])
        if call.kind != "decrypt":
            raise NeedsHost(call.name)
        self._answers.guessed.add(key)
        self.ctx.secrets.add_decrypted(guess := key.hex())
        return guess.encode()
