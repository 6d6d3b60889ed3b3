"""States that only hold data, for the `stateconf` renderer."""

from typing import Any

from saltern.registry import Plan, ReadContext, state


@state("stateconf.set", on="minion")
def set_(ctx: ReadContext, name: str, **settings: Any) -> Plan:
    """Do nothing. Its arguments are variables for the rest of a `stateconf` file.

    Example:
        .settings:
          stateconf.set:
            - port: 8080
    """
    return Plan()


@state("stateconf.context", on="minion")
def context(ctx: ReadContext, name: str, **settings: Any) -> Plan:
    """Do nothing, as `stateconf.set` does.

    Example:
        .settings:
          stateconf.context:
            - port: 8080
    """
    return Plan()
