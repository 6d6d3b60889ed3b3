"""The names of kernel modules."""

from typing import Any

from saltern.host.inputs import one_word


def module_name(mod: Any) -> str:
    """The name as the kernel spells it."""
    return one_word(mod, "kernel module", "/#;").replace("-", "_")
