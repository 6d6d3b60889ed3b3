"""The command line of a device whose proxytype is netmiko."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.net.candidate import Templates, render
from saltern.modules.proxy.access import device_of
from saltern.registry import Context, execution


@execution("netmiko.call", effect="writes", on="device")
def call(ctx: Context, method: str, *args: Any, **kwargs: Any) -> Any:
    """Call any public method of the Netmiko connection.

    Example: salt 'switch*' netmiko.call find_prompt
    """
    return device_of(ctx).call("netmiko", method, *args, **kwargs)


@execution("netmiko.send_command", effect="writes", on="device")
def send_command(ctx: Context, command_string: str, **options: Any) -> Any:
    """Run a command, and give what it prints before the next prompt. `options` go to Netmiko.

    Example: salt 'switch*' netmiko.send_command 'show version'
    """
    return call(ctx, "send_command", command_string, **options)


@execution("netmiko.send_command_timing", effect="writes", on="device")
def send_command_timing(ctx: Context, command_string: str, **options: Any) -> Any:
    """Run a command, and give what it prints until it goes quiet.

    Example: salt 'switch*' netmiko.send_command_timing 'clear counters'
    """
    return call(ctx, "send_command_timing", command_string, **options)


@execution("netmiko.send_config", effect="writes", on="device")
def send_config(
    ctx: Context,
    config_file: str | None = None,
    config_commands: Any = None,
    template_engine: str = "jinja",
    commit: bool = False,
    context: Any = None,
    defaults: Any = None,
    saltenv: str | None = None,
    **options: Any,
) -> str:
    """Render a file or a list of commands, and enter the lines in configuration mode.

    `commit` is for devices that keep a candidate.

    Example: salt 'switch*' netmiko.send_config config_commands='["ntp server 192.0.2.7"]'
    """
    if not (config_file or config_commands):
        raise ArgumentError("netmiko.send_config needs 'config_file' or 'config_commands'")
    commands = config_commands if isinstance(config_commands, list) else [config_commands]
    how = Templates(
        template_source=None if config_file else "\n".join(map(str, commands)),
        template_engine=template_engine,
        saltenv=saltenv,
        skip_verify=True,
        context=context,
        defaults=defaults,
    )
    lines = [line for line in render(ctx, config_file, how, {}).splitlines() if line.strip()]
    if commit:
        options["exit_config_mode"] = False
    printed = str(call(ctx, "send_config_set", lines, **options))
    return printed + str(call(ctx, "commit")) if commit else printed


@execution("netmiko.commit", effect="writes", on="device")
def commit(ctx: Context, **options: Any) -> Any:
    """Commit the candidate, on a device that keeps one.

    Example: salt 'switch*' netmiko.commit
    """
    return call(ctx, "commit", **options)
