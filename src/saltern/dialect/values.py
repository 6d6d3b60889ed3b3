"""Reading the forms in which users write a list, a mode or a length of time."""

from typing import Any

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def as_list(value: Any) -> list[Any]:
    """A list, or one item that stands for a list. None is an empty one."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def as_names(value: Any) -> list[str]:
    """A list of names, or text with commas between them. Templates write False for none."""
    if value is False:
        return []
    items = value.split(",") if isinstance(value, str) else as_list(value)
    if any(isinstance(item, dict | list) for item in items):
        raise ValueError("a list of names")
    return [name for item in items if item is not None and (name := str(item).strip())]


def as_seconds(value: Any) -> float:
    """A number of seconds, or a number with a unit, as in `90m`."""
    text = str(value).strip()
    number, unit = (text[:-1], _SECONDS[text[-1]]) if text[-1:] in _SECONDS else (text, 1)
    try:
        if 0 <= (seconds := float(number) * unit) < float("inf"):
            return seconds
    except ValueError:
        pass
    raise ValueError("a time such as 90, 15m or 2h")
