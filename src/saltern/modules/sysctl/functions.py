"""The sysctl functions."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.host.providers import is_freebsd
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.sysctl.freebsd import LOADER_FILES, FreeBsdSettings
from saltern.modules.sysctl.linux import LinuxSettings
from saltern.registry import Context, execution

_HEADING = "#\n# Kernel sysctl configuration\n#\n"


def read_value(value: Any) -> str:
    if value is None or isinstance(value, bool | list | dict):
        raise ArgumentError(f"A sysctl value must be a number or text, not {value!r}")
    return one_line(str(value).strip(), "the value")


def is_same(held: str | None, value: str) -> bool:
    """The kernel puts tabs between the numbers of one setting."""
    return held is not None and str(held).split() == value.split()


def waits_for_boot(config: str | None) -> bool:
    """FreeBSD's loader sets what a running kernel does not let anyone change."""
    return config in LOADER_FILES


def _kernel(ctx: Context) -> LinuxSettings | FreeBsdSettings:
    return FreeBsdSettings() if is_freebsd(ctx.grains) else LinuxSettings()


@execution("sysctl.get", effect="reads")
def get(ctx: Context, name: str) -> str:
    """Give the running value of a setting; "" if the kernel has none.

    Example: salt '*' sysctl.get net.ipv4.ip_forward
    """
    return _kernel(ctx).get(name) or ""


@execution("sysctl.show", effect="reads")
def show(ctx: Context, config_file: Any = False) -> dict[str, str]:
    """Give all running settings, or those in a file.

    Example: salt '*' sysctl.show /etc/sysctl.conf
    """
    if config_file:
        return _kernel(ctx).read_file(SystemFile(str(config_file)).text)
    return _kernel(ctx).all()


@execution("sysctl.default_config", effect="reads")
def default_config(ctx: Context) -> str:
    """Name the file that settings are kept in unless another is given.

    Example: salt '*' sysctl.default_config
    """
    return _kernel(ctx).default_config()


@execution("sysctl.assign", effect="writes")
def assign(ctx: Context, name: str, value: Any) -> dict[str, str]:
    """Change a setting until the next boot.

    Example: salt '*' sysctl.assign net.ipv4.ip_forward 1
    """
    text = read_value(value)
    _kernel(ctx).assign(name, text)
    return {name: text}


@execution("sysctl.persist", effect="writes")
def persist(ctx: Context, name: str, value: Any, config: str | None = None) -> str:
    """Change a setting now and for later boots. The answer is "Updated" or "Already set".

    Example: salt '*' sysctl.persist net.ipv4.ip_forward 1
    """
    kernel, text = _kernel(ctx), read_value(value)
    with SystemFile.locked(ctx, config or default_config(ctx)) as file:
        is_running = waits_for_boot(config) or is_same(kernel.get(name), text)
        is_kept = is_same(kernel.read_file(file.text).get(name), text)
        if not is_running:  # first, so that a value which the kernel refuses is never kept
            assign(ctx, name, text)
        if not is_kept:
            file.store(ctx, kernel.with_setting(file.text if file.exists else _HEADING, name, text))
    return "Already set" if is_running and is_kept else "Updated"
