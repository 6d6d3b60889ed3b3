"""The edit of `file.keyvalue`."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import readable, split_lines, terminated
from saltern.registry import ArgumentGroup


class KeyValueRules(ArgumentGroup, frozen=True, kw_only=True):
    separator: str = "="
    append_if_not_found: bool = False
    prepend_if_not_found: bool = False
    count: int = 1
    uncomment: str | None = None
    key_ignore_case: bool = False
    value_ignore_case: bool = False
    prune: bool = False


class KeyValueEdit:
    """Sets `values` in a text. The result is in `text`, and Salt's account of it in the rest."""

    def __init__(self, text: str, values: dict[str, Any], rules: KeyValueRules) -> None:
        if not rules.separator:
            raise ArgumentError("The separator cannot be empty")
        self._values, self._rules = values, rules
        self._keys = {self._fold(key): key for key in values}
        self._owed = dict.fromkeys(values, rules.count)  # lines that each key may still have
        self._diff: list[str] = []
        self._pruned: list[str] = []
        self.changed = 0
        self.text = self._add_missing("".join(map(self._edit, split_lines(text))))
        self.deleted = len(self._pruned)
        self._diff[1:1] = [f"- {line}" for line in reversed(self._pruned)]
        self.diff = "".join(map(readable, self._diff))

    def _fold(self, key: str) -> str:
        return key.lower() if self._rules.key_ignore_case else key

    def _edit(self, line: str) -> str:
        rules = self._rules
        bare = line.lstrip(rules.uncomment)
        if rules.prune and not self._fold(bare).startswith(tuple(self._keys)):
            self._pruned.append(line)
            return ""
        written_key, separator, written_value = bare.partition(rules.separator)
        key = self._keys.get(self._fold(written_key)) if separator else None
        if key is None:
            return line
        value, owed = self._values[key], self._owed[key]
        self._owed[key] -= owed > 0
        commented = bare != line  # such a line is revived only while the key is short of lines
        if commented and owed <= 0:
            return line
        if not commented and owed != 0 and self._same(written_value, str(value)):
            return line
        self.changed += 1
        self._diff.append(f"- {line}")
        if owed == 0:
            return ""
        new = f"{written_key}{separator}{value}"
        origin = "" if isinstance(value, str) else f" (from {type(value).__name__} type)"
        self._diff.append(f"+ {new}{origin}\n")
        return f"{new}\n"

    def _same(self, one: str, other: str) -> bool:
        if self._rules.value_ignore_case:
            one, other = one.lower(), other.lower()
        return one.strip() == other.strip()

    def _add_missing(self, text: str) -> str:
        rules = self._rules
        lines = [f"{k}{rules.separator}{v}\n" for k, v in self._values.items() if self._owed[k] > 0]
        if not lines or not (rules.append_if_not_found or rules.prepend_if_not_found):
            return text
        self.changed += len(lines)
        if rules.append_if_not_found:
            self._diff += ["- <EOF>\n", *(f"+ {line}" for line in lines), "+ <EOF>\n"]
            return terminated(text) + "".join(lines)
        lines.reverse()
        self._diff[:0] = ["  <SOF>\n", *(f"+ {line}" for line in lines)]
        return "".join(lines) + text
