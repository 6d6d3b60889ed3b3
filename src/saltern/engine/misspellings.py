"""Finding the arguments that were surely meant as a guard, or to hide a secret.

To ignore one would run what should be skipped, or show what should be hidden.
"""

from collections.abc import Iterator
from functools import lru_cache

from saltern.engine.low import GLOBAL_ARGUMENTS, is_reserved
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.registry.functions import Function, Kind

_PROTECTIVE = (
    *("onlyif", "unless", "creates", "check_cmd"),
    *("no_log", "show_changes", "show_diff", "hide_output", "output_loglevel"),
)
# Other words for the same, in lower case and without punctuation.
_SYNONYMS = {
    "checkcommand": "check_cmd",
    "checkcommands": "check_cmd",
    "cmdcheck": "check_cmd",
    "ifonly": "onlyif",
    "onlyifcmd": "onlyif",
    "notif": "unless",
    "ifnot": "unless",
    "unlesscmd": "unless",
    "nologging": "no_log",
    "hidechanges": "show_changes",
    "hidediff": "show_diff",
}
_LONG_WORD = 10  # letters; from here on, two slips still leave no doubt
# These states pass their other arguments to the function that `name` names.
_CALLERS: dict[str, Kind] = {"module": "modules", "salt": "runners"}


def find_misspellings(ctx: Context, chunk: Chunk, function: Function) -> Iterator[tuple[str, str]]:
    """Each such argument of a state, with the message for it."""
    for key, value in chunk.arguments.items():
        if not isinstance(key, str) or not (meant := _meant(key)):
            continue
        if meant == "creates" and not isinstance(value, str | list):
            continue  # `create: True` names no path, and real trees give it to any file state
        if not any(key in each.keywords() for each in _takers(ctx, chunk, function)):
            yield key, f"'{key}' is not an argument of {function.name}. Did you mean '{meant}'?"


def means_no_log(key: str) -> bool:
    return _meant(key) == "no_log"


def _takers(ctx: Context, chunk: Chunk, function: Function) -> Iterator[Function]:
    """The functions for which a state's arguments may have been written."""
    yield function
    if chunk.function == "mod_watch":
        yield from filter(
            None, [ctx.find(f"{chunk.module}.{chunk.arguments.get('sfun')}", "states")]
        )
    if kind := _CALLERS.get(chunk.module):
        yield from filter(None, [ctx.find(str(chunk.name), kind)])


@lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    if key in _PROTECTIVE or key in GLOBAL_ARGUMENTS or is_reserved(key):
        return None
    typed = "".join(filter(str.isalnum, key.lower()))
    for name in _PROTECTIVE:
        word = name.replace("_", "")
        if _is_near(typed, word, slips=2 if len(word) >= _LONG_WORD else 1):
            return name
    return _SYNONYMS.get(typed)


def _is_near(typed: str, word: str, slips: int) -> bool:
    """A slip is a letter that is added, dropped or changed, or two that are swapped."""
    if typed == word:
        return True
    if not slips or abs(len(typed) - len(word)) > slips:
        return False
    if typed[:1] == word[:1]:
        return _is_near(typed[1:], word[1:], slips)
    rests = [(typed[1:], word), (typed, word[1:]), (typed[1:], word[1:])]
    if typed[:2] == word[:2][::-1]:
        rests.append((typed[2:], word[2:]))
    return any(_is_near(*rest, slips - 1) for rest in rests)
