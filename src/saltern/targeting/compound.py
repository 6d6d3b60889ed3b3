"""The parser for compound targets and nodegroups.

either  = both { "or" both }
both    = operand { "and" operand | "not" operand }
operand = "not" operand | "(" either ")" | "N@" group | LETTER [delimiter] "@" text | glob
"""

from collections import deque
from collections.abc import Mapping, Sequence

from saltern.errors import TargetError, did_you_mean
from saltern.targeting.terms import Target, all_of, any_of, by_ids, negation, simple_target

Nodegroups = Mapping[str, str | Sequence[str]]

MAX_DEPTH = 50  # of brackets, `not` and nodegroups together
MAX_WORDS = 100_000  # after nodegroups are expanded

_OPERATORS = frozenset(["and", "or", "not", "(", ")"])
_DELIMITED = {"G": "grain", "P": "grain_pcre", "I": "pillar", "J": "pillar_pcre", "A": "label"}
_TYPES = _DELIMITED | {"L": "list", "E": "pcre", "S": "ipcidr"}


class Parser:
    """Parses one target. `exact_pillar` turns off wildcards in `I@` and `J@`."""

    def __init__(self, nodegroups: Nodegroups, exact_pillar: bool = False) -> None:
        self._nodegroups, self._exact_pillar = nodegroups, exact_pillar
        self._open_groups: list[str] = []
        self._words_left = MAX_WORDS

    def expression(self, words: Sequence[str], depth: int = 0) -> Target:
        self._spend(len(words))
        rest = deque(words)
        target = self._either(rest, depth)
        if rest:
            raise _unexpected(rest[0])
        return target

    def nodegroup(self, name: str, depth: int = 0) -> Target:
        if name not in self._nodegroups:
            hint = did_you_mean(name, self._nodegroups)
            raise TargetError(f"There is no nodegroup '{name:.100}'.{hint}")
        if name in self._open_groups:
            cycle = " -> ".join([*self._open_groups[self._open_groups.index(name) :], name])
            raise TargetError(f"Nodegroups contain each other: {cycle}")
        defined = self._nodegroups[name]
        words = defined.split() if isinstance(defined, str) else [str(word) for word in defined]
        if not any(word in _OPERATORS or "*" in word or _split_prefix(word) for word in words):
            # Bare names are a list of ids, or a regular expression if they look like one.
            self._spend(len(words))
            text = ",".join(words)
            return simple_target(text, "pcre" if any(c in text for c in "()[]{}\\?") else "list")
        self._open_groups.append(name)
        target = self.expression(words, depth + 1)
        self._open_groups.pop()
        return target

    def _spend(self, words: int) -> None:
        self._words_left -= words
        if self._words_left < 0:
            raise TargetError(f"The target has more than {MAX_WORDS} words, nodegroups included")

    def _either(self, words: deque[str], depth: int) -> Target:
        choices = [self._both(words, depth)]
        while _take(words, "or"):
            choices.append(self._both(words, depth))
        return any_of(choices)

    def _both(self, words: deque[str], depth: int) -> Target:
        conditions = [self._operand(words, depth)]
        while _take(words, "and") or (words and words[0] == "not"):
            conditions.append(self._operand(words, depth))
        return all_of(conditions)

    def _operand(self, words: deque[str], depth: int) -> Target:
        if depth > MAX_DEPTH:
            raise TargetError(f"The target is nested more than {MAX_DEPTH} deep")
        if not words:
            raise TargetError("The target ends where a pattern should follow")
        word = words.popleft()
        if word == "not":
            return negation(self._operand(words, depth + 1))
        if word == "(":
            inside = self._either(words, depth + 1)
            if not _take(words, ")"):
                raise _unexpected(words[0]) if words else TargetError("A '(' is never closed")
            return inside
        if word in _OPERATORS:
            raise TargetError(f"'{word}' stands where a pattern should")
        return self._term(word, depth)

    def _term(self, word: str, depth: int) -> Target:
        prefixed = _split_prefix(word)
        if not prefixed:
            if word.startswith("(") or word.endswith(")"):
                raise TargetError(f"Brackets need a space on each side: '{word:.100}'")
            return simple_target(word, "glob")
        letter, delimiter, text = prefixed
        if letter == "N":
            return self.nodegroup(text, depth)
        if letter == "M":
            return by_ids([text])
        if letter not in _TYPES:
            raise TargetError(f"Saltern does not support targets that begin with '{letter}@'")
        exact = self._exact_pillar and letter in "IJ"
        return simple_target(text, "pillar_exact" if exact else _TYPES[letter], delimiter)


def _split_prefix(word: str) -> tuple[str, str, str] | None:
    """Split `G@os:Debian` or `G|@os|Debian` into letter, delimiter and text."""
    if word[2:3] == "@" and word[0] in _DELIMITED and word[3:]:
        return word[0], word[1], word[3:]
    if word[1:2] == "@" and "A" <= word[0] <= "Z":
        return word[0], ":", word[2:]
    return None


def _take(words: deque[str], wanted: str) -> bool:
    if words and words[0] == wanted:
        words.popleft()
        return True
    return False


def _unexpected(word: str) -> TargetError:
    if word == ")":
        return TargetError("A ')' closes nothing")
    return TargetError(f"'and' or 'or' is missing before '{word:.100}'")
