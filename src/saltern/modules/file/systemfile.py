"""A configuration file of the system, which need not exist before its first entry."""

from saltern.modules.file.textfile import TextFile
from saltern.ops import Access, Parents
from saltern.registry import Context
from saltern.registry.types import absolute


class SystemFile(TextFile):
    def __init__(self, path: str) -> None:
        super().__init__(absolute(path))

    def store(self, ctx: Context, text: str) -> bool:
        """Write `text` to a `locked` file if it differs. A new file is readable by all."""
        if text == self.text:
            return False
        access = Access() if self.exists else Access(mode=0o644)
        parents = Parents(create=True, access=Access(mode=0o755))
        self.write(ctx, text, access=access, parents=parents)
        return True
