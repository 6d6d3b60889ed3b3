"""A configuration file of the system, which need not exist before its first entry."""

import os

from saltern.host.files import make_folders
from saltern.modules.file.arguments import absolute
from saltern.modules.file.textfile import TextFile


class SystemFile(TextFile):
    def __init__(self, path: str) -> None:
        super().__init__(absolute(path))

    def update(self, text: str) -> bool:
        """Save `text` if it is news. A new file is readable by all, whatever the umask."""
        if text == self.text:
            return False
        if self.exists:
            self.save(text)
        else:
            make_folders(os.path.dirname(self.path), mode=0o755)
            self.save(text, mode=0o644)
        return True
