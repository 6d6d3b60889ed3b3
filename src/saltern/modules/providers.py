"""Which of Saltern's providers a platform gets."""

from saltern.host.providers import providers_for
from saltern.registry import ReadContext, execution
from saltern.registry.types import Table


@execution("providers.for_platform", effect="data")
def for_platform(ctx: ReadContext, grains: Table | None = None) -> dict[str, str | None]:
    """Name the provider of `pkg`, `service`, `user` and the like; None where there is none.

    The answer follows from `kernel`, `os_family` and `init` in `grains`, or in the minion's own.

    Example: salt-call --local providers.for_platform '{os_family: Suse}'
    """
    return providers_for(ctx.grains if grains is None else grains)
