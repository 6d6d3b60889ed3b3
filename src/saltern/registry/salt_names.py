"""Salt's file names for built-in modules, which settings such as `providers` refer to."""

_ONLY_PROVIDER = {
    "modules": {
        "cmdmod": "cmd",
        "debconfmod": "debconf",
        "groupadd": "group",
        "ini_manage": "ini",
        "linux_shadow": "shadow",
        "linux_sysctl": "sysctl",
        "localemod": "locale",
        "logmod": "log",
        "mod_random": "random",
        "napalm_bgp": "bgp",
        "napalm_mod": "napalm",
        "napalm_network": "net",
        "napalm_ntp": "ntp",
        "napalm_route": "route",
        "netmiko_mod": "netmiko",
        "sysmod": "sys",
        "useradd": "user",
        "virtualenv_mod": "virtualenv",
        "x509_v2": "x509",
    },
    "states": {
        "debconfmod": "debconf",
        "ini_manage": "ini",
        "pip_state": "pip",
        "saltmod": "salt",
        "virtualenv_mod": "virtualenv",
        "x509_v2": "x509",
    },
}

# These modules choose among several providers, and refuse one that Saltern lacks.
PLATFORM_PROVIDERS = {
    **dict.fromkeys(("aptpkg", "yumpkg", "zypperpkg", "pacmanpkg", "pkgng", "nixpkg"), "pkg"),
    "apkpkg": "pkg",
    **dict.fromkeys(("openrc", "gentoo_service", "freebsdservice"), "service"),
    **dict.fromkeys(
        ("systemd", "systemd_service", "debian_service", "rh_service", "upstart_service"), "service"
    ),
}

# `providers` may name these. To disable one leaves its module alone, which Linux needs too.
OTHER_SYSTEMS_PROVIDERS = {
    **dict.fromkeys(("pw_user", "busybox"), "user"),
    "pw_group": "group",
    "bsd_shadow": "shadow",
    "freebsd_sysctl": "sysctl",
    "freebsdkmod": "kmod",
}


def module_in_file(kind: str, file: str) -> str:
    """The module that Salt keeps in a file of this name. Most have their own name."""
    return _ONLY_PROVIDER.get(kind, {}).get(file, file)
