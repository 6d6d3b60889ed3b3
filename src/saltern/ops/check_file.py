"""Letting a program judge a file's new content before it is put in place."""

import os
import stat

from saltern.errors import CommandError
from saltern.host.files import remove_path, replace_file
from saltern.host.found import Found
from saltern.host.process import run
from saltern.ops.access import Access
from saltern.ops.base import OpContext, Operation, Snapshot
from saltern.ops.contents import Digest


class CheckFile(Operation, frozen=True, kw_only=True):
    """Each command gets the path of a copy that only the file's owner can read."""

    content: Digest
    commands: list[list[str]]
    access: Access = Access()
    folder: str | None = None  # for the copy
    suffix: str = ""
    hides_output: bool = False  # a checker often quotes the line that it rejects

    def apply(self, context: OpContext, expected: Found | None) -> None:
        import tempfile

        # The real file may rely on a closed folder, so even its own mode could be too wide here.
        private = self.access.with_mode(0o600 | (self.access.mode or 0) & stat.S_IXUSR).resolve()
        fd, copy = tempfile.mkstemp(suffix=self.suffix, dir=self.folder)
        os.close(fd)
        try:
            replace_file(copy, context.contents.chunks(self.content), **private)
            for command in self.commands:
                checked = run([*command, copy])
                if checked.retcode and self.hides_output:
                    raise CommandError(
                        "check_cmd execution failed: the detail is hidden by show_changes"
                    )
                if checked.retcode:
                    said = filter(None, (checked.stdout.strip(), checked.stderr.strip()))
                    raise CommandError("\n".join(["check_cmd execution failed", *said]))
        finally:
            remove_path(copy)

    def inverse(self, snapshot: Snapshot) -> list[Operation]:
        return []
