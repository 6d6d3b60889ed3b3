"""Find programs."""

from saltern.host import process
from saltern.registry import Context, execution
from saltern.registry.types import Texts


@execution("cmd.which", effect="reads")
def which(ctx: Context, cmd: str) -> str | None:
    """Return a program's path, or None. The system's `bin` and `sbin` folders follow PATH.

    Example: salt '*' cmd.which rsync
    """
    return process.which(cmd)


@execution("cmd.which_bin", effect="reads")
def which_bin(ctx: Context, cmds: Texts) -> str | None:
    """Return the path of the first of these programs that is installed, or None.

    Example: salt '*' cmd.which_bin '[dnf, yum]'
    """
    return next(filter(None, map(process.which, cmds)), None)


@execution("cmd.has_exec", effect="reads")
def has_exec(ctx: Context, cmd: str) -> bool:
    """Tell whether a program is installed.

    Example: salt '*' cmd.has_exec docker
    """
    return process.which(cmd) is not None


@execution("cmd.shells", effect="reads")
def shells(ctx: Context) -> list[str]:
    """List the login shells that /etc/shells allows.

    Example: salt '*' cmd.shells
    """
    try:
        with open("/etc/shells", encoding="utf-8", errors="replace") as file:
            lines = [line.strip() for line in file]
    except FileNotFoundError:
        return []
    return [line for line in lines if line and not line.startswith("#")]
