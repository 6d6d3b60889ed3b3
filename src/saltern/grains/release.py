"""The grains that name the operating system, as pure functions of its release files.

Trees key their maps on these exact strings, so Salt's oddities are kept: Rocky's `osfinger` is
"Rocky Linux-9" but AlmaLinux's is "AlmaLinux-9", and Alpine's codename is its full name.
"""

from typing import Any

from saltern.grains.sysroot import parse_fields

# By the first ten letters of the name, without "Linux" and spaces.
_SHORT_NAMES = {
    "alibabaclo": "Alinux",
    "almalinuxk": "AlmaLinux",
    "amazonami": "Amazon",
    "archarm": "Arch ARM",
    "enterprise": "OEL",
    "fedoraremi": "Fedora",
    "gentoobase": "Gentoo",
    "linuxmint": "Mint",
    "manjarolin": "Manjaro",
    "neon": "KDE neon",
    "oracleserv": "OEL",
    "pop!_os": "Pop",
    "redhatente": "RedHat",
    "scientific": "ScientificLinux",
    "sles": "SUSE",
    "slesexpand": "RES",
    "univention": "Univention",
    "void": "Void",
}
_FAMILIES = {
    "Debian": "Debian, Ubuntu, Mint, Pop, Raspbian, Devuan, Kali, Cumulus, Univention, KDE neon",
    "RedHat": "RedHat, Fedora, CentOS, CentOS Stream, Rocky, AlmaLinux, Amazon, OEL, Alinux, ALT, "
    "CloudLinux, ScientificLinux, Virtuozzo, XCP-ng, XenServer, RES, openEuler, VMware Photon OS",
    "Suse": "SUSE, SLED, SLES_SAP, openSUSE, openSUSE Leap, openSUSE Tumbleweed",
    "Arch": "Arch ARM, Manjaro, Manjaro ARM, EndeavourOS",
    "Gentoo": "Funtoo",
}
_FAMILY_OF_ID = {
    "debian": "Debian",
    "ubuntu": "Debian",
    "rhel": "RedHat",
    "fedora": "RedHat",
    "suse": "Suse",
    "arch": "Arch",
}
_DEBIAN_ARCHES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "i586": "i386",
    "i686": "i386",
    "arm": "armhf",
    "armv6l": "armhf",
    "armv7l": "armhf",
    "powerpc64le": "ppc64el",
    "ppc64le": "ppc64el",
    "loongarch64": "loong64",
}


def linux_release(os_release: str, lsb_release: str = "", vendor_line: str = "") -> dict[str, Any]:
    """`vendor_line` is the text of `redhat-release` or `debian_version`."""
    fields = parse_fields(os_release, "=")
    lsb = _lsb_grains(fields, parse_fields(lsb_release, "="))
    full_name = fields.get("NAME", "").strip() or lsb.get("lsb_distrib_id") or "Linux"
    name = _short_name(full_name)
    codename = lsb.get("lsb_distrib_codename", "")
    if "(" in codename and name in ("Rocky", "AlmaLinux"):
        codename = lsb["lsb_distrib_codename"] = _in_brackets(codename)
    elif codename.startswith(("CentOS Linux 7", "CentOS Linux 8")):
        lsb.pop("lsb_distrib_release", None)  # it lacks the minor version
    elif not codename or "Red Hat" in codename:
        codename = fields.get("VERSION_CODENAME", _in_brackets(fields.get("VERSION", "")))
    release = lsb.get("lsb_distrib_release") or _version_in(vendor_line)
    if _cpe(fields)[0] in ("suse", "opensuse"):
        name = "SUSE"
        full_name = "Leap" if full_name == "openSUSE Leap" else full_name
    if product := fields.get("SUSE_SUPPORT_PRODUCT"):
        release = fields.get("SUSE_SUPPORT_PRODUCT_VERSION", release)
        codename = fields.get("SUSE_PRETTY_NAME", f"{product} {release}")
        full_name = "SL-Micro" if product == "SUSE Linux Micro" else full_name
    family = _family(name, fields.get("ID_LIKE", ""))
    return lsb | {"oscodename": codename} | _identity(name, family, full_name, release)


def bsd_release(kernel: str, version: str) -> dict[str, Any]:
    """`version` is as `freebsd-version -u` or `uname -r` prints it."""
    release = version.partition("-")[0]
    return _identity(kernel, kernel, f"{kernel} {release}", release)


def package_arch(family: str, cpuarch: str, multiarch: str = "") -> str:
    """The architecture as the package manager names it.

    `multiarch` is the interpreter's GNU triplet. It tells a 32-bit system on a 64-bit kernel.
    """
    if family == "Debian":
        cpu = multiarch.partition("-")[0] or cpuarch
        return "armel" if multiarch.endswith("eabi") else _DEBIAN_ARCHES.get(cpu, cpu)
    if family in ("RedHat", "Suse") and cpuarch == "ppc64le":
        return "powerpc64le"
    return cpuarch


def _identity(name: str, family: str, full_name: str, release: str) -> dict[str, Any]:
    grains: dict[str, Any] = {
        "os": name,
        "os_family": family,
        "osfullname": full_name,
        "osrelease": release,
    }
    if not release:
        return grains
    parts = tuple(int(part) if part.isdecimal() else part for part in release.split("."))
    if isinstance(parts[0], int):
        grains["osmajorrelease"] = parts[0]
    is_short = name in ("Debian", "Raspbian", "AlmaLinux", "FreeBSD", "OpenBSD", "NetBSD")
    version = release if name in ("Ubuntu", "Pop", "NixOS") else parts[0]
    finger = f"{name if is_short else full_name}-{version}"
    return grains | {"osrelease_info": parts, "osfinger": finger}


def _lsb_grains(fields: dict[str, str], lsb: dict[str, str]) -> dict[str, str]:
    if "DISTRIB_ID" in lsb:
        keys = ("DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION")
        return {f"lsb_{key.lower()}": lsb[key] for key in keys if lsb.get(key)}
    vendor, version = _cpe(fields)
    found = {
        "lsb_distrib_id": fields.get("NAME"),
        "lsb_distrib_release": version if vendor == "opensuse" else fields.get("VERSION_ID"),
        "lsb_distrib_codename": fields.get("VERSION_CODENAME", fields.get("PRETTY_NAME")),
    }
    return {key: value.strip() for key, value in found.items() if value is not None}


def _cpe(fields: dict[str, str]) -> tuple[str, str]:
    """The vendor and version in `cpe:/o:VENDOR:PRODUCT:VERSION`, or in its 2.3 form."""
    parts = fields.get("CPE_NAME", "").replace("cpe:2.3:", "cpe:/").split(":")
    return (parts[2].lower(), parts[4]) if len(parts) > 4 else ("", "")


def _short_name(full_name: str) -> str:
    first, *rest = full_name.removesuffix("/Linux").split() or ["Linux"]
    name = " ".join([first, *(w for w in rest if w.lower() not in ("linux", "gnu/linux", "gnu"))])
    return _SHORT_NAMES.get(name.replace(" ", "").lower()[:10], name)


def _family(name: str, id_like: str) -> str:
    known = (family for family, names in _FAMILIES.items() if name in names.split(", "))
    declared = (_FAMILY_OF_ID[like] for like in id_like.split() if like in _FAMILY_OF_ID)
    return next(known, None) or next(declared, name)


def _in_brackets(text: str) -> str:
    return text.partition("(")[2].partition(")")[0]


def _version_in(line: str) -> str:
    """The first number, or else all of it: Debian testing says "trixie/sid"."""
    return next((word for word in line.split() if word[0].isdigit()), line.strip())
