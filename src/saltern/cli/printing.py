"""The options that shape output, and printing by them."""

import os
import stat
import sys
from typing import IO, Any

from msgspec.structs import replace

from saltern import output
from saltern.cli.command import Options, Parser, UsageError
from saltern.config import Config


def add_output_options(parser: Parser) -> None:
    group = parser.add_option_group("Output")
    group.add_option("--out", "--output", dest="output", help=", ".join(output.OUTPUTTERS))
    group.add_option(
        "--out-indent", "--output-indent", dest="indent", type="int", help="negative for one line"
    )
    group.add_option(
        "--out-file",
        "--output-file",
        dest="out_file",
        metavar="FILE",
        help="write there, for its owner only",
    )
    group.add_option(
        "--out-file-append", "--output-file-append", action="store_true", help="add to that file"
    )
    group.add_option("--no-color", "--no-colour", action="store_true", help="even on a terminal")
    group.add_option(
        "--force-color", "--force-colour", action="store_true", help="even in a pipe or file"
    )
    group.add_option(
        "--output-diff",
        dest="state_output_diff",
        action="store_true",
        help="show only the states that changed or failed",
    )
    group.add_option(
        "--state-output", "--state_output", metavar="MODE", help=", ".join(output.STATE_OUTPUTS)
    )
    group.add_option(
        "--state-verbose",
        "--state_verbose",
        choices=("True", "False", "true", "false"),
        metavar="BOOL",
        help="False hides the states that changed nothing",
    )


class Printer:
    """Checks the options at once: a job must not run and then have nowhere to report."""

    def __init__(self, options: Options, config: Config) -> None:
        self.chosen: str | None = options.output or config.output
        self.stream: IO[str] = sys.stdout
        mode = options.state_output or config.state_output
        if mode.lower().removesuffix("_id") not in output.STATE_OUTPUTS:
            raise UsageError(f"state_output must be one of {', '.join(output.STATE_OUTPUTS)}")
        if self.chosen not in (None, "text", *output.OUTPUTTERS):
            known = ", ".join(output.OUTPUTTERS)
            raise UsageError(f"Unknown outputter '{self.chosen}'. Choose from {known}")
        if options.out_file:
            self.stream = _open_privately(options.out_file, options.out_file_append)
        wants_color = config.color and not options.no_color and not os.environ.get("NO_COLOR")
        verbose = options.state_verbose
        self._style = output.Style(
            color=bool(options.force_color or (wants_color and self.stream.isatty())),
            indent=config.output_indent if options.indent is None else options.indent,
            state_output=mode,
            state_verbose=config.state_verbose if verbose is None else verbose.lower() == "true",
            state_output_diff=options.state_output_diff or config.state_output_diff,
            state_output_pct=config.state_output_pct,
            state_output_profile=config.state_output_profile,
            state_output_exclude=_results(config.state_output_exclude),
            state_output_terse=_results(config.state_output_terse),
        )

    @property
    def is_for_people(self) -> bool:
        return self.chosen in (
            None,
            "nested",
            "highstate",
            "txt",
            "text",
            "table",
            "key",
            "progress",
        )

    def show(self, data: Any, outputter: str | None = None, failed: bool = False) -> None:
        """`outputter` is what the function suggests; one that this release lacks is passed over."""
        name = self.chosen or (outputter if outputter in output.OUTPUTTERS else "nested")
        if text := output.render(data, name or "nested", replace(self._style, failed=failed)):
            print(text, file=self.stream, flush=True)

    def remark(self, text: str) -> None:
        """Prose goes where it cannot spoil a program's input."""
        if self.chosen != "quiet":
            print(text, file=sys.stdout if self.is_for_people else sys.stderr, flush=True)


def _open_privately(path: str, append: bool) -> IO[str]:
    """Answers can hold secrets, so a file that exists loses its group's and others' access too."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else 0), 0o600)
    found = os.fstat(descriptor)
    if stat.S_ISREG(found.st_mode):  # not /dev/null, a terminal or a pipe
        if found.st_mode & 0o077:
            try:
                os.fchmod(descriptor, found.st_mode & 0o700)
            except OSError as error:
                os.close(descriptor)
                raise UsageError(f"Cannot make {path} private: {error.strerror}") from None
        if not append:
            os.ftruncate(descriptor, 0)
    return open(descriptor, "w", encoding="utf-8", errors="backslashreplace")


def _results(setting: Any) -> tuple[str, ...]:
    listed = setting if isinstance(setting, list) else str(setting).split(",")
    return tuple(str(result).strip() for result in listed)
