"""Whether the inputs that a render recorded are still the same."""

from collections.abc import Iterable

from saltern.errors import SalternError
from saltern.registry import Context
from saltern.registry.services import Files
from saltern.render.reuse.digests import Digests, NoDigestError
from saltern.render.reuse.observing import SERVICES, Answer, Key, Step, make_call, observe


class Check:
    """Tries records against one render that is about to start. Each input is observed once.

    `services` holds what files and extensions are known to be, and gets what is found of them.
    """

    def __init__(
        self, ctx: Context, tree: Files, digests: Digests, services: dict[Key, bytes] | None = None
    ) -> None:
        self._ctx, self._tree, self._digests = ctx, tree, digests
        self._services = {} if services is None else services
        self._own: dict[Key, bytes] = {}
        self.answers: list[Answer] = []  # of the calls that were made, in their order

    def holds(self, steps: Iterable[Step]) -> bool:
        calls = 0
        try:
            for key, digest in steps:
                if key[0] == "call":
                    found, calls = self._call(key, calls), calls + 1
                else:
                    found = self._observe(key)
                if found != digest:
                    return False
        except (SalternError, OSError, NoDigestError):  # a fresh render will report a fault
            return False
        return True

    def _observe(self, key: Key) -> bytes:
        known = self._services if key[0] in SERVICES else self._own
        if key not in known:
            known[key] = self._digests.of(observe(self._ctx, self._tree, *key))
        return known[key]

    def _call(self, key: Key, position: int) -> bytes | None:
        if position == len(self.answers):
            self.answers.append(make_call(self._ctx, key))
        answer = self.answers[position]
        return None if answer.error or answer.key != key else self._digests.of(answer.value)
