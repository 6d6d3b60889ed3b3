"""Which built-in functions run on a proxy. Any that is not listed is taken to act on the host."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from saltern.registry.functions import Kind

_HARMLESS: dict[Kind, str] = {
    "modules": """
        bgp.* napalm.* net.* netmiko.* ntp.* proxy.* route.*
        config.* defaults.* event.* grains.* log.* match.* mine.* pillar.* publish.*
        random.* saltutil.* schedule.* sdb.get slsutil.* state.* sys.* test.*
        cp.cache_* cp.envs cp.get_file_str cp.hash_file cp.is_cached cp.list_* cp.stat_file
        environ.get environ.has_value environ.item
        file.apply_template_on_contents file.basename file.dirname file.join file.normpath
        hashutil.*digest hashutil.*code hashutil.*string hashutil.hmac_* hashutil.github_signature
        network.calc_net network.convert_cidr network.ip_in_subnet network.iphexval
        network.is_loopback network.is_private network.reverse_ip
    """,
    "states": "event.* grains.* loop.* mine.* module.* netconfig.* saltutil.* schedule.* test.*",
}
_PATTERNS = {kind: text.split() for kind, text in _HARMLESS.items()}


def why_refused(kind: Kind, name: str, allowed: Sequence[str]) -> str | None:
    if kind not in _PATTERNS or any(fnmatchcase(name, each) for each in _PATTERNS[kind]):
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
