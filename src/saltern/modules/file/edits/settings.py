"""Files of `name=value` lines, such as sysctl.conf and /etc/default/locale."""

from saltern.modules.file.edits.text import split_lines, terminated


def read_settings(text: str) -> dict[str, str]:
    """The last line for a name decides, as it does for the programs that read these files."""
    return dict(filter(None, map(_setting, split_lines(text))))


def with_setting(text: str, name: str, value: str, separator: str = "=") -> str:
    """Rewrite every line that sets `name`, or add one."""
    new = f"{name}{separator}{value}\n"
    if name not in read_settings(text):
        return terminated(text) + new
    return "".join(new if name in read_settings(line) else line for line in split_lines(text))


def _setting(line: str) -> tuple[str, str] | None:
    name, equals, value = line.strip().partition("=")
    return (name.strip(), value.strip()) if equals and not name.startswith(("#", ";")) else None
