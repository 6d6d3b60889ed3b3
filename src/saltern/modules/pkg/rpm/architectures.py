"""The architectures in rpm's `rpmrc`, grouped as `%{_arch}` groups them."""

import re

# A host installs one package of a name from its own family, so that needs no suffix.
_FAMILIES = {
    "x86_64": r"x86_64(_v\d)?|amd64|ia32e|em64t",
    "i386": r"i[3-6]86|athlon|geode|pentium[34]",
    "arm": r"armv\d\w+",
    "ppc": r"ppc(8[25]60|32dy4|[ip]series)?",
    "ppc64": r"ppc64(p7|[ip]series)?",
    "sparc": r"sparc(v8|v9v?)?",
    "sparc64": r"sparc64v?",
    "alpha": r"alpha(ev|pca)\d+",
}
_OTHERS = (
    r"noarch|aarch64|ppc64le|s390x?|riscv64|loongarch64|ia64|m68k|mips(64)?(r6)?(el)?|sh[34]a?"
)


def family_of(architecture: str) -> str:
    matching = (name for name, members in _FAMILIES.items() if re.fullmatch(members, architecture))
    return next(matching, architecture)


def split_architecture(name: str) -> tuple[str, str]:
    """`glibc.i686` gives `glibc` and `.i686`; `python3.11` and `acme.sh` have no such suffix."""
    bare, dot, suffix = name.rpartition(".")
    is_known = re.fullmatch("|".join([*_FAMILIES.values(), _OTHERS]), suffix)
    return (bare, dot + suffix) if bare and is_known else (name, "")
