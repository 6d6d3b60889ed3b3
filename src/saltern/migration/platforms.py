"""Whether Saltern has the providers that a host's states need, judged by its grains."""

from collections.abc import Collection, Iterator

from saltern.errors import SalternError
from saltern.host.providers import providers_for
from saltern.migration.findings import Finding
from saltern.registry import Context

_UNSUPPORTED_KERNELS = ("Windows", "Darwin", "SunOS", "AIX")


def missing_providers(ctx: Context, state_modules: Collection[str]) -> Iterator[Finding]:
    grains = ctx.grains
    if (kernel := grains.get("kernel")) in _UNSUPPORTED_KERNELS:
        yield Finding("provider", f"for {kernel}", "Saltern does not run on this system.")
        return
    family = grains.get("os_family") or "a host with no os_family grain"
    needed = {"pkg" if module == "pkgrepo" else module for module in state_modules}
    for subject, usual in providers_for(grains).items():
        if subject in needed and not _is_served(ctx, subject, usual):
            yield Finding("provider", f"of {subject} for {family}")


def _is_served(ctx: Context, subject: str, usual: str | None) -> bool:
    if not (usual or ctx.config.providers.get(subject)):  # the site may have a module for it
        return any(name.startswith(f"{subject}.") for name in ctx.extensions.names("modules"))
    try:
        if subject == "pkg":
            from saltern.modules.pkg.provider import open_manager

            open_manager(ctx.read_only)
        return bool(ctx.function_names("modules", subject))
    except (SalternError, ImportError):
        return False
