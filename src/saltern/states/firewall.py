"""Checking what a firewall lets through."""

from typing import Any

from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import given


@state("firewall.check")
def check(
    ctx: ReadContext,
    name: str,
    port: int | None = None,
    proto: str | None = None,
    timeout: float | None = None,
    family: str | None = None,
) -> Plan:
    """Fail unless this host can connect to a port of the host `name`.

    Example:
        db01.example.com:
          firewall.check:
            - port: 5432
    """
    options = given(proto=proto, timeout=timeout, family=family)
    step = Step(
        op=Call.of("network.connect", name, port, **options),
        predicted=Change("The connection will be tested", result=True),
        done=_verdict(),
    )
    return Plan([step])


@reporter
def _verdict(ctx: ReadContext, answer: Any) -> Change:
    return Change(answer["comment"], result=bool(answer["result"]))
