"""Write to a terminal."""

import os
import re

from saltern.registry import Context, execution


@execution("cmd.tty", effect="writes")
def tty(ctx: Context, device: str, echo: str = "") -> dict[str, str]:
    """Show a text on a terminal, such as `tty1` or `pts3`.

    Example: salt '*' cmd.tty tty1 'Rebooting in five minutes'
    """
    if not (found := re.fullmatch(r"tty\w*|pts/?(\d+)", device)):
        return {"Error": "The specified device is not a valid TTY"}
    path = f"/dev/pts/{found[1]}" if found[1] else f"/dev/{device}"
    try:
        with open(os.open(path, os.O_WRONLY | os.O_NOCTTY), "wb") as terminal:
            terminal.write(echo.encode())
    except OSError as error:
        return {"Error": f"Echoing to {path} returned error: {error.strerror}"}
    return {"Success": f"Message was successfully echoed to {path}"}
