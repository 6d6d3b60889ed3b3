"""Calling an execution function until it gives the wanted answer."""

import operator
import time
from typing import Any

from saltern.host.found import Found
from saltern.ops.base import OpContext, Operation
from saltern.ops.contents import Digest


class Poll(Operation, frozen=True):
    """Gives whether the answer came in time, and the number of calls."""

    function: str
    sealed: Digest  # `args` and `kwargs` for the function, and the `expected` answer
    period: float
    timeout: float
    delay: float = 0
    # A name from Python's `operator` module, an execution function, or "data.subdict_match".
    comparison: str = "eq"
    condition: str = ""  # in place of a comparison: a Python expression of the answer `m_ret`

    def apply(self, context: OpContext, expected: Found | None) -> tuple[bool, int]:
        given = context.contents.unseal(self.sealed)
        time.sleep(self.delay)
        deadline, count = time.monotonic() + self.timeout, 0
        while True:
            count += 1
            answer = context.call(self.function, *given["args"], **given["kwargs"])
            if self._is_wanted(context, answer, given["expected"]):
                return True, count
            if time.monotonic() + self.period >= deadline:
                return False, count
            time.sleep(self.period)

    def _is_wanted(self, context: OpContext, answer: Any, expected: Any) -> Any:
        if self.condition:
            # A state tree can run Python in other ways too, so this allows nothing new.
            return eval(self.condition, {"m_ret": answer})
        if self.comparison == "data.subdict_match":
            from saltern.targeting.expression import Facts, parse_target

            return parse_target(str(expected), "pillar").matches(Facts("", {}, answer, {}))
        if "." in self.comparison:
            return context.call(self.comparison, answer, expected)
        return getattr(operator, self.comparison)(answer, expected)
