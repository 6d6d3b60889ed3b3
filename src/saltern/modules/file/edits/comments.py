"""The edits of `file.comment` and `file.uncomment`."""

import re

from saltern.modules.file.edits.text import compile_pattern, split_lines


class Commenter:
    """The lines that `regex` matches at their start, and the `char` that comments them out."""

    def __init__(self, regex: str, char: str) -> None:
        compile_pattern(regex)  # so that a mistake is reported in the user's own words
        flags = re.match(r"(\(\?[aiLmsux]+\))*", regex)
        self._flags = flags[0] if flags else ""
        core = regex.removeprefix(self._flags).removeprefix("^")
        anchored = core.endswith("$") and not core.endswith("\\$")
        self.core = core[:-1] if anchored else core
        self._whole = f"(?:{self.core})$" if anchored else f"(?:{self.core})"
        self._char, self._mark = char, re.escape(char)

    def comment(self, text: str) -> str:
        regex = self._compile(self._whole)
        return "".join(self._char + ln if regex.match(ln) else ln for ln in split_lines(text))

    def uncomment(self, text: str) -> str:
        regex = self._compile(rf"{self._mark}\s*{self._whole}")
        return "".join(ln.lstrip(self._char) if regex.match(ln) else ln for ln in split_lines(text))

    def finds_live(self, text: str) -> bool:
        return self._finds(rf"^(?![ \t]*{self._mark})[ \t]*{self._whole}", text)

    def finds_commented(self, text: str) -> bool:
        return self._finds(rf"{self._mark}[ \t]*(?:{self.core})", text)

    def _finds(self, pattern: str, text: str) -> bool:
        return self._compile(pattern, re.MULTILINE).search(text) is not None

    def _compile(self, pattern: str, flags: int = 0) -> re.Pattern[str]:
        return compile_pattern(self._flags + pattern, flags)
