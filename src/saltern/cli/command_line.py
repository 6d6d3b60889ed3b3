"""Reading a command's options and words: from its arguments, its input and the Saltfile."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext

from saltern.cli.command import Options, Parser, UsageError

_HIDDEN_ARGUMENTS = "--arguments-from="


def read_command_line(
    parser: Parser, arguments: list[str] | None = None
) -> tuple[Options, list[str]]:
    """The options' `settings` are those that the Saltfile gives."""
    options, words = parser.parse_args(_arguments(parser) if arguments is None else arguments)
    apply_saltfile(parser, options)
    Parser.crashes_hard = bool(options.hard_crash or os.environ.get("SALT_HARD_CRASH"))
    if getattr(options, "args_stdin", False):
        words += sys.stdin.read().splitlines()
    return options, words


def add_argument_options(parser: Parser) -> None:
    parser.flag("--args-stdin", help="read further arguments, one a line, out of sight of ps")
    parser.add_option("--no-parse", default="", metavar="NAMES", help="keywords to keep as text")
    parser.flag("-d", "--doc", "--documentation", dest="doc", help="show how to use a function")


def add_profiling_options(parser: Parser) -> None:
    parser.flag("--enable-profiling", dest="profiling_enabled", help="save a profile of the run")
    parser.add_option(
        "--profiling-path", default="/tmp/stats", metavar="DIR", help="default: %default"
    )


def profiling(options: Options) -> AbstractContextManager[None]:
    if not options.profiling_enabled:
        return nullcontext()
    from saltern.cli.profiling import profiled

    return profiled(options.profiling_path)


def apply_saltfile(parser: Parser, options: Options) -> None:
    options.settings = {}
    named = options.saltfile or os.environ.get("SALT_SALTFILE")
    found = list(filter(os.path.isfile, ["Saltfile", os.path.expanduser("~/.salt/Saltfile")]))
    if named or found:
        from saltern.cli import saltfile

        if path := named or saltfile.first_trusted(found, parser.get_prog_name()):
            options.settings = saltfile.fill_options(parser, options, path)


def _arguments(parser: Parser) -> list[str]:
    """With a password among them, start again with none, so that it leaves the process list."""
    arguments = sys.argv[1:]
    if not (parser.has_option("--password") or parser.has_option("--passwd")):
        return arguments
    if arguments and arguments[0].startswith(_HIDDEN_ARGUMENTS):
        with open(int(arguments[0].removeprefix(_HIDDEN_ARGUMENTS)), "rb") as file:
            return list(map(os.fsdecode, file.read().split(b"\0")))
    if any(word.startswith(("--pas", "--priv-")) for word in arguments):
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        joined = b"\0".join(map(os.fsencode, arguments))
        if os.write(writing, joined) < len(joined):
            raise UsageError("The command line is too long to hold a password; type it when asked")
        os.set_inheritable(reading, True)
        program = sys.orig_argv[: -len(arguments)]
        os.execv(sys.executable, [sys.executable, *program[1:], f"{_HIDDEN_ARGUMENTS}{reading}"])
    return arguments
