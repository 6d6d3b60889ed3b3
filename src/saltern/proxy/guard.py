"""Which built-in functions a proxy refuses: those that would act on its host."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from saltern.registry.functions import Kind, find_built_in


def why_refused(kind: Kind, name: str, allowed: Sequence[str]) -> str | None:
    function = find_built_in(kind, name) if kind in ("modules", "states") else None
    if not function or function.on != "host":
        return None
    if name.startswith("environ.set"):
        return f"'{name}' is refused on a proxy: its devices share one process's environment"
    if name.startswith(("beacons.", "beacon.")):
        return f"'{name}' is refused on a proxy, which runs no beacons. Use a schedule"
    if any(fnmatchcase(name, each) for each in allowed):
        return None
    return (
        f"'{name}' would act on the proxy's host, not on the device. If that is what you want, "
        "list it under proxy_allow_host_functions in the proxy's config"
    )
