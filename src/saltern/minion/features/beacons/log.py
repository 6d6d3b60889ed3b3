"""Reports the new lines of a file that match patterns. It follows a file that is rotated."""

import contextlib
import os
from typing import Any, BinaryIO

from saltern.errors import ArgumentError
from saltern.host.files import look_at
from saltern.modules.beacons.loading import Beacon, EventData, mapping, pattern
from saltern.registry import Context

_MAX_READ = 2**22  # in one look
_MAX_LINE = 2**16


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        self._path = str(options.get("file"))
        if not os.path.isabs(self._path):
            raise ArgumentError("'file' is required, and must be an absolute path")
        tags = mapping("tags", options.get("tags"))
        self._patterns = {tag: pattern(mapping(tag, how).get("regex")) for tag, how in tags.items()}
        self._file: BinaryIO | None = None
        self._unfinished, self._has_looked = b"", False

    def poll(self) -> list[EventData]:
        lines = [line[:_MAX_LINE].decode(errors="replace") for line in self._new_lines()]
        return [
            {"tag": tag, "match": "yes", "raw": line, "error": ""}
            for line in (line.removesuffix("\r") for line in lines)
            for tag, regex in self._patterns.items()
            if regex.match(line)
        ]

    def discard_events(self) -> None:
        self._new_lines()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._unfinished = None, b""

    def _new_lines(self) -> list[bytes]:
        if not self._file:
            with contextlib.suppress(FileNotFoundError):
                self._file = open(self._path, "rb", buffering=0)  # noqa: SIM115 - until `close`
                self._file.seek(0, os.SEEK_SET if self._has_looked else os.SEEK_END)
        self._has_looked = True
        if not (file := self._file):
            return []
        opened, current = os.fstat(file.fileno()), look_at(self._path)
        if opened.st_size < file.tell():  # it was truncated
            file.seek(0)
            self._unfinished = b""
        data = file.read(_MAX_READ)
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[:_MAX_LINE]
        if len(data) < _MAX_READ and current and not os.path.samestat(opened, current):
            self.close()
        return lines
