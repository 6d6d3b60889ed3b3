"""Reading a host's facts from its files, any of which may be missing or unreadable."""

import os


class Sysroot:
    """The file system below `root`: the host's own, or a sample of another system's."""

    def __init__(self, root: str = "") -> None:
        self.root = root

    def exists(self, path: str) -> bool:
        return os.path.exists(self.root + path)

    def data(self, path: str) -> bytes:
        try:
            with open(self.root + path, "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return b""

    def text(self, path: str) -> str:
        return self.data(path).decode(errors="replace").strip(" \t\r\n\0")

    def entries(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.root + folder))
        except OSError:
            return []

    def program(self, name: str) -> str | None:
        """Where a program is installed. A daemon's PATH is too bare to go by alone."""
        usual = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/local/bin", "/usr/local/sbin"]
        folders = [""] if name.startswith("/") else [*usual, *os.get_exec_path()]
        paths = (os.path.join(folder, name) for folder in folders)
        return next((path for path in paths if os.access(self.root + path, os.X_OK)), None)


def parse_fields(text: str, separator: str) -> dict[str, str]:
    """Read lines of `key SEPARATOR value`, where the value may be quoted."""
    pairs = (line.partition(separator) for line in text.splitlines())
    return {key.strip(): _unquote(value.strip()) for key, found, value in pairs if found}


def _unquote(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "\"'":
        return value
    value = value[1:-1]
    for char in "\"'$`\\":
        value = value.replace(f"\\{char}", char)
    return value
