"""How `{{ value }}` prints a mapping: as Python would, but so that YAML can read it back."""

from typing import Any


class _PrintedMapping(dict[Any, Any]):
    def __str__(self) -> str:
        return self._spell(str)

    def __repr__(self) -> str:
        return self._spell(repr)

    def _spell(self, show: Any) -> str:
        pairs = (
            f"{key!r}: {_quote(value) if isinstance(value, str) else show(value)}"
            for key, value in self.items()
        )
        return "{" + ", ".join(pairs) + "}"


def printable(value: Any) -> Any:
    kind = type(value)
    if kind is str or kind is int:
        return value
    if isinstance(value, dict):
        return _PrintedMapping({key: printable(item) for key, item in value.items()})
    if isinstance(value, list):
        return [printable(item) for item in value]
    if kind is tuple:
        return tuple(map(printable, value))
    return value


def _quote(text: str) -> str:
    # In YAML's single quotes, which repr would choose, \n is a backslash and a letter.
    if "\n" in text or "\r" in text or "\t" in text:
        from saltern.dialect.dumping import double_quoted

        return double_quoted(text, allow_unicode=True)
    return repr(text)
