"""The options that say how to read a target, and what to say of those that it leaves out."""

from collections.abc import Iterable

from saltern.cli.command import Options, Parser, complain
from saltern.errors import TargetError

_KINDS = (
    ("-E", "--pcre", "pcre", "a regular expression on ids"),
    ("-L", "--list", "list", "ids, separated by commas"),
    ("-G", "--grain", "grain", "a grain and a glob, as in os:Deb*"),
    ("-P", "--grain-pcre", "grain_pcre", "a grain and a regular expression"),
    ("-I", "--pillar", "pillar", "a pillar key and a glob"),
    ("-J", "--pillar-pcre", "pillar_pcre", "a pillar key and a regular expression"),
    ("-S", "--ipcidr", "ipcidr", "an address or a subnet"),
    ("-N", "--nodegroup", "nodegroup", "a name from the master's nodegroups"),
    ("-A", "--label", "label", "a label from salt-key --label, as in role:db"),
    ("-C", "--compound", "compound", "several joined, as in 'web* and not G@os:Debian'"),
)


class NoMatchError(TargetError):
    retcode = 2

    def __init__(self) -> None:
        super().__init__("No minions matched the target. No command was sent, no jid was assigned.")


def add_target_options(parser: Parser) -> None:
    group = parser.add_option_group("Targets", "TARGET is a glob on minion ids, or else:")
    for short, long, kind, text in _KINDS:
        group.add_option(
            short, long, action="store_const", dest="target_type", const=kind, help=text
        )
    group.add_option("--delimiter", default=":", help="between the keys of a grain or pillar")
    parser.set_default("target_type", "glob")


def read_target(options: Options, word: str) -> str | list[str]:
    return word.replace(",", " ").split() if options.target_type == "list" else word


def warn_of_unjudged(minions: list[str]) -> None:
    if minions:
        reason = "the master lacks the grains or pillar that the target tests"
        complain(f"Left out, because {reason}: {some_of(minions)}")


def some_of(names: Iterable[str], most: int = 10) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
