"""The arguments that every way of running a command shares."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import field

from saltern.dialect.values import as_list, as_names
from saltern.errors import ArgumentError, CommandError
from saltern.registry import ArgumentGroup
from saltern.registry.types import Duration, Parsed

_C_LOCALE = dict.fromkeys(
    (
        *("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES"),
        *("LC_PAPER", "LC_NAME", "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT"),
        *("LC_IDENTIFICATION", "LANGUAGE"),
    ),
    "C",
)

UNSUPPORTED = ("root",)


def _read_list(value: Any) -> list[str]:
    """Unlike in `Names`, an item of a list keeps its spaces."""
    return as_names(value) if isinstance(value, str) else [str(item) for item in as_list(value)]


_Listed = Annotated[Sequence[str], Parsed(_read_list)]


class Options(ArgumentGroup, frozen=True, kw_only=True):
    stdin: str | None = None
    stdin_raw_newlines: bool = False
    runas: str | None = None
    group: str | None = None
    password: Any = None  # only Windows needs it
    shell: str | None = None
    python_shell: bool | None = None
    env: Any = None
    clean_env: bool = False
    prepend_path: str | None = None
    reset_system_locale: bool = True
    umask: str | None = None
    timeout: Duration | None = None
    ignore_timeout: bool = False
    bg: bool = False
    use_vt: bool = False  # Salt shows the output in its log sooner; the result is the same
    # A user's function that is the job gets this keyword, and may pass it on. The command then
    # counts as one that the operator typed.
    forwarded_jid: str | None = field(default=None, name="__pub_jid")

    template: str | None = None
    saltenv: str | None = None
    pillarenv: str | None = None
    pillar: Any = None
    pillar_override: Any = None

    redirect_stderr: bool | None = None
    rstrip: bool = True
    output_encoding: str | None = None
    output_loglevel: str = "debug"
    log_callback: Any = None
    hide_output: bool = False

    ignore_retcode: bool = False
    success_retcodes: _Listed = ()
    success_stdout: _Listed = ()
    success_stderr: _Listed = ()

    def input_text(self) -> str | None:
        if self.stdin is None or self.stdin_raw_newlines:
            return self.stdin
        return self.stdin.replace("\\n", "\n")

    def shell_path(self) -> str:
        shell = self.shell or os.environ.get("SHELL") or "/bin/sh"
        if not (os.path.isfile(shell) and os.access(shell, os.X_OK)):
            raise CommandError(f"The shell {shell} is not available")
        return shell

    def environment(self) -> dict[str, str]:
        """`env` is a mapping, or a list of them."""
        entries = self.env if isinstance(self.env, list | tuple) else [self.env or {}]
        if not all(isinstance(entry, dict) for entry in entries):
            raise ArgumentError(
                "Invalidly-formatted 'env' parameter: give a mapping, or a list of NAME: value"
            )
        given = {
            str(name): "" if value is None else str(value)
            for entry in entries
            for name, value in entry.items()
        }
        return _C_LOCALE | given if self.reset_system_locale else given

    def mask(self) -> int | None:
        if self.umask is None:
            return None
        if not 0 < len(self.umask) <= 4 or self.umask.strip("01234567"):
            raise ArgumentError(f"Invalid umask: '{self.umask}'")
        return int(self.umask, 8)

    def encoding(self) -> str:
        if not self.output_encoding:
            return "utf-8"
        try:
            b" ".decode(self.output_encoding, "replace")
        except LookupError:
            raise ArgumentError(f"Unknown output_encoding '{self.output_encoding}'") from None
        return self.output_encoding

    def good_statuses(self) -> list[int]:
        try:
            return [int(status) for status in self.success_retcodes]
        except ValueError:
            raise ArgumentError("success_retcodes must be a list of integers") from None

    def output_shows_success(self, stdout: str, stderr: str) -> bool:
        return any(text in stdout for text in self.success_stdout) or any(
            text in stderr for text in self.success_stderr
        )
