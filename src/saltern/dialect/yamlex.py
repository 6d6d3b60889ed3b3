"""YAML in which a key may be repeated, and the tags `!aggregate` and `!reset` say what follows."""

from typing import Any

from yaml.events import MappingEndEvent, ScalarEvent

from saltern.dialect.aggregating import aggregate, copy_marked, mark
from saltern.dialect.building import Builder, build
from saltern.dialect.ordering import AsWritten


def load_yamlex(text: str, file: str) -> Any:
    return build(str(text), file, _Aggregating)


class _Aggregating(Builder):
    _copy = staticmethod(copy_marked)

    def _mapping(self, depth: int) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        inherited: dict[Any, Any] = {}
        while type(start := self._next()) is not MappingEndEvent:
            is_scalar = type(start) is ScalarEvent
            if is_scalar and start.value == "<<" and not start.style:
                inherited |= self._merged(self._next(), depth)
                continue
            tag = start.tag if is_scalar else None
            key = self._untagged(start) if tag == "!aggregate" else self._key(start, depth)
            value = self._value(self._next(), depth)
            value = mark(value) if tag == "!aggregate" else value
            mapping[key] = value if tag == "!reset" else aggregate(mapping.get(key), value)
        merged = {key: aggregate(inherited.get(key), value) for key, value in mapping.items()}
        return AsWritten(inherited | merged)

    def _tagged(self, event: Any, value: Any) -> Any:
        if event.tag not in ("!aggregate", "!reset"):
            return super()._tagged(event, dict(value) if isinstance(value, dict) else value)
        value = self._untagged(event) if type(event) is ScalarEvent else value
        return mark(value) if event.tag == "!aggregate" else value

    def _untagged(self, scalar: Any) -> Any:
        return scalar.value if scalar.style else self._plain[scalar.value]
